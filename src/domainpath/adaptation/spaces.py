"""The candidate spaces for self-training. They depend on no label, so trials share them."""

from typing import NotRequired, TypedDict

import numpy as np

from domainpath.adaptation.preprocessing import Projection, fit_projection, project_rows
from domainpath.adaptation.procrustes import fit_rotation
from domainpath.solvers.graph import NeighborGraph, find_neighbors, fit_neighbor_graph
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import MAX_FIT_SAMPLES, sample_indices
from domainpath.utils.types import Array

N_NEIGHBORS = 10
# A rotation is tried if both domains have this many rows, and the mean nearest-neighbour cosine reaches this.
MIN_ROTATION_ROWS, MIN_ROTATION_DENSITY = 100, 0.62
# With more effective dimensions, as embeddings have, a rotation can map unknown classes onto known ones.
MAX_ROTATION_DIMENSIONS = 30
MAX_DENSITY_SAMPLES = 500


class Space(TypedDict):
    """A projection ``view``, and the neighbour ``graph`` in it of the target rows indexed by ``rows``."""

    view: Projection
    graph: NeighborGraph
    rows: Array


class Spaces(TypedDict):
    """``aligned`` standardises each domain; ``rotated`` also rotates the target onto the source."""

    aligned: Space
    rotated: NotRequired[Space]


def _compute_density(rows: Array) -> float:
    """Return the mean cosine of a unit row with its nearest neighbour."""
    return float(find_neighbors(rows[:MAX_DENSITY_SAMPLES], rows, 1, skip_self=True).similarities.mean())


def fit_spaces(
    source: Array,
    target: Array,
    n_components: int,
    rotate: bool | None,
    n_restarts: int,
    max_rows: int,
    rng: np.random.Generator,
) -> Spaces:
    """Fit the aligned space, and the rotated one where it applies.

    Parameters
    ----------
    source, target : float32 array of shape (n_rows, n_features)
        ``source`` may be empty.
    n_components : int
        The maximum number of principal axes.
    rotate : bool or None
        None rotates if rows have close neighbours in few dimensions, as pixels do.
    n_restarts : int
        See ``fit_rotation``.
    max_rows : int
        The maximum number of nodes of a graph.
    rng : numpy.random.Generator

    Returns
    -------
    Spaces
    """
    indices = sample_indices(len(target), MAX_FIT_SAMPLES, rng)
    source, target = source[sample_indices(len(source), MAX_FIT_SAMPLES, rng)], target[indices]
    view, indices = (
        fit_projection(source if len(source) else target, target, n_components, rng),
        indices[:max_rows],
    )
    target_rows = project_rows(view, target[:max_rows], "target")
    graph = fit_neighbor_graph(normalize_rows(target_rows), N_NEIGHBORS)
    spaces: Spaces = {"aligned": {"view": view, "graph": graph, "rows": indices}}
    if not len(source):
        return spaces

    # Half way to whitening: fine detail counts, but noise counts less than signal.
    weights = view["energy"] ** -0.25
    source_rows = normalize_rows(project_rows(view, source[:max_rows], "source") * weights)
    target_rows = normalize_rows(target_rows * weights)
    participation_ratio = view["energy"].sum() ** 2 / np.square(view["energy"]).sum()
    has_enough_rows = min(len(source_rows), len(target_rows)) >= MIN_ROTATION_ROWS
    if rotate is None and has_enough_rows and participation_ratio <= MAX_ROTATION_DIMENSIONS:
        rotate = (_compute_density(source_rows) + _compute_density(target_rows)) / 2 >= MIN_ROTATION_DENSITY
    if rotate:
        rotation = fit_rotation(source_rows, target_rows, n_restarts, rng)
        source_axes, target_axes = view["axes"] * weights
        view = {**view, "axes": np.stack([source_axes, target_axes @ rotation])}
        graph = fit_neighbor_graph(target_rows @ rotation, N_NEIGHBORS)
        spaces["rotated"] = {"view": view, "graph": graph, "rows": indices}
    return spaces
