"""Runs a notebook's cells in order, with no Jupyter: `python -m` this package, and then the notebook's path."""
