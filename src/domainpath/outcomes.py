"""From a run's cache files to the outcome of its first trial, its predictions and its model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from domainpath import pipeline
from domainpath.domain_samples import LoadedDomain
from domainpath.io import hdf5
from domainpath.io.columns import get_ordered_column_names, order_columns
from domainpath.io.intermediates import Samples, read_rows, read_samples
from domainpath.methods.assessment import Assessment
from domainpath.model import Model
from domainpath.predictions import Prediction, RunOutcome
from domainpath.study import Run
from domainpath.utils.types import Array, Records


def get_skip_reason(run: Run) -> str:
    """Read why a variant of a sweep could not be fitted.

    Parameters
    ----------
    run : Run
        If it is swept, its classifier file must exist.

    Returns
    -------
    str
        The fit's error message; "" if it was fitted, or is not part of a sweep.
    """
    return hdf5.read_metadata(run.classifier).get("impossible", "") if run.swept else ""


def build_outcome(
    run: Run, samples: Samples, splits: Mapping[str, Any], assessment: dict[str, Array]
) -> RunOutcome:
    """Build the first trial's outcome from the contents of a run's cache files.

    Parameters
    ----------
    run : Run
    samples : Samples
        The target's, readable or not.
    splits : mapping
        The splits file's tree. Of its trials, only "0" is read.
    assessment : dict of str to array of shape (n_trials, n_readable)
        The classifier file's group of that name: an array for each field of ``Assessment``.

    Returns
    -------
    RunOutcome
    """
    first = Assessment(**{name: trials[0] for name, trials in assessment.items()})
    return pipeline.apply_user_labels(
        run.method,
        samples,
        splits["classes"],
        first,
        splits["trials"]["0"],
        splits["reviewed"],
        splits["audited"],
        splits["audit"],
    )


def read_outcome(run: Run) -> RunOutcome:
    """Read the first trial's outcome from the cache.

    Parameters
    ----------
    run : Run
        Its splits and classifier files, and its target's files, must exist.

    Returns
    -------
    RunOutcome

    Raises
    ------
    RetryableError
        If one of the files is missing or damaged.
    """
    splits = {name: hdf5.read_tree(run.splits, name) for name in ("classes", "reviewed", "audited", "audit")}
    splits["trials"] = {"0": hdf5.read_tree(run.splits, "trials/0")}
    samples = read_samples(run.target.samples, run.target.features)
    return build_outcome(run, samples, splits, hdf5.read_tree(run.classifier, "assessment"))


def build_run_predictions(run: Run) -> list[Prediction]:
    """Build the rows of a run's prediction table from the cache.

    Parameters
    ----------
    run : Run
        As in ``read_outcome``.

    Returns
    -------
    list of Prediction
        One for each target sample; empty for a sweep variant that could not be fitted.
    """
    return [] if get_skip_reason(run) else read_outcome(run).build_table(run.min_confidence)


def build_run_model(run: Run, outcome: RunOutcome, records: Records) -> Model:
    """Assemble the model of one fit of a run.

    Parameters
    ----------
    run : Run
        Its domains' features files, and any codebook, must exist.
    outcome : RunOutcome
        Supplies the class names and people's labels.
    records : dict
        The fitted state, by stage name.

    Returns
    -------
    Model
    """
    target = run.target
    source_columns = hdf5.read_tree(run.source.features, "columns").tolist()
    columns = hdf5.read_tree(target.features, "columns").tolist()
    if target.feature:  # a model identifies images by their hashes, and needs none of their rows
        X = np.empty((0, hdf5.read_tree(target.features, "width")))
    else:
        X = order_columns(read_rows(target.features)[0], columns, source_columns, "The target")
    loaded = LoadedDomain(
        name=target.name,
        domain=target.domain,
        samples=outcome.samples,
        feature=target.feature,
        X=X,
        columns=get_ordered_column_names(columns, source_columns),
        feature_state=hdf5.read_tree(target.codebook) if target.codebook else {},
    )
    return pipeline.build_model(run.method.with_records(records), outcome, loaded, run.min_confidence)
