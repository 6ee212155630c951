"""The ``reviewed`` table: a person's decisions about a domain's rows. docs/review.md has its format."""

import threading
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from domainpath.io import reviewed_audit
from domainpath.io.file_hashes import FileSignature, get_file_signature
from domainpath.io.reviewed_audit import AuditSample, Strata
from domainpath.io.reviewed_file import COLUMNS, DIGEST_PREFIX, ReviewedFile
from domainpath.io.reviewed_labels import NONE, NameResolver, find_misspelt_names, hash_class_list
from domainpath.utils.types import Array

__all__ = ["HEADER", "NONE", "Overlay", "ReviewedTable"]

HEADER = ",".join(COLUMNS) + "\n"
ANSWER, ANSWER_CLASSES = "blind_answer", "blind_answer_classes"


@dataclass
class Overlay:
    """What the table says about each row of a domain.

    ``labels`` holds a class name, ``NONE``, or "" for no decision. ``audited`` rows are excluded from
    training, and ``audit`` has their weights and answers. ``unmatched`` has the paths that match no row.
    """

    labels: list[str]
    audited: Array
    unmatched: list[str]
    audit: AuditSample

    @classmethod
    def make_empty(cls, row_count: int) -> Overlay:
        """Build the overlay of a domain that has no table.

        Parameters
        ----------
        row_count : int
            The number of samples, readable or not.

        Returns
        -------
        Overlay
            Without decisions or an audit.
        """
        no_text = np.zeros(0, str)
        audit = AuditSample(
            rows=np.zeros(0, int),
            weights=np.zeros(0),
            answers=no_text,
            states=no_text,
            population_size=np.array(row_count),
        )
        return cls([""] * row_count, np.zeros(row_count, bool), [], audit)

    def get_training_labels(self, domain_labels: Sequence[str]) -> list[str]:
        """Combine the table's decisions with the domain's own labels.

        Parameters
        ----------
        domain_labels : sequence of str
            One for each row; "" for none.

        Returns
        -------
        list of str
            The table's label, which may be ``NONE``, or else the domain's; "" for an audited row.
        """
        rows = zip(self.labels, domain_labels, self.audited.tolist(), strict=True)
        return ["" if audited else label or domain_label for label, domain_label, audited in rows]


class ReviewedTable:
    """A reviewed table, matched to the rows of a domain. Threads and processes may share the file.

    Parameters
    ----------
    file
        The CSV file. A missing file is an empty table.
    paths
        Each row's path.
    hashes
        Each row's digest, "" if it has none. None for a feature file whose rows have names.
    classes
        The source's class names.
    problems
        Non-empty for each row that is unreadable or blank. Such a row is never drawn for an audit.
    """

    def __init__(
        self,
        file: Path,
        paths: Sequence[str],
        hashes: Sequence[str] | None = None,
        classes: Sequence[str] = (),
        *,
        problems: Sequence[str] | None = None,
    ) -> None:
        self.file, self.paths, self.hashes = file, paths, hashes
        self._classes, self._problems = NameResolver(classes), problems or [""] * len(paths)
        self._loaded_version: tuple[FileSignature, int] | None = None
        self._lock = threading.RLock()
        self._entry_indices: dict[int, int] = {}
        self._has_current_identities = False

    def get_overlay(self) -> Overlay:
        """Return the table's current state. The file is read again only if it has changed."""
        with self._lock:
            if self._loaded_version != (version := self._get_file_version()):
                self._load_entries()
                self._loaded_version = version
            return self._overlay

    def write_missing_hashes(self) -> None:
        """Write the row's digest into each entry that lacks one, so that the decision follows its image."""
        with self._lock:
            self.get_overlay()
            hashes, entries = self.hashes, self._entry_indices.items()
            if not hashes or all(self._entries.get_cell(i, "content") for r, i in entries if hashes[r]):
                return
            try:
                with self._lock_file():
                    self._update_identities()
            except OSError as error:
                message = f"{self.file} cannot be written ({error.strerror}), so its rows without a digest "
                warnings.warn(f"{message}do not follow images that are renamed.", stacklevel=2)

    def save_decisions(
        self,
        labels: Mapping[int, str],
        expected: Mapping[int, str] | None = None,
        blind_rows: Collection[int] = (),
        is_rename: bool = False,
    ) -> list[int]:
        """Save decisions.

        Parameters
        ----------
        labels
            The new label of each row; "" removes a decision.
        expected
            The label that the caller last saw for each row. A row that has another one is not changed.
        blind_rows
            The rows that were shown without the model's label. Only these can answer the audit.
        is_rename
            Whether the rows' class is being renamed, which applies to their blind answers too.

        Returns
        -------
        list of int
            The rows that were saved.
        """
        with self._edit_table():
            rows = [row for row in labels if expected is None or self._labels[row] == expected[row]]
            resolved = {name: self._classes.resolve_label(name) for name in set(labels.values())}
            audit = self._overlay.audit
            states = dict(zip(audit["rows"].tolist(), audit["states"].tolist(), strict=True))
            for row in rows:
                label, state = resolved[labels[row]], states.get(row)
                if is_rename and label and self._get_cell(row, ANSWER) == self._labels[row]:
                    self._set_cell(row, ANSWER, label)
                elif label and row in blind_rows and state in ("unanswered", "outdated", "misspelt"):
                    # The class list confirms "none of these", or a suspected typo that is typed again.
                    is_confirmed = label in (NONE, self._get_cell(row, ANSWER))
                    self._set_cell(row, ANSWER, label)
                    self._set_cell(row, ANSWER_CLASSES, self._class_list_hash if is_confirmed else "")
                self._set_cell(row, "label", label)
                self._labels[row] = label
            if is_rename:
                new_hash = hash_class_list(self._list_classes())
                for row in states:
                    if self._get_cell(row, ANSWER_CLASSES) == self._class_list_hash:
                        self._set_cell(row, ANSWER_CLASSES, new_hash)
        return rows

    def draw_audit(self, count: int, strata: Strata | None = None, expected_size: int | None = None) -> None:
        """Start an audit of ``count`` rows, or add as many to it.

        Parameters
        ----------
        count
            The number of rows to add.
        strata
            None for a simple random sample.
        expected_size
            The audit's size as the caller last saw it. If it has another, nothing is drawn.
        """
        with self._edit_table():
            if expected_size not in (None, np.count_nonzero(self._weights)):
                return
            marks = self._entries.get_column("audit")
            if any(map(reviewed_audit.is_manual_mark, set(marks))):
                strata = None  # the user's own sample can only be pooled with another simple one
            weights = reviewed_audit.extend_sample(self._weights, count, self._random_numbers, strata)
            draw_number = reviewed_audit.count_draws(marks) + 1
            for row, mark in reviewed_audit.format_draw_marks(
                draw_number, weights, self._random_numbers
            ).items():
                cell_parts = filter(None, (self._get_cell(row, "audit"), mark))
                self._set_cell(row, "audit", reviewed_audit.MARK_SEPARATOR.join(cell_parts))
            self._read_weights()

    def undo_draw(self, expected_size: int | None = None) -> None:
        """Return the rows of the last draw to training. Their labels and blind answers are kept.

        Parameters
        ----------
        expected_size
            As in ``draw_audit``.
        """
        with self._edit_table():
            if expected_size not in (None, np.count_nonzero(self._weights)):
                return
            marks = self._entries.get_column("audit")
            draw_number = reviewed_audit.count_draws(marks)
            for index, mark in enumerate(marks):
                self._entries.set_cell(index, "audit", mark and reviewed_audit.remove_draw(mark, draw_number))
            self._read_weights()

    def _get_file_version(self) -> tuple[FileSignature, int]:
        # Two writes can fall within one clock tick, but each creates a new inode.
        return get_file_signature(self.file), self.file.stat().st_ino if self.file.exists() else 0

    @cached_property
    def _random_numbers(self) -> Array:
        rows = zip(self.paths if self.hashes is None else self.hashes, self._problems, strict=True)
        return reviewed_audit.compute_random_numbers(["" if problem else key for key, problem in rows])

    def _get_cell(self, row: int, column: str) -> str:
        return self._entries.get_cell(self._entry_indices[row], column) if row in self._entry_indices else ""

    def _set_cell(self, row: int, column: str, value: str) -> None:
        if row not in self._entry_indices:
            self._entry_indices[row] = self._entries.add_entry()
            self._write_identity(row)
        self._entries.set_cell(self._entry_indices[row], column, value)

    def _write_identity(self, row: int) -> None:
        self._set_cell(row, "path", self.paths[row])
        if self.hashes and self.hashes[row]:
            self._set_cell(row, "content", DIGEST_PREFIX + self.hashes[row])

    def _update_identities(self) -> None:
        if not self._has_current_identities:
            for row in self._entry_indices:
                self._write_identity(row)
        self._has_current_identities = True

    def _load_entries(self) -> None:
        self._entries, self._has_current_identities = ReviewedFile(self.file), False
        cells = self._entries.get_column("label")
        resolved = {cell: self._classes.resolve_label(cell) for cell in set(cells)}
        self._entry_indices, unmatched = self._entries.match_rows(self.paths, self.hashes)
        self._unmatched = [self._entries.get_cell(i, "path") for i in unmatched if resolved[cells[i]]]
        self._labels = [""] * len(self.paths)
        for row, index in self._entry_indices.items():
            self._labels[row] = resolved[cells[index]]
        self._read_weights()
        self._overlay = self._build_overlay()

    def _read_weights(self) -> None:
        cells = self._entries.get_column("audit")
        marks = {row: cells[index] for row, index in self._entry_indices.items() if cells[index]}
        self._weights = np.zeros(len(self.paths))
        if any(cells):
            self._weights = reviewed_audit.read_weights(marks, cells, self._random_numbers)
        # In a simple random sample and in the user's own, the label column holds the answers.
        simple_rows = [] if reviewed_audit.count_draws(cells) else np.flatnonzero(self._weights).tolist()
        manual_rows = [row for row, mark in marks.items() if reviewed_audit.is_manual_mark(mark)]
        self._rows_answered_by_label = {*simple_rows, *manual_rows}

    def _list_classes(self) -> set[str]:
        """Return the source's classes and those that the table trains."""
        trained_classes = set(compress(self._labels, (self._weights == 0).tolist()))
        return self._classes.names | trained_classes - {"", NONE}

    def _read_answers(self, rows: list[int]) -> dict[int, tuple[str, str]]:
        """Return each row's blind answer, and the hash of the class list that it was given against."""
        answers = {row: (self._get_cell(row, ANSWER), self._get_cell(row, ANSWER_CLASSES)) for row in rows}
        for row in self._rows_answered_by_label:
            answers[row] = answers[row] if answers[row][0] else (self._labels[row], "")
        answers = {row: (self._classes.resolve_label(name), key) for row, (name, key) in answers.items()}
        if unhashed := {row for row, answer in answers.items() if answer == (NONE, "")}:
            # Entries are appended, so the classes that existed then are those of the earlier entries.
            classes = set(self._classes.names)
            for row in sorted(self._entry_indices, key=self._entry_indices.__getitem__):
                if row in unhashed:
                    answers[row] = NONE, hash_class_list(classes)
                elif row not in answers and self._labels[row] not in ("", NONE):
                    classes.add(self._labels[row])
        return answers

    def _build_overlay(self) -> Overlay:
        overlay = Overlay.make_empty(len(self.paths))
        overlay.labels, overlay.unmatched = list(self._labels), self._unmatched
        overlay.audited = self._weights > 0
        rows = np.flatnonzero(self._weights)
        self._answers, self._class_list_hash = self._read_answers(rows.tolist()), ""
        if not len(rows):
            return overlay
        classes = self._list_classes()
        self._class_list_hash = hash_class_list(classes)
        misspelt_names = find_misspelt_names((name for name, _ in self._answers.values()), classes)

        def get_state(row: int, answer: str, class_list_hash: str) -> str:
            if not answer:
                return "unanswered"
            if answer == NONE and class_list_hash != self._class_list_hash:
                return "outdated"
            if answer in misspelt_names and not class_list_hash:
                return "misspelt"
            return "answered" if answer == self._labels[row] else "changed"

        states = np.array([get_state(row, *answer) for row, answer in self._answers.items()])
        answers = [answer for answer, _ in self._answers.values()]
        overlay.audit = AuditSample(
            rows=rows,
            weights=self._weights[rows],
            answers=np.where(np.isin(states, ("answered", "changed")), answers, ""),
            states=states,
            population_size=np.array(np.isfinite(self._random_numbers).sum()),
        )
        return overlay

    @contextmanager
    def _lock_file(self) -> Iterator[None]:
        """Read, modify and write the file under a lock that other processes respect."""
        from filelock import FileLock

        file = self.file.resolve()
        with self._lock, FileLock(file.with_name(f".{file.name}.lock")):
            self.get_overlay()
            self._loaded_version = None  # if the write fails, the state in memory is invalid
            yield
            self._entries.write_file()
            self._overlay, self._loaded_version = self._build_overlay(), self._get_file_version()

    @contextmanager
    def _edit_table(self) -> Iterator[None]:
        """As ``_lock_file``, but first store the answers that the label column holds, as it may change."""
        with self._lock_file():
            self._update_identities()
            for row, (answer, class_list_hash) in self._answers.items():
                if answer:
                    self._set_cell(row, ANSWER, answer)
                    self._set_cell(row, ANSWER_CLASSES, class_list_hash)
            yield
