"""Five scenarios of class overlap between a source and a target, for measuring refusals and confidence.

``evaluation.scores.compute_measures`` scores them by open accuracy, claim error and confident errors.
"""

from math import ceil
from typing import Literal, NamedTuple

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.sampling import rank_within_class
from domainpath.utils.types import Array

ScenarioName = Literal["closed", "few_unknown", "many_unknown", "partial", "long_tail"]


class Scenario(NamedTuple):
    """How a scenario alters a pair of domains that have the same classes.

    Attributes
    ----------
    unknown_percent : int
        Of all classes, rounded up: those that are removed from the source.
    absent_percent : int
        Of the other classes, rounded down: those that are removed from the target.
    tail_fraction : float
        The fraction of their rows that the target's known classes keep falls geometrically from 1 to this.
    """

    unknown_percent: int = 0
    absent_percent: int = 0
    tail_fraction: float = 1.0


SCENARIOS: dict[ScenarioName, Scenario] = {
    "closed": Scenario(),
    "few_unknown": Scenario(unknown_percent=10),
    "many_unknown": Scenario(unknown_percent=40, absent_percent=20),
    "partial": Scenario(absent_percent=50),
    "long_tail": Scenario(unknown_percent=30, tail_fraction=0.1),
}


class ScenarioDraw(NamedTuple):
    """The sorted ``known_classes``, and boolean masks of the rows that stay in each domain."""

    known_classes: Array
    source_mask: Array
    target_mask: Array


def draw_scenario(scenario: Scenario, source_labels: Array, target_labels: Array, seed: int) -> ScenarioDraw:
    """Draw one task of a scenario.

    Parameters
    ----------
    scenario : Scenario
        For example a value of ``SCENARIOS``.
    source_labels, target_labels : array of shape (n_rows,)
        Class codes, or -1 for an unlabelled row, which always stays. Without source rows, the classes
        are those of the target.
    seed : int
        Shuffles the classes, and chooses the rows of a long tail.

    Returns
    -------
    ScenarioDraw
    """
    rng = np.random.default_rng(seed)
    labels = source_labels if (source_labels >= 0).any() else target_labels
    classes = rng.permutation(np.unique(labels[labels >= 0]))
    unknown, known = np.split(classes, [ceil(scenario.unknown_percent * len(classes) / 100)])
    if len(known) < 2:
        raise InputError(
            f"The scenario leaves {len(known)} of {len(classes)} classes known, and 2 are needed."
        )
    absent, present = np.split(known, [scenario.absent_percent * len(known) // 100])
    target_mask, ranks = ~np.isin(target_labels, absent), rank_within_class(target_labels, rng)
    for code, fraction in zip(present, np.geomspace(1, scenario.tail_fraction, len(present)), strict=True):
        in_class = target_labels == code
        target_mask[in_class] = ranks[in_class] < max(1, round(fraction * in_class.sum()))
    return ScenarioDraw(np.sort(known), ~np.isin(source_labels, unknown), target_mask)
