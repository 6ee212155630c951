"""Counts and accuracy estimates for the predictions of one run."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, get_args

from domainpath.evaluation.audit import Audit, score_audit
from domainpath.io import hdf5
from domainpath.outcomes import read_outcome
from domainpath.predictions import Prediction, Status
from domainpath.study import Run

GUESSED_STATUSES = ("predicted", "unknown", "unsure")


class PredictionSummary(NamedTuple):
    """The ``counts`` of the statuses that occur, and two mean confidences, which are None without samples.

    ``guess_confidence`` is over ``GUESSED_STATUSES``, and ``label_confidence`` over ``predicted`` alone.
    """

    counts: dict[str, int]
    guess_confidence: float | None
    label_confidence: float | None

    @property
    def sample_count(self) -> int:
        return sum(self.counts.values())

    @property
    def guess_count(self) -> int:
        return sum(self.counts.get(status, 0) for status in GUESSED_STATUSES)


def summarize_predictions(rows: Sequence[Prediction]) -> PredictionSummary:
    """Count the statuses of some predictions, and average their confidences.

    Parameters
    ----------
    rows : sequence of Prediction

    Returns
    -------
    PredictionSummary
    """

    def average_confidence(*statuses: str) -> float | None:
        confidences = [row.confidence or 0 for row in rows if row.status in statuses]
        return fmean(confidences) if confidences else None

    counts = Counter(row.status for row in rows)
    return PredictionSummary(
        {status: counts[status] for status in get_args(Status) if counts[status]},
        average_confidence(*GUESSED_STATUSES),
        average_confidence("predicted"),
    )


class RunPredictions:
    """The first trial of a run. ``rows`` are those of its predictions file, one for each sample."""

    def __init__(self, run: Run) -> None:
        self.run, self.outcome = run, read_outcome(run)
        self.rows = self.outcome.build_table(run.min_confidence)
        self.summary = summarize_predictions(self.rows)

    @cached_property
    def known_classes(self) -> list[str]:
        """The names of the classes that the model can predict."""
        return self.outcome.classes[hdf5.read_tree(self.run.classifier, "class_codes/0")].tolist()

    @cached_property
    def audit(self) -> Audit | None:
        """The audit of the model's own labels, or None if none was drawn."""
        if not self.outcome.audited.any():
            return None
        labels = [row.label for row in self.outcome.build_table(self.run.min_confidence, given=False)]
        return score_audit(self.outcome.audit, labels, self.known_classes)
