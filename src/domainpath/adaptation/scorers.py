"""Several scores of each row against each class. They fail in different situations, so they are combined.

The *unadapted* space treats target rows as source rows. The *adapted* space centres each domain by its own
mean, and may rotate the target: that removes a shift, but distorts a target that has few of the classes.
"""

from typing import NamedTuple

import numpy as np

from domainpath.adaptation.names import centre_directions
from domainpath.adaptation.preprocessing import Projection, fit_shrunk_whitening, project_rows
from domainpath.adaptation.prototypes import (
    Prototypes,
    SelfTrainingResult,
    compute_left_out_cosines,
    compute_votes,
    is_rotation_better,
    self_train,
)
from domainpath.adaptation.spaces import N_NEIGHBORS, Space, Spaces
from domainpath.adaptation.task import Task, sum_by_class
from domainpath.adaptation.unadapted import (
    MAX_GALLERY_ROWS,
    UnadaptedScorers,
    compute_unadapted_scores,
    fit_score_scale,
    fit_unadapted_scorers,
    project_unadapted,
)
from domainpath.solvers.diffusion import Diffusion, apply_diffusion, fit_diffusion
from domainpath.solvers.graph import average_neighbors, find_neighbors, link_to_graph
from domainpath.solvers.ridge import compute_ridge_scores
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import encode_one_hot
from domainpath.utils.types import Array, Side

MAX_GALLERY_SCORES, MAX_SOURCE_PROBES = 2**22, 1000
# The weight of the standardised name scores in self-training.
NAME_BIAS = 0.3
DIFFUSION_RATE, N_DIFFUSION_STEPS = 0.9, 8

# Arrays of shape (n_rows, n_classes) by the scorer's name, and a few that describe the rows alone.
Scores = dict[str, Array]


class Scorers(UnadaptedScorers):
    """``prototypes`` live in the adapted space, which is the ``rotated`` one or the aligned one.

    ``means`` and ``adapted_means`` are the source's unit class means in the two spaces. ``whitening``
    evens out the target's variance in the adapted space, where it gives ``whitened_means`` and
    ``whitened_names``: a cluster of an unknown class then shares less with any class.
    ``diffusion`` smooths over the target's neighbours.
    """

    rotated: Array
    prototypes: Prototypes
    means: Array
    adapted_means: Array
    whitening: Array
    whitened_means: Array
    whitened_names: Array
    diffusion: Diffusion


class ScorerDiagnostics(NamedTuple):
    """Measurements of the task, against which the target's scores are compared.

    Attributes
    ----------
    source_scores : dict
        ``mean`` (leave-one-out) and ``name`` scores of a sample of source rows.
    source_labels : array
        The labels of that sample.
    source_rows_per_class : float
    centring_gain : float
        The relative rise of the best ridge scores when the target is moved onto the source's mean. It is
        positive after a shift of all classes, and negative for a target that has few of the classes.
    ridge_lead : float
        The mean lead of a target row's best ridge score: about 1 without a shift, and 0 after a large one.
    plain_guesses, nearest_rows : array of shape (n_rows,)
        For each row of the target's sample, the nearest source class mean and the nearest other row.
    name_weights, has_images, rotated
        As in ``Scorers``.
    """

    source_scores: Scores
    source_labels: Array
    source_rows_per_class: float
    centring_gain: float
    ridge_lead: float
    plain_guesses: Array
    nearest_rows: Array
    name_weights: Array
    has_images: Array
    rotated: bool


def get_adapted_space(spaces: Spaces, rotated: Array | bool) -> Space:
    """Return the space that self-training uses.

    Parameters
    ----------
    spaces : Spaces
    rotated : bool
        Selects the rotated space instead of the aligned one.

    Returns
    -------
    Space
    """
    return spaces["rotated"] if rotated else spaces["aligned"]


def _project_names(task: Task, view: Projection) -> Array:
    """Return the direction of each class's name among the target's coordinates; zeros without a name."""
    directions, has_name = np.zeros_like(task.class_embeddings), task.class_embeddings.any(axis=1)
    directions[has_name] = centre_directions(task.class_embeddings[has_name])
    return directions @ view["axes"][1]


def _project_anchors(task: Task, view: Projection) -> tuple[Array, Array]:
    """Return the source's coordinates and labels; a name's direction stands in for missing images."""
    rows, missing = project_rows(view, task.source, "source"), np.flatnonzero(task.count_source_rows() == 0)
    return np.concatenate([_project_names(task, view)[missing], rows]), np.append(missing, task.labels)


def _compute_name_bias(scorers: UnadaptedScorers, name_scores: Array) -> Array:
    return NAME_BIAS * scorers["name_weights"].mean() * name_scores


def _self_train_best(
    task: Task, spaces: Spaces, scorers: UnadaptedScorers, force_rotation: bool, n_rounds: int
) -> tuple[bool, Prototypes]:
    """Return whether the rotated space is the better one, and the prototypes in the better one."""
    target, bias = task.target[spaces["aligned"]["rows"]], np.zeros((), np.float32)
    if scorers["name_weights"].any():
        rows = project_unadapted(scorers, target)
        bias = _compute_name_bias(scorers, compute_unadapted_scores(scorers, target, rows)[1])

    def train_in_space(rotated: bool) -> SelfTrainingResult:
        space = get_adapted_space(spaces, rotated)
        nodes = project_rows(space["view"], target, "target")
        return self_train(*_project_anchors(task, space["view"]), nodes, space, bias, rotated, n_rounds)

    # Trusted names already link the domains, and a rotation may map unknown classes onto known ones.
    if "rotated" not in spaces or (scorers["name_weights"].mean() > 0.5 and not force_rotation):
        return False, train_in_space(False).prototypes
    rotated = train_in_space(True)
    if force_rotation or is_rotation_better(aligned := train_in_space(False), rotated):
        return True, rotated.prototypes
    return False, aligned.prototypes


def _choose_neighbor_count(predicted: Array, n_classes: int) -> int:
    """Return a count that stays within a small class, and that lets the diffusion cross a large one."""
    sizes = np.bincount(predicted)
    count = np.clip(len(predicted) / n_classes / 8, N_NEIGHBORS, 64)
    return int(min(count, 2 / 3 * float(sizes @ (sizes - 1)) / len(predicted)))


def _find_nearest(anchors: Array, labels: Array, rows: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each unit row's nearest class mean and nearest other row, with no smoothing or self-training."""
    whitening = fit_shrunk_whitening(np.concatenate([anchors, rows]))
    anchors, rows = normalize_rows(anchors @ whitening), normalize_rows(rows @ whitening)
    means = normalize_rows(sum_by_class(anchors, labels, n_classes))
    return (rows @ means.T).argmax(axis=1), find_neighbors(rows, rows, 1, skip_self=True).indices[:, 0]


def _compute_diagnostics(
    task: Task, scorers: Scorers, source: Array, sums: Array, target: Array, nearest: tuple[Array, Array]
) -> ScorerDiagnostics:
    """``source`` holds the projected source rows, ``sums`` their class sums, and ``target`` raw rows."""
    sample, labels, gain = slice(MAX_SOURCE_PROBES), task.labels[:MAX_SOURCE_PROBES], 0.0
    scores = {
        "mean": compute_left_out_cosines(source[sample], sums, encode_one_hot(labels, len(sums))),
        "name": compute_unadapted_scores(scorers, task.source[sample], source[sample])[1],
    }
    if "ridge" in scorers:
        moved = target[sample] - target.mean(axis=0) + task.source.mean(axis=0)
        rows = project_unadapted(scorers, moved)
        unit = fit_score_scale(compute_ridge_scores(scorers["ridge"], rows))[1]
        gain = float(np.log(unit / scorers["ridge_scale"][1]))
    return ScorerDiagnostics(
        source_scores=scores,
        source_labels=labels,
        source_rows_per_class=len(task.labels) / max(scorers["has_images"].sum(), 1),
        centring_gain=gain,
        ridge_lead=float(scorers["ridge_scale"][1]),
        plain_guesses=nearest[0],
        nearest_rows=nearest[1],
        name_weights=scorers["name_weights"],
        has_images=scorers["has_images"],
        rotated=bool(scorers["rotated"]),
    )


def fit_scorers(
    task: Task, spaces: Spaces, force_rotation: bool, n_rounds: int, rng: np.random.Generator
) -> tuple[Scorers, Scores, ScorerDiagnostics]:
    """Fit every scorer.

    Parameters
    ----------
    task : Task
    spaces : Spaces
    force_rotation : bool
        Use the rotated space, if there is one, without comparing it with the aligned one.
    n_rounds : int
        Rounds of self-training.
    rng : numpy.random.Generator

    Returns
    -------
    scorers : Scorers
    scores : Scores
        Those of a sample of the target.
    diagnostics : ScorerDiagnostics
    """
    n_classes = len(task.classes)
    n_rows = min(MAX_GALLERY_ROWS, MAX_GALLERY_SCORES // n_classes)
    target = task.target[spaces["aligned"]["rows"][:n_rows]]
    unadapted = fit_unadapted_scorers(task, spaces["aligned"]["view"], target, rng)
    rotated, prototypes = _self_train_best(task, spaces, unadapted, force_rotation, n_rounds)

    source, rows = (project_unadapted(unadapted, X) for X in (task.source, target))
    sums = sum_by_class(source, task.labels, n_classes)
    view = get_adapted_space(spaces, rotated)["view"]
    anchors, anchor_labels = _project_anchors(task, view)
    ridge, name = compute_unadapted_scores(unadapted, target, rows)
    adapted = normalize_rows(project_rows(view, target, "target"))
    n_neighbors = _choose_neighbor_count((ridge + name).argmax(axis=1), n_classes)
    values = np.hstack([rows, adapted, ridge, name])
    diffusion = fit_diffusion(rows, values, n_neighbors, DIFFUSION_RATE, N_DIFFUSION_STEPS, mutual=True)
    # A column of ones, of which a new row gets the fraction that it takes from its neighbours.
    diffusion["values"] = np.pad(diffusion["values"], ((0, 0), (0, 1)), constant_values=1)
    anchors = normalize_rows(anchors)
    adapted_means = normalize_rows(sum_by_class(anchors, anchor_labels, n_classes))
    whitening = fit_shrunk_whitening(adapted)
    scorers: Scorers = {
        **unadapted,
        "rotated": np.array(rotated),
        "prototypes": prototypes,
        "means": normalize_rows(sums),
        "adapted_means": adapted_means,
        "whitening": whitening,
        "whitened_means": normalize_rows(adapted_means @ whitening),
        "whitened_names": normalize_rows(_project_names(task, view) @ whitening),
        "diffusion": diffusion,
    }
    nearest = _find_nearest(anchors, anchor_labels, adapted, n_classes)
    diagnostics = _compute_diagnostics(task, scorers, source, sums, target, nearest)
    return scorers, compute_scores(scorers, spaces, target), diagnostics


def embed_rows(scorers: Scorers, spaces: Spaces, X: Array, side: Side) -> Array:
    """Map rows into the space of the prototypes.

    Parameters
    ----------
    scorers : Scorers
    spaces : Spaces
    X : array of shape (n_rows, n_features)
    side : {"source", "target"}

    Returns
    -------
    array of shape (n_rows, n_components)
        Unit rows.
    """
    view = get_adapted_space(spaces, scorers["rotated"])["view"]
    return normalize_rows(project_rows(view, X, side) @ scorers["prototypes"]["whitening"])


def _compute_log_norms(rows: Array) -> Array:
    return np.log(np.linalg.norm(rows, axis=1) + 1e-6)


def compute_scores(scorers: Scorers, spaces: Spaces, X: Array) -> Scores:
    """Score target rows, each independently of the others.

    Parameters
    ----------
    scorers : Scorers
    spaces : Spaces
    X : array of shape (n_rows, n_features)

    Returns
    -------
    Scores
        ``membership`` is near 1 for a row inside the fitted target, and 0 for an outlier. ``distinctness``
        holds the logs of the length that a whitened row keeps when diffused, and of its distance from the
        target's mean. Both are low for a poor image, and not for one of an unknown class.
    """
    space, prototypes = get_adapted_space(spaces, scorers["rotated"]), scorers["prototypes"]
    rows = project_unadapted(scorers, X)
    coordinates = project_rows(space["view"], X, "target")
    adapted = normalize_rows(coordinates)
    ridge, name = compute_unadapted_scores(scorers, X, rows)

    votes = compute_votes(prototypes["source"], adapted, ridge.shape[1])
    prototype = normalize_rows(adapted @ prototypes["whitening"]) @ prototypes["prototypes"].T
    prototype += float(prototypes["source"]["weight"]) * votes + _compute_name_bias(scorers, name)
    neighbors = average_neighbors(link_to_graph(space["graph"], adapted), prototypes["scores"])
    prototype += float(prototypes["smoothing"]) * (neighbors - prototype)

    parts = [rows, adapted, ridge, name, np.zeros_like(rows[:, :1])]
    diffused = apply_diffusion(scorers["diffusion"], rows, np.hstack(parts))
    boundaries = np.cumsum([part.shape[1] for part in parts[:-1]])
    smooth_rows, smooth_adapted, smooth_ridge, smooth_name, membership = np.split(
        diffused, boundaries, axis=1
    )
    tightness = np.linalg.norm(smooth_rows, axis=1, keepdims=True)
    smooth_rows, whitened = normalize_rows(smooth_rows), smooth_adapted @ scorers["whitening"]
    coherence = _compute_log_norms(whitened) - _compute_log_norms(adapted @ scorers["whitening"])
    whitened = normalize_rows(whitened)
    return {
        "prototype": prototype,
        "vote": votes,
        "ridge": ridge,
        "smooth_ridge": smooth_ridge,
        "name": name,
        "smooth_name": smooth_name,
        "mean": rows @ scorers["means"].T,
        "smooth_mean": smooth_rows @ scorers["means"].T,
        "adapted_mean": normalize_rows(smooth_adapted) @ scorers["adapted_means"].T,
        "whitened_mean": whitened @ scorers["whitened_means"].T,
        "whitened_name": whitened @ scorers["whitened_names"].T,
        "membership": membership,
        "tightness": tightness,
        "typicality": np.vecdot(rows, smooth_rows)[:, None],
        "distinctness": np.column_stack([coherence, _compute_log_norms(coordinates)]),
    }
