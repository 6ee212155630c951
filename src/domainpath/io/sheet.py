"""A table that has been read, whose columns config keys can refer to."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import AmbiguousInputError

if TYPE_CHECKING:
    from pandas import DataFrame

TEMPLATE_FIELD = re.compile(r"\{([^{}]+)\}")
MAX_TITLES_SHOWN = 12


def parse_column_index(reference: str, column_count: int) -> int | None:
    """Parse a reference to a column by its position.

    Parameters
    ----------
    reference : str
        "first", "last", or a number from 1 or back from -1.
    column_count : int

    Returns
    -------
    int or None
        The index from 0; None for any other text, and for a number out of range.
    """
    reference = {"first": "1", "last": "-1"}.get(reference, reference)
    if not re.fullmatch(r"-?[0-9]+", reference) or not 0 < abs(int(reference)) <= column_count:
        return None
    return int(reference) - 1 if int(reference) > 0 else column_count + int(reference)


def normalize_id(cell: str) -> str:
    """Compute the key by which the ids of two tables are compared.

    Parameters
    ----------
    cell : str

    Returns
    -------
    str
        In Unicode NFC. "007", "7" and "7.0" all give "7".
    """
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFC", cell))


@dataclass
class Sheet:
    """A table with normalized column names, and without empty rows.

    ``titles`` maps each name to its spelling in the file. Without a header, the names are 1, 2, 3 and
    so on. The methods' ``key`` parameter is the config key that an error advises setting.
    """

    path: Path
    frame: DataFrame
    titles: dict[str, str]
    header: bool
    separator: str = ","
    decimal_mark: str | None = None

    def find_column(self, reference: str) -> str | None:
        """Resolve a config's reference to a column.

        Parameters
        ----------
        reference : str
            A title, or else a position as in ``parse_column_index``.

        Returns
        -------
        str or None
            The column's name in ``frame``; None if there is no such column.
        """
        if normalize_column_name(reference) in self.frame:
            return normalize_column_name(reference)
        index = parse_column_index(reference, self.frame.shape[1])
        return None if index is None else str(self.frame.columns[index])

    def require_column(self, reference: str, key: str) -> str:
        """Like ``find_column``, but the column must exist.

        Parameters
        ----------
        reference : str
        key : str
            The config key that the error advises setting.

        Returns
        -------
        str

        Raises
        ------
        AmbiguousInputError
        """
        if name := self.find_column(reference):
            return name
        raise AmbiguousInputError(
            f"{self.path} has no column '{reference}'. Set {key} to one of: {self.format_titles()}.", key
        )

    def format_titles(self, names: Iterable[str] | None = None) -> str:
        """Format the titles of columns for a message.

        Parameters
        ----------
        names : iterable of str, optional
            Column names; by default all.

        Returns
        -------
        str
            Up to ``MAX_TITLES_SHOWN`` quoted titles, and the number omitted.
        """
        titles = [self.titles[name] for name in (self.frame if names is None else names)]
        return format_truncated_list(titles, MAX_TITLES_SHOWN)

    def get_cells(self, name: str) -> list[str]:
        """Return a column as text.

        Parameters
        ----------
        name : str
            The column's name in ``frame``.

        Returns
        -------
        list of str
            "" for a missing value. Whole numbers in a column of floats lose ".0".
        """
        column = self.frame[name]
        if column.dtype.kind == "f":
            return ["" if value != value else str(value).removesuffix(".0") for value in column.tolist()]
        return column.astype(str).where(column.notna(), "").tolist()

    def get_template_columns(self, template: str, key: str) -> list[str]:
        """Resolve the columns that a template refers to.

        Parameters
        ----------
        template : str
            One reference as in ``find_column``, or text with references in braces: ``{directory}/{id}.jpg``.
        key : str
            As in ``require_column``.

        Returns
        -------
        list of str
            Column names, in the template's order.
        """
        return [self.require_column(field, key) for field in TEMPLATE_FIELD.findall(template) or [template]]

    def fill_template(self, template: str, key: str) -> list[str]:
        """Fill a template with each row's cells.

        Parameters
        ----------
        template, key : str
            As in ``get_template_columns``.

        Returns
        -------
        list of str
            "" for a row in which the template's last column is empty.
        """
        literals = TEMPLATE_FIELD.split(template)[::2] if TEMPLATE_FIELD.search(template) else ["", ""]
        columns = [self.get_cells(name) for name in self.get_template_columns(template, key)]
        form = "{}".join(text.replace("{", "{{").replace("}", "}}") for text in literals)
        return [form.format(*row) if row[-1] else "" for row in zip(*columns, strict=True)]

    def get_ids(self, name: str) -> list[str]:
        """Return a column as keys for a join.

        Parameters
        ----------
        name : str
            The column's name in ``frame``.

        Returns
        -------
        list of str
            ``normalize_id`` of each cell.
        """
        return list(map(normalize_id, self.get_cells(name)))


def join_sheets(left: Sheet, right: Sheet, join_on: str | list[str]) -> Sheet:
    """Left-join two tables of text by an id.

    Parameters
    ----------
    left, right : Sheet
        A column of ``right`` whose name ``left`` also has is renamed to ``<file stem>.<name>``.
    join_on : str or list of str
        The id column's title in both tables, or its titles in ``left`` and in ``right``.

    Returns
    -------
    Sheet
        A row for each match, and one for each row of ``left`` without a match.
    """
    references = [join_on] if isinstance(join_on, str) else join_on
    left_id = left.require_column(references[0], "join_on")
    right_id = right.require_column(references[-1], "join_on")
    if not (set(left.get_ids(left_id)) - {""}) & set(right.get_ids(right_id)):
        raise AmbiguousInputError(
            f"{left.path} and {right.path} share no id in the columns {format_truncated_list(references)}. "
            "Set join_on to the id column of each.",
            "join_on",
        )
    titles = {
        name: f"{right.path.stem}.{right.titles[name]}" if name in left.frame else right.titles[name]
        for name in right.frame
        if name != right_id
    }
    names = {name: normalize_column_name(title) for name, title in titles.items()}
    # A normalized name has no spaces, so "join id" cannot collide with one.
    added = right.frame[list(names)].rename(columns=names).assign(**{"join id": right.get_ids(right_id)})
    frame = left.frame.assign(**{"join id": left.get_ids(left_id)})
    frame = frame.merge(added[added["join id"] != ""], how="left", on="join id").drop(columns="join id")
    return replace(left, frame=frame.fillna(""), titles=left.titles | {names[n]: titles[n] for n in names})
