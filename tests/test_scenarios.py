"""The draws of the five scenarios."""

import numpy as np
import pytest

from domainpath.errors import InputError
from domainpath.evaluation.scenarios import SCENARIOS, draw_scenario

LABELS = np.repeat(np.arange(31), 20)


@pytest.mark.parametrize(
    ("name", "unknown_count", "absent_count"),
    [
        ("closed", 0, 0),
        ("few_unknown", 4, 0),
        ("many_unknown", 13, 3),
        ("partial", 0, 15),
        ("long_tail", 10, 0),
    ],
)
def test_draw_scenario_removes_the_defined_number_of_classes(name, unknown_count, absent_count):
    draw = draw_scenario(SCENARIOS[name], LABELS, LABELS, seed=1)
    source, target = set(LABELS[draw.source_mask]), set(LABELS[draw.target_mask])
    assert source == set(draw.known_classes)
    assert (len(target - source), len(source - target)) == (unknown_count, absent_count)


def test_long_tail_shrinks_known_classes_to_a_tenth_and_keeps_unknown_ones():
    draw = draw_scenario(SCENARIOS["long_tail"], LABELS, LABELS, seed=0)
    sizes = np.bincount(LABELS[draw.target_mask])
    np.testing.assert_array_equal(np.sort(sizes[draw.known_classes]), np.geomspace(2, 20, 21).round())
    assert (np.delete(sizes, draw.known_classes) == 20).all()


def test_draw_scenario_rejects_too_few_classes():
    with pytest.raises(InputError, match="1 of 2 classes"):
        draw_scenario(SCENARIOS["few_unknown"], LABELS % 2, LABELS % 2, seed=0)
