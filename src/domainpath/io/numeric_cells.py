"""Parses numbers and vectors of numbers from the text of table cells."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from domainpath.utils.types import Array

NUMBER = re.compile(r"\s*[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
# A cell that is meant as a number, although it may have a unit, a currency or accounting brackets.
QUANTITY = re.compile(r"\W{0,2}\d[\d.,'’ \xa0\u202f]*(e[-+]?\d+)?\D{0,4}", re.IGNORECASE)
# By decimal mark, the syntax of a number whose thousands may be separated by the other mark.
NUMBER_SYNTAX = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other}' ]\d{{2,3}}){{0,3}}[{other}' ]\d{{3}}|\d+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?(e[-+]?\d+)?|nan|inf)",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
# What JSON, Python, NumPy, PyTorch, R and PostgreSQL write around and between a vector's numbers.
VECTOR_SYNTAX = re.compile(r"\b(?:dtype|device|grad_fn|requires_grad)=[^,)]*|[A-Za-z_][\w.]*\(")
VECTOR_PUNCTUATION = str.maketrans(dict.fromkeys("[](){},;|'\"", " "))


class CellError(ValueError):
    """The cell at ``index`` cannot be parsed. The message is a predicate, such as "is not a number"."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def _normalize_number(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").replace("’", "'").strip()


def _find_required_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell requires: "0,5" requires ",", but "1,234" fits both."""
    fits = {tuple(m for m, syntax in NUMBER_SYNTAX.items() if syntax.fullmatch(cell)) for cell in cells}
    return {marks[0] for marks in fits if len(marks) == 1}


def find_decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Determine a table's decimal mark.

    Parameters
    ----------
    cells : iterable of str
        A sample of the table's cells.
    separator : str
        Spreadsheets separate cells by ";" where the decimal mark is ",".

    Returns
    -------
    str or None
        "." or ",", or None if the cells require neither or both.
    """
    marked = [cell.strip() for cell in cells if "," in cell or "." in cell]
    marks = _find_required_marks(marked)
    if not marks and separator == ";" and any("," in cell and NUMBER.fullmatch(cell) for cell in marked):
        return ","
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(cells: Sequence[str], decimal_mark: str | None) -> Array:
    """Parse a column of numbers, which may have thousands separators.

    Parameters
    ----------
    cells : sequence of str
        An empty cell gives NaN.
    decimal_mark : str or None
        The table's mark, which applies if the column's own cells fit both.

    Returns
    -------
    ndarray of shape (len(cells),)

    Raises
    ------
    CellError
        If a cell is not a number, or is ambiguous.
    """
    texts = [_normalize_number(cell) for cell in cells]
    required = _find_required_marks(set(texts))
    mark = required.pop() if len(required) == 1 else decimal_mark
    conversion = str.maketrans(mark or ".", ".", "' ." if mark == "," else "' ,")
    for index, text in enumerate(texts):
        if not mark and "," in text and any(syntax.fullmatch(text) for syntax in NUMBER_SYNTAX.values()):
            raise CellError(index, "has a comma that may be a thousands separator or a decimal mark")
        if text and not NUMBER_SYNTAX[mark or "."].fullmatch(text):
            raise CellError(index, "is not a number")
    return np.array([text.translate(conversion) or "nan" for text in texts], dtype=np.float64)


def _split_vector(cell: str) -> list[str]:
    return (VECTOR_SYNTAX.sub(" ", cell) if "(" in cell else cell).translate(VECTOR_PUNCTUATION).split()


def _unwrap_batch(cell: Any) -> Any:
    """Return the vector in a batch of one, such as ``[[0.1, 0.2]]``."""
    is_batch = (
        isinstance(cell, list | np.ndarray) and len(cell) == 1 and isinstance(cell[0], list | np.ndarray)
    )
    return cell[0] if is_batch else cell


def get_vector_length(cell: Any) -> int:
    """Count the numbers in a cell that holds a vector.

    Parameters
    ----------
    cell : object
        A list, an array, or text such as "[0.1, 0.2]" or "3 0 7".

    Returns
    -------
    int
        0 for anything else, including a plain number.
    """
    if isinstance(cell := _unwrap_batch(cell), list | np.ndarray):
        return len(cell) if np.asarray(cell[:1]).dtype.kind in "iuf" else 0
    if not isinstance(cell, str) or any(s.fullmatch(_normalize_number(cell)) for s in NUMBER_SYNTAX.values()):
        return 0
    items = _split_vector(cell)
    return len(items) if all(item == "..." or NUMBER.fullmatch(item) for item in items) else 0


def parse_vectors(cells: Sequence[Any]) -> Array:
    """Parse a column with a vector in each cell.

    Parameters
    ----------
    cells : sequence of str, list or ndarray

    Returns
    -------
    ndarray of shape (len(cells), n_features)

    Raises
    ------
    CellError
        If a cell is not a vector, was abbreviated, or differs in length from the first.
    """
    vectors: list[Array] = []
    for index, cell in enumerate(cells):
        if isinstance(cell, str) and "..." in cell:
            raise CellError(index, "was abbreviated with '...' when it was saved; save it with tolist()")
        try:
            vector = (
                np.array(_split_vector(cell), np.float64)
                if isinstance(cell, str)
                else np.array(_unwrap_batch(cell))
            )
        except ValueError:
            vector = np.empty(0)
        if vector.ndim != 1 or not vector.size or vector.dtype.kind not in "iuf":
            raise CellError(index, "is not a list of numbers")
        if vectors and len(vector) != len(vectors[0]):
            raise CellError(index, f"has {len(vector)} numbers, where the first sample has {len(vectors[0])}")
        vectors.append(vector)
    return np.stack(vectors)
