"""Command definitions. Each module has a Typer application named `commands`."""
