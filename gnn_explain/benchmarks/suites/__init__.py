"""One module per benchmark, named after it."""
