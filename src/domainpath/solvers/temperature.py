"""Temperature scaling (Guo et al. 2017), fitted to a measured or estimated accuracy."""

import numpy as np
from scipy.optimize import brentq

from domainpath.utils.types import Array

MAX_LOGIT_COUNT = 2**19
MAX_LOG_INVERSE_TEMPERATURE = 7.0


def compute_confidence(logits: Array) -> Array:
    """Compute the largest softmax probability of each row.

    Parameters
    ----------
    logits : array of shape (n_rows, n_classes)
        Minus infinity excludes a class.

    Returns
    -------
    array of shape (n_rows,)
    """
    # The lower bound avoids subnormal numbers, which are slow.
    return 1 / np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50)).sum(axis=1)


def fit_inverse_temperature(logits: Array, accuracy: float, weights: Array | None = None) -> float:
    """Solve ``mean(max softmax(b * logits)) = accuracy`` for b, within ``exp(-7) <= b <= exp(7)``.

    Parameters
    ----------
    logits : array of shape (n_rows, n_classes)
        In random row order: only the first ``MAX_LOGIT_COUNT`` values are used.
    accuracy : float
        Capped at ``(n_rows + 1) / (n_rows + 2)``, since few rows cannot demonstrate certainty.
    weights : array of shape (n_rows,), optional
        The rows' weights in the mean.

    Returns
    -------
    float
        The inverse temperature b, or 1 if there is no row.
    """
    if not len(logits):
        return 1.0
    accuracy = min(accuracy, 1 - 1 / (len(logits) + 2))
    sample = slice(max(100, MAX_LOGIT_COUNT // logits.shape[1]))
    logits, weights = logits[sample], weights if weights is None else weights[sample]

    def compute_overconfidence(log_factor: float) -> float:
        confidence = compute_confidence(float(np.exp(log_factor)) * logits)
        return float(np.average(confidence, weights=weights)) - accuracy

    low, high = -MAX_LOG_INVERSE_TEMPERATURE, MAX_LOG_INVERSE_TEMPERATURE
    if compute_overconfidence(low) >= 0:
        return float(np.exp(low))
    if compute_overconfidence(high) <= 0:
        return float(np.exp(high))
    return float(np.exp(brentq(compute_overconfidence, low, high, xtol=1e-3)))
