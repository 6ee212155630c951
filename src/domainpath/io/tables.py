"""Reads tables as spreadsheets and other tools save them, and writes CSV that is safe to open in one."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from domainpath.errors import InputError
from domainpath.io.csv_dialect import (
    LABEL_NAMES,
    PATH_NAMES,
    DelimitedText,
    Row,
    count_filled_cells,
    extract_numbers,
    normalize_column_name,
    parse_dialect,
)
from domainpath.io.listing import is_image
from domainpath.io.numeric_cells import NUMBER
from domainpath.io.record_files import parse_json_table, read_parquet_table
from domainpath.io.sheet import Sheet

if TYPE_CHECKING:
    from pandas import DataFrame

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".lst", ".list")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")
RECORD_SUFFIXES = (*JSON_SUFFIXES, *PARQUET_SUFFIXES)
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *RECORD_SUFFIXES)
# A spreadsheet evaluates a cell that starts like this as a formula, unless the cell is a plain number.
FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)'*\s*[-=+@]")
# The part of a quoted vector up to its last line break. NumPy wraps vectors at 75 characters.
WRAPPED_VECTOR = re.compile(r'"\w*\(?\[[-+\d.e, \[\]]*\n[-+\d.e, \[\]\n]*')


def read_lines(path: Path) -> list[str]:
    """Read the lines of a text file.

    Parameters
    ----------
    path : Path
        In UTF-8, UTF-16 with a byte-order mark, or Windows-1252.

    Returns
    -------
    list of str
        Without line endings; the last is "" if the file ends in one. A quoted vector that NumPy wrapped is
        joined into one line.

    Raises
    ------
    InputError
        If the file cannot be opened, or is not text.
    """
    from bs4 import UnicodeDammit

    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup if raw else ""
    if text is None or "\0" in text:
        raise InputError(
            f"{path} contains NUL bytes, or is not text in an encoding that can be read. "
            "Save it as 'CSV UTF-8'."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return WRAPPED_VECTOR.sub(lambda match: match[0].replace("\n", " "), text).split("\n")


def read_delimited_text(path: Path) -> DelimitedText:
    """Read the lines and the dialect of a text table, for ``parse_sheet``.

    Parameters
    ----------
    path : Path
        As in ``read_lines``.

    Returns
    -------
    DelimitedText

    Raises
    ------
    InputError
        If the file is unreadable, or has only blank lines and comments.
    """
    try:
        text = parse_dialect(path, read_lines(path))
    except csv.Error as error:
        raise InputError(f"{path}: {error}.") from None
    if text is None:
        raise InputError(f"{path} is empty.")
    return text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that ``write_rows`` puts before a formula.

    Parameters
    ----------
    cell : str

    Returns
    -------
    str
        ``cell`` itself unless what follows its apostrophe matches ``FORMULA``.
    """
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def _split_header(text: DelimitedText, header: bool) -> tuple[Row, list[str]]:
    """Return the column titles, which are 1, 2, 3 and so on without a header, and the samples' lines."""
    first, *below = text.sample_rows
    if not header:
        width = max(map(len, text.sample_rows)) if text.separator in "\t " else len(first)
        return [str(index + 1) for index in range(width)], text.lines
    if text.comment_titles and (extract_numbers(first) or any(map(is_image, first))):
        return text.comment_titles, text.lines
    # R writes no title for its column of row names.
    has_row_names = {count_filled_cells(row) for row in below} == {len(first) + 1}
    if has_row_names and len({row[0] for row in below}) == len(below) > 2:
        first = ["", *first]
    return first, text.lines[1:]


def _name_columns(path: Path, titles: Row) -> dict[str, str]:
    """Map each normalized column name to its title."""
    names = [normalize_column_name(title) or f"unnamed_{index}" for index, title in enumerate(titles)]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: there are two columns named '{duplicates[0]}'.")
    return {name: title.strip() or name for name, title in zip(names, titles, strict=True)}


def _check_quotes(path: Path, lines: list[str], separator: str, width: int) -> None:
    """Reject a multi-line cell in which each line is a complete row: a stray quote has merged them."""
    if not any(line.count('"') % 2 for line in lines):
        return
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for _ in reader:
            merged = [line for line in lines[start : reader.line_num] if line.strip()]
            if merged[1:] and all(line.count(separator) >= width - 1 for line in merged):
                raise csv.Error
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}: a stray quote in row {start + 1} ({lines[start][:60]}) joins it to the rows below. "
            "Remove the quote, or close it."
        ) from None


def _has_total_row(frame: DataFrame) -> bool:
    """Return whether the last row is a spreadsheet's sum, and not a sample of a class named "total"."""
    import pandas as pd

    is_total = frame.iloc[:, 0].astype(str).str.fullmatch(r"(grand )?(totals?|sum):?\s*", case=False)
    if is_total.sum() != 1 or not is_total.iloc[-1] or len(frame) < 2:
        return False
    last, above = frame.iloc[-1], frame.iloc[:-1]
    if any(is_image(str(cell)) for cell in frame.iloc[0]):
        return not any(is_image(str(cell)) for cell in last)
    numbers = frame.iloc[:, 1:].apply(pd.to_numeric, errors="coerce").dropna(axis=1)
    is_sum = np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1], rtol=0.01)
    return bool((last.isna() & above.notna().all()).any() or (is_sum.size > 0 and is_sum.mean() > 1 / 2))


def _select_text_columns(names: Iterable[str], text_columns: Sequence[str] | None) -> list[str]:
    return [
        name for name in names if text_columns is None or name in (*PATH_NAMES, *LABEL_NAMES, *text_columns)
    ]


def parse_sheet(
    path: Path, text: DelimitedText, header: bool, text_columns: Sequence[str] | None = None
) -> Sheet:
    """Parse the cells of a text table.

    Parameters
    ----------
    path : Path
        The file, for messages.
    text : DelimitedText
        From ``read_delimited_text``.
    header, text_columns
        As in ``read_sheet``.

    Returns
    -------
    Sheet
        Without a final row of totals, and without empty columns that have no title.

    Raises
    ------
    InputError
        If there are no rows, or for a duplicate title, a stray quote or a row with too many cells.
    """
    import pandas as pd

    title_row, lines = _split_header(text, header)
    titles = _name_columns(path, title_row)
    text_names = _select_text_columns(titles, text_columns)
    _check_quotes(path, lines, text.separator, len(titles))
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(line for line in lines if not line.isspace()).encode()),
            sep=text.separator,
            decimal=text.decimal_mark or ".",
            names=[*titles, "unnamed_last"],  # absorbs a separator at the end of each row
            dtype=dict.fromkeys(text_names, str),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
        ).dropna(how="all")
    except pd.errors.ParserError as error:
        raise InputError(f"{path}: {str(error).strip()}.") from None
    if frame.empty:
        raise InputError(f"{path} has no rows below its header.")
    if frame["unnamed_last"].notna().any() or frame.index.dtype.kind != "i":
        raise InputError(
            f"{path}: a row has more cells than the first. Put quotes around text, lists and numbers with "
            f"thousands separators that contain '{text.separator}'."
        )
    frame = frame.iloc[:-1] if _has_total_row(frame) else frame
    untitled = [name for name in frame if name.startswith("unnamed_") or not header]
    frame = frame.drop(columns=[name for name in untitled if frame[name].isna().all()])
    for name in set(text_names) & set(frame):
        cells = [unescape_formula(cell.strip()) for cell in frame[name].fillna("").tolist()]
        is_numeric = text_columns is not None and all(map(NUMBER.fullmatch, filter(None, cells)))
        frame[name] = (
            [c.replace(",", ".") for c in cells] if is_numeric and text.decimal_mark == "," else cells
        )
    if text_columns is None:
        frame = frame[(frame != "").any(axis=1)]
    return Sheet(path, frame, titles, header, text.separator, text.decimal_mark)


def _format_cell(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return json.dumps(
            list(value), ensure_ascii=False, default=lambda item: getattr(item, "tolist", item.__str__)()
        )
    return "" if value is None or value != value else str(value).strip()


def build_sheet(path: Path, frame: DataFrame, text_columns: Sequence[str] | None = None) -> Sheet:
    """Build a sheet from typed records.

    Parameters
    ----------
    path : Path
        The file, for messages.
    frame : DataFrame
        Its column labels are the titles. In a text column, a list becomes JSON.
    text_columns : sequence of str, optional
        As in ``read_sheet``.

    Returns
    -------
    Sheet

    Raises
    ------
    InputError
        If ``frame`` is empty, or two titles normalize to one name.
    """
    if frame.empty:
        raise InputError(f"{path} is empty.")
    titles = _name_columns(path, list(map(str, frame.columns)))
    frame = frame.set_axis(list(titles), axis=1)
    for name in _select_text_columns(titles, text_columns):
        frame[name] = list(map(_format_cell, frame[name].tolist()))
    return Sheet(path, frame.infer_objects(), titles, header=True)


def read_sheet(path: Path, header: bool, text_columns: Sequence[str] | None = None) -> Sheet:
    """Read a text, JSON or Parquet table.

    Parameters
    ----------
    path : Path
        The file. Its suffix selects the format.
    header : bool
        Whether a text table's first row names the columns.
    text_columns : sequence of str, optional
        By default all cells are text. If given, only these columns and those with a standard path or
        label name are; numbers in the others are parsed.

    Returns
    -------
    Sheet
    """
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return build_sheet(path, read_parquet_table(path), text_columns)
    if path.suffix.lower() in JSON_SUFFIXES:
        return build_sheet(path, parse_json_table(path, read_lines(path)), text_columns)
    return parse_sheet(path, read_delimited_text(path), header, text_columns)


def read_table(path: Path, header: bool = True) -> DataFrame:
    """Read a table whose cells are all text.

    Parameters
    ----------
    path, header
        As in ``read_sheet``.

    Returns
    -------
    DataFrame
        With normalized column names. The first of ``PATH_NAMES`` and of ``LABEL_NAMES`` that it has are
        renamed to "path" and "label".
    """
    frame = read_sheet(path, header).frame
    for names in (PATH_NAMES, LABEL_NAMES):
        frame = frame.rename(columns={next((name for name in names if name in frame), ""): names[0]})
    return frame


def write_rows(
    file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> None:
    """Write CSV in which text stays text: a cell that would be a formula gets a leading apostrophe.

    Parameters
    ----------
    file : TextIO
    header : sequence of str
    rows : iterable of sequence
    separator : str, default ","
    """
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row)
