"""Delimited text, the input of the edge list, label, attribute and embedding readers."""
