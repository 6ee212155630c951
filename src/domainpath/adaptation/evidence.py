"""The evidence for a row's guess: its scores, relative to baselines that are measured on the task itself.

In these units, a network that was fitted on some tasks carries over to other subjects and other features.
The size of the guessed class is no input: a network would take a large class for an unknown one.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

import numpy as np

from domainpath.adaptation.ensemble import measure_sample
from domainpath.adaptation.scorers import ScorerDiagnostics, Scores
from domainpath.adaptation.unadapted import fit_score_scale
from domainpath.utils.arrays import softmax
from domainpath.utils.types import Array

# The scores that are evidence, and what a class needs for them to be meaningful.
CHANNELS = {
    "prototype": "any",
    "adapted_mean": "any",
    "whitened_mean": "any",
    "whitened_name": "name",
    "mean": "images",
    "smooth_mean": "images",
    "ridge": "images",
    "name": "name",
    "smooth_name": "name",
}
# The best-scoring rows, which are presumably known, are those above this quantile.
TOP_QUANTILE = 0.9
# A class's agreement rate is shrunk towards the target's by this many rows.
AGREEMENT_PSEUDO_COUNT = 2


class Baselines(TypedDict):
    """What ``compute_evidence`` needs of a task.

    ``offsets`` and ``factors`` have the shape (n_classes, n_channels, n_baselines): an input is the guessed
    class's score less an offset, times a factor. ``class_statistics``, ``context`` and ``agreement``
    have a row for each class, of which the guessed class's is an input.
    ``distinctness`` is the mean of that score over the half of the rows that fit a class best.
    """

    offsets: Array
    factors: Array
    class_statistics: Array
    context: Array
    agreement: Array
    distinctness: Array


class Evidence(NamedTuple):
    """The calibrator's inputs. Each field has the shape (n_rows, n_inputs).

    Attributes
    ----------
    channels
        The guessed class's scores, relative to their baselines, and the statistics of those scores.
    context
        What the class has (images, a name), measurements of the task, and the row's top probability.
    distinctness
        That score, relative to the rows that fit a class best.
    agreement
        How often the rows with this guess get it from their nearest class mean, and from their nearest row.
        Agreement tracks accuracy under a shift (Baek et al. 2022).
    """

    channels: Array
    context: Array
    distinctness: Array
    agreement: Array


def _get_quantile(values: Array, fraction: float) -> Array:
    """Return the nearest-rank quantile along the first axis."""
    return np.sort(values, axis=0)[round(fraction * (len(values) - 1))]


def _split_scores(values: Array, guess: Array) -> tuple[Array, Array]:
    """Return each row's value in the column ``guess``, and its largest other value (or 0)."""
    is_guess = np.arange(values.shape[1]) == guess[:, None]
    runner_up = np.where(is_guess, -np.inf, values).max(axis=1)
    return values[is_guess], runner_up if values.shape[1] > 1 else np.zeros(len(values))


class Modes(NamedTuple):
    """The means of the values below and above a threshold, and the fraction of variance between them."""

    low: float
    high: float
    threshold: float
    separation: float


def split_modes(values: Array) -> Modes:
    """Split ``values`` where the variance between the two parts is largest (Otsu 1979).

    Parameters
    ----------
    values : array of shape (n_values,)
        Fewer than 4 are not split.

    Returns
    -------
    Modes
    """
    values, count = np.sort(values).astype(float), len(values)
    if count < 4:
        return Modes(values.mean(), values.mean(), values.mean(), 0)
    sums, sizes = values.cumsum()[:-1], np.arange(1, count)
    lows, highs = sums / sizes, (values.sum() - sums) / (count - sizes)
    variances = sizes * (count - sizes) * np.square((highs - lows) / count)
    low, high, variance = (column[variances.argmax()] for column in (lows, highs, variances))
    return Modes(low, high, (low + high) / 2, variance / (values.var() + 1e-9))


def _measure_source(values: Array, labels: Array, typical: float | None) -> tuple[Array, Array, float]:
    """Return each class's score for other classes' closest rows and for its own rows, and their unit."""
    n_classes = values.shape[1]
    if not len(labels):
        return np.zeros(n_classes), np.zeros(n_classes), np.inf
    own = _split_scores(values, labels)[0] if typical is None else np.full(len(labels), typical)
    median = _get_quantile(own, 0.5)
    others = np.where(np.arange(n_classes) == labels[:, None], values.min(), values)
    positive = (np.bincount(labels, own, n_classes) + median) / (np.bincount(labels, minlength=n_classes) + 1)
    unit = max(median - fit_score_scale(values)[0], 0.05)
    return _get_quantile(others, 0.98), positive, unit


def _measure_channel(
    name: str, values: Array, guess: Array, is_relevant: Array, diagnostics: ScorerDiagnostics
) -> tuple[Array, Array, dict[str, float]]:
    """Return a channel's offsets and factors, of shape (n_classes, n_baselines), and its statistics."""
    n_classes = values.shape[1]
    rows = is_relevant[guess] if is_relevant[guess].any() else slice(None)
    values, guess = values[rows], guess[rows]
    best, runner_up = _split_scores(values, guess)
    low = fit_score_scale(values)[0]
    unit = max(_get_quantile(best, TOP_QUANTILE) - low, 1e-3)
    sizes = np.bincount(guess, minlength=n_classes)
    top_indices = sizes.cumsum() - 1 - ((1 - TOP_QUANTILE) * sizes).astype(int)
    class_top = np.where(sizes > 0, best[np.lexsort((best, guess))][top_indices], best.mean())
    class_mean = np.where(sizes > 0, np.bincount(guess, best, n_classes) / sizes.clip(1), best.mean())
    negative, positive, source_unit = np.zeros(n_classes), np.zeros(n_classes), np.inf
    if (source_name := name.removeprefix("smooth_")) in diagnostics.source_scores:
        # With one row per class, there is no leave-one-out cosine to measure.
        typical = 0.8 if source_name == "mean" and diagnostics.source_rows_per_class <= 1.5 else None
        source_scores = diagnostics.source_scores[source_name]
        negative, positive, source_unit = _measure_source(source_scores, diagnostics.source_labels, typical)
    # A row's runner-up score is what its best would be if its class were unknown.
    null_unit = runner_up.std() + 0.05 * unit
    modes = split_modes(best)
    source_factors = diagnostics.has_images / source_unit
    # Each baseline is an offset and a factor.
    baselines = [
        (low, 1 / unit),
        (class_top, 1 / unit),
        (class_mean, 1 / unit),
        (modes.threshold, 1 / (modes.high - modes.low + 0.05 * unit)),
        (runner_up.mean(), 1 / null_unit),
        (negative, source_factors),
        (positive, source_factors),
    ]
    offsets, factors = map(_stack_columns, zip(*baselines, strict=True))
    statistics = {
        "low_mode": (modes.low - low) / unit,
        "separation": modes.separation,
        "median": (_get_quantile(best, 0.5) - low) / unit,
        "runner_up": (runner_up.mean() - low) / unit,
        "null_share": np.mean(best < _get_quantile(runner_up, TOP_QUANTILE)),
    }
    return offsets, factors, statistics


def _measure_agreement(guess: Array, other_guess: Array, n_classes: int) -> Array:
    """Return how often ``other_guess`` agrees within each guessed class: 1 for always, and 0 by chance."""
    is_equal = guess == other_guess
    counts = np.bincount(guess, is_equal, n_classes) + AGREEMENT_PSEUDO_COUNT * is_equal.mean()
    rates = counts / (np.bincount(guess, minlength=n_classes) + AGREEMENT_PSEUDO_COUNT)
    return (n_classes * rates - 1) / max(n_classes - 1, 1)


def _stack_columns(columns: Iterable[Array | float]) -> Array:
    return np.column_stack(np.broadcast_arrays(*columns))


def measure_baselines(scores: Scores, logits: Array, diagnostics: ScorerDiagnostics) -> Baselines:
    """Measure the baselines of each channel.

    Parameters
    ----------
    scores : Scores
        Those of a sample of the target.
    logits : array of shape (n_rows, n_classes)
        The ensemble's logits of the same rows.
    diagnostics : ScorerDiagnostics

    Returns
    -------
    Baselines
    """
    guess, n_classes = logits.argmax(axis=1), logits.shape[1]
    masks = {
        "any": np.ones(n_classes),
        "images": diagnostics.has_images * (1.0 - diagnostics.rotated),  # a rotation makes these scores void
        "name": diagnostics.name_weights,
    }
    offsets, factors, class_statistics = [], [], []
    for name, requirement in CHANNELS.items():
        mask = masks[requirement]
        offset, factor, statistics = _measure_channel(name, scores[name], guess, mask > 0.5, diagnostics)
        offsets.append(offset)
        factors.append(mask[:, None] * factor)
        class_statistics += [mask * value for value in statistics.values()]
    agreements = (
        _measure_agreement(guess, other_guess, n_classes)
        for other_guess in (diagnostics.plain_guesses, guess[diagnostics.nearest_rows])
    )
    fit = _split_scores(scores["whitened_mean"], guess)[0]
    return {
        "distinctness": scores["distinctness"][fit >= np.median(fit)].mean(axis=0),
        "offsets": np.stack(offsets, axis=1),
        "factors": np.stack(factors, axis=1),
        "class_statistics": _stack_columns(class_statistics),
        "context": _stack_columns(
            [masks["images"], masks["name"], *measure_sample(scores, diagnostics).values()]
        ),
        "agreement": _stack_columns(agreements),
    }


def compute_evidence(baselines: Baselines, scores: Scores, logits: Array) -> Evidence:
    """Compute each row's evidence, independently of the other rows.

    Parameters
    ----------
    baselines : Baselines
    scores : Scores
    logits : array of shape (n_rows, n_classes)

    Returns
    -------
    Evidence
    """
    guess = logits.argmax(axis=1)
    best, runner_up = np.stack([_split_scores(scores[name], guess) for name in CHANNELS], axis=2)
    factors = baselines["factors"][guess]
    relative = (best[:, :, None] - baselines["offsets"][guess]) * factors
    channels = [
        np.arcsinh(relative).reshape(len(guess), -1),
        np.arcsinh((best - runner_up) * factors[:, :, 0]),
        _split_scores(scores["vote"], guess)[0],
        scores["tightness"],
        scores["typicality"],
        scores["distinctness"][:, 0],
        baselines["class_statistics"][guess],
    ]
    certainty = -np.log(1.0001 - softmax(logits).max(axis=1))
    return Evidence(
        channels=np.column_stack(channels),
        context=np.column_stack([baselines["context"][guess], certainty, scores["membership"]]),
        distinctness=scores["distinctness"] - baselines["distinctness"],
        agreement=baselines["agreement"][guess],
    )
