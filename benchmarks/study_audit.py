"""Simulates audits of real predictions: the interval's coverage, and the answers that stratification saves.

Each argument is a predictions file whose paths start with the true class, as in mug/0001.jpg. Its rows are
repeated to at least --min-rows, so that the finite-population correction does not account for the saving.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import beta, binom
from timing import print_table

from domainpath.evaluation.audit import compute_lower_bound, stratify_by_confidence
from domainpath.io.reviewed_audit import extend_sample

TRIAL_COUNT = 400


def compute_simple_width(accuracy: float, size: int) -> float:
    """Return the expected width of the Clopper-Pearson interval for a simple random sample."""
    right = np.arange(size + 1)
    low = np.nan_to_num(beta.ppf(0.025, right, size - right + 1))
    return float(binom.pmf(right, size, accuracy) @ (1 - low[::-1] - low))


def simulate_audits(file: Path, size: int, min_rows: int) -> dict[str, object]:
    table = pd.read_csv(file, dtype=str, keep_default_na=False).query("confidence != ''")
    table = pd.concat([table] * max(1, -(-min_rows // len(table))))
    truth, is_refused = table["path"].str.split("/").str[0], (table["label"] == "").to_numpy()
    is_right = np.where(is_refused, ~truth.isin(set(table["guess"])), table["label"] == truth)
    strata = stratify_by_confidence(table["confidence"].to_numpy(float), is_refused)
    rng, accuracy, intervals = np.random.default_rng(0), is_right.mean(), []
    for _ in range(TRIAL_COUNT):
        weights = extend_sample(np.zeros(len(table)), size, rng.random(len(table)), strata)
        right, weights = is_right[weights > 0], weights[weights > 0]
        low, error_low = (compute_lower_bound(each, weights, len(table)) for each in (right, ~right))
        intervals.append((low, 1 - error_low))
    low, high = np.transpose(intervals)
    width, simple_size = np.mean(high - low), size // 2
    while compute_simple_width(accuracy, simple_size) > width:
        simple_size += 1 + simple_size // 50
    return {
        "predictions": file.stem,
        "accuracy": f"{accuracy:.1%}",
        "answers": size,
        "coverage": f"{np.mean((low <= accuracy) & (accuracy <= high)):.1%}",
        "width": f"{width:.1%}",
        "simple sample of that width": simple_size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 200])
    parser.add_argument("--min-rows", type=int, default=10_000)
    arguments = parser.parse_args()
    rows = [simulate_audits(file, n, arguments.min_rows) for file in arguments.files for n in arguments.sizes]
    print_table("Stratified audits", rows)


if __name__ == "__main__":
    main()
