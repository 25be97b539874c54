"""Facts derived from a run, shared by the commands, the figures and the report."""
