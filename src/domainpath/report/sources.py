"""Reads the label-free measures of each pair, and ranks each target's sources."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from domainpath.evaluation.ranking import correlate_with_accuracy, rank_sources
from domainpath.io import hdf5
from domainpath.outcomes import get_skip_reason
from domainpath.report.results import Results
from domainpath.study import Pair, Study

DISTANCE_DESCRIPTIONS = ((0.25, "close"), (0.7, "apart"), (np.inf, "far apart"))
MIN_CORRELATED_PAIRS = 4


class Shift(NamedTuple):
    """The domain ``distance`` and the source ``score`` of a pair."""

    distance: float
    score: float

    @property
    def description(self) -> str:
        return next(text for limit, text in DISTANCE_DESCRIPTIONS if self.distance < limit)


class QdsEstimate(NamedTuple):
    """The symmetric QDS of a pair, and its standard error over the draws."""

    value: float
    standard_error: float


def read_shifts(study: Study) -> dict[Pair, Shift]:
    """Read the distance and source score of each pair.

    Parameters
    ----------
    study : Study

    Returns
    -------
    dict of Pair to Shift
        Without the pairs that were not measured, or whose source has no images.
    """
    trees = {pair: hdf5.read_tree(path) for pair, path in study.shifts.items() if Path(path).exists()}
    shifts = {pair: Shift(float(tree["distance"]), float(tree["score"])) for pair, tree in trees.items()}
    return {pair: shift for pair, shift in shifts.items() if np.isfinite(shift.distance)}


def read_qds(study: Study) -> dict[Pair, QdsEstimate]:
    """Read the QDS of every two domains.

    Parameters
    ----------
    study : Study

    Returns
    -------
    dict of Pair to QdsEstimate
        Empty unless the experiment computes QDS.
    """
    if not study.qds:
        return {}
    tree = hdf5.read_tree(study.qds)
    names, values, errors = tree["domains"].tolist(), tree["symmetric"], tree["standard_error"]
    return {
        (names[row], names[column]): QdsEstimate(float(values[row, column]), float(errors[row, column]))
        for row, column in np.argwhere(np.isfinite(values))
        if row != column
    }


def read_expected_accuracies(study: Study) -> dict[Pair, float]:
    """Read the mean confidence of each pair's primary run, over all target rows of its first trial.

    Parameters
    ----------
    study : Study

    Returns
    -------
    dict of Pair to float
        Without the pairs whose run has not been fitted.
    """
    paths = {pair: study.get_primary_run(pair).classifier for pair in study.list_available_pairs()}
    return {
        pair: float(hdf5.read_tree(path, "assessment/confidence")[0].mean())
        for pair, path in paths.items()
        if Path(path).exists() and not get_skip_reason(study.get_primary_run(pair))
    }


def rank_pairs_by_target(study: Study) -> dict[str, list[Pair]]:
    """Order each target's pairs, by ``rank_sources``, so the recommended source is first.

    Parameters
    ----------
    study : Study

    Returns
    -------
    dict of str to list of Pair
        In the order of the config if no criterion is in the cache.
    """
    expected, shifts, by_target = read_expected_accuracies(study), read_shifts(study), defaultdict(list)
    for pair in study.list_available_pairs():
        by_target[pair[1]].append(pair)
    for target, pairs in by_target.items():
        distances, scores = np.transpose([shifts.get(pair, (np.nan, np.nan)) for pair in pairs])
        order = rank_sources(np.array([expected.get(pair, np.nan) for pair in pairs]), scores, distances)
        by_target[target] = [pairs[index] for index in order]
    return dict(by_target)


def describe_rank_correlations(results: Results) -> str:
    """Say how well the label-free measures rank the pairs by accuracy.

    Parameters
    ----------
    results : Results

    Returns
    -------
    str
        "" for fewer than ``MIN_CORRELATED_PAIRS`` scored pairs.
    """
    study, shifts = results.study, read_shifts(results.study)
    runs = [study.get_primary_run(pair) for pair in study.list_available_pairs() if pair in shifts]
    accuracies = {
        run.pair: scores["trials"]["accuracy"] for run in runs if (scores := results.get_scores(run))
    }
    if len(accuracies) < MIN_CORRELATED_PAIRS:
        return ""
    criteria: dict[str, Mapping[Pair, tuple[float, float]]] = {
        "the expected accuracy": {
            pair: (mean, 0.0) for pair, mean in read_expected_accuracies(study).items()
        },
        "the source score": {pair: (shift.score, 0.0) for pair, shift in shifts.items()},
        "QDS": read_qds(study),
    }
    parts = []
    for name, estimates in criteria.items():
        if accuracies.keys() <= estimates.keys():
            values, errors = np.array([estimates[pair] for pair in accuracies]).T
            if correlation := correlate_with_accuracy(values, errors, np.stack([*accuracies.values()])):
                value, low, high = correlation
                interval = f" (95% interval {low:+.2f} to {high:+.2f})" if high - low > 0.005 else ""
                parts.append(f"{value:+.2f} for {name}{interval}")
    prefix = f"Over {len(accuracies)} pairs, the rank correlation with the accuracy of {runs[0].name} is"
    return f"{prefix} {', '.join(parts)}." if parts else ""
