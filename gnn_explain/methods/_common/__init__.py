"""Algorithms that several explainers share."""
