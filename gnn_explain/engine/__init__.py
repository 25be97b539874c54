"""Computation subgraphs and batched forward passes."""
