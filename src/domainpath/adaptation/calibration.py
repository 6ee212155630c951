"""The calibrator: the probabilities that a row's guess is right, that it is wrong, and that no class fits.

The *estimator*, a small network, gives their logits from a row's evidence. Two models are stacked on it
(Wolpert 1992). They were fitted on its outputs for data sets that it had not seen, so they allow for its
errors on new data. The *corrector*, another network, gives the probability of no class. A logistic
regression gives the odds of right against wrong, from the estimator's odds and the target's consistency.
"""

from typing import TypedDict

import numpy as np
from scipy.special import expit

from domainpath.adaptation.ensemble import measure_sample
from domainpath.adaptation.evidence import (
    Baselines,
    Evidence,
    compute_evidence,
    measure_baselines,
    split_modes,
)
from domainpath.adaptation.scorers import ScorerDiagnostics, Scores
from domainpath.adaptation.weights import Network, Weights, apply_network
from domainpath.utils.arrays import softmax
from domainpath.utils.types import Array, Unknowns

# Added to the logit of "unknown".
UNKNOWN_BIASES: dict[Unknowns, float] = {"none": -np.inf, "decide": 0.4, "some": 1.5}
# Subtracted from it without trusted names: a class that looks very different in the target then resembles an
# unknown one, and a refusal needs more evidence.
NO_NAME_DISCOUNT = 0.7
# The consistency of a target of this many rows has half of its weight.
HALF_WEIGHT_ROWS = 50


class NoveltySummary(TypedDict):
    """The ``threshold`` and ``distance`` between the two modes of novelty, and other ``inputs``."""

    threshold: Array
    distance: Array
    inputs: Array


class Calibrator(TypedDict):
    """The two networks, and what their inputs need of the task.

    The log odds of right against wrong are the estimator's, times ``odds_slope``, plus ``odds_offset``.
    """

    estimator: Network
    corrector: Network
    baselines: Baselines
    summary: NoveltySummary
    unknown_bias: Array
    odds_slope: Array
    odds_offset: Array


def _compute_novelty(estimates: Array) -> Array:
    """Return the log odds of "unknown", from logits of right, wrong and unknown."""
    return estimates[:, 2] - np.logaddexp(estimates[:, 0], estimates[:, 1])


def summarize_novelty(estimates: Array, evidence: Evidence) -> NoveltySummary:
    """Describe the distribution of the estimator's outputs over a sample of the target.

    Parameters
    ----------
    estimates : array of shape (n_rows, 3)
        Its logits of right, wrong and unknown.
    evidence : Evidence
        Its inputs.

    Returns
    -------
    NoveltySummary
    """
    novelty = _compute_novelty(estimates)
    modes, log_shares = split_modes(novelty), np.log(softmax(estimates).mean(axis=0)[1:] + 0.02)
    # Unknown classes are as distinct as known ones. If the novel rows are less so, they are poor images.
    distinctness = evidence.distinctness[novelty >= np.quantile(novelty, 0.7)].mean(axis=0)
    spread = [modes.low, modes.high, modes.separation, novelty.std(), np.median(novelty)]
    return {
        "threshold": np.array(modes.threshold),
        "distance": np.array(modes.high - modes.low + 0.3),
        "inputs": np.concatenate([spread, log_shares, distinctness]),
    }


def compute_corrector_inputs(summary: NoveltySummary, estimates: Array, evidence: Evidence) -> Array:
    """Assemble the corrector's inputs, each row's independently of the others.

    Parameters
    ----------
    summary : NoveltySummary
    estimates : array of shape (n_rows, 3)
    evidence : Evidence
        As in ``summarize_novelty``, of any rows.

    Returns
    -------
    array of shape (n_rows, n_inputs)
    """
    novelty = _compute_novelty(estimates)
    return np.column_stack(
        [
            novelty,
            estimates[:, 0] - estimates[:, 1],
            (novelty - summary["threshold"]) / summary["distance"],
            np.tile(summary["inputs"], (len(novelty), 1)),
            evidence.context,
            evidence.distinctness,
            evidence.agreement,
        ]
    )


def summarize_consistency(
    estimates: Array, evidence: Evidence, scores: Scores, diagnostics: ScorerDiagnostics
) -> Array:
    """Measure how consistent a target's guesses are, for the odds of right against wrong.

    Parameters
    ----------
    estimates : array of shape (n_rows, 3)
    evidence : Evidence
        As in ``summarize_novelty``.
    scores : Scores
        Those of a sample of the target.
    diagnostics : ScorerDiagnostics

    Returns
    -------
    array of shape (4,)
        The two agreements of the rows that are probably known, the evenness of the classes, and a constant.
        All are shrunk towards 0 for a small target.
    """
    agreement = np.average(evidence.agreement, axis=0, weights=expit(-_compute_novelty(estimates)) + 1e-9)
    evenness, n_rows = measure_sample(scores, diagnostics)["evenness"], len(scores["ridge"])
    return np.array([*agreement, evenness, 1]) * n_rows / (n_rows + HALF_WEIGHT_ROWS)


def fit_calibrator(
    weights: Weights,
    scores: Scores,
    logits: Array,
    diagnostics: ScorerDiagnostics,
    unknowns: Unknowns,
) -> Calibrator:
    """Measure the baselines of a task, and the distribution of its novelty.

    Parameters
    ----------
    weights : Weights
    scores : Scores
        Those of a sample of the target.
    logits : array of shape (n_rows, n_classes)
        The ensemble's logits of the same rows.
    diagnostics : ScorerDiagnostics
    unknowns : {"none", "decide", "some"}

    Returns
    -------
    Calibrator
    """
    baselines = measure_baselines(scores, logits, diagnostics)
    evidence = compute_evidence(baselines, scores, logits)
    estimates = apply_network(weights["estimator"], np.hstack(evidence))
    # A single row has no class that could look different as a whole, so it needs no extra evidence.
    discount = NO_NAME_DISCOUNT * (1 - diagnostics.name_weights.mean()) * (1 - 1 / len(logits))
    odds, consistency = weights["odds"], summarize_consistency(estimates, evidence, scores, diagnostics)
    return {
        "estimator": weights["estimator"],
        "corrector": weights["corrector"],
        "baselines": baselines,
        "summary": summarize_novelty(estimates, evidence),
        "unknown_bias": np.array(UNKNOWN_BIASES[unknowns] - discount),
        "odds_slope": odds["slope"],
        "odds_offset": np.array(odds["consistency_weights"] @ consistency + odds["intercept"]),
    }


def calibrate_scores(calibrator: Calibrator, scores: Scores, logits: Array) -> Array:
    """Compute calibrated probabilities, each row independently of the others.

    Parameters
    ----------
    calibrator : Calibrator
    scores : Scores
    logits : array of shape (n_rows, n_classes)

    Returns
    -------
    array of shape (n_rows, n_classes + 1)
        The last column is "unknown". The classes keep the order of their ``logits``.
    """
    evidence = compute_evidence(calibrator["baselines"], scores, logits)
    estimates = apply_network(calibrator["estimator"], np.hstack(evidence))
    inputs = compute_corrector_inputs(calibrator["summary"], estimates, evidence)
    novelty = apply_network(calibrator["corrector"], inputs) + calibrator["unknown_bias"]
    known, unknown = expit(-novelty), expit(novelty)  # 1 - unknown could round to 0, and lose the guess
    if logits.shape[1] == 1:
        return np.hstack([known, unknown])
    log_odds = calibrator["odds_slope"] * (estimates[:, :1] - estimates[:, 1:2]) + calibrator["odds_offset"]
    is_guess = np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]
    # The other classes share the probability of "wrong", as long as none overtakes the guess.
    others = softmax(np.where(is_guess, -np.inf, logits))
    odds = np.maximum(np.exp(log_odds.clip(-30, 30)), 1.001 * others.max(axis=1, keepdims=True))
    return np.hstack([(others + is_guess * odds) / (1 + odds) * known, unknown])
