"""The one rule that turns a method's assessment and people's labels into a label and a status."""

from typing import NamedTuple

import numpy as np

from domainpath.methods.assessment import Assessment
from domainpath.utils.types import Array


class Decisions(NamedTuple):
    """A value for each row. ``label`` and ``guess`` are class codes; a negative ``label`` means none."""

    label: Array
    confidence: Array
    status: Array
    guess: Array


def decide_labels(assessment: Assessment, given: Array, min_confidence: float = 0.0) -> Decisions:
    """Decide each row's label. A person's label is final.

    Parameters
    ----------
    assessment : Assessment
        The method's output.
    given : ndarray of shape (n_rows,)
        A person's class code, ``NO_CLASS``, or -1 where there is no decision.
    min_confidence : float
        Rows with a lower confidence get the status ``unsure`` and no label.

    Returns
    -------
    Decisions
    """
    is_given = given != -1
    status = np.select(
        [is_given, assessment.unknown, assessment.confidence < min_confidence],
        ["given", "unknown", "unsure"],
        "predicted",
    )
    return Decisions(
        label=np.where(status == "predicted", assessment.guess, given),
        confidence=np.where(is_given, given >= 0, assessment.confidence),
        status=status,
        guess=np.where(given >= 0, given, assessment.guess),
    )
