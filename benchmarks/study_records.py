"""``auto`` with the shipped weights on SURF histograms and on pixels, beside ``source_svm``."""

import numpy as np
from study_data import StudyTask, list_pairs, load_pie_index, load_rows, load_task, reveal_labels
from timing import DATA, print_table

from domainpath import make_method
from domainpath.datasets.office import read_public_splits

N_TRIALS = 5


def load_one_shot_task(pair):
    """Ni et al.'s Table 1: room lights off, and only the frontal flash is labelled or scored."""
    index, arrays = load_pie_index(), []
    for pose in pair:
        (rows, labels), in_pose = load_rows("pie", pose), index["pose"] == pose
        is_dark = index["session"][in_pose] == "lights_off"
        arrays += [rows[is_dark], reveal_labels(labels, index["light"][in_pose] == "11")[is_dark]]
    return StudyTask(*arrays)


def load_public_split_tasks(pair):
    """Return SURF tasks in which only the source rows of a published split are labelled."""
    task = load_task("surf", pair)
    file = DATA / "office_caltech_splits" / f"SameCategory_{'-'.join(pair)}_20RandomTrials_10Categories.mat"
    splits = read_public_splits(file)[:N_TRIALS]
    return [task._replace(source_labels=reveal_labels(task.source_labels, indices)) for indices, _ in splits]


def score_task(task):
    """Return the figures of one task, as fractions."""
    is_scored = task.truth >= 0
    rows, truth, training = task.target[is_scored], task.truth[is_scored], task[:3]
    table = make_method("auto").fit_domains(*training).assess(rows)
    accuracy = np.mean(table.guess == truth)
    return {
        "`source_svm`": make_method("source_svm", unknowns="none").fit_domains(*training).score(rows, truth),
        "`auto`": accuracy,
        "a refusal as an error": np.mean(table.label == truth),
        "claimed minus true": abs(table.confidence.mean() - accuracy),
    }


def summarize_tasks(title, tasks):
    scores = list(map(score_task, tasks))
    return {"benchmark": title} | {
        key: f"{100 * np.mean([row[key] for row in scores]):.1f}" for key in scores[0]
    }


if __name__ == "__main__":
    task_lists = {
        name: [load_task(name, pair) for pair in list_pairs(name)] for name in ("surf", "digits", "pie")
    }
    task_lists["surf, public splits"] = [
        task for pair in list_pairs("surf") for task in load_public_split_tasks(pair)
    ]
    task_lists["pie, one label each"] = [load_one_shot_task(("c27", pose)) for pose in ("c05", "c29")]
    print_table("Closed sets, in percent", [summarize_tasks(*item) for item in task_lists.items()])
