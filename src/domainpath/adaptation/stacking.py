"""Weight and calibrate models by their predictions on held-out rows (stacking, Wolpert 1992)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from domainpath.solvers.discriminant import Discriminant, fit_discriminants
from domainpath.solvers.temperature import compute_confidence, fit_inverse_temperature
from domainpath.utils.arrays import normalize_rows, softmax
from domainpath.utils.sampling import encode_one_hot
from domainpath.utils.types import Array

# The z-score at which a statistic is significantly above chance.
MIN_Z_SCORE = 3
SHRINKAGES = [1.0, 0.1, 0.01]
MIXTURE_WEIGHTS = (0.5, 1.0)
# The standard deviation of the logits of class prototypes, whatever the features.
LOGIT_DEVIATION = 2.5
# The L2 penalty that pulls a calibration towards the identity.
CALIBRATION_PENALTY = 0.3


class HeldOut(NamedTuple):
    """Cross-validated predictions for labelled nodes: the graph's, and each candidate discriminant's."""

    labels: Array
    graph_probabilities: Array
    discriminant_logits: list[Array]

    def is_correct(self, scores: Array) -> Array:
        """Return whether each row's largest entry of ``scores`` is that of its label."""
        return np.equal(scores.argmax(axis=1), self.labels)


def fit_candidates(X: Array, labels: Array, n_classes: int) -> list[Discriminant]:
    """Fit linear classifiers to the labels alone, in order of complexity.

    The first takes the class mean with the largest cosine. It suits few labels, from which the others, linear
    discriminants, cannot estimate the columns' variances.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
    n_classes : int

    Returns
    -------
    list of Discriminant
    """
    one_hot = encode_one_hot(labels, n_classes)
    is_seen, weights = one_hot.any(axis=0), normalize_rows(one_hot.T @ normalize_rows(X)).T
    weights *= LOGIT_DEVIATION / ((X @ weights[:, is_seen]).std(axis=1).mean() + 1e-6)
    nearest_mean: Discriminant = {
        "centre": np.zeros_like(X[0]),
        "weights": weights,
        "bias": np.where(is_seen, 0, -np.inf),
    }
    return [nearest_mean, *fit_discriminants(X, labels, n_classes, SHRINKAGES)]


def mix_discriminant(probabilities: Array, logits: Array, inverse_temperature: float, weight: float) -> Array:
    """Let a discriminant redistribute the fraction ``weight`` of the probability of the classes it has seen.

    Parameters
    ----------
    probabilities, logits : array of shape (n_rows, n_classes)
        The logit of an unseen class is minus infinity.
    inverse_temperature, weight : float

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    seen = probabilities * np.isfinite(logits)
    redistributed = seen.sum(axis=1, keepdims=True) * softmax(inverse_temperature * logits)
    return probabilities + weight * (redistributed - seen)


def _fit_inverse_temperature(logits: Array, labels: Array) -> float:
    is_seen = np.isfinite(logits[np.arange(len(labels)), labels])
    accuracy = ((logits.argmax(axis=1) == labels).sum() + 1) / (is_seen.sum() + 2)
    return fit_inverse_temperature(logits[is_seen], accuracy)


def _compute_lead(is_correct: Array, held_out: HeldOut) -> float:
    """Return the z-score of a classifier's held-out results against the graph's (McNemar 1947)."""
    by_graph = held_out.is_correct(held_out.graph_probabilities)
    # Labels that are all wrong, or all correct errors, put the graph below chance.
    n_baseline = max(by_graph.sum(), len(by_graph) / max(len(np.unique(held_out.labels)), 1))
    return float((is_correct.sum() - n_baseline) / np.sqrt((is_correct != by_graph).sum() + 1))


def select_discriminant(held_out: HeldOut, min_z_score: float) -> tuple[int, float, float]:
    """Select the most accurate mixture of the graph and a discriminant, if it is significantly better.

    A discriminant learns from every label, wrong ones too. The test keeps its weight at
    exactly 0 unless it is needed, so that no single label moves it.

    Parameters
    ----------
    held_out : HeldOut
    min_z_score : float
        The threshold of the test.

    Returns
    -------
    index : int
        Into ``held_out.discriminant_logits``.
    inverse_temperature, weight : float
        For ``mix_discriminant``.
    """
    labels, graph, candidates = held_out
    inverse_temperatures = [_fit_inverse_temperature(logits, labels) for logits in candidates]
    is_correct = {
        (index, weight): held_out.is_correct(
            mix_discriminant(graph, logits, inverse_temperatures[index], weight)
        )
        for weight in MIXTURE_WEIGHTS
        for index, logits in enumerate(candidates)
    }
    best, weight = max(is_correct, key=lambda mixture: is_correct[mixture].sum())
    is_better = _compute_lead(is_correct[best, weight], held_out) > min_z_score
    return best, inverse_temperatures[best], weight if is_better else 0.0


def _rescale_log_probabilities(calibration: Array, log_probabilities: Array, margins: Array) -> Array:
    return log_probabilities * np.exp(calibration[0] + calibration[1] * margins)


def _compute_logs_and_margins(probabilities: Array) -> tuple[Array, Array]:
    top_two = np.partition(np.pad(probabilities, ((0, 0), (1, 0))), -2)[:, -2:]
    margins = (top_two[:, 1:] - top_two[:, :1]) / (probabilities.sum(axis=1, keepdims=True) + 1e-12)
    return np.log(probabilities + 1e-12), margins


def fit_calibration(probabilities: Array, is_correct: Array, weights: Array) -> Array:
    """Fit the inverse temperature ``exp(a + b * margin)`` by the log loss of each row's confidence.

    The margin is the difference of the two largest probabilities. A single temperature is insufficient:
    people label the hardest rows, whose temperature would make the easy ones underconfident.

    Parameters
    ----------
    probabilities : array of shape (n_rows, n_classes)
    is_correct : array of shape (n_rows,)
        Whether each row's likeliest class is correct, or the probability of that.
    weights : array of shape (n_rows,)

    Returns
    -------
    array of shape (2,)
        The coefficients a and b.
    """
    logs_and_margins = _compute_logs_and_margins(probabilities)

    def compute_loss(calibration: Array) -> float:
        logits = _rescale_log_probabilities(calibration, *logs_and_margins)
        confidence = np.clip(compute_confidence(logits), 1e-4, 1 - 1e-4)
        log_likelihoods = is_correct * np.log(confidence) + (1 - is_correct) * np.log(1 - confidence)
        return CALIBRATION_PENALTY * calibration @ calibration - weights @ log_likelihoods

    options = {"initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]], "xatol": 0.02, "fatol": 0.02}
    return minimize(compute_loss, [0, 0], method="Nelder-Mead", bounds=[(-5, 5), (0, 5)], options=options).x


def apply_calibration(calibration: Array, probabilities: Array) -> Array:
    """Rescale probabilities without changing the order of a row's classes.

    Parameters
    ----------
    calibration : array of shape (2,)
        From ``fit_calibration``.
    probabilities : array of shape (n_rows, n_classes)

    Returns
    -------
    array of shape (n_rows, n_classes)
        Each row sums to 1.
    """
    return softmax(_rescale_log_probabilities(calibration, *_compute_logs_and_margins(probabilities)))
