"""Splits, scores, method comparisons and label-free measures of domain shift."""
