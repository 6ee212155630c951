"""Compares methods and sweep variants that were scored on the same trials and samples."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from domainpath.evaluation.scores import Scores
from domainpath.utils.types import Array

CONFIDENCE_LEVEL = 0.95


class Interval(NamedTuple):
    """A confidence interval. ``over`` names the only source of variation that it covers."""

    low: float
    high: float
    over: Literal["trials", "samples"]


class Gain(NamedTuple):
    """The mean ``difference`` between a method and a baseline, and its ``interval`` if one exists."""

    difference: float
    interval: Interval | None


class VariantSelection(NamedTuple):
    """Indices of the ``selected`` and the most accurate (``best``) variant, and their accuracy difference.

    ``best`` and ``loss`` are None without withheld labels.
    """

    selected: int
    best: int | None
    loss: float | None


def compute_interval_over_trials(values: Array, baseline: Array) -> Interval | None:
    """Compute Student's paired interval for the mean difference.

    Parameters
    ----------
    values, baseline : arrays of shape (n_trials,)

    Returns
    -------
    Interval or None
        None if the trial counts differ or the differences are constant: repeats of one outcome are no
        evidence of precision.

    Examples
    --------
    >>> interval = compute_interval_over_trials(np.array([5, 7, 9]), np.array([4, 5, 6]))
    >>> round(interval.low, 2), round(interval.high, 2)
    (-0.48, 4.48)
    """
    if len(values) != len(baseline) or np.ptp(differences := values - baseline) < 1e-12:
        return None
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    low, high = stats.t.interval(CONFIDENCE_LEVEL, len(differences) - 1, differences.mean(), standard_error)
    return Interval(float(low), float(high), "trials")


def compute_interval_over_samples(differences_by_target: Sequence[Array]) -> Interval:
    """Compute the interval for one trial's accuracy difference, averaged over pairs (Agresti and Min 2005).

    Parameters
    ----------
    differences_by_target : sequence of arrays of shape (n_pairs, n_samples)
        1 where only the method is correct, -1 where only the baseline is, and 0 otherwise. Pairs with the
        same target share its samples, so they count as one draw.

    Returns
    -------
    Interval
    """
    pair_count, center, variance = sum(map(len, differences_by_target)), 0.0, 0.0
    for differences in differences_by_target:
        weight, by_sample = len(differences) / pair_count, differences.mean(axis=0)
        # Half a sample is added to each of the four outcomes, which keeps the coverage at small counts.
        sample_count = differences.shape[1] + 2
        mean = by_sample.sum() / sample_count
        center += weight * mean
        variance += weight**2 * ((by_sample @ by_sample + 1) / sample_count - mean**2) / sample_count
    low, high = stats.norm.interval(CONFIDENCE_LEVEL, center, np.sqrt(variance))
    return Interval(max(-1.0, float(low)), min(1.0, float(high)), "samples")


def average_over_pairs(runs: Sequence[Scores | None], measure: str) -> Array | None:
    """Average one measure over the pairs, trial by trial.

    Parameters
    ----------
    runs : sequence of Scores or None
        One for each pair.
    measure : str

    Returns
    -------
    array of shape (n_trials,) or None
        None unless the measure is defined in every trial of every pair.
    """
    values = [scores["trials"][measure] for scores in runs if scores]
    return np.mean(values, axis=0) if len(values) == len(runs) and np.isfinite(values).all() else None


def _compare_samples(
    runs: Sequence[Scores | None], baselines: Sequence[Scores | None], targets: Sequence[Hashable]
) -> Interval | None:
    differences = defaultdict(list)
    for scores, baseline, target in zip(runs, baselines, targets, strict=True):
        assert scores and baseline
        is_scored = scores["correct"] >= 0
        if target is None or not np.array_equal(is_scored, baseline["correct"] >= 0):
            return None
        differences[target, is_scored.tobytes()].append((scores["correct"] - baseline["correct"])[is_scored])
    return compute_interval_over_samples([np.array(rows) for rows in differences.values()])


def compute_gain(
    runs: Sequence[Scores | None],
    baselines: Sequence[Scores | None],
    targets: Sequence[Hashable],
    measure: str,
) -> Gain | None:
    """Compare a method with a baseline on some pairs.

    The interval is over trials. For accuracy in a single trial, or in identical trials, it is over samples.

    Parameters
    ----------
    runs, baselines : sequences of Scores or None
        One for each pair.
    targets : sequence of hashable
        Identifies each pair's target samples; None where the two methods were not given the same ones.
    measure : str

    Returns
    -------
    Gain or None
        None unless the measure is defined for both methods on every pair.
    """
    values, baseline_values = average_over_pairs(runs, measure), average_over_pairs(baselines, measure)
    if values is None or baseline_values is None:
        return None
    if measure == "accuracy" and not (np.ptp(values) or np.ptp(baseline_values)):
        interval = _compare_samples(runs, baselines, targets)
    else:
        interval = compute_interval_over_trials(values, baseline_values)
    return Gain(float(values.mean() - baseline_values.mean()), interval)


def select_variant(
    label_free_scores: Sequence[float], accuracies: Sequence[float | None]
) -> VariantSelection:
    """Select the sweep variant with the highest label-free score, and measure what that loses.

    Compare only variants of one method: a method that smooths over neighbours always scores higher.

    Parameters
    ----------
    label_free_scores : sequence of float
    accuracies : sequence of float or None
        Used only for ``best`` and ``loss``.

    Returns
    -------
    VariantSelection
    """
    selected = int(np.argmax(label_free_scores))
    known = {index: accuracy for index, accuracy in enumerate(accuracies) if accuracy is not None}
    if selected not in known:
        return VariantSelection(selected, None, None)
    best = max(known, key=known.__getitem__)
    return VariantSelection(selected, best, known[best] - known[selected])
