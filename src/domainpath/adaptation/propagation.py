"""Correct a model that saw no target label with the labels that a person gave (docs/suggestions.md).

Tests of the labels against that model, the *prior*, select a regime. It says which labels are accepted, and
how far those spread over the target. A linear classifier of the labels is mixed in if cross-validation finds
it significantly more accurate, and the same held-out labels calibrate the confidence.

Probabilities have a column for each class, and a last one for no class.
"""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from domainpath.adaptation.label_noise import LabelledNodes
from domainpath.adaptation.regimes import Regime, are_rows_uncertain, select_regime
from domainpath.adaptation.spreading import Spread, extend_kernel, fit_spread, predict_spread
from domainpath.adaptation.stacking import (
    MIN_Z_SCORE,
    SHRINKAGES,
    HeldOut,
    apply_calibration,
    fit_calibration,
    fit_candidates,
    mix_discriminant,
    select_discriminant,
)
from domainpath.solvers.diffusion import DiffusionGraph, choose_neighbor_count, fit_diffusion_graph
from domainpath.solvers.discriminant import Discriminant, compute_discriminant_logits
from domainpath.solvers.graph import Links, Neighbors, find_neighbors, make_links
from domainpath.solvers.whitening import Whitening, apply_whitening, compute_centred_directions, fit_whitening
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.labels import NO_CLASS
from domainpath.utils.sampling import MAX_FIT_SAMPLES, sample_indices
from domainpath.utils.types import Array

MAX_NODES, MAX_LABELLED_NODES = 3000, 2000
N_LINKS = 8
# Cross-validation stops after the fold that reaches this many held-out rows.
N_FOLDS, MAX_HELD_OUT_ROWS = 5, 600
# Labels with less coverage come from one region of the target, and say little about the rest.
MIN_COVERAGE = 0.7
# In the calibration, a prior that the labels confirm has the weight of this many labels.
CALIBRATION_PSEUDO_COUNT = 50


class Linear(TypedDict):
    """The discriminant, its inverse temperature, and its weight in the mixture."""

    discriminant: Discriminant
    inverse_temperature: Array
    mixture_weight: Array


class Propagation(TypedDict):
    """``prior_smoothing`` is the weight of the uniform distribution in the prior; ``nodes`` are whitened
    rows."""

    whitening: Whitening
    nodes: Array
    prior_smoothing: Array
    spread: Spread
    linear: Linear
    calibration: Array


def _order_rows(labels: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the labelled rows, the unlabelled rows, and the fold of each labelled row.

    The shuffle and the folds do not depend on the labels, so that another label does not redraw them. One
    labelled row of each class comes first, so that a prefix leaves no class out.
    """
    order = rng.permutation(len(labels))
    positions = np.flatnonzero(labels[order] != -1)
    is_repeat = np.ones(len(positions), bool)
    is_repeat[np.unique(labels[order[positions]], return_index=True)[1]] = False
    positions = positions[np.argsort(is_repeat, kind="stable")[:MAX_FIT_SAMPLES]]
    return order[positions], order[labels[order] == -1], positions % N_FOLDS


def _compute_coverage(graph: DiffusionGraph, kernel: Array, rng: np.random.Generator) -> float:
    """Return 1 if the labelled nodes cover the graph as a random sample would, and less if they cluster."""
    labelled = kernel[sample_indices(len(kernel), 200, rng)]
    random = graph.compute_kernel(sample_indices(len(graph.rows), len(labelled), rng))
    return min(1, float((labelled.max(axis=0).sum() + 1) / (random.max(axis=0).sum() + 1)))


def _smooth_prior(prior: Array, smoothing: float) -> Array:
    """Mix the classes with the uniform distribution. Refusals stay, unless the prior is uninformative."""
    classes = (1 - smoothing) * prior[:, :-1] + smoothing / (prior.shape[1] - 1)
    return np.hstack([classes, prior[:, -1:] * (smoothing < 1)])


def _spread_labels(
    graph: DiffusionGraph, prior: Array, labelled: LabelledNodes, regime: Regime
) -> tuple[Spread, Array]:
    """Spread the labels that the regime accepts. Return the result, and the nodes' probabilities."""
    is_new_class = ~prior[:, :-1].any(axis=0)
    is_labelled_class = np.isin(np.arange(len(is_new_class)), labelled.labels)
    is_candidate = is_labelled_class | (~is_new_class & (regime.smoothing < 1))
    accepted = labelled.select(regime.find_labels(labelled, prior))
    prior = _smooth_prior(prior, regime.smoothing)
    return fit_spread(graph, prior, accepted, regime.prototype_weight, is_candidate, is_new_class)


def _cross_validate(
    predict_nodes: Callable[[Array], Array],
    examples: Array,
    labels: Array,
    folds: Array,
    shape: tuple[int, int],
) -> HeldOut:
    """Predict the labelled nodes, which are the first ``examples``, without their labels.

    ``predict_nodes`` takes a mask of the labelled nodes to use. ``shape`` is that of their probabilities.
    """
    node_folds, empty = folds[: shape[0]], np.empty((0, shape[1]), np.float32)
    rows, probabilities, logits = folds[:0], [empty], [[empty] * (1 + len(SHRINKAGES))]
    for fold in np.unique(node_folds):
        if len(rows) >= MAX_HELD_OUT_ROWS or (folds == fold).all():
            break
        held_out = np.flatnonzero(node_folds == fold)
        probabilities.append(predict_nodes(node_folds != fold)[held_out])
        candidates = fit_candidates(examples[folds != fold], labels[folds != fold], shape[1])
        logits.append([compute_discriminant_logits(model, examples[held_out]) for model in candidates])
        rows = np.append(rows, held_out)
    return HeldOut(labels[rows], np.vstack(probabilities), list(map(np.vstack, zip(*logits, strict=True))))


def _fit_confidence(
    held_out: Array, labels: Array, posterior: Array, prior: Array, prior_weight: float
) -> Array:
    """Calibrate on the ``held_out`` probabilities and, for the easy rows that nobody labels, on the prior.

    ``posterior`` and ``prior`` are the probabilities of some unlabelled rows, with and without the labels.
    """
    has_class, known_mass = labels < held_out.shape[1] - 1, prior[:, :-1].sum(axis=1) + 1e-9
    held_out, posterior, prior = held_out[has_class, :-1], posterior[:, :-1], prior[:, :-1]
    is_unchanged = posterior.argmax(axis=1) == prior.argmax(axis=1)
    return fit_calibration(
        np.vstack([held_out, posterior]),
        np.append(held_out.argmax(axis=1) == labels[has_class], prior.max(axis=1) / known_mass),
        np.append(np.ones(len(held_out)), prior_weight / max(len(posterior), 1) * known_mass * is_unchanged),
    )


def fit_propagation(
    target: Array,
    target_labels: Array,
    prior: Callable[[Array], Array],
    rng: np.random.Generator,
    is_prior_uninformative: bool = False,
) -> Propagation:
    """Learn to correct a model's probabilities from some target labels, which may be wrong.

    Parameters
    ----------
    target : array of shape (n_rows, n_features)
    target_labels : array of shape (n_rows,)
        Column indices of the probabilities, ``NO_CLASS``, or -1 for no label. At least one row has a label.
    prior : callable
        Maps rows to the model's probabilities, of shape (n, n_classes + 1), with zeros for the classes that
        only ``target_labels`` name.
    rng : Generator
    is_prior_uninformative : bool
        Whether the model learnt nothing from its source. It is then discarded if two classes are labelled.

    Returns
    -------
    Propagation
        For ``apply_propagation``.
    """
    given, unlabelled, folds = _order_rows(target_labels, rng)
    n_labelled = min(len(given), max(MAX_LABELLED_NODES, MAX_NODES - len(unlabelled)))
    nodes = np.append(given[:n_labelled], unlabelled)[:MAX_NODES]
    X, examples = target[np.resize(nodes, max(len(nodes), 2))], target[given]  # a graph needs two nodes
    before = np.concatenate([prior(X[block]).astype(np.float32) for block in iter_blocks(len(X), 1024)])
    n_columns = before.shape[1]
    labels = np.where(target_labels[given] == NO_CLASS, n_columns - 1, target_labels[given])

    whitening = fit_whitening(X)
    # Only a new class changes the graph, so that a wrong label of a known class cannot.
    n_clusters = len(np.unique(before.argmax(axis=1))) + int((~before[:, :-1].any(axis=0)).sum())
    n_neighbors = choose_neighbor_count(len(X), n_clusters)
    graph = fit_diffusion_graph(apply_whitening(whitening, X), n_neighbors)
    labelled = LabelledNodes(
        np.arange(n_labelled), labels[:n_labelled], graph.compute_kernel(slice(n_labelled))
    )
    coverage = _compute_coverage(graph, labelled.kernel, rng)
    is_sample = coverage > MIN_COVERAGE and not are_rows_uncertain(before, labelled.indices)
    extended = extend_kernel(labelled, compute_centred_directions(whitening, X), before)
    regime = select_regime(before, extended, is_prior_uninformative, is_sample)
    labelled = extended if regime.is_global else labelled
    spread, after = _spread_labels(graph, before, labelled, regime)
    held_out = _cross_validate(
        lambda subset: _spread_labels(graph, before, labelled.select(subset), regime)[1],
        examples,
        labels,
        folds,
        (n_labelled, n_columns),
    )

    # Without a prior to protect from wrong labels, a lead of one standard error suffices.
    best, inverse_temperature, weight = select_discriminant(held_out, 1 if regime.smoothing else MIN_Z_SCORE)
    if not regime.smoothing and not is_sample:
        weight = 0  # the held-out labels do not represent the target
    discriminant = fit_candidates(examples, labels, n_columns)[best]
    sample = slice(n_labelled, n_labelled + MAX_HELD_OUT_ROWS)
    calibration = _fit_confidence(
        mix_discriminant(
            held_out.graph_probabilities, held_out.discriminant_logits[best], inverse_temperature, weight
        ),
        held_out.labels,
        mix_discriminant(
            after[sample], compute_discriminant_logits(discriminant, X[sample]), inverse_temperature, weight
        ),
        before[sample],
        CALIBRATION_PSEUDO_COUNT * (not regime.smoothing) + len(held_out.labels) * (1 / coverage - 1),
    )
    return {
        "whitening": whitening,
        "nodes": graph.rows,
        "prior_smoothing": np.array(float(regime.smoothing)),
        "spread": spread,
        "linear": {
            "discriminant": discriminant,
            "inverse_temperature": np.array(inverse_temperature),
            "mixture_weight": np.array(weight),
        },
        "calibration": calibration,
    }


def _link_to_nodes(rows: Array, nodes: Array) -> Links:
    """Weight the nearest nodes by inverse distance, which interpolates exactly at a node (Shepard 1968)."""
    indices = find_neighbors(rows.astype(np.float32), nodes, N_LINKS + 1).indices
    # Recomputed in the rows' own precision, so that the batch's rounding does not affect the weights.
    cosines = np.column_stack([np.vecdot(rows, nodes[column]) for column in indices.T])
    return make_links(Neighbors(indices, (np.maximum(1 - cosines, 0) + 1e-5) ** -0.5), power=1)


def apply_propagation(propagation: Propagation, X: Array, prior: Array) -> Array:
    """Correct the probabilities of rows, each independently of the others.

    Parameters
    ----------
    propagation : Propagation
    X : array of shape (n_rows, n_features)
    prior : array of shape (n_rows, n_classes + 1)

    Returns
    -------
    array of shape (n_rows, n_classes + 1)
    """
    rows, linear = apply_whitening(propagation["whitening"], X), propagation["linear"]
    links, prior = (
        _link_to_nodes(rows, propagation["nodes"]),
        _smooth_prior(prior, float(propagation["prior_smoothing"])),
    )
    probabilities = predict_spread(propagation["spread"], rows, links, prior)
    logits = compute_discriminant_logits(linear["discriminant"], X)
    probabilities = mix_discriminant(
        probabilities, logits, float(linear["inverse_temperature"]), float(linear["mixture_weight"])
    )
    calibrated = apply_calibration(propagation["calibration"], probabilities[:, :-1])
    probabilities[:, :-1] = calibrated * (1 - probabilities[:, -1:]).clip(0)
    return probabilities
