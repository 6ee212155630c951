"""Decodes the dialect of a text table: separator, decimal mark, and the lines around the table.

The dialect changes whenever a spreadsheet saves the file, so it is read from the file each time, like
the text encoding, and is not a config key. Dialect sniffers such as DuckDB's and CleverCSV split image
lists at the spaces inside paths and keep title rows, so they would replace only the choice of separator.
"""

import csv
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from domainpath.io.listing import IMAGE_SUFFIXES, is_image
from domainpath.io.numeric_cells import NUMBER, find_decimal_mark

PATH_NAMES = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "image_path", "id")
LABEL_NAMES = ("label", "labels", "class", "class_name", "category", "y", "target", "label_id", "class_id")
SEPARATORS = "\t;,|"
SAMPLE_LINE_COUNT = 200
MAX_TITLE_ROWS = 20
# A line of an image list: a path, which may contain spaces, and optionally more fields after a space.
LIST_LINE = re.compile(
    rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?: +([^\s,;|].*))?", re.IGNORECASE
)

Row = list[str]

csv.field_size_limit(2**24)  # a cell may hold an embedding; the default limit is 128 KiB


@dataclass
class DelimitedText:
    """The lines of a table, starting at its header if it has one.

    ``sample_rows`` are the first lines, split into cells. ``decimal_mark`` is None if they do not show
    it. ``comment_titles`` is the last comment above the table, if it has a word for each column:
    ``numpy.savetxt`` writes its header that way.
    """

    lines: list[str]
    separator: str
    decimal_mark: str | None
    sample_rows: list[Row]
    comment_titles: Row | None


def normalize_column_name(title: str) -> str:
    """Convert a column's title to its name in a ``Sheet`` or ``Table``.

    Parameters
    ----------
    title : str

    Returns
    -------
    str
        Stripped and case-folded, with an underscore for each run of spaces and hyphens.
    """
    return re.sub(r"[\s-]+", "_", title.strip().casefold())


def count_filled_cells(row: Row) -> int:
    """Count the cells that hold more than whitespace.

    Parameters
    ----------
    row : list of str

    Returns
    -------
    int
    """
    return sum(bool(cell.strip()) for cell in row)


def extract_numbers(row: Row) -> list[float]:
    """Parse the cells that are numbers, and skip the others.

    Parameters
    ----------
    row : list of str
        A comma is read as a decimal mark.

    Returns
    -------
    list of float
        It may include NaN and infinities.
    """
    return [float(cell.replace(",", ".")) for cell in row if NUMBER.fullmatch(cell)]


def find_standard_titles(row: Row) -> list[int]:
    """Find the cells that are standard titles of a path or label column.

    Parameters
    ----------
    row : list of str

    Returns
    -------
    list of int
        The indices of those whose normalized name is in ``PATH_NAMES`` or ``LABEL_NAMES``.
    """
    return [i for i, cell in enumerate(row) if normalize_column_name(cell) in PATH_NAMES + LABEL_NAMES]


def _split_lines(lines: list[str], separator: str) -> list[Row]:
    """Return one row per line, even if a quote is left open."""
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]


def _choose_separator(lines: list[str]) -> str | None:
    """Return the separator that gives the most rows of equal width, or None for an image list."""

    def count_regular_rows(separator: str) -> int:
        widths = Counter(len(row) for row in _split_lines(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    counts = {separator: count_regular_rows(separator) for separator in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    paths = [match[1] for line in lines if (match := LIST_LINE.fullmatch(line.strip()))]
    if sum(best not in path for path in paths) > len(lines) / 2 or (paths and not counts[best]):
        return None
    if counts[best] >= len(lines) / 2:
        return best
    rows = _split_lines([line.strip() for line in lines], " ")
    return " " if len(rows[-1]) > 1 and (extract_numbers(rows[-1]) or find_standard_titles(rows[0])) else best


def _convert_list_to_tsv(path: Path, lines: list[str]) -> list[str]:
    """Separate an image list's fields by tabs. If the field count varies, class names contain spaces."""
    rows = [
        [match[1], *(match[2] or "").split()] if (match := LIST_LINE.fullmatch(line)) else [line]
        for line in map(str.strip, lines)
    ]
    widths = {len(row) for row in rows if len(row) > 1}
    starts_with_number = not widths and all(re.match(r"\d+ ", line) for line in lines if line.strip())
    if starts_with_number and not os.path.exists(path.parent / lines[0]):
        return [line.replace(" ", "\t", 1) for line in lines]
    if len(widths) > 1:
        tab_between_words = re.compile(r"(?<=[^\d\t])\t(?=[^\d-])")
        rows = [row[:1] + tab_between_words.sub(" ", "\t".join(row[1:])).split("\t") for row in rows]
    # A header, or a path without a suffix, did not match LIST_LINE and is split from the right.
    max_splits = max(map(len, rows)) - 1
    return ["\t".join(row if is_image(row[0]) else row[0].rsplit(None, max_splits)) for row in rows]


def _count_title_rows(rows: list[Row]) -> int:
    """Count the rows above the table, which fill fewer cells than the table's rows do."""
    counts = sorted(count for row in rows if (count := count_filled_cells(row)))
    width = counts[len(counts) // 2] if counts else 0

    def is_sample(row: Row) -> bool:
        number_count = len(extract_numbers(row))
        is_full = count_filled_cells(row) >= width
        return any(map(is_image, row)) or (number_count > 0 and is_full) or number_count > width / 2

    first_sample = next((i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if is_sample(row)), MAX_TITLE_ROWS)
    top = rows[: first_sample + 1]
    headers = [row for row in top if find_standard_titles(row) and count_filled_cells(row) >= width - 1]
    if headers and not (headers[0] is top[-1] and count_filled_cells(top[0]) >= width):
        return rows.index(max(headers, key=count_filled_cells))
    return next(
        i for i, row in enumerate(rows) if count_filled_cells(row) >= width - (width > 3) or is_sample(row)
    )


def is_comment(line: str) -> bool:
    """Test whether a line is a comment or a Markdown code fence.

    Parameters
    ----------
    line : str
        Without its line ending.

    Returns
    -------
    bool
        False for a line such as "#1", which may be a class or a file.
    """
    return line.startswith(("# ", "```")) or line == "#"


def _is_unspaced_comment(line: str) -> bool:
    """Return whether a first line such as "#path,label" is a comment."""
    cells = re.split(r"[\t;,| ]", line)
    return line.startswith("#") and not extract_numbers(cells) and not any(map(is_image, cells))


def parse_dialect(path: Path, lines: list[str]) -> DelimitedText | None:
    """Locate the table in the lines of a text file, and determine its dialect.

    Parameters
    ----------
    path : Path
        The file; an image list's paths are relative to it.
    lines : list of str
        Its decoded lines.

    Returns
    -------
    DelimitedText or None
        None if there are only blank lines and comments.
    """
    content = [
        index
        for index, line in enumerate(lines)
        if line.strip(f"{SEPARATORS} ")
        and not (is_comment(line) or (index == 0 and _is_unspaced_comment(line)))
    ]
    if not content:
        return None
    comments = [line.lstrip("# ") for line in lines[: content[0]] if line.startswith("#")]
    separator = _choose_separator([lines[index] for index in content[:SAMPLE_LINE_COUNT]])
    lines = lines[content[0] : content[-1] + 1]
    if separator is None:
        lines, separator = _convert_list_to_tsv(path, lines), "\t"
    rows = _split_lines(lines[:SAMPLE_LINE_COUNT], separator)
    start = _count_title_rows(rows)
    splits = [
        *_split_lines(comments[-1:], separator),
        *(re.split(r"[\s,;]+", c.strip()) for c in comments[-1:]),
    ]
    comment_titles = next((row for row in splits if len(row) == count_filled_cells(rows[start])), None)
    decimal_mark = find_decimal_mark({cell for row in rows[start:] for cell in row}, separator)
    return DelimitedText(lines[start:], separator, decimal_mark, rows[start:], comment_titles)
