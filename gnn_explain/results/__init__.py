"""Explanations and their file format."""
