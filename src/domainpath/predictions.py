"""Turns a method's assessment and people's labels into the rows of a table of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from domainpath.io.blank_frames import BLANK
from domainpath.io.intermediates import Samples
from domainpath.io.reviewed_audit import AuditSample
from domainpath.methods.assessment import Assessment
from domainpath.methods.decisions import decide_labels
from domainpath.utils.labels import NO_CLASS
from domainpath.utils.types import Array

HEADER = ("path", "label", "confidence", "status", "guess")
Status = Literal["predicted", "given", "unknown", "unsure", "blank", "unreadable"]


class Prediction(NamedTuple):
    """One sample's result.

    Attributes
    ----------
    label : str
        "" unless the status is ``predicted`` or ``given``.
    confidence : float or None
        The probability that ``guess`` is right; None for a blank or unreadable sample.
    guess : str
        The most probable known class.
    problem : str
        Why the sample has no features.
    """

    path: str
    label: str
    confidence: float | None
    status: Status
    guess: str
    problem: str = ""


def build_predictions(
    paths: Sequence[str],
    problems: Sequence[str],
    assessment: Assessment,
    class_names: dict[int, str],
    min_confidence: float,
    given: Sequence[str | None] | None = None,
) -> list[Prediction]:
    """Return a prediction for every path.

    Parameters
    ----------
    paths, problems : sequence of str
        Each sample's name, and why it has no features ("" if it has).
    assessment : Assessment
        A row for each sample without a problem.
    class_names : dict
        The name of each class code in ``assessment``.
    min_confidence : float
        See ``decide_labels``.
    given : sequence, optional
        A person's label for each sample: None for no decision, and "" for none of the classes.

    Returns
    -------
    list of Prediction
    """
    given = given or [None] * len(paths)
    # A person's label may name a class that the method does not predict.
    new_names = set(given) - {None, "", *class_names.values()}
    names = class_names | dict(enumerate(map(str, new_names), max(class_names) + 1))
    codes = {name: code for code, name in names.items()} | {None: -1, "": NO_CLASS}

    has_features = np.array([not problem for problem in problems], bool)
    padded = Assessment(*(np.zeros(len(paths), np.asarray(values).dtype) for values in assessment))
    padded.guess[:] = -1
    for column, values in zip(padded, assessment, strict=True):
        column[has_features] = values
    padded = padded._replace(confidence=padded.confidence.round(4))
    decisions = decide_labels(padded, np.array([codes[name] for name in given], int), min_confidence)

    rows = zip(paths, problems, *(column.tolist() for column in decisions), strict=True)
    return [
        Prediction(path, "", None, "blank" if problem == BLANK else "unreadable", "", problem)
        if problem and status != "given"
        else Prediction(path, names.get(label, ""), confidence, status, names.get(guess, ""), problem)
        for path, problem, label, confidence, status, guess in rows
    ]


def get_content_hashes(samples: Samples) -> list[str]:
    """Return the keys by which copies of a sample share a person's label.

    Parameters
    ----------
    samples : Samples

    Returns
    -------
    list of str
        Each sample's content hash, or "" if it is unreadable: such a file's hash identifies no image.
    """
    return [
        key if problem in ("", BLANK) else ""
        for key, problem in zip(samples.hashes, samples.problems, strict=True)
    ]


@dataclass
class RunOutcome:
    """A fit's assessment of the target, together with people's labels.

    Attributes
    ----------
    classes : ndarray of str
        The name of each class code.
    assessment, trained
        For the readable samples, the method's output and the label codes that it was trained on.
    reviewed, audited : ndarray
        For every sample, its reviewed label code and whether it is in the audit.
    audit : AuditSample
    """

    samples: Samples
    classes: Array
    assessment: Assessment
    trained: Array
    reviewed: Array
    audited: Array
    audit: AuditSample

    @cached_property
    def given(self) -> list[str | None]:
        """Each sample's label from a person: "" for none of the classes, and None for no decision."""
        codes, rows = self.reviewed.copy(), self.samples.get_readable_indices()
        codes[rows] = np.where(self.trained != -1, self.trained, codes[rows])
        names = dict(enumerate(self.classes.tolist())) | {NO_CLASS: ""}
        return [names.get(code) for code in codes.tolist()]

    def index_given_labels(self, keys: Sequence[str]) -> dict[str, str]:
        """Index people's labels by a key of each sample.

        Parameters
        ----------
        keys : sequence of str
            One for each sample, readable or not. A sample whose key is "" is omitted.

        Returns
        -------
        dict of str to str
            The label of each sample that has a decision; "" for none of the classes.
        """
        return {key: label for key, label in zip(keys, self.given, strict=True) if key and label is not None}

    def build_table(self, min_confidence: float, given: bool = True) -> list[Prediction]:
        """Build the table of predictions.

        Parameters
        ----------
        min_confidence : float
            From 0 to 1; a prediction with a lower confidence gets no label.
        given : bool
            Whether people's labels replace the method's, also on copies of the labelled samples.

        Returns
        -------
        list of Prediction
            One for each sample, readable or not.
        """
        samples, labels = self.samples, None
        if given:  # copies of a sample share its label
            keys = get_content_hashes(samples)
            by_content = self.index_given_labels(keys)
            labels = [
                by_content.get(key) if label is None else label
                for label, key in zip(self.given, keys, strict=True)
            ]
        names = dict(enumerate(self.classes.tolist()))
        return build_predictions(
            samples.table["path"], samples.problems, self.assessment, names, min_confidence, labels
        )
