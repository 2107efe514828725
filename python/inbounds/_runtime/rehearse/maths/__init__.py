"""Runs the script's index arithmetic, and skips its heavy maths."""
