"""Draws the stages of the first trial. Each ``draw_*`` function returns None if it does not apply."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from domainpath.features.codebook import BagOfWords
from domainpath.features.pixels import Pixels
from domainpath.io.intermediates import read_pair, read_rows
from domainpath.methods.base import Estimator
from domainpath.methods.metric_learner import MetricLearner
from domainpath.methods.path import SIDL
from domainpath.report.plots import images, stages
from domainpath.report.results import Results, format_pair
from domainpath.solvers.neighbors import compute_squared_distances
from domainpath.study import DomainFiles, Run
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import SIDES, Array, Record

MAX_POINTS = 300
MAX_LINES = 12
MAX_TILES = 10
MAX_METHODS = 3
MAX_DOMAINS = 4
MAX_GALLERY_ROWS = 1000
MAX_QUERY_ROWS = 200
TILE_SIDE = 80


class CrossDomainDistances(NamedTuple):
    """Distances of shape (n_queries, n_gallery) from target rows to source rows, by the metric's title."""

    run: Run
    gallery_rows: Array
    query_rows: Array
    is_same_class: Array
    distances: dict[str, Array]


def _subsample_indices(indices: Array, max_count: int) -> Array:
    return np.sort(indices[sample_indices(len(indices), max_count, np.random.default_rng(0))])


def _has_path_steps(run: Run) -> bool:
    """With ``max_steps=0``, a path has one dictionary and no step to plot."""
    return isinstance(run.method, SIDL) and run.method.max_steps != 0


def _get_variant_suffix(run: Run) -> str:
    return run.name.removeprefix(run.family)


def _read_stage(
    results: Results, stage: str, get_title: Callable[[Run], str], predicate: Callable[[Run], bool] = bool
) -> dict[str, Record]:
    """Read the fitted state of up to ``MAX_LINES`` distinct cache files of a stage, by title."""
    titles: dict[str, str] = {}
    for run in results.study.runs:
        if stage in run.stages and predicate(run):
            titles.setdefault(run.stages[stage], get_title(run))
    return {title: results.read_tree(path, "0") for path, title in list(titles.items())[:MAX_LINES]}


def _load_fitted_method(results: Results, run: Run) -> Estimator:
    return run.method.with_records(results.read_tree(run.classifier, "records"))


def _select_first_pair_runs(results: Results, predicate: Callable[[Run], bool]) -> list[Run]:
    """Return one run of each method that satisfies ``predicate``, all on the same features."""
    runs = [run for run in results.study.runs if predicate(run)]
    comparable = [run for run in runs if (run.source, run.target) == (runs[0].source, runs[0].target)]
    return list({run.family: run for run in comparable}.values())


def _read_classes(results: Results, run: Run) -> tuple[Array, Array]:
    """Read each domain's class codes. A target row without a label gets the predicted class."""
    truth, guess = (
        results.read_tree(run.splits, "truth"),
        results.read_tree(run.classifier, "assessment/guess"),
    )
    return truth["source"], np.where(truth["target"] >= 0, truth["target"], guess[0])


def _read_test_mask(results: Results, run: Run) -> Array:
    """Read the mask of the scored target rows, or of all rows if none is scored."""
    mask = results.read_tree(run.splits, "trials/0")["test"]
    return mask | ~mask.any()


def draw_features(results: Results) -> Figure | None:
    """Draw the first pair's rows before and after adaptation.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None for descriptor sets, a source without samples, or domains with no common space.
    """
    runs = _select_first_pair_runs(results, lambda run: "descriptor_sets" not in run.method.needs)
    if not runs:
        return None
    source, target = read_pair(runs[0].source.features, runs[0].target.features)
    if not len(source):
        return None
    source_rows, target_rows = (_subsample_indices(np.arange(len(X)), MAX_POINTS) for X in (source, target))
    source, target = source[source_rows], target[target_rows]
    spaces = (
        {f"{format_pair(runs[0].pair)}, before": (source, target)}
        if source.shape[1] == target.shape[1]
        else {}
    )
    stored = [run for run in runs if run.has_records]
    embedding_runs = [run for run in stored if type(run.method).embed_rows is not Estimator.embed_rows]
    # A method without an embedding still shows the effect of its normalization.
    for run in embedding_runs[-MAX_METHODS:] or stored[-1:]:
        embed = _load_fitted_method(results, run).compute_embedding
        spaces[f"after {run.name}"] = embed(source, "source"), embed(target, "target")
    source_classes, target_classes = _read_classes(results, runs[-1])
    return (
        stages.plot_embeddings(spaces, source_classes[source_rows], target_classes[target_rows])
        if spaces
        else None
    )


def draw_keypoints(results: Results) -> Figure | None:
    """Draw the keypoints of two images of each domain that has a bag-of-words feature.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless one of the first ``MAX_DOMAINS`` domains has such a feature.
    """
    panels = []
    for domain in results.list_domains()[:MAX_DOMAINS]:
        if isinstance(feature := domain.feature, BagOfWords):
            for index in _subsample_indices(results.get_sample_indices(domain), 2):
                image = results.load_image(domain, index, feature.get_min_side())
                keypoints = feature.prepare_image(image)
                panels.append(
                    (f"{domain.name}: {len(keypoints)} keypoints", feature.resize_to_width(image), keypoints)
                )
    return images.plot_keypoints(panels) if panels else None


def draw_word_usage(results: Results) -> Figure | None:
    """Draw the mean histogram of each domain that shares the first codebook.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None without a codebook.
    """
    domains = [side for run in results.study.runs for side in (run.source, run.target)]
    domains = [domain for domain in domains if isinstance(domain.feature, BagOfWords) and domain.codebook]
    paths = {domain.name: domain.features for domain in domains if domain.codebook == domains[0].codebook}
    if not paths:
        return None
    means = {name: read_rows(path)[0].mean(axis=0) for name, path in paths.items()}
    order = np.argsort(-means[domains[0].name])
    return stages.plot_series(
        "word", {"mean share": {name: mean[order] for name, mean in reversed(means.items())}}
    )


def draw_dictionary_errors(results: Results) -> Figure | None:
    """Draw K-SVD's reconstruction error by iteration.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless a run has a cached ``dictionary`` stage.
    """
    states = _read_stage(results, "dictionary", lambda run: f"{run.source.name} {_get_variant_suffix(run)}")
    errors = {title: state["errors"] for title, state in states.items()}
    return stages.plot_series("iteration", {"relative error": errors}, start=1) if errors else None


def draw_path(results: Results) -> Figure | None:
    """Draw the target's residue and the step size along each dictionary path.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless a run has a cached ``path`` stage with ``max_steps`` above 0.
    """
    states = _read_stage(
        results, "path", lambda run: f"{format_pair(run.pair)} {_get_variant_suffix(run)}", _has_path_steps
    )
    quantities = {
        quantity: {title: state[key] for title, state in states.items()}
        for quantity, key in (("mean residue", "residues"), ("step size", "steps"))
    }
    return stages.plot_series("step", quantities) if states else None


def _read_pixel_paths(results: Results) -> list[tuple[Run, Array, Array]]:
    """For the runs whose atoms are images, read the path's dictionaries and select the steps to show."""
    runs = {
        run.pair: run
        for run in results.study.runs
        if run.has_records and _has_path_steps(run) and isinstance(run.target.feature, Pixels)
    }
    paths = []
    for run in list(runs.values())[:MAX_DOMAINS]:
        dictionaries = results.read_tree(run.stages["path"], "0")["dictionaries"]
        steps = np.unique(np.linspace(0, len(dictionaries) - 1, MAX_TILES).round().astype(int))
        paths.append((run, dictionaries, steps))
    return paths


def draw_atoms(results: Results) -> Figure | None:
    """Draw the five atoms that change most along the first path on pixels.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless a run of ``sidl`` on pixels keeps its fitted state.
    """
    if not (paths := _read_pixel_paths(results)):
        return None
    run, dictionaries, steps = paths[0]
    most_changed = np.argsort((dictionaries[0] * dictionaries[-1]).sum(axis=1))[:5]
    return images.plot_strips(
        {
            f"{format_pair(run.pair)}, atom {atom}": images.to_tiles(dictionaries[steps, atom])
            for atom in most_changed
        }
    )


def draw_synthesis(results: Results) -> Figure | None:
    """Draw one image of each domain as reconstructed by the dictionaries along the path.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None where ``draw_atoms`` returns None.
    """
    strips = {}
    for run, _, steps in _read_pixel_paths(results):
        assert isinstance(run.method, SIDL)
        records = results.read_tree(run.classifier, "records")
        masks = results.read_tree(run.splits, "trials/0")["source_labels"] >= 0, _read_test_mask(results, run)
        for X, mask, side in zip(
            read_pair(run.source.features, run.target.features), masks, SIDES, strict=True
        ):
            row, is_forward = X[_subsample_indices(np.flatnonzero(mask), 1)], side == "source"
            synthesized = run.method.synthesize(records, row, side)[steps if is_forward else steps[::-1]]
            title = f"{format_pair(run.pair)}, {'forward' if is_forward else 'backward'}"
            strips[title] = images.to_tiles(np.vstack([row, synthesized]))
    return images.plot_strips(strips) if strips else None


def draw_violations(results: Results) -> Figure | None:
    """Draw each metric solver's largest constraint violation by iteration.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless a run has a cached ``metric`` stage.
    """
    states = _read_stage(results, "metric", lambda run: f"{format_pair(run.pair)} {run.name}")
    lines = {title: np.log10(np.maximum(state["violations"], 1e-9)) for title, state in states.items()}
    return stages.plot_series("iteration", {"log10 of the largest violation": lines}) if lines else None


@lru_cache(maxsize=1)
def _compute_cross_domain_distances(results: Results) -> CrossDomainDistances | None:
    """Compute distances between sampled rows, before and after each learnt metric."""
    runs = _select_first_pair_runs(
        results, lambda run: run.has_records and isinstance(run.method, MetricLearner)
    )
    if not runs:
        return None
    source, target = read_pair(runs[0].source.features, runs[0].target.features)
    is_labelled = results.read_tree(runs[-1].splits, "trials/0")["source_labels"] >= 0
    gallery_rows = _subsample_indices(np.flatnonzero(is_labelled), MAX_GALLERY_ROWS)
    query_rows = _subsample_indices(np.flatnonzero(_read_test_mask(results, runs[-1])), MAX_QUERY_ROWS)
    distances: dict[str, Array] = {}
    for run in runs[-MAX_METHODS:]:
        method = _load_fitted_method(results, run)
        assert isinstance(method, MetricLearner)
        gallery = method.normalize_rows(source[gallery_rows], "source")
        queries = method.normalize_rows(target[query_rows], "target")
        if gallery.shape[1] == queries.shape[1] and not distances:
            distances["before"] = compute_squared_distances(queries, gallery)
        distances[f"after {run.name}"] = method.compute_distances(gallery, queries)
    source_classes, target_classes = _read_classes(results, runs[-1])
    is_same_class = target_classes[query_rows, None] == source_classes[gallery_rows]
    return CrossDomainDistances(runs[-1], gallery_rows, query_rows, is_same_class, distances)


def draw_distances(results: Results) -> Figure | None:
    """Draw the cross-domain distances before and after metric learning.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None unless a metric learner keeps its fitted state.
    """
    if not (computed := _compute_cross_domain_distances(results)):
        return None
    return stages.plot_distance_histograms(computed.distances, computed.is_same_class)


def draw_retrieval(results: Results) -> Figure | None:
    """Draw the nearest source images of three target images, before and after metric learning.

    Parameters
    ----------
    results : Results

    Returns
    -------
    Figure or None
        None for feature files, and where ``draw_distances`` returns None.
    """
    if not (computed := _compute_cross_domain_distances(results)):
        return None
    run, gallery_rows, query_rows, is_same_class, distances = computed
    if run.source.feature is None or run.target.feature is None:
        return None

    def load_tile(domain: DomainFiles, row: int) -> Array:
        return (
            np.asarray(results.load_thumbnail(domain, results.get_sample_indices(domain)[row], TILE_SIDE))
            / 255
        )

    strips = {}
    for number, query in enumerate(_subsample_indices(np.arange(len(query_rows)), 3), 1):
        query_tile = load_tile(run.target, query_rows[query])
        for title in dict.fromkeys([next(iter(distances)), f"after {run.name}"]):
            strips[f"query {number}, {title}"] = [query_tile] + [
                images.add_border(load_tile(run.source, gallery_rows[index]), is_same_class[query, index])
                for index in np.argsort(distances[title][query])[:5]
            ]
    return images.plot_strips(strips)
