"""Trials that remove classes and rows from a pair of domains, as the five scenarios prescribe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from domainpath import pipeline
from domainpath.errors import InputError
from domainpath.evaluation.scenarios import SCENARIOS, ScenarioName, draw_scenario
from domainpath.evaluation.splits import LabelPool, draw_trial
from domainpath.label_encoding import EncodedLabels, attach_class_embeddings
from domainpath.methods.base import Estimator
from domainpath.utils.labels import NO_PAIRS
from domainpath.utils.types import Array
from domainpath.workflow.jobs import FitJob


def draw_scenario_trial(
    name: ScenarioName,
    pools: tuple[LabelPool, LabelPool],
    testable: Array,
    seed: tuple[int, int],
    labels: EncodedLabels,
    embeddings: Array | None,
) -> Any:
    """Draw one trial of a scenario. It reveals no label and no name of an unknown class.

    Parameters
    ----------
    name : str
        A key of ``SCENARIOS``.
    pools : tuple of LabelPool
        The source's and the target's.
    testable : ndarray of bool
        The target rows that may be scored.
    seed : tuple of int
        The experiment's seed and the repetition's index.
    labels : EncodedLabels
    embeddings : ndarray or None
        The text embedding of each class.

    Returns
    -------
    dict
        A ``TrainingTrial`` with three more keys: ``scenario``, and the boolean ``source_mask`` and
        ``target_mask`` of the rows that the method gets.
    """
    source, target = pools
    if (target.labels < 0).all():
        raise InputError("scenarios needs a labelled target.")
    known, source_mask, target_mask = draw_scenario(SCENARIOS[name], source.labels, target.labels, sum(seed))
    is_revealable = target_mask & np.isin(target.labels, known)
    source = replace(source, eligible=source.eligible & source_mask)
    target = replace(
        target,
        eligible=target.eligible & is_revealable,
        reviewed=np.where(is_revealable, target.reviewed, -1),
    )
    # A declared class that neither domain shows is not drawn, and stays known.
    unknown = np.setdiff1d(np.concatenate([source.labels, target.labels]), known)
    labels = replace(labels, declared_codes=np.setdiff1d(labels.declared_codes, unknown))
    trial = draw_trial(source, target, testable & target_mask, NO_PAIRS, seed, None, labels.declared_codes)
    masks = {"source_mask": source_mask, "target_mask": target_mask}
    return {**attach_class_embeddings(trial, labels, embeddings), "scenario": name, **masks}


def fit_scenario_trials(
    job: FitJob, source: Array, target: Array, trials: Sequence[Any]
) -> Iterator[Estimator]:
    """Fit the job's method to the rows that each scenario trial keeps.

    Parameters
    ----------
    job : FitJob
    source, target : arrays of shape (n_rows, n_features)
        The raw rows of the whole domains.
    trials : sequence of dict
        From ``draw_scenario_trial``: all ``SCENARIOS`` for each repetition in turn.

    Yields
    ------
    Estimator
        A fitted copy for each trial. The scenarios of one repetition share a seed.
    """
    for index, trial in enumerate(trials):
        source_mask, target_mask = trial["source_mask"], trial["target_mask"]
        masked = trial | {key: trial[key][source_mask] for key in ("source_labels", "supervision_source")}
        masked |= {key: trial[key][target_mask] for key in ("target_labels", "supervision_target", "test")}
        seed_offset = 0 if job.reseed == "nothing" else index // len(SCENARIOS)
        method = replace(job.method, random_state=job.method.random_state + seed_offset)
        tests_drift = index == 0 and job.keep_records and method.storable
        yield from pipeline.fit_model(
            method, source[source_mask], target[target_mask], [masked], tests_drift=tests_drift
        )
