"""The ensemble: class logits are a weighted sum of the scorers, with weights that suit the task.

A small network, the gate, maps label-free measurements of the task to those weights.
"""

from functools import partial
from typing import TypedDict

import numpy as np

from domainpath.adaptation.scorers import ScorerDiagnostics, Scores
from domainpath.adaptation.unadapted import fit_score_scale
from domainpath.adaptation.weights import Network, apply_network
from domainpath.utils.types import Array

MEMBERS = ("prototype", "adapted_mean", "ridge", "smooth_ridge", "name", "smooth_name")
N_WEIGHTS = len(MEMBERS) + 2
# The gate's outputs are near 1 in this unit, which conditions its training.
WEIGHT_SCALE = 3.0


class Ensemble(TypedDict):
    """The ``weights`` of ``MEMBERS``, and the class ``prior``, which is scaled by a row's membership."""

    weights: Array
    prior: Array


def _predict_unadapted(scores: Scores) -> Array:
    return (scores["smooth_ridge"] + scores["smooth_name"]).argmax(axis=1)


def _compute_relative_entropy(labels: Array, n_classes: int) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares) / np.log(max(n_classes, 2)))


def _compute_mean_margin(scores: Array) -> float:
    return float(np.ptp(np.partition(scores, -min(2, scores.shape[1]))[:, -2:], axis=1).mean())


def _compute_kappa(first: Array, second: Array, n_classes: int) -> float:
    """Return the agreement of two labellings: 1 if they are equal, and 0 at the chance level."""
    return float((n_classes * np.mean(first == second) - 1) / max(n_classes - 1, 1)) if len(first) else 0.0


def _compute_source_kappa(diagnostics: ScorerDiagnostics, name: str) -> float:
    scores = diagnostics.source_scores[name]
    return _compute_kappa(scores.argmax(axis=1), diagnostics.source_labels, scores.shape[1])


def measure_sample(scores: Scores, diagnostics: ScorerDiagnostics) -> dict[str, float]:
    """Measure what the calibrator reads of a task; with more inputs, it learns to recognise data sets.

    Parameters
    ----------
    scores : Scores
        Those of a sample of the target.
    diagnostics : ScorerDiagnostics

    Returns
    -------
    dict
        The measurements, by name.
    """
    n_rows, n_classes = scores["ridge"].shape
    entropy = _compute_relative_entropy((scores["ridge"] + scores["name"]).argmax(axis=1), n_classes)
    return {
        "target_noise": n_rows**-0.5,
        "source_noise": diagnostics.has_images.mean() * max(diagnostics.source_rows_per_class, 1) ** -0.5,
        "evenness": entropy**4,
        "centring_gain": diagnostics.centring_gain,
        "source_mean_error": (diagnostics.source_rows_per_class > 1.5)
        * (1 - _compute_source_kappa(diagnostics, "mean")),
        "rotated": float(diagnostics.rotated),
        "rotated_margin": diagnostics.rotated * _compute_mean_margin(scores["prototype"]),
    }


def measure_task(scores: Scores, diagnostics: ScorerDiagnostics) -> dict[str, float]:
    """Measure a task without its target's labels, in units that do not depend on the feature.

    Parameters
    ----------
    scores : Scores
        Those of a sample of the target.
    diagnostics : ScorerDiagnostics

    Returns
    -------
    dict
        The inputs of the gate, by name.
    """
    n_classes = scores["ridge"].shape[1]
    predicted = {name: values.argmax(axis=1) for name, values in scores.items()}
    unsmoothed, unadapted = (scores["ridge"] + scores["name"]).argmax(axis=1), _predict_unadapted(scores)
    with_images, with_both = (
        diagnostics.has_images.mean(),
        np.mean(diagnostics.has_images * diagnostics.name_weights),
    )

    compute_kappa = partial(_compute_kappa, n_classes=n_classes)
    return measure_sample(scores, diagnostics) | {
        "with_images": with_images,
        "with_both": with_both,
        "entropy": _compute_relative_entropy(unsmoothed, n_classes),
        "prototype_entropy": _compute_relative_entropy(predicted["prototype"], n_classes),
        "ridge_lead": with_images * diagnostics.ridge_lead,
        "prototype_vote_kappa": compute_kappa(predicted["prototype"], predicted["vote"]),
        "prototype_mean_kappa": compute_kappa(predicted["prototype"], predicted["adapted_mean"]),
        "prototype_unadapted_kappa": compute_kappa(predicted["prototype"], unadapted),
        "smoothing_kappa": compute_kappa(unsmoothed, unadapted),
        "name_ridge_kappa": with_both * compute_kappa(predicted["name"], predicted["ridge"]),
        "source_name_kappa": with_both * _compute_source_kappa(diagnostics, "name"),
        "prototype_margin": _compute_mean_margin(scores["prototype"])
        / fit_score_scale(scores["prototype"])[1],
        "ridge_margin": _compute_mean_margin(scores["smooth_ridge"]),
        "name_margin": _compute_mean_margin(scores["smooth_name"]),
    }


def make_ensemble(weights: Array, scores: Scores) -> Ensemble:
    """Build the ensemble of a target. Its logits are linear in ``weights``.

    Parameters
    ----------
    weights : array of shape (N_WEIGHTS,)
        Those of ``MEMBERS``, of a class's share of the unadapted predictions, and of its presence among
        them. One such step (Saerens et al. 2002) cannot collapse to a single class, as iterating would.
    scores : Scores
        Those of a sample of the target.

    Returns
    -------
    Ensemble
    """
    n_rows, n_classes = scores["ridge"].shape
    shares = np.bincount(_predict_unadapted(scores), minlength=n_classes) / (n_rows + 2)
    presence = np.minimum(shares * n_classes, 1) * n_rows / (n_rows + n_classes)
    member_weights = weights[:-2].copy()
    member_weights[0] /= fit_score_scale(scores["prototype"])[1]
    return {"weights": member_weights, "prior": weights[-2] * shares + weights[-1] * presence}


def compute_gate_weights(gate: Network, scores: Scores, diagnostics: ScorerDiagnostics) -> Array:
    """Choose the weights of the ensemble for a task.

    Parameters
    ----------
    gate : Network
    scores : Scores
        Those of a sample of the target.
    diagnostics : ScorerDiagnostics

    Returns
    -------
    array of shape (N_WEIGHTS,)
        Non-negative weights, for ``make_ensemble``.
    """
    outputs = apply_network(gate, np.array(list(measure_task(scores, diagnostics).values())))
    weights = WEIGHT_SCALE * np.logaddexp(0, outputs)
    adapted_share = weights[:2].sum() / weights.sum()
    # Where a rotation works, the shift is so large that the other members only add noise.
    if diagnostics.rotated and adapted_share > 0.5:
        return weights.sum() * np.eye(N_WEIGHTS)[0]
    # The class prior comes from the unadapted predictions, which a shift that needs self-training distorts.
    weights[-2:] *= min(1, 2 * (1 - adapted_share))
    return weights


def combine_scores(ensemble: Ensemble, scores: Scores) -> Array:
    """Compute the class logits.

    Parameters
    ----------
    ensemble : Ensemble
    scores : Scores

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    logits = scores["membership"] * ensemble["prior"]
    for name, weight in zip(MEMBERS, ensemble["weights"], strict=True):
        logits += weight * scores[name]
    return logits
