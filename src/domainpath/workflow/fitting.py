"""Runs a method's stages on a job's input files."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
from tqdm import tqdm

from domainpath import pipeline
from domainpath.io import hdf5
from domainpath.io.intermediates import read_pair, read_rows
from domainpath.label_encoding import TrainingTrial, get_training_labels
from domainpath.methods.assessment import Assessment
from domainpath.methods.base import Estimator
from domainpath.utils.labels import TrainingLabels
from domainpath.utils.types import Array, Records
from domainpath.workflow.jobs import FitJob
from domainpath.workflow.scenario_trials import fit_scenario_trials


class ClassifierOutput(TypedDict):
    """The content of a classifier's cache file.

    ``assessment`` has the fields of an ``Assessment``, with a row for each trial. ``class_codes`` has
    the classes that each trial's fit can predict. ``records`` are the first trial's, if it keeps them.
    """

    assessment: dict[str, Array]
    class_codes: dict[str, Array]
    records: Records


def read_inputs(job: FitJob) -> tuple[Array, Array, list[TrainingTrial]]:
    """Read the cache files on which a job fits.

    Parameters
    ----------
    job : FitJob

    Returns
    -------
    source, target : arrays of shape (n_rows, n_features)
        Raw rows. Both are the source's if the job has no target.
    trials : list of TrainingTrial
        Empty if its stages read no label.
    """
    source, target = read_pair(job.source, job.target) if job.target else (read_rows(job.source)[0],) * 2
    # Only this group of the splits is read: the withheld labels are in another.
    trials = hdf5.read_tree(job.splits, "trials") if job.splits else {}
    return source, target, [trials[str(index)] for index in range(len(trials))]


def _read_shared_records(job: FitJob, trial_count: int) -> list[Records]:
    """Return each trial's records of the shared stages. A trial-invariant stage has a single record."""
    stages = {name: hdf5.read_tree(path) for name, path in job.shared.items()}
    return [
        {name: tree.get(str(index), tree["0"]) for name, tree in stages.items()}
        for index in range(trial_count)
    ]


def _show_progress(fits: Iterator[Estimator], job: FitJob, trial_count: int) -> Iterator[Estimator]:
    return iter(tqdm(fits, job.title, trial_count, leave=False, unit="trial", delay=10))


def fit_stages(
    job: FitJob, source: Array, target: Array, trials: Sequence[TrainingTrial]
) -> Iterator[Estimator]:
    """Fit the stages up to ``job.last_stage``, with a progress bar.

    Parameters
    ----------
    job : FitJob
    source, target, trials
        From ``read_inputs``.

    Returns
    -------
    iterator of Estimator
        A lazily fitted copy for each trial or, without trials, for each of ``job.trials`` seeds.
    """
    labels: Sequence[TrainingLabels | None] = [*map(get_training_labels, trials)]
    labels = labels or [None] * job.trials
    cached = _read_shared_records(job, len(labels))
    fits = job.method.fit_trials(
        source, target, labels, cached=cached, reseed=job.reseed, last_stage=job.last_stage
    )
    return _show_progress(fits, job, len(labels))


def fit_and_assess(
    job: FitJob,
    source: Array,
    target: Array,
    trials: Sequence[TrainingTrial],
    reused: Records | None = None,
    threads: int = 1,
) -> ClassifierOutput:
    """Fit a method to each trial, and assess all target rows in the first and the scored ones in the rest.

    Parameters
    ----------
    job : FitJob
    source, target, trials
        From ``read_inputs``.
    reused : dict, optional
        Records of stages that need not run again.
    threads : int

    Returns
    -------
    ClassifierOutput
    """
    shape, class_codes, records = (len(trials), len(target)), {}, Records()
    assessment = Assessment(
        np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(shape, bool), np.zeros(shape)
    )
    cached = [shared | (reused or {}) for shared in _read_shared_records(job, len(trials))]
    keeps_records = job.keep_records and job.method.storable
    if "scenario" in trials[0]:
        fits = fit_scenario_trials(job, source, target, trials)
    else:
        fits = pipeline.fit_model(
            job.method, source, target, trials, cached=cached, reseed=job.reseed, tests_drift=keeps_records
        )
    for index, fitted in enumerate(_show_progress(fits, job, len(trials))):
        rows = trials[index]["test"] if index else slice(None)
        for table, values in zip(
            assessment, pipeline.assess_in_threads(fitted, target[rows], threads), strict=True
        ):
            table[index, rows] = values
        class_codes[str(index)] = fitted.get_class_codes()
        if index == 0 and keeps_records:
            records = fitted.records_
    return {"assessment": assessment._asdict(), "class_codes": class_codes, "records": records}
