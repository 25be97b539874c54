"""One parser for each structured graph format. Each converts an `InputFile` to an `EdgeList`."""
