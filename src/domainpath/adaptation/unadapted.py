"""The scorers that treat target rows as source rows: kernel ridge regression, and the class names."""

from typing import NotRequired, TypedDict

import numpy as np

from domainpath.adaptation.names import compute_name_weights
from domainpath.adaptation.preprocessing import Projection, project_rows
from domainpath.adaptation.task import Task
from domainpath.solvers.ridge import Ridge, compute_ridge_scores, fit_ridge
from domainpath.utils.arrays import compute_squared_norms, normalize_rows
from domainpath.utils.sampling import sample_labelled_indices
from domainpath.utils.scaling import MIN_WIDTH
from domainpath.utils.types import Array

MAX_GALLERY_ROWS = 3000
RIDGE_GAMMA, RIDGE_PENALTY = 2.0, 0.05
# The unadapted space subtracts this fraction of the source's mean: two fully centred classes are opposites.
CENTRING = 0.5


class UnadaptedScorers(TypedDict):
    """What scores a row without the target's graph.

    ``view`` and a constant last column ``padding`` give the unadapted space. The scales are (offset, unit).
    ``name_weights`` says for each class how far its name is trusted, and ``has_images`` whether it has rows.
    """

    view: Projection
    padding: Array
    ridge: NotRequired[Ridge]
    ridge_scale: Array
    class_embeddings: Array
    name_scale: Array
    name_weights: Array
    has_images: Array


def fit_score_scale(scores: Array) -> Array:
    """Find the scale under which a row's best score averages 1 and its other scores 0.

    Parameters
    ----------
    scores : array of shape (n_rows, n_classes)

    Returns
    -------
    array of shape (2,)
        The offset and the unit.
    """
    best = scores.max(axis=1)
    n_others = scores.size - len(best)
    offset = (
        (scores.sum(dtype=np.float64) - best.sum(dtype=np.float64)) / n_others if n_others else best.min()
    )
    return np.array([offset, max(best.mean() - offset, 1e-3)], np.float32)


def project_unadapted(scorers: UnadaptedScorers, X: Array) -> Array:
    """Project rows of either domain into the unadapted space.

    Parameters
    ----------
    scorers : UnadaptedScorers
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_components + 1)
        Unit rows.
    """
    rows = project_rows(scorers["view"], X, "source")
    return normalize_rows(np.pad(rows, ((0, 0), (0, 1)), constant_values=float(scorers["padding"])))


def compute_unadapted_scores(scorers: UnadaptedScorers, X: Array, rows: Array) -> tuple[Array, Array]:
    """Compute the standardised scores of the regression and of the names.

    Parameters
    ----------
    scorers : UnadaptedScorers
    X : array of shape (n_rows, n_features)
    rows : array of shape (n_rows, n_components + 1)
        ``project_unadapted(scorers, X)``.

    Returns
    -------
    ridge, name : array of shape (n_rows, n_classes)
        Each stands in for the other where a class has no images, or an untrusted name.
    """
    offset, unit = scorers["name_scale"]
    name = (normalize_rows(X) @ scorers["class_embeddings"].T - offset) / unit
    ridge = name.copy()
    if "ridge" in scorers:
        offset, unit = scorers["ridge_scale"]
        ridge[:, scorers["ridge"]["classes"]] = (compute_ridge_scores(scorers["ridge"], rows) - offset) / unit
    return ridge, ridge + scorers["name_weights"] * (name - ridge)


def fit_unadapted_scorers(
    task: Task, view: Projection, target: Array, rng: np.random.Generator
) -> UnadaptedScorers:
    """Fit the regression, test the names, and standardise both scores on the target.

    Parameters
    ----------
    task : Task
    view : Projection
        That of the aligned space. Its source side is used for both domains.
    target : array of shape (n_rows, n_features)
        A sample of the target.
    rng : numpy.random.Generator

    Returns
    -------
    UnadaptedScorers
    """
    view = {**view, "centres": CENTRING * view["centres"][[0, 0]], "axes": view["axes"][[0, 0]]}
    indices = sample_labelled_indices(task.labels, MAX_GALLERY_ROWS, rng)
    source, padding = task.source[indices], np.array(0.0)
    if len(source) and source.shape[1] < MIN_WIDTH:  # in few dimensions, a row's norm is informative too
        padding = np.sqrt(compute_squared_norms(project_rows(view, source, "source")).mean())
    name_weights = compute_name_weights(task)
    has_name = task.class_embeddings.any(axis=1)
    scorers: UnadaptedScorers = {
        "view": view,
        "padding": padding,
        "ridge_scale": np.array([0, 1], np.float32),
        "class_embeddings": task.class_embeddings,
        "name_scale": np.array([0, 1], np.float32),
        "name_weights": name_weights,
        "has_images": task.count_source_rows() > 0,
    }
    if has_name.any():
        scorers["name_scale"] = fit_score_scale(normalize_rows(target) @ task.class_embeddings[has_name].T)
    if len(source):
        ridge = fit_ridge(
            project_unadapted(scorers, source), task.labels[indices], RIDGE_GAMMA, RIDGE_PENALTY
        )
        scorers["ridge"] = ridge
        scorers["ridge_scale"] = fit_score_scale(
            compute_ridge_scores(ridge, project_unadapted(scorers, target))
        )
    return scorers
