"""The fit that the review app and the export show: the last Learn's, or else the last run's."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress, count
from operator import ne
from pathlib import Path

import numpy as np

from domainpath.diagnostics.label_issues import find_label_issues
from domainpath.errors import RetryableError
from domainpath.io import hdf5
from domainpath.io.reviewed import NONE, Overlay
from domainpath.methods.assessment import Assessment
from domainpath.model import Model
from domainpath.outcomes import build_run_model
from domainpath.predictions import Prediction, RunOutcome
from domainpath.study import Run
from domainpath.utils.labels import NO_CLASS
from domainpath.utils.types import Array, Records
from domainpath.workflow.completed_run import CompletedRun

STORED_FIELDS = ("classes", "trained", "reviewed", "audited")


class ReviewFit:
    """A fit, by the rows of the target's table and in class names.

    Attributes
    ----------
    classes : list of str
        The classes that the model can predict.
    predictions : list of Prediction
        The model's own, without people's labels.
    is_trained : ndarray of bool
        Whether the model was trained on each row's label.
    """

    def __init__(self, run: Run, outcome: RunOutcome, class_codes: Array, records: Records) -> None:
        self._run, self._outcome, self._records = run, outcome, records
        self._names = dict(enumerate(outcome.classes.tolist())) | {NO_CLASS: NONE, -1: ""}
        self._reviewed_labels = [self._names[code] for code in outcome.reviewed.tolist()]
        self.classes: list[str] = outcome.classes[class_codes].tolist()
        self.predictions = outcome.build_table(run.min_confidence, given=False)
        self.is_trained = np.zeros(len(outcome.audited), bool)
        self.is_trained[outcome.samples.get_readable_indices()] = outcome.trained != -1

    @cached_property
    def labels(self) -> list[str]:
        """The model's own label for each row, "" where it gave none."""
        return [prediction.label for prediction in self.predictions]

    def _apply_decisions(self, overlay: Overlay) -> RunOutcome:
        """Return the outcome with the table's current decisions in place of those that were fitted."""
        outcome = self._outcome
        classes = list(dict.fromkeys([*outcome.classes.tolist(), *sorted(set(overlay.labels) - {"", NONE})]))
        codes = {name: code for code, name in enumerate(classes)} | {NONE: NO_CLASS, "": -1}
        reviewed = np.array([codes[label] for label in overlay.labels])
        is_superseded = (outcome.reviewed != -1) | (reviewed != -1) | overlay.audited
        trained = np.where(is_superseded[outcome.samples.get_readable_indices()], -1, outcome.trained)
        return replace(outcome, classes=np.array(classes), trained=trained, reviewed=reviewed)

    def get_final_predictions(self, overlay: Overlay) -> list[Prediction]:
        """Return the predictions with the current decisions applied, whether learnt or not.

        Parameters
        ----------
        overlay : Overlay
            The current state of the target's reviewed table.

        Returns
        -------
        list of Prediction
            One for each row of the target's table.
        """
        return self._apply_decisions(overlay).build_table(self._run.min_confidence)

    def build_model(self, overlay: Overlay) -> Model | None:
        """Assemble this fit's model, without refitting.

        Parameters
        ----------
        overlay : Overlay
            Its decisions become the model's given labels.

        Returns
        -------
        Model or None
            None if the run keeps no fitted state.
        """
        return (
            build_run_model(self._run, self._apply_decisions(overlay), self._records)
            if self._records
            else None
        )

    def count_pending_labels(self, overlay: Overlay) -> int:
        """Count the decisions that this fit has not learnt.

        Parameters
        ----------
        overlay : Overlay
            The current state of the target's reviewed table.

        Returns
        -------
        int
            The number of rows whose training label in a new fit would differ, including trained rows that
            have since joined the audit.
        """
        is_changed = np.zeros(len(overlay.labels), bool)
        is_changed[list(compress(count(), map(ne, overlay.labels, self._reviewed_labels, strict=True)))] = (
            True
        )
        formerly_audited = np.flatnonzero(self._outcome.audited).tolist()
        is_changed[formerly_audited] = [bool(overlay.labels[row]) for row in formerly_audited]
        return int(np.where(overlay.audited, self.is_trained, is_changed).sum())

    def list_doubtful_labels(self) -> list[tuple[int, str]]:
        """Return the row and the label of each training label that the model confidently contradicts."""
        trained, assessment = self._outcome.trained, self._outcome.assessment
        indices = find_label_issues(trained, assessment.guess, assessment.confidence).rows
        rows = self._outcome.samples.get_readable_indices()[indices].tolist()
        return [(row, self._names[code]) for row, code in zip(rows, trained[indices].tolist(), strict=True)]

    def rank_classes(self, X: Array) -> list[str]:
        """Rank the classes of one sample.

        Parameters
        ----------
        X : array of shape (1, n_features)
            Or an object array of one descriptor set.

        Returns
        -------
        list of str
            By descending probability; empty if the run keeps no fitted state.
        """
        if not self._records:
            return []
        probabilities = self._run.method.with_records(self._records).compute_probabilities(X)[0]
        return [self.classes[column] for column in np.argsort(-probabilities)]


def _get_fit_file(completed: CompletedRun) -> Path:
    # A run with another model has another directory, and so does not show this fit.
    return completed.review_cache_directory / "learnt.h5"


def load_fit(completed: CompletedRun) -> ReviewFit:
    """Load the latest fit of a run.

    Parameters
    ----------
    completed : CompletedRun

    Returns
    -------
    ReviewFit
        The last one from ``learn_fit``, if it is intact and the run's own fit has pending labels; otherwise
        the run's own.
    """
    outcome, class_codes, records = completed.read_fit()
    fit, table = ReviewFit(completed.run, outcome, class_codes, records), completed.reviewed
    if table and _get_fit_file(completed).exists() and fit.count_pending_labels(table.get_overlay()):
        with suppress(RetryableError):  # after a damaged file, the decisions are pending again
            tree = hdf5.read_tree(_get_fit_file(completed))
            outcome = replace(outcome, assessment=Assessment(**tree["assessment"]), **tree["outcome"])
            return ReviewFit(completed.run, outcome, tree["class_codes"], tree["records"])
    return fit


def learn_fit(completed: CompletedRun) -> ReviewFit:
    """Fit the method to the current reviewed table.

    Parameters
    ----------
    completed : CompletedRun
        The fit is stored in its review cache, for ``load_fit``. Its result files are not changed.

    Returns
    -------
    ReviewFit
    """
    outcome, class_codes, records = completed.refit_model()
    tree = {
        "outcome": {name: getattr(outcome, name) for name in STORED_FIELDS},
        "assessment": outcome.assessment._asdict(),
        "class_codes": class_codes,
        "records": records,
    }
    hdf5.write_tree(_get_fit_file(completed), tree)
    return ReviewFit(completed.run, outcome, class_codes, records)
