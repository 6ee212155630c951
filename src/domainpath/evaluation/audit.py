"""A model's accuracy, from a stratified random sample that a person labelled without seeing the model's."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from domainpath.io.reviewed_audit import AuditSample, Strata
from domainpath.utils.types import Array

LEVEL = 0.95
CONFIDENCE_BOUNDS = (0.7, 0.9, 0.98)
# Added to each stratum's predicted error rate, so that an overconfident model's errors are still sampled.
ERROR_RATE_OFFSET = 0.02


class Audit(NamedTuple):
    """Counts of images; and the weighted ``accuracy`` with its interval, from 0 to 1.

    Each answered image is ``right``, ``wrong`` (its label is not the person's) or ``withheld`` (it has no
    label, although the model has its class). ``changed`` counts the answers that were changed after the
    model's label was shown, and ``reopened`` the unanswered images that are being asked again.
    """

    drawn: int
    unanswered: int
    right: int
    wrong: int
    withheld: int
    changed: int
    reopened: int
    is_stratified: bool
    accuracy: float | None
    low: float
    high: float

    @property
    def answered(self) -> int:
        return self.drawn - self.unanswered

    def describe_estimate(self) -> str:
        """Return the figure in words, with all that must be quoted beside it."""
        interval = f"{LEVEL:.0%} interval {self.low:.1%} to {self.high:.1%}"
        if self.accuracy is None:
            text = f"None of the {self.drawn} images drawn for the audit has been answered."
        elif self.is_stratified:
            text = (
                f"The model is right on {self.accuracy:.1%} of the images ({interval}), by {self.answered} "
                "answers in a random sample stratified by confidence."
            )
        else:
            text = (
                f"The model is right on {self.accuracy:.1%} of a random sample "
                f"({self.right} of {self.answered}; {interval})."
            )
        if self.answered and self.unanswered:
            text += f" {self.unanswered} of the {self.drawn} drawn are unanswered, which widens the interval."
        if self.reopened:
            text += f" Asked again, after a change of classes or a likely typo: {self.reopened}."
        if self.changed:
            text += f" Changed after the model's label was shown: {self.changed}; the first answer counts."
        return text


def stratify_by_confidence(confidence: Array, is_refused: Array) -> Strata:
    """Assign rows to strata, with Neyman's (1934) sampling rates: sqrt(q (1 - q)) for the error rate q.

    Parameters
    ----------
    confidence : array of shape (n_rows,)
        The model's confidence for each row.
    is_refused : bool array of shape (n_rows,)
        Whether the model gave the row no label. Confidence does not predict whether that is right, so
        these rows form a stratum with the highest rate.

    Returns
    -------
    Strata
        Each row's stratum, and each stratum's relative sampling rate.
    """
    indices = np.where(is_refused, 0, 1 + np.digitize(confidence, CONFIDENCE_BOUNDS))
    errors = np.where(is_refused, 0.5, 1 - confidence + ERROR_RATE_OFFSET)
    error_rates = np.minimum(np.bincount(indices, errors) / np.maximum(np.bincount(indices), 1), 0.5)
    return Strata(indices, np.sqrt(error_rates * (1 - error_rates)))


def compute_lower_bound(successes: Array, weights: Array, population_size: int) -> float:
    """Return the lower end of the interval for a weighted proportion.

    Clopper and Pearson's (1934) bound is a quantile of Beta(successes, failures + 1), and equal weights
    give exactly that. Otherwise each stratum has such a distribution, with a part of the added failure in
    proportion to its weight and success rate, which is how far a failure there lowers the estimate. The bound
    is then a quantile of the beta distribution that has the mean and the variance of their weighted sum, with
    the finite-population correction.

    Parameters
    ----------
    successes : bool array of shape (n_drawn,)
    weights : array of shape (n_drawn,)
        The inverse of each row's inclusion probability. Rows of equal weight are a stratum.
    population_size : int
        The number of rows that the sample represents.

    Returns
    -------
    float
        From 0 to 1: the lower end of a two-sided interval at ``LEVEL``.
    """
    from scipy.special import betaincinv

    tail = (1 - LEVEL) / 2
    stratum_weights, strata, sizes = np.unique(weights, return_inverse=True, return_counts=True)
    if not successes.any():
        return 0.0
    if len(sizes) == 1:
        return float(betaincinv(successes.sum(), (~successes).sum() + 1, tail))
    shares, unsampled = stratum_weights * sizes / weights.sum(), 1 - 1 / stratum_weights
    observed = np.bincount(strata, successes) / sizes
    influences = stratum_weights * observed
    totals = sizes + influences / influences.sum()
    means = observed * sizes / totals
    mean = shares @ (observed + np.sqrt(unsampled) * (means - observed))
    variance = (shares**2 * unsampled) @ (means * (1 - means) / (totals + 1))
    if abs(weights.sum() - population_size) > 0.5:
        # The images or the strata changed between draws, so the strata's shares are estimates too.
        variance += (shares**2 * unsampled) @ ((means - mean) ** 2 / sizes)
    if variance == 0:
        return float(mean)
    concentration = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * concentration, (1 - mean) * concentration, tail))


def score_audit(sample: AuditSample, labels: Sequence[str], classes: Collection[str]) -> Audit | None:
    """Compare the model's labels with the blind answers.

    People skip the hard images, so the interval's lower end counts every unanswered image as wrong, and its
    upper end as right (Manski 1989).

    Parameters
    ----------
    sample : AuditSample
        From the reviewed table.
    labels : sequence of str
        The model's own label for every row of the target; "" where it gave none.
    classes : collection of str
        The model's classes. A refusal is right only if the answer is not one of them.

    Returns
    -------
    Audit or None
        None if no row is drawn.
    """
    if not len(sample["rows"]):
        return None
    answers, weights, states = sample["answers"], sample["weights"], sample["states"]
    predicted = np.array([labels[row] for row in sample["rows"].tolist()])
    is_answered, is_known = answers != "", np.isin(answers, list(classes))
    is_right = is_answered & np.where(predicted != "", predicted == answers, ~is_known)
    is_error, is_withheld = is_answered & ~is_right, (predicted == "") & is_known
    # The answered rows of a stratum also represent its unanswered ones.
    strata = np.unique(weights, return_inverse=True)[1]
    answer_weights = (weights / np.maximum(np.bincount(strata, is_answered), 1)[strata]) * is_answered
    answer_weights *= np.bincount(strata)[strata]
    population_size = int(sample["population_size"])
    return Audit(
        drawn=len(answers),
        unanswered=int((~is_answered).sum()),
        right=int(is_right.sum()),
        wrong=int((is_error & ~is_withheld).sum()),
        withheld=int(is_withheld.sum()),
        changed=int((states == "changed").sum()),
        reopened=int(np.isin(states, ("outdated", "misspelt")).sum()),
        is_stratified=bool(strata.any()),
        accuracy=float(np.average(is_right, weights=answer_weights)) if is_answered.any() else None,
        low=compute_lower_bound(is_right, weights, population_size),
        high=1 - compute_lower_bound(is_error, weights, population_size),
    )
