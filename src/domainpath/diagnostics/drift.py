"""Test whether a batch of rows differs from the target that a model was adapted to (docs/drift.md).

Each row is reconstructed from its nearest target rows, as in locally linear embedding (Roweis and Saul
2000), so the class distribution does not matter. A row has drifted if its residual is large, or is
correlated with the residuals of unrelated rows. Squared distances are in units of the target's variance.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from domainpath.solvers.neighbors import compute_squared_distances
from domainpath.solvers.whitening import choose_power, compute_directions
from domainpath.utils.arrays import compute_squared_norms, normalize_rows
from domainpath.utils.dense_rows import to_dense_rows
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

# A larger batch is sampled.
MAX_BATCH_ROWS = 1000
MIN_TARGET_ROWS, MAX_CANDIDATE_ROWS, MAX_PROBE_ROWS = 10, 2500, 500
# The reference has as many rows as fit in MAX_REFERENCE_VALUES, within these bounds.
MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS, MAX_REFERENCE_VALUES = 200, 1000, 1_000_000
N_NEIGHBORS, RIDGE = 8, 0.3
# A row's log norm is an extra column, with this standard deviation.
NORM_WEIGHT = 0.15
# Squared distances below which two rows are duplicates, and frames of one burst.
DUPLICATE_DISTANCE, BURST_DISTANCE = 1e-3, 0.25
MAX_UNRELATED_COSINE = 0.4
# A tight cluster with more than this fraction of the target is a class, not a burst.
MAX_BURST_FRACTION = 0.125
# Each limit is its margin times this quantile of the target's own values, within bounds.
LIMIT_QUANTILE = 0.97
RESIDUAL_MARGIN, MIN_RESIDUAL_LIMIT, MAX_RESIDUAL_LIMIT = 1.25, 0.75, 1.1
SHIFT_MARGIN, MIN_SHIFT_LIMIT, MAX_SHIFT_LIMIT = 2.0, 0.04, 0.2
# The alarm threshold is TOLERATED_FRACTION + SMALL_BATCH_MARGIN / sqrt(number of scenes).
TOLERATED_FRACTION, SMALL_BATCH_MARGIN = 0.2, 0.3
MIN_PEER_COUNT = 5


class PolarScaling(TypedDict):
    """``centre`` and ``scale`` apply to a row's direction, and their last element to its log norm."""

    power: Array
    min_norm: Array
    centre: Array
    scale: Array


class DriftReference(TypedDict, total=False):
    """Scaled ``rows`` that cover the target, and limits on the residuals. Empty for a tiny target."""

    scaling: PolarScaling
    rows: Array
    median_residual: Array
    residual_limit: Array
    shift_limit: Array


@dataclass(frozen=True)
class Drift:
    """The result of a drift test.

    Attributes
    ----------
    alarm : bool
    share : float
        The fraction of the batch that is blank or unlike the target.
    n_rows : int
        The size of the batch, blank frames included.
    tested : bool
        False for an empty batch, and for a model without a reference unless blank frames raise the alarm.
    n_blank : int
    """

    alarm: bool
    share: float
    n_rows: int
    tested: bool = True
    n_blank: int = 0

    @property
    def message(self) -> str:
        """The result in one or two sentences, with advice on an alarm."""
        if not self.n_rows:
            return "Drift was not tested: there are no samples."
        if not self.tested:
            return (
                "Drift was not tested: this model keeps no reference of its target. "
                f"Fit it again, on at least {MIN_TARGET_ROWS} target samples, to get one."
            )
        finding = f"{self.share:.0%} of these {self.n_rows:,} samples are"
        if self.n_rows == 1:
            finding = "this sample is" if self.share else "this sample is not"
        finding += " unlike the target that the model was adapted to"
        finding += f" (blank frames: {self.n_blank:,})." if self.n_blank else "."
        if not self.alarm:
            return f"No drift: {finding}"
        return (
            f"Drift: {finding} Labels and confidence may be wrong. Check the camera's light, focus and view; "
            "if the change is permanent, add such samples to the target and fit again."
        )


def _to_polar(X: Array, power: Array, min_norm: Array) -> Array:
    log_norms = np.log(np.sqrt(compute_squared_norms(X)) + min_norm)
    return np.column_stack([compute_directions(X, power), log_norms])


def _fit_scaling(X: Array) -> PolarScaling:
    power, min_norm = choose_power(X), np.array(0.01 * np.sqrt(compute_squared_norms(X).mean()) + 1e-30)
    rows = _to_polar(X, power, min_norm)
    variances = rows.var(axis=0)
    scale = np.full(len(variances), (variances[:-1].sum() + 1e-10) ** -0.5)
    scale[-1] = NORM_WEIGHT / max(np.sqrt(variances[-1]), 0.05)  # norms within 5% count as equal
    return {"power": power, "min_norm": min_norm, "centre": rows.mean(axis=0), "scale": scale}


def _apply_scaling(scaling: PolarScaling, X: Array) -> Array:
    rows = _to_polar(X, scaling["power"], scaling["min_norm"])
    return ((rows - scaling["centre"]) * scaling["scale"]).astype(np.float32)


def _select_farthest_first(rows: Array, max_rows: int) -> Array:
    """Select by farthest-first traversal (Gonzalez 1985): a rare class precedes a burst's second frame."""
    gram = rows @ rows.T
    squared_norms, distances, selected = gram.diagonal(), np.full(len(rows), np.inf), [0]
    for _ in range(min(max_rows, len(rows)) - 1):
        last = selected[-1]
        np.minimum(distances, squared_norms + squared_norms[last] - 2 * gram[last], out=distances)
        distances[last] = -1
        selected.append(int(distances.argmax()))
    return rows[selected]


def _mask_bursts(distances: Array) -> Array:
    """Set to infinity each row's distances within ``BURST_DISTANCE``, or before a doubling of distance."""
    nearest = np.sort(distances)[:, : 2 + int(MAX_BURST_FRACTION * distances.shape[1])]
    in_burst = (nearest[:, :-1] < BURST_DISTANCE) | (nearest[:, 1:] > 2 * nearest[:, :-1])
    return np.where(distances <= (nearest[:, :-1] * in_burst).max(axis=1, keepdims=True), np.inf, distances)


def _compute_residuals(rows: Array, gallery: Array, distances: Array) -> Array:
    """Subtract from each row its ridge reconstruction as an affine combination of nearest gallery rows."""
    k = min(N_NEIGHBORS, len(gallery) // 2)
    residuals, penalty = np.empty_like(rows), RIDGE * np.eye(k, dtype=gallery.dtype)
    for i, neighbors in enumerate(np.argpartition(distances, k)[:, :k]):
        basis = gallery[neighbors]
        mean = basis.mean(axis=0)
        basis -= mean
        offset = rows[i] - mean
        residuals[i] = offset - np.linalg.solve(basis @ basis.T + penalty, basis @ offset) @ basis
    return residuals


def _compute_shifts(rows: Array, residuals: Array, distances: Array) -> Array:
    """Return how much of its squared residual each row shares with a fifth of the unrelated rows."""
    is_peer = ~np.tril(distances < BURST_DISTANCE, -1).any(axis=1)  # the first row of each burst
    reconstructed = normalize_rows(rows - residuals)
    is_unrelated = reconstructed @ reconstructed[is_peer].T < MAX_UNRELATED_COSINE
    is_unrelated &= distances[:, is_peer] > BURST_DISTANCE
    directions, errors = normalize_rows(residuals), compute_squared_norms(residuals)
    shared = directions @ directions[is_peer].T * np.minimum(errors[:, None], errors[is_peer])
    shared = -np.sort(-shared * is_unrelated)
    ranks = np.maximum(TOLERATED_FRACTION * is_unrelated.sum(axis=1), MIN_PEER_COUNT).astype(int) - 1
    return np.pad(shared, ((0, 0), (0, MIN_PEER_COUNT)))[np.arange(len(rows)), ranks]


def _count_scenes(distances: Array) -> float:
    """Count the rows, with each burst counted once."""
    return float((1 / np.maximum((distances < BURST_DISTANCE).sum(axis=1), 1)).sum())


def _choose_residual_limit(errors: Array, errors_with_bursts: Array) -> Array:
    """Cap the limit, since a tight class is masked as a burst and then inflates ``errors``."""
    limit, limit_with_bursts = RESIDUAL_MARGIN * np.quantile(
        [errors, errors_with_bursts], LIMIT_QUANTILE, axis=1
    )
    upper_bound = max(MAX_RESIDUAL_LIMIT, limit_with_bursts, 2 * np.median(errors))
    return np.clip(limit, MIN_RESIDUAL_LIMIT, upper_bound)


def _choose_shift_limit(probes: Array, residuals: Array) -> Array:
    distances = compute_squared_distances(probes, probes)
    quantile = np.quantile(_compute_shifts(probes, residuals, distances), LIMIT_QUANTILE)
    # The mean of a few scenes has a sampling error, which the residuals of all new rows would share.
    sampling_error = 7 * np.median(compute_squared_norms(residuals)) / _count_scenes(distances)
    return np.clip(SHIFT_MARGIN * quantile, MIN_SHIFT_LIMIT, MAX_SHIFT_LIMIT) + sampling_error


def fit_reference(target: Array, seed: int = 0) -> DriftReference:
    """Summarize a target for ``check_drift``.

    Parameters
    ----------
    target : array of shape (n_rows, n_features)
        Raw feature rows, or sets of descriptors.
    seed : int

    Returns
    -------
    DriftReference
        Empty if ``target`` has fewer than ``MIN_TARGET_ROWS`` rows.
    """
    if len(target) < MIN_TARGET_ROWS:
        return {}
    X = to_dense_rows(target[sample_indices(len(target), MAX_CANDIDATE_ROWS, np.random.default_rng(seed))])
    scaling = _fit_scaling(X)
    candidates = _apply_scaling(scaling, X)
    max_rows = int(np.clip(MAX_REFERENCE_VALUES // X.shape[1], MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS))
    rows = _select_farthest_first(candidates, max_rows)
    # A new frame has no burst in the reference, so the probes must not use theirs.
    probes = candidates[:MAX_PROBE_ROWS]
    distances = compute_squared_distances(probes, rows)
    residuals = _compute_residuals(probes, rows, _mask_bursts(distances))
    with_bursts = _compute_residuals(
        probes, rows, np.where(distances < DUPLICATE_DISTANCE, np.inf, distances)
    )
    errors = compute_squared_norms(residuals)
    return {
        "scaling": scaling,
        "rows": rows.astype(np.float16),
        "median_residual": np.array(np.median(errors)),
        "residual_limit": np.array(_choose_residual_limit(errors, compute_squared_norms(with_bursts))),
        "shift_limit": np.array(_choose_shift_limit(probes, residuals)),
    }


def _measure_drift(reference: DriftReference, X: Array) -> tuple[float, float]:
    """Return the fraction of raw rows that are unlike the reference, and the number of scenes."""
    rows, gallery = (
        _apply_scaling(reference["scaling"], to_dense_rows(X)),
        reference["rows"].astype(np.float32),
    )
    residuals = _compute_residuals(rows, gallery, compute_squared_distances(rows, gallery))
    distances = compute_squared_distances(rows, rows)
    # A frozen frame can have the residual of a normal photo, but no live scene repeats exactly.
    n_duplicates = (distances < DUPLICATE_DISTANCE).sum(axis=1)
    is_frozen = n_duplicates >= max(TOLERATED_FRACTION * len(rows), MIN_PEER_COUNT)
    limits = np.where(
        is_frozen, np.maximum(reference["median_residual"], BURST_DISTANCE), reference["residual_limit"]
    )
    has_drifted = compute_squared_norms(residuals) > limits
    has_drifted |= _compute_shifts(rows, residuals, distances) > reference["shift_limit"]
    return float(has_drifted.mean()), _count_scenes(distances)


def check_drift(reference: DriftReference | None, X: Array, seed: int = 0, *, n_blank: int = 0) -> Drift:
    """Test a batch against the reference of a model's target.

    Parameters
    ----------
    reference : DriftReference or None
    X : array of shape (n_rows, n_features)
        Raw feature rows, possibly none. At most ``MAX_BATCH_ROWS`` of them are tested.
    seed : int
        Seeds that sample.
    n_blank : int
        The number of blank frames in the batch besides ``X``. They count as drifted.

    Returns
    -------
    Drift
    """
    n_rows, tested = len(X) + n_blank, bool(reference) and len(X) > 0
    drifted_fraction, n_scenes = 0.0, float(len(X))
    if reference and tested:
        sample = sample_indices(len(X), MAX_BATCH_ROWS, np.random.default_rng(seed))
        drifted_fraction, n_scenes = _measure_drift(reference, X[sample])
    share = (drifted_fraction * len(X) + n_blank) / max(n_rows, 1)
    # Blank frames are all alike, so they are one scene.
    threshold = TOLERATED_FRACTION + SMALL_BATCH_MARGIN / max(n_scenes + (n_blank > 0), 1) ** 0.5
    return Drift(share > threshold, share, n_rows, tested or share > threshold, n_blank)
