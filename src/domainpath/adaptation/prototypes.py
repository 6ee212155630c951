"""Self-training of class prototypes on soft pseudo-labels that are smoothed over the target's graph.

A row never contributes to the prototype that scores it, and no class is required to receive any rows.
"""

from typing import NamedTuple, TypedDict

import numpy as np

from domainpath.adaptation.preprocessing import fit_shrunk_whitening
from domainpath.adaptation.procrustes import compute_match_temperature
from domainpath.adaptation.spaces import N_NEIGHBORS, Space
from domainpath.adaptation.task import sum_by_class
from domainpath.solvers.graph import (
    ROW_BLOCK_SIZE,
    average_neighbors,
    compute_hubness,
    compute_neighbor_agreement,
    find_neighbors,
    make_links,
)
from domainpath.utils.arrays import compute_squared_norms, iter_blocks, normalize_rows, softmax
from domainpath.utils.types import Array

MAX_SOURCE_NEIGHBORS, MAX_TEMPERATURE_ROWS = 5000, 500
# The standard deviation of the pseudo-labels' logits.
LOGIT_DEVIATION = 4.0
# The prototype of a class that is larger than a typical row's is scaled by that ratio to this power.
OVERSIZE_EXPONENT = -0.5
# The weight of the nearest source rows' votes in the scores: unrotated, rotated.
VOTE_WEIGHTS = (0.12, 0.3)
# The neighbours' weight in a row's scores. It falls in proportion below this many target rows per class.
SMOOTHING, MIN_SMOOTHING_ROWS = 0.5, 15
# A rotation is fitted to make the domains agree, so a smaller gain is no evidence for it.
MIN_ROTATION_GAIN = 0.05
# The further gain that it needs, relative to the fraction of rows that it moves.
MOVED_ROW_PENALTY = 0.5
# A rotation that loses more neighbour agreement has cut a few classes into many.
MAX_ROTATION_LOSS = 0.12


class SourceNeighbors(TypedDict):
    """A soft nearest-neighbour classifier on unit source rows, whose votes have the factor ``weight``."""

    gallery: Array
    labels: Array
    hubs: Array
    n_neighbors: Array
    temperature: Array
    weight: Array


class Prototypes(TypedDict):
    """``prototypes`` of at most unit length, in the space after ``whitening``.

    ``scores`` are those of the graph's nodes, which have the weight ``smoothing`` in a new row's scores.
    """

    whitening: Array
    prototypes: Array
    source: SourceNeighbors
    scores: Array
    smoothing: Array


class SelfTrainingResult(NamedTuple):
    """The fitted state, and how often a node's class is that of its nearest source and target rows."""

    prototypes: Prototypes
    vote_agreement: float
    neighbor_agreement: float


def compute_left_out_cosines(rows: Array, sums: Array, shares: Array) -> Array:
    """Compute each row's cosine with each class's sum of the other rows.

    Parameters
    ----------
    rows : array of shape (n_rows, n_components)
        Unit rows.
    sums : array of shape (n_classes, n_components)
    shares : array of shape (n_rows, n_classes)
        The weight that each row has in each of ``sums``.

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    products, squares = rows @ sums.T, (sums * sums).sum(axis=1)
    for block in iter_blocks(len(rows), ROW_BLOCK_SIZE):
        own, product = shares[block], products[block]
        products[block] = (product - own) / np.sqrt(np.maximum(squares - 2 * own * product + own * own, 1e-4))
    return products


def _compute_pseudo_labels(scores: Array) -> Array:
    logits = scores - scores.mean(axis=1, keepdims=True)
    logits *= LOGIT_DEVIATION / (np.sqrt(compute_squared_norms(logits).sum() / logits.size) + 1e-12)
    for block in iter_blocks(len(logits), ROW_BLOCK_SIZE):
        logits[block] = softmax(np.maximum(logits[block], -40))
    return logits


def _compute_residuals(rows: Array, memberships: Array) -> Array:
    """Return ``rows`` less the mean of their soft class."""
    return rows - memberships @ (memberships.T @ rows / (memberships.sum(axis=0)[:, None] + 1))


def _compute_size_factors(sizes: Array) -> Array:
    """Penalise oversized classes, which absorb their neighbours. No class is favoured for being small."""
    return np.maximum(sizes * sizes.sum() / (sizes @ sizes + 1e-12), 1) ** OVERSIZE_EXPONENT


def _fit_source_neighbors(source: Array, labels: Array, target: Array, weight: float) -> SourceNeighbors:
    gallery = normalize_rows(source[:MAX_SOURCE_NEIGHBORS])
    nearest = find_neighbors(target[:MAX_TEMPERATURE_ROWS], gallery, 1)
    return {
        "gallery": gallery,
        "labels": labels[:MAX_SOURCE_NEIGHBORS],
        "hubs": compute_hubness(gallery, target, N_NEIGHBORS),
        "n_neighbors": np.array(N_NEIGHBORS),
        "temperature": np.array(compute_match_temperature(nearest.similarities)),
        "weight": np.array(weight),
    }


def compute_votes(source: SourceNeighbors, rows: Array, n_classes: int) -> Array:
    """Compute the weighted fraction of each class among each row's nearest source rows.

    Parameters
    ----------
    source : SourceNeighbors
    rows : array of shape (n_rows, n_components)
        Unit rows.
    n_classes : int

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    neighbors = find_neighbors(rows, source["gallery"], int(source["n_neighbors"]) + 1, hubs=source["hubs"])
    links = make_links(neighbors, float(source["temperature"]))
    votes = np.zeros((len(rows), n_classes), rows.dtype)
    np.add.at(votes, (np.arange(len(rows))[:, None], source["labels"][links["neighbors"]]), links["weights"])
    return votes


def self_train(
    source: Array,
    labels: Array,
    target: Array,
    space: Space,
    bias: Array | float,
    rotated: bool,
    n_rounds: int,
) -> SelfTrainingResult:
    """Alternate between prototypes and pseudo-labels.

    Parameters
    ----------
    source : array of shape (n_source, n_components)
        Coordinates in ``space``, with at least one row of each class.
    labels : array of shape (n_source,)
    target : array of shape (n_nodes, n_components)
        The coordinates of the nodes of the graph of ``space``.
    space : Space
    bias : array of shape (n_nodes, n_classes) or float
        Added to the scores in each round.
    rotated : bool
        Whether ``space`` is rotated. The source's votes then have more weight.
    n_rounds : int

    Returns
    -------
    SelfTrainingResult
    """
    graph, counts = space["graph"], np.bincount(labels)
    rows_per_class = len(target) / len(counts)
    neighbors = _fit_source_neighbors(source, labels, graph["gallery"], VOTE_WEIGHTS[rotated])
    votes = compute_votes(neighbors, graph["gallery"], len(counts))
    voted, fixed_scores = votes.argmax(axis=1), VOTE_WEIGHTS[rotated] * votes + bias
    # A source class weighs the geometric mean of its own size and an average target class's.
    class_weights = np.sqrt(rows_per_class / counts, dtype=np.float32)[:, None]
    smoothing = SMOOTHING * min(1, rows_per_class / MIN_SMOOTHING_ROWS)

    unit_target, pseudo_labels = normalize_rows(target), np.zeros_like(votes)
    pooled, factors = np.concatenate([normalize_rows(source), unit_target]), np.ones(len(counts), np.float32)
    for index in range(n_rounds + 1):
        # The total scatter is whitened first, and the within-class scatter half way, as in LDA.
        if index in (0, n_rounds // 2):
            whitening = fit_shrunk_whitening(
                _compute_residuals(unit_target, pseudo_labels) if index else pooled
            )
            anchors = class_weights * sum_by_class(normalize_rows(source @ whitening), labels, len(counts))
            rows = normalize_rows(target @ whitening)
        sums = anchors + pseudo_labels.T @ rows
        factors = np.sqrt(factors * _compute_size_factors(pseudo_labels.sum(axis=0)))  # damps oscillation
        scores = factors * compute_left_out_cosines(rows, sums, pseudo_labels) + fixed_scores
        scores += smoothing * (average_neighbors(graph, scores) - scores)
        pseudo_labels = _compute_pseudo_labels(scores)
    prototypes: Prototypes = {
        "whitening": whitening,
        "prototypes": factors[:, None] * normalize_rows(sums),
        "source": neighbors,
        "scores": scores,
        "smoothing": np.array(smoothing),
    }
    predicted = scores.argmax(axis=1)
    return SelfTrainingResult(
        prototypes,
        float(np.mean(voted == predicted)),
        float(compute_neighbor_agreement(graph, predicted).mean()),
    )


def is_rotation_better(aligned: SelfTrainingResult, rotated: SelfTrainingResult) -> bool:
    """Return whether the rotation adds enough agreement for the fraction of rows that it moves.

    A rotation can also raise the agreement by filling classes that the target lacks, which moves rows.

    Parameters
    ----------
    aligned, rotated : SelfTrainingResult
        Of one target, in the two spaces.

    Returns
    -------
    bool
    """
    if aligned.neighbor_agreement - rotated.neighbor_agreement > MAX_ROTATION_LOSS:
        return False
    gain = rotated.vote_agreement / max(aligned.vote_agreement, 1e-3) - 1
    gain += rotated.neighbor_agreement - aligned.neighbor_agreement
    n_rows, n_classes = rotated.prototypes["scores"].shape
    before, after = (
        np.bincount(result.prototypes["scores"].argmax(axis=1), minlength=n_classes)
        for result in (aligned, rotated)
    )
    moved_fraction = float(np.abs(after - before).sum()) / (2 * n_rows)
    return gain - MOVED_ROW_PENALTY * moved_fraction > MIN_ROTATION_GAIN
