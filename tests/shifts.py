"""Simulated pairs of domains, as (source, source_labels, target, truth)."""

import numpy as np
from scipy.ndimage import rotate
from sklearn.datasets import load_digits

from domainpath import make_method


def make_blobs(row_count=300, width=40, class_count=5, seed=0, shift=0.9):
    """Gaussian classes, each of which moves in its own direction."""
    rng = np.random.default_rng(seed)
    means, labels = rng.normal(size=(class_count, width)) * 0.5, np.arange(row_count) % class_count
    moved = means + rng.normal(size=means.shape) * shift
    source = means[labels] + rng.normal(size=(row_count, width))
    return source, labels, moved[labels] + rng.normal(size=(row_count, width)) + 1, labels


def make_tilted_digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    X, y = X[order], y[order]
    tilted = rotate(X[900:].reshape(-1, 8, 8), 25, axes=(1, 2), reshape=False, order=1)
    return X[:900], y[:900], tilted.reshape(-1, 64), y[900:]


def compute_accuracy(task, name="selftrain", **parameters):
    source, labels, target, truth = task
    return make_method(name, **parameters).fit_domains(source, labels, target).score(target, truth)
