"""Simulated targets, priors and labels, for the tests of learning from target labels."""

import numpy as np

from domainpath.utils.arrays import softmax

CENTRES = 1.5 * np.random.default_rng(0).normal(size=(6, 30))


def make_clusters(n, seed=1):
    y = np.arange(n) % len(CENTRES)
    return (CENTRES[y] + np.random.default_rng(seed).normal(size=(n, 30))).astype(np.float32), y


def make_prior(columns, n_classes):
    """A prior that puts each cluster in a column, 90% sure, and has zeros for classes that it never names."""
    named = np.isin(np.arange(n_classes + 1), [*columns, n_classes])
    table = 0.9 * np.eye(n_classes + 1)[columns] + 0.1 * named / named.sum()
    return lambda X: table[np.square(X[:, None] - CENTRES).sum(axis=2).argmin(axis=1)]


def make_labels(n, assignments):
    labels = np.full(n, -1)
    labels[list(assignments)] = list(assignments.values())
    return labels


def make_overlapping_task(n_rows, n_classes):
    """Return overlapping classes, and a prior from noisy class means that misclassifies some rows."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = (CENTRES[y] + 3.5 * rng.normal(size=(n_rows, 30))).astype(np.float32)
    means = CENTRES[:n_classes] + 0.7 * rng.normal(size=(n_classes, 30))
    return X, y, lambda rows: np.pad(softmax(rows @ means.T / 8), ((0, 0), (0, 1)))
