"""Which rows an audit holds, and how the ``audit`` column of a reviewed table records them.

Each row has a permanent random number, a hash of its content (Ohlsson 1995). A draw takes the rows with
the lowest numbers in each stratum. So it cannot be repeated for a better figure, and it remains a
probability sample after images are added, removed or moved.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from domainpath.utils.types import Array

SIMPLE_MARK = re.compile(r"sample of (\d+)")
WEIGHT_PATTERN = r"1 in ([1-9]\d*(?:\.\d+)?)"
# A cell lists every draw that included its row, so that the last one can be undone.
MARK_SEPARATOR = " then "
DRAW_MARK = re.compile(
    rf"(?:{MARK_SEPARATOR})?draw (\d+): {WEIGHT_PATTERN} \(later images {WEIGHT_PATTERN}\)"
)
MANUAL_MARKS = ("yes", "true", "1", "x")
MIN_ROWS_PER_STRATUM = 2
MIN_STRATIFIED_SIZE = 20


class AuditSample(TypedDict):
    """The audited ``rows``, and for each the fields below.

    ``weights``: the number of rows that it represents. ``answers``: its blind answer, "" if none counts.
    ``states``: ``answered``; ``changed`` (the label was changed after the model's was shown);
    ``unanswered``; or, for an answer that is asked again, ``outdated`` or ``misspelt``.
    ``population_size`` is the number of rows that can be drawn.
    """

    rows: Array
    weights: Array
    answers: Array
    states: Array
    population_size: Array


class Strata(NamedTuple):
    """Each row's stratum, and each stratum's relative sampling rate."""

    indices: Array
    rates: Array


def compute_random_numbers(keys: Sequence[str]) -> Array:
    """Compute each row's permanent random number.

    Parameters
    ----------
    keys : sequence of str
        Each row's content hash or name. Repeated keys get independent numbers.

    Returns
    -------
    array of shape (n_rows,)
        Uniform between 0 and 1. A row whose key is "" gets infinity, and is never drawn.
    """
    copy_counts: Counter[str] = Counter()
    numbers = np.full(len(keys), np.inf)
    for row, key in enumerate(keys):
        if key:
            copy_counts[key] += 1
            digest = hashlib.sha256(f"{copy_counts[key]} {key}".encode(errors="replace")).digest()
            numbers[row] = int.from_bytes(digest[:8]) / 2**64
    return numbers


def count_draws(marks: Iterable[str]) -> int:
    """Count the draws that a table records.

    Parameters
    ----------
    marks : iterable of str
        The ``audit`` cells.

    Returns
    -------
    int
        The number of the last draw; 0 if no cell matches ``DRAW_MARK``.
    """
    return max((int(number) for mark in set(marks) for number, *_ in DRAW_MARK.findall(mark)), default=0)


def format_draw_marks(draw_number: int, weights: Array, random_numbers: Array) -> dict[int, str]:
    """Format the text that records a draw in the ``audit`` cells.

    It has the row's weight, and that of images which are added later. Those join the sample if their random
    number is below that of every row that was not drawn.

    Parameters
    ----------
    draw_number : int
        From 1.
    weights, random_numbers : array of shape (n_rows,)
        From ``extend_sample`` and ``compute_random_numbers``.

    Returns
    -------
    dict of int to str
        A mark for each row of the sample, including the rows of earlier draws.
    """

    def format_weight(weight: float) -> str:
        return np.format_float_positional(weight, precision=4, trim="-")

    threshold = random_numbers[weights == 0].min(initial=1)
    later_weight = format_weight(np.ceil(1e4 / threshold) / 1e4)
    return {
        row: f"draw {draw_number}: 1 in {format_weight(weights[row])} (later images 1 in {later_weight})"
        for row in np.flatnonzero(weights).tolist()
    }


def remove_draw(mark: str, draw_number: int) -> str:
    """Remove the record of one draw from an ``audit`` cell.

    Parameters
    ----------
    mark : str
        The cell.
    draw_number : int
        0 removes ``SIMPLE_MARK``, the record of a simple random sample.

    Returns
    -------
    str
        "" if the cell had no other mark.
    """
    if not draw_number:
        return SIMPLE_MARK.sub("", mark)
    return DRAW_MARK.sub(lambda match: "" if int(match[1]) == draw_number else match[0], mark)


def is_manual_mark(mark: str) -> bool:
    """Test whether an ``audit`` cell marks a row of a sample that the user drew.

    Parameters
    ----------
    mark : str
        The cell. Draws that follow its first mark are ignored.

    Returns
    -------
    bool
    """
    return mark.partition(MARK_SEPARATOR)[0].casefold() in MANUAL_MARKS


def read_weights(marks: Mapping[int, str], all_marks: Iterable[str], random_numbers: Array) -> Array:
    """Return each row's weight, the inverse of its inclusion probability; 0 outside the audit.

    Parameters
    ----------
    marks
        The non-empty ``audit`` cells, by row.
    all_marks
        The whole ``audit`` column, with the entries that match no row.
    random_numbers
        From ``compute_random_numbers``.

    Returns
    -------
    array of shape (n_rows,)
    """
    distinct_marks, eligible = set(all_marks), np.isfinite(random_numbers)
    weights = np.zeros(len(random_numbers))
    if draw_count := count_draws(distinct_marks):
        matches = (match for mark in distinct_marks for match in DRAW_MARK.finditer(mark))
        draws = {match.string: match for match in matches if int(match[1]) == draw_count}
        later_weight = max(float(match[3]) for match in draws.values())
        weights[random_numbers < 1 / later_weight] = later_weight
        for row, mark in marks.items():
            if mark in draws and eligible[row]:
                weights[row] = float(draws[mark][2])
    else:
        size = max((int(size) for mark in distinct_marks for size in SIMPLE_MARK.findall(mark)), default=0)
        size = min(size, int(eligible.sum()))
        weights[np.argsort(random_numbers)[:size]] = eligible.sum() / max(size, 1)
    if manual := [row for row, mark in marks.items() if is_manual_mark(mark) and not weights[row]]:
        # A simple random sample joins another one. Beside unequal weights, its rows represent themselves.
        is_simple = len(np.unique(weights[weights > 0])) <= 1
        weights[manual] = 1
        if is_simple:
            weights[weights > 0] = max(eligible.sum() / np.count_nonzero(weights), 1)
    return weights


def extend_sample(weights: Array, count: int, random_numbers: Array, strata: Strata | None) -> Array:
    """Return the weights of a sample that has ``count`` more rows.

    Parameters
    ----------
    weights
        Of the present sample, from ``read_weights``.
    count
        The number of rows to add; fewer are added if fewer are left.
    random_numbers
        From ``compute_random_numbers``.
    strata
        None for a simple random sample. They may differ from those of earlier draws.

    Returns
    -------
    array of shape (n_rows,)
        As from ``read_weights``.
    """
    if strata is None or np.count_nonzero(weights) + count < MIN_STRATIFIED_SIZE:
        strata = Strata(np.zeros(len(weights), int), np.ones(1))
    rows = np.argsort(random_numbers)[: np.isfinite(random_numbers).sum()]
    stratum = strata.indices[rows]
    sizes = np.bincount(stratum)
    ranks = np.cumsum(stratum[:, None] == np.arange(len(sizes)), axis=0)[np.arange(len(rows)), stratum] - 1
    # Webster's apportionment, which only adds rows as the sample grows.
    quotients = (ranks + 0.5) / (sizes[stratum] * strata.rates[stratum])
    order = np.argsort(np.where(ranks < MIN_ROWS_PER_STRATUM, 0, quotients), kind="stable")
    is_new = weights[rows[order]] == 0
    drawn = order[np.cumsum(is_new) - is_new < count]
    stratum_probabilities = np.bincount(stratum[drawn], minlength=len(sizes)) / np.maximum(sizes, 1)
    # All draws share the random numbers, so a row's inclusion probability is the highest of any draw.
    probabilities = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
    included = probabilities[rows] > 0
    included[drawn] = True
    probabilities[rows] = included * np.maximum(probabilities[rows], stratum_probabilities[stratum])
    return np.divide(1, probabilities, out=np.zeros(len(weights)), where=probabilities > 0)
