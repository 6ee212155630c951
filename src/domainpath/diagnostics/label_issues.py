"""Labels that a model confidently contradicts, for a person to check (as in Northcutt et al. 2021)."""

from typing import NamedTuple

import numpy as np

from domainpath.solvers.discriminant import compute_discriminant_logits, fit_discriminants
from domainpath.solvers.graph import find_neighbors
from domainpath.solvers.temperature import compute_confidence, fit_inverse_temperature
from domainpath.solvers.whitening import choose_power, compute_directions
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.dense_rows import to_dense_rows
from domainpath.utils.sampling import rank_within_class, sample_labelled_indices
from domainpath.utils.types import Array

MIN_CONFIDENCE = 0.9
N_FOLDS, N_NEIGHBORS = 5, 3
MAX_TRAINING_ROWS = 5000
# A held-out row of a smaller class leaves too few examples to recognize that class by.
MIN_CLASS_SIZE = 5
SHRINKAGES = [0.1, 1.0, 10.0]


class LabelIssues(NamedTuple):
    """Row indices, the class that the model ``suggested`` for each, and its ``confidence``, descending."""

    rows: Array
    suggested: Array
    confidence: Array


def find_label_issues(labels: Array, guess: Array, confidence: Array) -> LabelIssues:
    """List the labelled rows that the model assigns to another class with at least ``MIN_CONFIDENCE``.

    Parameters
    ----------
    labels : array of shape (n_rows,)
        Class codes, ``NO_CLASS``, or -1 for a row without a label.
    guess, confidence : arrays of shape (n_rows,)
        The model's class codes and their probabilities: for target labels the fitted model's, before the
        labels overwrite them, and for source labels those of ``predict_held_out``.

    Returns
    -------
    LabelIssues
    """
    rows = np.flatnonzero((labels != -1) & (guess != labels) & (confidence >= MIN_CONFIDENCE))
    rows = rows[np.argsort(-confidence[rows], kind="stable")]
    return LabelIssues(rows, guess[rows], confidence[rows])


def predict_held_out(X: Array, labels: Array, seed: int = 0) -> tuple[Array, Array]:
    """Classify each labelled row by a linear discriminant that was fitted without it.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Raw feature rows, or sets of descriptors.
    labels : array of shape (n_rows,)
        Class codes; rows with a negative code are ignored.
    seed : int

    Returns
    -------
    guess : array of shape (n_rows,)
    confidence : array of shape (n_rows,)
        Calibrated to the agreement with ``labels``, and reduced where the row's neighbours support its
        label against ``guess``. Ignored rows, and those of a class with fewer than ``MIN_CLASS_SIZE`` rows,
        keep their label as ``guess`` and have confidence 0.
    """
    rng, guess, confidence = np.random.default_rng(seed), labels.copy(), np.zeros(len(labels))
    class_sizes = np.bincount(labels[labels >= 0])
    is_tested = np.isin(labels, np.flatnonzero(class_sizes >= MIN_CLASS_SIZE))
    if not is_tested.any():
        return guess, confidence
    X, folds = to_dense_rows(X), rank_within_class(labels, rng) % N_FOLDS
    power = choose_power(X)
    sample = rng.permutation(sample_labelled_indices(labels, MAX_TRAINING_ROWS, rng))
    rows = compute_directions(X[sample], power)

    # The sample selects the shrinkage and the temperature; the selected models then score all rows.
    models, logits = [], np.empty((len(SHRINKAGES), len(sample), len(class_sizes)), np.float32)
    for fold in range(N_FOLDS):
        is_held_out = is_tested[sample] & (folds[sample] == fold)
        training = rows[~is_held_out], labels[sample[~is_held_out]]
        models.append(fit_discriminants(*training, len(class_sizes), SHRINKAGES))
        logits[:, is_held_out] = [
            compute_discriminant_logits(model, rows[is_held_out]) for model in models[fold]
        ]
    logits = logits[:, is_tested[sample]]
    accuracies = (logits.argmax(axis=2) == labels[sample[is_tested[sample]]]).mean(axis=1)
    best = int(accuracies.argmax())
    inverse_temperature = fit_inverse_temperature(logits[best], accuracies[best])
    for fold, candidates in enumerate(models):
        indices = np.flatnonzero(is_tested & (folds == fold))
        for block in iter_blocks(len(indices)):
            scores = compute_discriminant_logits(
                candidates[best], compute_directions(X[indices[block]], power)
            )
            guess[indices[block]] = scores.argmax(axis=1)
            confidence[indices[block]] = compute_confidence(inverse_temperature * scores)
        # A linear model misses a class's small clusters, so neighbours with the same label overrule it.
        disputed, is_training = indices[guess[indices] != labels[indices]], folds[sample] != fold
        neighbors = find_neighbors(compute_directions(X[disputed], power), rows[is_training], N_NEIGHBORS)
        neighbor_labels = labels[sample[is_training]][neighbors.indices]
        confidence[disputed] *= (neighbor_labels != labels[disputed, None]).mean(axis=1)
    return guess, confidence
