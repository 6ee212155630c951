"""Numerical solvers on plain arrays, which the methods compose (docs/solvers.md)."""
