"""Reads and rewrites the CSV file of a ``reviewed`` table, and preserves what its user has added."""

import csv
import os
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO, cast

from domainpath.errors import InputError
from domainpath.io.csv_dialect import LABEL_NAMES, PATH_NAMES, normalize_column_name
from domainpath.io.reviewed_labels import NameResolver
from domainpath.io.tables import read_sheet, write_rows

COLUMNS = ("path", "label", "audit", "content")
# Without the prefix, a spreadsheet would read a digest such as 12e45 as a number.
DIGEST_PREFIX = "digest "


class ReviewedFile:
    """The entries of a reviewed table, by index. A missing file has none.

    Each entry's CSV line is cached, so that a write formats only the entries that have changed.
    """

    def __init__(self, file: Path) -> None:
        self.file = file.resolve()
        titles, rows, self._separator = _read_cells(file)
        names = list(map(normalize_column_name, titles))
        for aliases in (PATH_NAMES, LABEL_NAMES):
            if not (matches := [name for name in aliases if name in names]):
                raise InputError(f"{file} needs the columns path and label; it has: {', '.join(titles[:8])}.")
            names[names.index(matches[0])] = aliases[0]
        self._titles = dict(zip(names, titles, strict=True))
        self._titles |= {name: name for name in COLUMNS if name not in names}
        self._entries = [dict(zip(names, row, strict=True)) for row in rows]
        self._lines = [""] * len(rows)
        self._unformatted = set(range(len(rows)))

    def get_cell(self, index: int, column: str) -> str:
        """Return one cell.

        Parameters
        ----------
        index : int
            Of the entry.
        column : str
            A normalized column name.

        Returns
        -------
        str
            "" if the table lacks ``column``.
        """
        return self._entries[index].get(column, "")

    def get_column(self, column: str) -> list[str]:
        """Return a cell for each entry.

        Parameters
        ----------
        column : str
            A normalized column name.

        Returns
        -------
        list of str
            All "" if the table lacks ``column``.
        """
        return [entry.get(column, "") for entry in self._entries]

    def add_entry(self) -> int:
        """Append an empty entry, and return its index."""
        self._entries.append({})
        self._lines.append("")
        self._unformatted.add(len(self._entries) - 1)
        return len(self._entries) - 1

    def set_cell(self, index: int, column: str, value: str) -> None:
        """Change one cell in memory, until ``write_file`` saves it.

        Parameters
        ----------
        index : int
            Of the entry.
        column : str
            A normalized column name. The first non-empty value of a new one adds it to the table.
        value : str
        """
        if value == self.get_cell(index, column):
            return
        if column not in self._titles:
            self._titles[column] = column
            self._unformatted.update(range(len(self._entries)))
        self._entries[index][column] = value
        self._unformatted.add(index)

    def match_rows(
        self, paths: Sequence[str], hashes: Sequence[str] | None
    ) -> tuple[dict[int, int], list[int]]:
        """Match the entries to a domain's rows: by digest where they have one, and otherwise by path.

        Parameters
        ----------
        paths, hashes
            As for ``ReviewedTable``.

        Returns
        -------
        entry_indices
            The entry of each row that has one. Of two entries for one row, the later counts.
        unmatched
            The entries that match no row.
        """
        if not self._entries:
            return {}, []
        # A spreadsheet may change the path of a feature file's row, if that is a number.
        resolver = NameResolver(paths if hashes is None else ())
        rows_by_path = {unicodedata.normalize("NFC", path): row for row, path in enumerate(paths)}
        rows_by_path.update(zip(paths, range(len(paths)), strict=True))
        entry_indices: dict[int, int] = {}
        moved: dict[tuple[str, str], int] = {}
        for index, entry in enumerate(self._entries):
            path, digest = entry["path"], entry.get("content", "").removeprefix(DIGEST_PREFIX)
            if path not in rows_by_path:
                path = unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./")
                path = resolver.resolve_name(path)
            row = rows_by_path.get(path)
            if row is not None and (hashes is None or digest in ("", hashes[row])):
                entry_indices[row] = index
            else:
                moved[path, digest] = index
        free_rows = defaultdict(list)
        for row, digest in enumerate(hashes or () if moved else ()):
            if digest and row not in entry_indices:
                free_rows[digest].append(row)
        unmatched = []
        for (_, digest), index in moved.items():
            if free_rows[digest]:
                entry_indices[free_rows[digest].pop(0)] = index
            else:
                unmatched.append(index)
        return entry_indices, unmatched

    def write_file(self) -> None:
        """Replace the file atomically, and flush it to disk."""
        from domainpath.io.hdf5 import write_atomically

        text = self._format_text()
        with write_atomically(self.file) as temporary:
            # Without a byte-order mark, Excel misreads characters outside ASCII.
            temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace"))
            if self.file.exists():
                shutil.copymode(self.file, temporary)
        if os.name == "posix":  # the rename must survive a power failure too
            descriptor = os.open(self.file.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _format_text(self) -> str:
        indices, self._unformatted = list(self._unformatted), set()
        entries = [self._entries[index] for index in indices]
        for entry in entries:
            if entry["path"].startswith(tuple("#`,;|")):  # it could be read as a comment or an empty row
                entry["path"] = f"./{entry['path']}"
        lines: list[str] = []
        rows = ([entry.get(name, "") for name in self._titles] for entry in entries)
        line_collector = cast(TextIO, SimpleNamespace(write=lines.append))  # csv writes once for each row
        write_rows(line_collector, list(self._titles.values()), rows, self._separator)
        for index, line in zip(indices, lines[1:], strict=True):
            self._lines[index] = line
        return "".join([lines[0], *self._lines])


def _read_cells(file: Path) -> tuple[list[str], list[list[str]], str]:
    """Return the column titles, the rows and the separator."""
    raw = file.read_bytes() if file.exists() else b""
    text = raw.decode("utf-16" if b"\0" in raw[:4] else "utf-8-sig", "replace")
    lines = [line for line in text.splitlines() if line.strip(" ,;\t")] or [",".join(COLUMNS)]
    if len(lines) == 1:
        separator = max(",;\t", key=lines[0].count)
        return list(filter(None, next(csv.reader(lines, delimiter=separator)))), [], separator
    sheet = read_sheet(file, header=True)
    separator = sheet.separator if sheet.separator in ";\t" else ","
    return [sheet.titles[name] for name in sheet.frame], sheet.frame.to_numpy().tolist(), separator
