"""Applies a learnt metric, for use with any classifier. ``solvers.metric`` learns it."""
