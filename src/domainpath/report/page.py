"""Writes an experiment's page."""

import csv
import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from domainpath.evaluation.scores import average_measures
from domainpath.io import hdf5
from domainpath.io.blank_frames import BLANK
from domainpath.methods.auto import Auto
from domainpath.report.breakdown import Breakdown, build_breakdowns
from domainpath.report.captions import FIGURE_CAPTIONS, MEASURE_TITLES
from domainpath.report.comparison import Comparison
from domainpath.report.doubtful_labels import DoubtfulLabels, find_doubtful_labels
from domainpath.report.gallery import Gallery, Strip
from domainpath.report.prediction_summary import RunPredictions
from domainpath.report.render import render_template, to_data_url, write_text
from domainpath.report.results import Results
from domainpath.report.score_tables import build_score_table
from domainpath.report.sources import (
    describe_rank_correlations,
    rank_pairs_by_target,
    read_expected_accuracies,
    read_qds,
    read_shifts,
)
from domainpath.report.summary import summarize_pairs
from domainpath.study import Pair, Run, Study

# The kinds of cache file whose warnings are shown.
WARNING_SOURCES = (
    *("samples", "codebook", "features", "splits", "dictionary"),
    *("path", "metric", "classifier", "curve", "shift"),
)
MAX_LOGGED_PROBLEMS = 5


class ClassNameUse(NamedTuple):
    """The weight of each class's name, from 0 to 1, and the classes without a labelled source image."""

    weights: dict[str, float]
    without_images: list[str]


class TargetSection(NamedTuple):
    """The content of one target's section, for the run from its recommended source.

    ``pairs`` has that source first, ``means`` the mean of each defined measure, and ``explanation`` the
    sentences in which the method explains its choices.
    """

    pairs: list[Pair]
    predictions: RunPredictions
    means: dict[str, float]
    explanation: list[str]
    class_names: ClassNameUse
    classes: list[Strip]
    other_classes: dict[str, int]
    unlabelled: list[Strip]
    doubtful_labels: list[DoubtfulLabels]
    breakdowns: list[Breakdown]
    review_command: str


def _read_classifier_state(run: Run) -> dict:
    """Read the fitted classifier of a method that explains itself or reads class names, and else nothing."""
    is_needed = run.has_records and (run.method.uses_class_embeddings or isinstance(run.method, Auto))
    return hdf5.read_tree(run.classifier, "records/classifier") if is_needed else {}


def _describe_class_names(results: Results, predictions: RunPredictions, state: dict) -> ClassNameUse:
    run, classes = predictions.run, predictions.outcome.classes
    weights = {}
    if "name_weights" in state:
        weights = dict(zip(classes[state["classes"]].tolist(), state["name_weights"].tolist(), strict=True))
    codes = results.read_tree(run.splits, "trials/0/source_labels")
    with_images = set(classes[np.unique(codes[codes >= 0])].tolist())
    return ClassNameUse(weights, [name for name in run.source.classes if name not in with_images])


def _build_target_section(results: Results, pairs: list[Pair], target_count: int) -> TargetSection:
    study, run = results.study, results.study.get_primary_run(pairs[0])
    predictions, scores, state = RunPredictions(run), results.get_scores(run), _read_classifier_state(run)
    # The section shows the first trial, which is of the closed scenario, so it averages only such trials.
    scenarios = np.array(results.read_scenarios(run))
    trials = scenarios == scenarios[0] if len(scenarios) else slice(None)
    gallery = Gallery(results, predictions, target_count)
    options = shlex.join([f"--source={run.source.name}", f"--target={run.target.name}"])
    return TargetSection(
        pairs,
        predictions,
        average_measures([scores] if scores else [], trials),
        state["choice"].tolist() if "choice" in state else [],
        _describe_class_names(results, predictions, state),
        *gallery.build_class_strips(),
        gallery.build_unlabelled_strips(),
        # Reproducing a published table requires its labels as they are.
        [] if study.published else find_doubtful_labels(results, predictions),
        build_breakdowns(results, predictions),
        f"{study.review_command} {options}"
        if len(study.list_available_pairs()) > 1
        else study.review_command,
    )


def _embed_figures(study: Study) -> dict[str, list[tuple[str, str, str]]]:
    """Return the title, caption and data URL of each figure that exists, by group."""
    groups = defaultdict(list)
    for name, (group, title, caption) in FIGURE_CAPTIONS.items():
        if (path := Path(study.figures, f"{name}.png")).exists():
            groups[group].append((title, caption, to_data_url(path.read_bytes(), "png")))
    return dict(groups)


def _read_file_states(contents_path: str | Path) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {"current": [], "outdated": []}
    with open(contents_path, encoding="utf-8", errors="replace", newline="") as file:
        for row in csv.DictReader(file):
            files[row["state"]].append(row["file"])
    return files


def _list_skipped_samples(results: Results) -> list[tuple[str, str, str]]:
    """List the samples without features, except a target's blank frames, which have a status instead."""
    targets = {target for _, target in results.study.list_available_pairs()}
    return [row for row in results.iter_problems() if not (row[0] in targets and row[2] == BLANK)]


def _render_page(results: Results, contents_path: str | Path) -> str:
    study, comparison = results.study, Comparison.from_results(results)
    by_target = rank_pairs_by_target(study).values()
    ignored = [
        (name, path, "not an image of this domain") for name, paths in study.ignored.items() for path in paths
    ]
    cache_files = (path for kind in WARNING_SOURCES for path in study.list_cache_files(kind))
    return render_template(
        "page.html",
        study=study,
        summary=summarize_pairs(results),
        warnings=list(
            dict.fromkeys(note for path in cache_files for note in hdf5.read_metadata(path)["notes"])
        ),
        targets=[_build_target_section(results, pairs, len(by_target)) for pairs in by_target],
        expected_accuracies=read_expected_accuracies(study),
        shifts=read_shifts(study),
        qds=read_qds(study),
        skipped=[*_list_skipped_samples(results), *ignored],
        score_table=build_score_table([comparison], [describe_rank_correlations(results)]),
        has_cells=bool(comparison.primary_cells),
        overall_cells=comparison.get_overall_cells(comparison.primary_measure),
        measures=MEASURE_TITLES,
        selections=results.list_sweep_selections(),
        figures=_embed_figures(study),
        files=_read_file_states(contents_path),
    )


def write_page(study: Study, path: str | Path, contents_path: str | Path) -> list[str]:
    """Write an experiment's page.

    Parameters
    ----------
    study : Study
    path : str or Path
    contents_path : str or Path
        The experiment's ``contents.csv``.

    Returns
    -------
    list of str
        Messages for the terminal about the files that were skipped.
    """
    results = Results(study)
    write_text(path, _render_page(results, contents_path))
    skipped = _list_skipped_samples(results)
    messages = [
        f"Skipped {file} in {domain}: {problem}" for domain, file, problem in skipped[:MAX_LOGGED_PROBLEMS]
    ]
    if len(skipped) > MAX_LOGGED_PROBLEMS:
        messages.append(f"Skipped {len(skipped) - MAX_LOGGED_PROBLEMS} more files: see {path}.")
    return messages
