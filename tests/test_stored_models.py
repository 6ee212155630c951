"""Models that earlier releases wrote still open, and give what they gave.

stored/<format version>/ holds a model for each method and classical feature, trained on the digits of
``projects.shop``, beside what it predicted for stored/frames. These files are never rewritten.
"""

from pathlib import Path

import numpy as np
import pytest
from projects import read_csv_rows

from domainpath import load_model

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.h5")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_load_model_reproduces_the_stored_predictions(path):
    expected = [row for row in read_csv_rows(path.with_name("predictions.csv")) if row["model"] == path.stem]
    result = load_model(path).label(STORED / "frames")
    assert [row.label for row in result] == [row["label"] for row in expected]
    # Another processor's rounding may move a keypoint to the next word.
    differences = [
        abs(row.confidence - float(old["confidence"])) for row, old in zip(result, expected, strict=True)
    ]
    assert np.median(differences) < 0.01
