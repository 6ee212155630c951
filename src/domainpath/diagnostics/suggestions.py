"""Select the target rows that a person should label next (docs/suggestions.md).

A label covers its own row and, in part, the rows that diffusion links it to. Rows are selected greedily to
maximize ``sum_j uncertainty_j * max_i coverage(i, j)`` over the labelled i: weighted facility location.
"""

from typing import NamedTuple

import numpy as np

from domainpath.errors import InputError
from domainpath.solvers.diffusion import choose_neighbor_count, fit_diffusion_graph
from domainpath.solvers.whitening import apply_whitening, compute_centred_directions, fit_whitening
from domainpath.utils.arrays import iter_blocks, normalize_rows
from domainpath.utils.dense_rows import to_dense_rows
from domainpath.utils.sampling import MAX_FIT_SAMPLES, sample_indices
from domainpath.utils.types import Array

# The graph holds at most this many unlabelled rows, and this many labelled ones.
MAX_CANDIDATES, MAX_LABELLED_NODES = 2000, 500
# No row has zero uncertainty, since a whole cluster can be confidently wrong.
MIN_UNCERTAINTY = 0.01
# The uncertainty of a refused row, and of one that a label of another class covers.
UNKNOWN_UNCERTAINTY, CONTRADICTED_UNCERTAINTY = 0.5, 0.5
# Between these cosines, two rows go from distinct to near-duplicates.
DUPLICATE_COSINES = (0.85, 0.95)
# A row that a label covers by more than this is counted as similar in the reasons.
MIN_SIMILAR_COVERAGE = 0.3


class Suggestions(NamedTuple):
    """Row indices, the most useful first, and a short reason for each."""

    rows: Array
    reasons: list[str]


class _Coverage(NamedTuple):
    """From 0 to 1, how far each candidate is covered by the label of each other candidate (``pairwise``),
    by an existing label that equals its guess (``confirmed``), and by one that does not (``contradicted``).
    """

    pairwise: Array
    confirmed: Array
    contradicted: Array


def _score_duplicates(cosines: Array) -> Array:
    low, high = DUPLICATE_COSINES
    return np.clip((cosines - low) / (high - low), 0, 1)


def _compute_coverage(
    X: Array, candidates: Array, labelled: Array, guess: Array, unknown: Array
) -> _Coverage:
    n_candidates = len(candidates)
    nodes = to_dense_rows(X[np.append(candidates, labelled[:MAX_LABELLED_NODES])])
    whitening, n_neighbors = fit_whitening(nodes), choose_neighbor_count(len(nodes), len(np.unique(guess)))
    graph = fit_diffusion_graph(apply_whitening(whitening, nodes), n_neighbors)
    kernel = graph.compute_kernel(slice(None))[:, :n_candidates]
    # A label covers its nearest rows best, and an outlier's label covers few.
    kernel *= np.sqrt(kernel) / np.square(graph.outlier_factors)[:, None]
    directions = normalize_rows(compute_centred_directions(whitening, nodes[:n_candidates]))

    confirmed, contradicted = np.zeros((2, n_candidates), np.float32)
    for block in iter_blocks(len(labelled), MAX_LABELLED_NODES):
        rows = normalize_rows(compute_centred_directions(whitening, to_dense_rows(X[labelled[block]])))
        coverage = _score_duplicates(rows @ directions.T)
        if block.start == 0:  # these labelled rows are nodes
            coverage = np.maximum(coverage, kernel[n_candidates:])
        differs = (guess[labelled[block], None] != guess[candidates]) & ~unknown[candidates]
        confirmed = np.maximum(confirmed, (coverage * ~differs).max(axis=0), dtype=np.float32)
        contradicted = np.maximum(contradicted, (coverage * differs).max(axis=0), dtype=np.float32)
    # Only its own label covers a row fully, so duplicates are suggested last rather than never.
    duplicates = _score_duplicates(directions @ directions.T)
    pairwise = 0.999 * np.maximum(kernel[:n_candidates], duplicates, dtype=np.float32)
    np.fill_diagonal(pairwise, 1)
    return _Coverage(pairwise, 0.999 * confirmed, contradicted)


def _select_greedily(coverage: Array, covered: Array, weights: Array, count: int) -> list[int]:
    """Lazy greedy selection (Minoux 1978): gains only decrease, so most need no update."""
    gains = np.maximum(coverage - covered, 0) @ weights
    selected: list[int] = []
    while len(selected) < count:
        best = int(gains.argmax())
        gains[best] = np.maximum(coverage[best] - covered, 0) @ weights
        if gains.argmax() == best:
            selected.append(best)
            covered, gains[best] = np.maximum(covered, coverage[best]), -1
    return selected


def _format_reason(
    unknown: bool, confidence: float, n_similar: int, contradicted: bool, disputed: bool
) -> str:
    if unknown:
        reason = "Fits no class"
    elif contradicted:
        reason = "A similar sample was given another class"
    elif disputed:
        reason = "Its neighbours are guessed to be of another class"
    else:
        reason = f"Only {confidence:.0%} sure" if confidence < 0.8 else "Nothing like it has been checked"
    return f"{reason}; stands for about {n_similar} others" if n_similar > 1 else reason


def suggest_rows(
    X: Array,
    n: int,
    guess: Array,
    confidence: Array,
    *,
    unknown: Array | None = None,
    answered: Array | None = None,
    excluded: Array | None = None,
    seed: int = 0,
) -> Suggestions:
    """Select the rows whose labels would remove the most uncertainty.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Raw feature rows, or sets of descriptors.
    n : int
        The number of suggestions. Fewer are returned if fewer rows are eligible.
    guess : array of shape (n_rows,)
        The model's class codes, with the person's label in the ``answered`` rows.
    confidence : array of shape (n_rows,)
    unknown, answered, excluded : boolean arrays of shape (n_rows,), optional
        The rows that the model refused, that a person has labelled, and that must not be suggested.
    seed : int

    Returns
    -------
    Suggestions
    """
    if n < 0:
        raise InputError(f"The number of suggestions cannot be negative, and is {n}.")
    unknown, answered, excluded = (
        np.zeros(len(X), bool) if mask is None else np.asarray(mask, bool)
        for mask in (unknown, answered, excluded)
    )
    guess, confidence, rng = np.asarray(guess), np.asarray(confidence, float), np.random.default_rng(seed)
    uncertainty = np.where(unknown, UNKNOWN_UNCERTAINTY, 1 - confidence) + MIN_UNCERTAINTY

    # Priority sampling (Duffield et al. 2007): uncertain rows are likelier to be drawn, and represent fewer.
    rows = np.flatnonzero(~answered & ~excluded)
    priority = np.sqrt(uncertainty[rows]) / (1 - rng.random(len(rows)))
    order = np.argsort(-priority)
    threshold = priority[order[MAX_CANDIDATES]] if len(rows) > MAX_CANDIDATES else 0
    rows, candidates = rows[order], rows[order[:MAX_CANDIDATES]]
    multiplicity = np.maximum(1, threshold / np.sqrt(uncertainty[candidates]))

    selected, n_similar = [], np.zeros(len(rows), np.int64)
    is_contradicted, is_disputed = np.zeros((2, len(rows)), bool)
    if n and len(candidates) > 1:
        labelled = np.flatnonzero(answered)[sample_indices(answered.sum(), MAX_FIT_SAMPLES, rng)]
        coverage = _compute_coverage(X, candidates, labelled, guess, unknown)
        # One label does not overrule the model, so a contradicted cluster needs another.
        weights = multiplicity * np.maximum(
            uncertainty[candidates], CONTRADICTED_UNCERTAINTY * coverage.contradicted
        )
        count = min(n, len(candidates), MAX_CANDIDATES // 2)
        selected = _select_greedily(coverage.pairwise, coverage.confirmed, weights.astype(np.float32), count)
        similar = (coverage.pairwise[selected] > MIN_SIMILAR_COVERAGE) * multiplicity
        n_similar[selected] = (similar.sum(axis=1) - multiplicity[selected]).round()
        differs = guess[candidates] != guess[candidates[selected], None]
        is_disputed[selected] = (similar * differs).sum(axis=1) > similar.sum(axis=1) / 2
        is_contradicted[selected] = coverage.contradicted[selected] > MIN_SIMILAR_COVERAGE
    indices = np.append(selected, np.setdiff1d(np.arange(len(rows)), selected)).astype(np.int64)[:n]
    reasons = [
        _format_reason(
            unknown[rows[i]], confidence[rows[i]], n_similar[i], is_contradicted[i], is_disputed[i]
        )
        for i in indices
    ]
    return Suggestions(rows[indices], reasons)
