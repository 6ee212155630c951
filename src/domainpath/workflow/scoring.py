"""Reads the predictions and splits of an experiment, and scores each run."""

from collections import defaultdict
from functools import cache

import numpy as np

from domainpath.evaluation.agreement import build_neighborhood, compute_label_free_score
from domainpath.evaluation.scores import ScoreFile, score_trials
from domainpath.io import hdf5
from domainpath.io.intermediates import read_rows
from domainpath.methods.assessment import Assessment
from domainpath.outcomes import get_skip_reason
from domainpath.study import Run, Study

MAX_NEIGHBORHOODS = 8


def _score_without_labels(runs: dict[str, Run]) -> dict[str, float]:
    """Score each sweep variant under all features that have rows for the same target samples."""
    read_neighborhood = cache(lambda path: build_neighborhood(read_rows(path)[0]))
    groups: dict[tuple[str, bytes], dict[str, Run]] = defaultdict(dict)
    for key, run in runs.items():
        has_problem = hdf5.read_tree(run.target.features, "problems").astype(bool)
        groups[run.target.samples, has_problem.tobytes()][key] = run
    scores = {}
    for group in groups.values():
        paths = [run.target.features for run in group.values() if "descriptor_sets" not in run.method.needs]
        neighborhoods = [read_neighborhood(path) for path in list(dict.fromkeys(paths))[:MAX_NEIGHBORHOODS]]
        for key, run in group.items() if neighborhoods else ():
            labels = hdf5.read_tree(run.classifier, "assessment/guess")[0]
            scores[key] = compute_label_free_score(labels, neighborhoods)
    return scores


def score_study(study: Study) -> ScoreFile:
    """Score each run against the withheld labels, and each sweep variant without them.

    Parameters
    ----------
    study : Study

    Returns
    -------
    ScoreFile
    """
    runs, read_splits = {str(index): run for index, run in enumerate(study.runs)}, cache(hdf5.read_tree)
    reasons = {key: reason for key, run in runs.items() if (reason := get_skip_reason(run))}
    runs = {key: run for key, run in runs.items() if key not in reasons}
    scores = {}
    for key, run in runs.items():
        splits, class_codes = read_splits(run.splits), hdf5.read_tree(run.classifier, "class_codes")
        trials = [str(trial) for trial in range(len(class_codes))]
        test_masks = np.stack([splits["trials"][trial]["test"] for trial in trials])
        if test_masks.any(axis=1).all():
            scores[key] = score_trials(
                splits["truth"]["target"],
                test_masks,
                Assessment(**hdf5.read_tree(run.classifier, "assessment")),
                [class_codes[trial] for trial in trials],
                len(splits["audited"]),
            )
    label_free = _score_without_labels({key: run for key, run in runs.items() if run.swept})
    return {"runs": scores, "label_free": label_free, "impossible": reasons}
