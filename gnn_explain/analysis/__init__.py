"""Analyses that are built on explanations."""
