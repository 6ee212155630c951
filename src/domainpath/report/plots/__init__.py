"""Plotting functions: each takes arrays and returns a matplotlib figure."""
