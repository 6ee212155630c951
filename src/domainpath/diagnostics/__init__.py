"""Diagnostics on feature rows: drift, rows to label next, groups of unknown rows, and doubtful labels."""
