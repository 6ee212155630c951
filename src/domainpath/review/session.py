"""One run under review. Decisions are stored only in the reviewed table, so a session can end at any time."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from domainpath.diagnostics.groups import group_rows
from domainpath.diagnostics.label_issues import find_label_issues, predict_held_out
from domainpath.diagnostics.suggestions import suggest_rows
from domainpath.evaluation.audit import score_audit, stratify_by_confidence
from domainpath.io.class_names import sort_class_names
from domainpath.io.reviewed import NONE, Overlay
from domainpath.io.reviewed_labels import NONE_ALIASES
from domainpath.review.fit import ReviewFit, learn_fit, load_fit
from domainpath.review.search import SearchIndex
from domainpath.utils.dense_rows import to_dense_rows
from domainpath.utils.types import Array
from domainpath.workflow.completed_run import CompletedRun

MAX_EXAMPLES, MAX_SUGGESTIONS, MAX_LIKELY_CLASSES, MAX_SOURCE_ISSUES = 8, 24, 5, 50
# A column with more distinct values is not offered as a facet.
MAX_FACET_VALUES = 2000

Json = dict[str, Any]


class Decision(BaseModel):
    """A label for each of ``rows``. The other fields are as in ``ReviewedTable.save_decisions``."""

    rows: list[NonNegativeInt]
    labels: list[Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$")]]
    expected: list[str]
    blind_rows: set[int] = set()
    is_rename: bool = False

    @model_validator(mode="after")
    def check_lengths(self) -> Self:
        if not len(self.rows) == len(self.labels) == len(self.expected):
            raise ValueError("rows, labels and expected must have the same length.")
        return self


class Session:
    """The app's state for one run. Rows are numbered as in the target's table, unreadable ones included."""

    def __init__(self, completed: CompletedRun) -> None:
        assert completed.reviewed
        self.completed, self.table = completed, completed.reviewed
        self.readable = completed.target.get_readable_indices()
        self.fit = self._previous_fit = load_fit(completed)
        self._learn_lock, self._progress_lock = threading.Lock(), threading.Lock()
        self._version, self._progress_inputs = 0, (self.table.get_overlay(), self.fit)
        self._progress = _compute_progress(*self._progress_inputs)
        # The first suggestions are computed while the browser starts.
        self._first_suggestions = ThreadPoolExecutor(1).submit(self._compute_suggestions)

    @cached_property
    def _X(self) -> Array:
        return to_dense_rows(self.completed.rows[1])

    @cached_property
    def _search_index(self) -> SearchIndex:
        return SearchIndex(self._X, self.completed.run.target.feature)

    @cached_property
    def _source_classes(self) -> list[str]:
        return sort_class_names([*self.completed.source.table["label"], *self.completed.run.source.classes])

    @cached_property
    def _rows_with_copies(self) -> set[int]:
        hashes = self.completed.target.hashes
        counts = Counter(hashes)
        return {row for row, digest in enumerate(hashes) if digest and counts[digest] > 1}

    def get_state(self) -> Json:
        """Return all that the browser shows, with a list for each property of the rows."""
        target, feature = self.completed.target, self.completed.run.target.feature
        progress, overlay, fit = self.get_progress(), self.table.get_overlay(), self.fit
        columns = {name: cells for name, cells in target.table.items() if name != "path" and any(cells)}
        label_pairs = enumerate(zip(self._previous_fit.labels, fit.labels, strict=True))
        given_labels = zip(self._get_given_labels(overlay), overlay.labels, strict=True)
        return {
            "progress": progress,
            "none": NONE,
            "none_aliases": NONE_ALIASES,
            "file": str(self.table.file),
            "unmatched": overlay.unmatched,
            "has_images": any(target.files),
            "has_text_encoder": bool(feature and feature.has_text_encoder()),
            "readable_count": len(self.readable),
            "classes": sort_class_names([*fit.classes, *self._source_classes]),
            "source_classes": self._source_classes,
            "model_classes": fit.classes,
            "examples": self._select_examples(),
            "columns": {
                name: cells for name, cells in columns.items() if len(set(cells)) <= MAX_FACET_VALUES
            },
            "path": target.table["path"],
            "problem": target.problems,
            "guess": [row.guess for row in fit.predictions],
            "confidence": [row.confidence or 0 for row in fit.predictions],
            "status": [row.status for row in fit.predictions],
            "decided": overlay.labels,
            # Given labels that are not in the table: the domain's own, and those of an image's copies.
            "own": ["" if decided else given for given, decided in given_labels],
            "doubtful": fit.list_doubtful_labels(),
            "previous": [(row, old) for row, (old, new) in label_pairs if old != new],
        }

    def get_progress(self) -> Json:
        """Return the counts and the audit. ``version`` counts changes, so a tab can detect a missed one."""
        with self._progress_lock:
            overlay, fit = self.table.get_overlay(), self.fit
            if overlay is not self._progress_inputs[0] or fit is not self._progress_inputs[1]:
                self._progress_inputs, self._progress = (overlay, fit), _compute_progress(overlay, fit)
                self._version += 1
            return {"version": self._version, **self._progress}

    def save_decision(self, decision: Decision) -> Json:
        """Write a decision to the reviewed table.

        Parameters
        ----------
        decision : Decision
            A row whose current label is not the expected one is not saved.

        Returns
        -------
        dict
            The saved ``rows``, their ``labels`` as stored, ``affects_copies`` (whether any has a copy in the
            target) and ``progress``.
        """
        self.get_progress()  # a change from elsewhere gets a version of its own
        labels, expected = (
            dict(zip(decision.rows, each, strict=True)) for each in (decision.labels, decision.expected)
        )
        rows = self.table.save_decisions(labels, expected, decision.blind_rows, decision.is_rename)
        saved_labels = self.table.get_overlay().labels
        return {
            "rows": rows,
            "labels": [saved_labels[row] for row in rows],
            "affects_copies": not self._rows_with_copies.isdisjoint(rows),
            "progress": self.get_progress(),
        }

    def refit_model(self) -> None:
        """Refit the model to the current decisions."""
        with self._learn_lock:
            self._previous_fit, self.fit = self.fit, learn_fit(self.completed)

    def draw_audit(self, count: int, expected_size: int) -> None:
        """Extend the audit, stratified by confidence, and refit if the model was trained on an audited row.

        Parameters
        ----------
        count : int
            The number of rows to add.
        expected_size : int
            The audit's size as the caller last saw it. If it has another, nothing is drawn.
        """
        confidence = np.array([row.confidence or 0 for row in self.fit.predictions])
        self.table.draw_audit(
            count, stratify_by_confidence(confidence, np.array(self.fit.labels) == ""), expected_size
        )
        if (self.table.get_overlay().audited & self.fit.is_trained).any():
            self.refit_model()

    def get_suggestions(self) -> Json:
        """Return the rows to label next, each with a reason."""
        return (
            self._compute_suggestions()
            if self.get_progress()["version"]
            else self._first_suggestions.result()
        )

    def _compute_suggestions(self) -> Json:
        overlay, rows = self.table.get_overlay(), self.readable
        predictions = [self.fit.predictions[row] for row in rows.tolist()]
        given = np.where(overlay.audited, "", self._get_given_labels(overlay))[rows]
        guesses = np.where(given != "", given, [row.guess for row in predictions])
        suggestions = suggest_rows(
            self._X,
            MAX_SUGGESTIONS,
            np.unique(guesses, return_inverse=True)[1],
            np.array([row.confidence for row in predictions]),
            unknown=self._get_unknown_mask(),
            answered=given != "",
            excluded=overlay.audited[rows],
        )
        return {"rows": rows[suggestions.rows].tolist(), "reasons": suggestions.reasons}

    def group_unknown_rows(self) -> Json:
        """Return the undecided rows that fit no class, each with the index of its group of similar rows."""
        overlay = self.table.get_overlay()
        is_undecided = (np.array(self._get_given_labels(overlay)) == "") & ~overlay.audited
        indices = np.flatnonzero(self._get_unknown_mask() & is_undecided[self.readable])
        group, order = group_rows(self._X[indices], self._X)
        return {"rows": self.readable[indices[order]].tolist(), "groups": group[order].tolist()}

    def list_likely_classes(self, row: int) -> list[str]:
        """List the most probable classes of a row.

        Parameters
        ----------
        row : int
            One of ``readable``.

        Returns
        -------
        list of str
            Up to ``MAX_LIKELY_CLASSES``, as ``ReviewFit.rank_classes`` orders them.
        """
        return self.fit.rank_classes(self.completed.rows[1][self.readable == row])[:MAX_LIKELY_CLASSES]

    def find_similar_rows(self, row: int) -> list[int]:
        """Find the rows that are nearest to a row.

        Parameters
        ----------
        row : int
            One of ``readable``.

        Returns
        -------
        list of int
            Rows of the target's table, nearest first.
        """
        return self.readable[
            self._search_index.find_similar_rows(int(self.readable.searchsorted(row)))
        ].tolist()

    def find_rows_by_text(self, text: str) -> list[int]:
        """Find the rows that match a text best.

        Parameters
        ----------
        text : str
            As in ``SearchIndex.find_rows_by_text``.

        Returns
        -------
        list of int
            Rows of the target's table, best first.
        """
        return self.readable[self._search_index.find_rows_by_text(text)].tolist()

    def suggest_names(self, rows: Sequence[int]) -> list[str]:
        """Suggest names for a new class.

        Parameters
        ----------
        rows : sequence of int
            The class's examples. Unreadable ones are ignored.

        Returns
        -------
        list of str
            Best first, without the model's classes.
        """
        return self._search_index.suggest_names(
            np.flatnonzero(np.isin(self.readable, rows)), self.fit.classes
        )

    @cached_property
    def source_label_issues(self) -> list[Json]:
        """The source labels that a cross-validated classifier confidently contradicts."""
        table, rows = self.completed.source.table, self.completed.source.get_readable_indices().tolist()
        names = sort_class_names(table["label"][row] for row in rows)
        if len(names) < 2:
            return []
        codes = {name: code for code, name in enumerate(names)} | {"": -1}
        labels = np.array([codes[table["label"][row]] for row in rows])
        issues = find_label_issues(labels, *predict_held_out(self.completed.rows[0], labels))
        return [
            {
                "row": rows[i],
                "path": table["path"][rows[i]],
                "label": names[labels[i]],
                "suggested": names[code],
            }
            for i, code in zip(issues.rows, issues.suggested, strict=True)
        ][:MAX_SOURCE_ISSUES]

    def _get_unknown_mask(self) -> Array:
        return np.array([row.status == "unknown" for row in self.fit.predictions])[self.readable]

    def _get_given_labels(self, overlay: Overlay) -> list[str]:
        predictions = self.fit.get_final_predictions(overlay)
        return [row.label or NONE if row.status == "given" else "" for row in predictions]

    def _select_examples(self) -> list[tuple[str, Sequence[int]]]:
        """Return a few source rows of each class, evenly spaced, since adjacent files often look alike."""
        source, rows_by_class = self.completed.source, defaultdict(list)
        for row in source.get_readable_indices().tolist() if any(source.files) else ():
            rows_by_class[source.table["label"][row]].append(row)
        return [
            (name, rows[:: max(1, len(rows) // MAX_EXAMPLES)][:MAX_EXAMPLES])
            for name, rows in rows_by_class.items()
        ]


def _compute_progress(overlay: Overlay, fit: ReviewFit) -> Json:
    sample = overlay.audit
    return {
        "pending_count": fit.count_pending_labels(overlay),
        "decided_count": len(overlay.labels) - overlay.labels.count(""),
        "decided_classes": sorted(set(overlay.labels) - {"", NONE}),
        "audit": _summarize_audit(overlay, fit),
        "audit_entries": list(
            zip(sample["rows"].tolist(), sample["states"].tolist(), sample["answers"].tolist(), strict=True)
        ),
    }


def _summarize_audit(overlay: Overlay, fit: ReviewFit) -> Json | None:
    if not (audit := score_audit(overlay.audit, fit.labels, fit.classes)):
        return None
    if (fit.is_trained & overlay.audited).any():
        sentence = "The model was trained on some of the drawn images. Learn first."
        return {"drawn": audit.drawn, "unanswered": audit.unanswered, "sentence": sentence}
    return {**audit._asdict(), "sentence": audit.describe_estimate()}
