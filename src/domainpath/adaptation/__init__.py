"""The solvers behind ``selftrain``, ``label_shift`` and ``auto``; docs/auto.md gives the overview."""
