"""Turns off each step of ``auto``'s scorers, and scores each set with weights that were fitted without it."""

from itertools import product
from unittest.mock import patch

import pandas as pd
from calibration_tasks import TaskKey
from extra_sets import EXTRA_DOMAINS
from fit_weights import fit_held_out_networks, load_scored_tasks, score_task
from study_scenarios import MAIN_SETS, score_held_out_task
from timing import print_table

from domainpath.evaluation.scenarios import SCENARIOS

# The constant of each step, and the value that turns it off.
STEPS = {
    "variance floor": ("adaptation.preprocessing.VARIANCE_FLOOR", 0),
    "nearest row in kernel ridge": ("solvers.ridge.NEARNESS_WEIGHT", 0),
    "hubness correction": ("solvers.graph.CSLS_WEIGHT", 0),
    "penalty on oversized classes": ("adaptation.prototypes.OVERSIZE_EXPONENT", 0),
    "votes of source rows": ("adaptation.prototypes.VOTE_WEIGHTS", (0, 0)),
    "smoothing of pseudo-labels": ("adaptation.prototypes.SMOOTHING", 0),
    "names in self-training": ("adaptation.scorers.NAME_BIAS", 0),
    "diffusion": ("adaptation.scorers.DIFFUSION_RATE", 0),
}
SETS_AND_FEATURES = [*product([*MAIN_SETS, *EXTRA_DOMAINS], ("siglip2", "dinov2")), ("surf", "own")]
KEYS = [TaskKey(*pair, name, seed) for pair in SETS_AND_FEATURES for seed, name in enumerate(SCENARIOS)]


def measure_open_accuracy(networks_by_group):
    """Return the mean open accuracy by feature, with the names where the feature has a text encoder."""
    tasks = (score_task(key, ["both" if key.feature == "siglip2" else "images"])[0] for key in KEYS)
    results = pd.DataFrame(
        score_held_out_task(task, networks_by_group[task.key.get_group()]) for task in tasks
    )
    return results.groupby("feature").open_accuracy.mean().rename({"own": "SURF"})


def print_ablation(networks_by_group):
    """Print the change in open accuracy without each of ``STEPS``."""
    baseline, rows = measure_open_accuracy(networks_by_group), []
    for step, (constant, value) in STEPS.items():
        with patch(f"domainpath.{constant}", value):
            changes = measure_open_accuracy(networks_by_group) - baseline
        rows.append({"without": step} | {feature: f"{change:+.1f}" for feature, change in changes.items()})
    print_table("Change in open accuracy over the five scenarios", rows)


if __name__ == "__main__":
    print_ablation(fit_held_out_networks(load_scored_tasks()))
