"""Interpretability, fidelity and prediction metrics."""
