"""Matplotlib figures and the geometry that they share with the HTML report.

The functions take plain data or the protocols in `protocols`, and none modifies the state of pyplot.
"""
