"""Groups a target's predictions by the values of a column, such as a camera or a day."""

import os
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from domainpath.errors import InputError
from domainpath.io.class_names import sort_class_names
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.report.prediction_summary import PredictionSummary, RunPredictions, summarize_predictions
from domainpath.report.results import Results

DIRECTORY_COLUMN = "folder"
MAX_DEFAULT_COLUMNS = 3
MAX_DEFAULT_DISTINCT_VALUES = 12
MAX_GROUPS = 50


class Group(NamedTuple):
    """The samples that have one ``value``. The two counts are those of the first trial."""

    value: str
    summary: PredictionSummary
    most_frequent_label: str
    correct_count: int
    scored_count: int


class Breakdown(NamedTuple):
    """The largest ``groups`` of a column, and the number of the others."""

    column: str
    groups: list[Group]
    omitted_count: int


def _get_first_distinct_directories(paths: list[str]) -> list[str]:
    """Return each path's directory name at the first level where the paths differ."""
    start = os.path.commonprefix(paths).rfind("/") + 1
    return [path[start:].partition("/")[0] if "/" in path[start:] else "" for path in paths]


def select_breakdown_columns(
    table: dict[str, list[str]], requested: list[str], domain: str
) -> dict[str, list[str]]:
    """Select the columns by which a target is broken down.

    Parameters
    ----------
    table : dict of str to list of str
        The target's columns.
    requested : list of str
        The config's ``breakdown``. If empty: the columns with few distinct values, or else the directory,
        except any that is equivalent to the label.
    domain : str
        The target's name, for the error message.

    Returns
    -------
    dict of str to list of str
    """
    columns = {DIRECTORY_COLUMN: _get_first_distinct_directories(table["path"])} | table
    for name in requested:
        if normalize_column_name(name) not in columns:
            raise InputError(
                f"breakdown: {domain} has no column '{name}'; there are: {', '.join(columns)}. In a feature "
                "file, list it in other_columns."
            )
    if requested:
        return {name: columns[normalize_column_name(name)] for name in requested}

    def is_grouping_column(name: str) -> bool:
        value_count = len(set(columns[name]))
        combinations = set(zip(columns[name], table["label"], strict=True))
        is_label = len(combinations) == value_count == len(set(table["label"]))
        return 1 < value_count <= min(MAX_DEFAULT_DISTINCT_VALUES, len(table["path"]) // 2) and not is_label

    names = [*filter(is_grouping_column, table)] or [*filter(is_grouping_column, [DIRECTORY_COLUMN])]
    return {name: columns[name] for name in names[:MAX_DEFAULT_COLUMNS]}


def build_breakdowns(results: Results, predictions: RunPredictions) -> list[Breakdown]:
    """Summarize a run's predictions for each value of each breakdown column.

    Parameters
    ----------
    results : Results
    predictions : RunPredictions

    Returns
    -------
    list of Breakdown
    """
    run, breakdowns = predictions.run, []
    correct = np.full(len(predictions.rows), -1)
    if scores := results.get_scores(run):
        correct[results.get_sample_indices(run.target)] = scores["correct"]
    table = results.read_samples(run.target).table
    for name, values in select_breakdown_columns(table, results.study.breakdown, run.target.name).items():
        indices, groups = defaultdict(list), []
        for index, value in enumerate(values):
            indices[value].append(index)
        largest = sorted(indices, key=lambda value: -len(indices[value]))[:MAX_GROUPS]
        for value in [*sort_class_names(largest), *[""] * ("" in largest)]:
            rows, outcomes = [predictions.rows[index] for index in indices[value]], correct[indices[value]]
            labels = Counter(row.label for row in rows if row.label)
            label = max(labels, key=labels.__getitem__, default="")
            counts = int((outcomes == 1).sum()), int((outcomes >= 0).sum())
            groups.append(Group(value, summarize_predictions(rows), label, *counts))
        breakdowns.append(Breakdown(name, groups, len(indices) - len(groups)))
    return breakdowns
