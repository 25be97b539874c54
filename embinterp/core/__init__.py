"""The types that pass between stages. Needs NumPy and SciPy only."""
