"""Draws an experiment's figures. Each ``_draw_*`` function returns None if its figure does not apply."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from domainpath.evaluation.scores import pool_reliability, select_confused_classes
from domainpath.report import stage_figures
from domainpath.report.captions import MEASURE_TITLES
from domainpath.report.plots import scores as plots
from domainpath.report.plots.canvas import encode_png
from domainpath.report.results import Results, format_pair
from domainpath.report.tables import read_curves
from domainpath.study import Study
from domainpath.utils.types import Array

MAX_METHODS = 20
MAX_MATRICES = 8
MAX_CLASSES = 32
MAX_CURVE_PANELS = 12


def _draw_accuracy(results: Results) -> Figure | None:
    """Draw each method's accuracy, and any H-score, on each pair."""
    values: dict[str, dict[str, dict[tuple[str, str], Array]]] = defaultdict(lambda: defaultdict(dict))
    for run, scores in results.list_scores():
        for measure in ("accuracy", "h_score"):
            if np.isfinite(trials := scores["trials"][measure]).all():
                values[MEASURE_TITLES[measure]][run.name][run.pair] = trials
    return (
        plots.plot_by_pair(values)
        if values and len(values[MEASURE_TITLES["accuracy"]]) <= MAX_METHODS
        else None
    )


def _draw_learning_curves(results: Results) -> Figure | None:
    """Draw accuracy against the number of queried labels, averaged over the trials."""
    curves: dict[str, dict[tuple[str, str], tuple[Array, Array]]] = defaultdict(dict)
    for run, strategy, trials in read_curves(results.study):
        counts, accuracy = np.mean([(each["n_labels"], each["accuracy"]) for each in trials.values()], axis=0)
        curves[format_pair(run.pair)][run.name, strategy] = counts, accuracy
    return plots.plot_learning_curves(dict(list(curves.items())[:MAX_CURVE_PANELS])) if curves else None


def _draw_sweep(results: Results) -> Figure | None:
    """Draw mean accuracy against each swept setting."""
    accuracies: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for run, scores in results.list_scores():
        for setting, value in run.swept.items():
            accuracies[setting, run.family, str(value)].append(scores["trials"]["accuracy"].mean())
    lines: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for (setting, method, value), means in accuracies.items():
        lines[setting][method][value] = float(np.mean(means))
    return plots.plot_by_setting(lines) if lines else None


def _draw_confusion(results: Results) -> Figure | None:
    """Draw the confusion matrix of each pair's primary run."""
    matrices = {}
    for run in map(results.study.get_primary_run, results.study.list_available_pairs()[:MAX_MATRICES]):
        if scores := results.get_scores(run):
            matrix, codes = select_confused_classes(scores["confusion"], MAX_CLASSES)
            names = results.read_tree(run.splits, "classes")[codes].tolist()
            matrices[f"{format_pair(run.pair)}\n{run.name}"] = matrix, names
    return plots.plot_confusion_matrices(matrices) if matrices else None


def _draw_calibration(results: Results) -> Figure | None:
    """Draw each method's reliability curve, pooled over pairs and trials."""
    by_method = defaultdict(list)
    for run, scores in results.list_scores():
        by_method[run.family].append(scores["reliability"])
    curves = {method: pool_reliability(reliabilities) for method, reliabilities in by_method.items()}
    return plots.plot_calibration(curves) if curves else None


def _draw_qds(results: Results) -> Figure | None:
    """Draw the symmetric QDS between all domains."""
    if (
        not results.study.qds
        or not np.isfinite((tree := results.read_tree(results.study.qds))["symmetric"]).any()
    ):
        return None
    return plots.plot_qds(tree["domains"].tolist(), tree["symmetric"], tree["standard_error"])


# By file name, as in ``captions.FIGURE_CAPTIONS``.
DRAW_FUNCTIONS: dict[str, Callable[[Results], Figure | None]] = {
    "accuracy": _draw_accuracy,
    "curves": _draw_learning_curves,
    "sweep": _draw_sweep,
    "confusion": _draw_confusion,
    "calibration": _draw_calibration,
    "qds": _draw_qds,
    "features": stage_figures.draw_features,
    "keypoints": stage_figures.draw_keypoints,
    "words": stage_figures.draw_word_usage,
    "dictionary": stage_figures.draw_dictionary_errors,
    "path": stage_figures.draw_path,
    "atoms": stage_figures.draw_atoms,
    "synthesis": stage_figures.draw_synthesis,
    "violations": stage_figures.draw_violations,
    "distances": stage_figures.draw_distances,
    "retrieval": stage_figures.draw_retrieval,
}


def write_figures(study: Study, directory: str | Path) -> None:
    """Write every figure that applies to an experiment as ``<name>.png``.

    Parameters
    ----------
    study : Study
    directory : str or Path
        An existing directory.
    """
    results = Results(study)
    for name, draw in DRAW_FUNCTIONS.items():
        if figure := draw(results):
            Path(directory, f"{name}.png").write_bytes(encode_png(figure))
