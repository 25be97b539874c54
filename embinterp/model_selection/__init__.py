"""Train/test edge splits and negative sampling."""
