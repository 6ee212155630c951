"""Accuracy lost by the sweep variant that the label-free score selects, and by a random variant."""

import tempfile
from pathlib import Path

import pandas as pd
from timing import DATA, print_table
from workflow_runs import run_workflow

SURF_EXPERIMENT = {
    "dataset": "office_caltech_surf",
    "pairs": [["amazon", "webcam"], ["caltech", "amazon"], ["webcam", "dslr"], ["dslr", "caltech"]],
}
SVM_SWEEP = {"methods": ["source_svm"], "sweep": {"normalize": ["zscore", "unit"], "C": [0.001, 0.1, 10]}}
SWEEPS = {
    "`gfk`: `power`, `n_components` (6 variants), 4 SURF pairs": {
        **SURF_EXPERIMENT,
        "methods": ["gfk"],
        "sweep": {"power": [0.5, 1], "n_components": [2, 10, 50]},
    },
    "`source_svm`: `normalize`, `C` (6), 4 SURF pairs": {**SURF_EXPERIMENT, **SVM_SWEEP},
    "the same, with two classes in the target": {**SURF_EXPERIMENT, **SVM_SWEEP, "class_split": "2/8/0"},
    "`source_knn` on `pixels`, `lpq` or `albedo`, 3 PIE pose pairs": {
        "dataset": "pie32",
        "pairs": [["c27", "c05"], ["c27", "c29"], ["c05", "c29"]],
        "features": "pixels",
        "methods": ["source_knn"],
        "sweep": {"features.kind": ["pixels", "lpq", "albedo"]},
    },
}

if __name__ == "__main__":
    experiments = {
        f"sweep_{index}": sweep | {"measure_shift": False, "keep_models": False}
        for index, sweep in enumerate(SWEEPS.values())
    }
    config = {
        "data_dir": str(DATA),
        "experiments": experiments,
    }
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        run_workflow(Path(directory), config, "tables", cores=1)
        for title, name in zip(SWEEPS, experiments, strict=True):
            table = pd.read_csv(Path(directory, "results", name, "sweep.csv"))
            by_pair = table.groupby(["source", "target"])["accuracy"]
            losses = {
                "mean loss": table["loss"].mean(),
                "worst pair": table["loss"].max(),
                "a random variant": (by_pair.max() - by_pair.mean()).mean(),
            }
            rows.append({"sweep": title} | {key: f"{100 * loss:.1f}" for key, loss in losses.items()})
    print_table("Points of accuracy lost against the best variant", rows)
