"""Finds numeric columns that leak a row's class, and so are not features: ids and copies of the label."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from domainpath.utils.types import Array

ID_TITLE = re.compile(
    r"(.*[\W_])?(?i:id|idx)|.*[a-z](Id|ID)|(?i:index|row_?(no|num|number)|level_0|unnamed:?[ _]0)"
)
LABEL_COPY_TITLE = re.compile(r"label|class|categor|target|predict(ed|ion)|^(y|pred)$", re.IGNORECASE)
# Below these counts, a feature may look like a row index or a label by chance.
MIN_COUNTER_ROWS = 5
MIN_MONOTONIC_ROWS = 12
MIN_REPEATED_LABELS = 2
MIN_LABEL_AGREEMENT = 0.9
SAMPLE_ROW_COUNT = 500


def _is_row_index(column: Array, title: str) -> bool:
    """Return whether a column is a shuffled counter, or monotonic in integers, times or even steps."""
    is_counter = (np.diff(np.sort(column)) == 1).all()
    if len(column) < MIN_MONOTONIC_ROWS:
        return bool(is_counter and len(column) >= MIN_COUNTER_ROWS and column.min() in (0, 1))
    steps = np.diff(column)
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    is_regular = (
        (column == np.round(column)).all() or "time" in title.casefold() or np.allclose(steps, steps[0])
    )
    return bool(is_counter or (is_monotonic and is_regular))


def _agrees_with_labels(column: Array, codes: Array) -> bool:
    """Return whether a column of integers mostly has its class's mode, and the modes differ."""
    if not (column == np.round(column)).all():
        return False
    modes = np.array(
        [Counter(column[codes == code].tolist()).most_common(1)[0][0] for code in range(codes.max() + 1)]
    )
    return bool(np.ptp(modes) > 0 and np.mean(column == modes[codes]) >= MIN_LABEL_AGREEMENT)


def _find_label_copies(X: Array, titles: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Return the indices of the columns that encode the label.

    Being constant within each class is not enough: so is the number of legs in a table of animals. A copy
    also has a distinct value for each class, or is named after a class. One that is named like a label
    may disagree in a few rows.
    """
    rows = np.flatnonzero(np.array(labels) != "")
    if not len(rows):
        return []
    classes, first_rows, codes, counts = np.unique(
        np.array(labels)[rows], return_index=True, return_inverse=True, return_counts=True
    )
    class_values = X[rows[first_rows]]
    sample = slice(None, None, max(1, len(rows) // SAMPLE_ROW_COUNT))
    is_candidate = (X[rows[sample]] == class_values[codes[sample]]).all(axis=0) & (
        np.ptp(class_values, axis=0) > 0
    )
    has_evidence = (counts - 1).sum() - (counts.max() - 1) >= MIN_REPEATED_LABELS
    class_title = re.compile(rf"(^|[\W_])({'|'.join(map(re.escape, classes.tolist()))})$", re.IGNORECASE)

    def is_copy(index: int) -> bool:
        title, values = titles[index] if titles else "", class_values[:, index]
        is_coordinate = title.casefold() == "y" and "x" in map(str.casefold, titles)
        if (
            LABEL_COPY_TITLE.search(title)
            and not is_coordinate
            and _agrees_with_labels(X[rows, index], codes)
        ):
            return True
        if not (is_candidate[index] and has_evidence and (X[rows, index] == values[codes]).all()):
            return False
        return len(set(values)) == len(values) or (set(values) == {0, 1} and bool(class_title.search(title)))

    return list(filter(is_copy, range(X.shape[1])))


def find_leaking_columns(X: Array, titles: Sequence[str], labels: Sequence[str]) -> dict[int, str]:
    """Find the columns of a feature matrix that are ids or copies of the label.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    titles : sequence of str
        The columns' names. If empty, only the first and the last column can leak.
    labels : sequence of str
        "" for no label.

    Returns
    -------
    dict of int to str
        Maps a column's index to the reason, such as "is an id".
    """
    # Without names, the middle column is checked too, as a control.
    columns = list(range(X.shape[1])) if titles else sorted({0, X.shape[1] // 2, X.shape[1] - 1})
    copies = _find_label_copies(X if titles else X[:, columns], titles, labels)
    reasons = {columns[index]: "is a coded copy of the label" for index in copies}
    head = X[:SAMPLE_ROW_COUNT, columns]
    steps = np.diff(head, axis=0)
    is_integer = ((head == np.round(head)) | np.isnan(head)).all(axis=0)
    is_candidate = is_integer | (steps > 0).all(axis=0) | (steps < 0).all(axis=0)
    is_distinct = (np.diff(np.sort(head, axis=0), axis=0) != 0).all(axis=0)
    for index in np.flatnonzero(is_candidate):
        column = columns[index]
        title = titles[column] if titles else ""
        if ID_TITLE.fullmatch(title):
            reasons.setdefault(column, "is an id")
        elif is_distinct[index] and _is_row_index(X[:, column], title):
            reasons.setdefault(column, "numbers the rows")
    # If all features look like this, the data are simulated or sorted.
    is_typical = len(reasons) == len(columns) or (len(columns) == 3 and not titles and columns[1] in reasons)
    return {} if is_typical else reasons
