"""Scores ``auto`` on each data set with weights that were fitted without that data set."""

import numpy as np
import pandas as pd
from extra_sets import EXTRA_DOMAINS
from fit_weights import fit_held_out_networks, load_scored_tasks
from study_data import POOR_CAMERA_PAIRS
from timing import print_table

from domainpath.adaptation.calibration import calibrate_scores, fit_calibrator
from domainpath.adaptation.ensemble import combine_scores, compute_gate_weights, make_ensemble
from domainpath.evaluation.scenarios import SCENARIOS
from domainpath.evaluation.scores import compute_measures
from domainpath.methods.assessment import Assessment, decide_refusals

SCORED_SCENARIOS = (*SCENARIOS, "few_classes", "unrelated", "published_split", "random_split")
MAIN_SETS = ["office31", "pacs", "grocery", "plants"]


def score_held_out_task(task, networks):
    """Return a task's measures in percent, with the accuracy of single scorers on its known rows."""
    scores, truth = task.batches[0]
    ensemble = make_ensemble(compute_gate_weights(networks["gate"], scores, task.diagnostics), scores)
    logits = combine_scores(ensemble, scores)
    calibrator = fit_calibrator(networks, scores, logits, task.diagnostics, "decide")
    probabilities = calibrate_scores(calibrator, scores, logits)
    confidence, unknown, n_classes = probabilities[:, :-1].max(axis=1), probabilities[:, -1], logits.shape[1]
    assessment = Assessment(logits.argmax(axis=1), confidence, decide_refusals(probabilities), unknown)
    measures = compute_measures(np.where(truth < 0, n_classes, truth), assessment, np.arange(n_classes))
    measures["refusal_cost"] = measures["accuracy"] - measures["open_accuracy"]
    measures |= {
        name: np.mean(scores[name].argmax(axis=1) == truth) for name in ("ridge", "prototype", "name")
    }
    source = f"{task.key.feature}, {task.mode}"
    return task.key._asdict() | {"source": source} | {name: 100 * value for name, value in measures.items()}


def score_held_out_tasks(tasks):
    """Return a table with a row for each task of ``CROSS_FITTED_GROUPS`` and ``SCORED_SCENARIOS``."""
    rows = []
    for group, networks in fit_held_out_networks(tasks).items():
        held_out = (
            task for task in tasks if task.key.get_group() == group and task.key.scenario in SCORED_SCENARIOS
        )
        rows += [score_held_out_task(task, networks) for task in held_out]
    return pd.DataFrame(rows)


def print_means(title, results, scenarios, columns, decimals=1, sets=MAIN_SETS):
    """Print the means of ``columns`` by feature and source (rows) and data set (columns)."""
    others = ["surf", *POOR_CAMERA_PAIRS] if sets == MAIN_SETS else []
    results = results[results.scenario.isin(scenarios) & results.data_set.isin([*sets, *others])]
    present = {*results.data_set} | ({"mean"} if set(sets) <= {*results.data_set} else set())
    names, rows = [name for name in (*sets, "mean", *others) if name in present], []
    for source, of_source in results.groupby("source"):
        means = of_source.groupby("data_set")[columns].mean()
        if set(sets) <= set(means.index):
            means.loc["mean"] = means.loc[sets].mean()
        cells = {
            name: ", ".join(f"{value:.{decimals}f}" for value in row).replace("nan", "none")
            for name, row in means.iterrows()
        }
        rows.append({"feature, source": source} | {name: cells.get(name, "") for name in names})
    print_table(title, rows)


def print_results(results):
    """Print the tables of docs/results.md."""
    scorers = ["ridge", "name", "prototype", "accuracy"]
    for prefix, sets in ("", MAIN_SETS), ("Extra sets. ", list(EXTRA_DOMAINS)):
        print_means(
            f"{prefix}Five scenarios: open accuracy, claim error, confident errors",
            results,
            SCENARIOS,
            ["open_accuracy", "claim_error", "confident_errors"],
            sets=sets,
        )
        print_means(
            f"{prefix}Closed targets: accuracy, points lost to refusals, claim error",
            results,
            ["closed"],
            ["accuracy", "refusal_cost", "claim_error"],
            sets=sets,
        )
    for scenario in ("closed", "partial", "few_classes"):
        print_means(
            f"Accuracy of ridge, names, prototypes, ensemble: {scenario}", results, [scenario], scorers, 0
        )
    print_means(
        "No shared class: share refused, mean confidence",
        results,
        ["unrelated"],
        ["open_accuracy", "confidence"],
        0,
    )
    for scenario in ("published_split", "random_split"):
        print_means(f"H-score on 10/10/11: {scenario}", results, [scenario], ["h_score"])


if __name__ == "__main__":
    print_results(score_held_out_tasks(load_scored_tasks()))
