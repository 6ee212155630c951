"""How ``auto`` uses target labels: suggested ones, wrong ones, and with a useless source.

Usage: ``python benchmarks/study_suggestions.py [curves] [noise] [flip] [alone] [useless] [TASK ...]``.
Each list defaults to all. Photos are on DINOv2-small unless the task names SigLIP2.
No class names are used. A target is sampled to 1,000 rows.
"""

import math
import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale
from study_data import StudyTask, load_task, reveal_labels, select_rows
from timing import print_table

from domainpath.evaluation.curves import compute_learning_curve
from domainpath.methods.auto import Auto
from domainpath.utils.labels import make_training_labels
from domainpath.utils.sampling import rank_within_class

DEVELOPMENT_PAIRS = {
    "office31": ("office31", ("webcam", "amazon"), "dinov2"),
    "grocery": ("grocery", ("catalog", "shop"), "dinov2"),
    "pacs": ("pacs", ("photo", "sketch"), "dinov2"),
    "plants": ("plants", ("lab", "field"), "dinov2"),
    "surf": ("surf", ("caltech", "amazon"), None),
    "digits": ("digits", ("usps", "mnist"), None),
    "officecaltech": ("officecaltech", ("webcam", "caltech"), "dinov2"),
    "surf-webcam": ("surf", ("amazon", "webcam"), None),
    "surf-caltech": ("surf", ("dslr", "caltech"), None),
    "pie": ("pie", ("c05", "c29"), None),
    "aerial": ("aerial", ("near", "far"), "dinov2"),
    "aerial-aid": ("aerial", ("near", "aid"), "dinov2"),
    "clothing": ("clothing", ("home", "catalogue"), "dinov2"),
    "pacs-sketch": ("pacs", ("cartoon", "sketch"), "dinov2"),
    "pacs-two": ("pacs", ("photo", "cartoon"), "dinov2"),
}
HELD_OUT_PAIRS = {
    "office31-siglip2": ("office31", ("dslr", "amazon"), "siglip2"),
    "surf-dslr": ("surf", ("caltech", "dslr"), None),
    "pie-c27": ("pie", ("c27", "c07"), None),
    "officecaltech-three": ("officecaltech", ("dslr", "amazon"), "dinov2"),
    "produce": ("produce", ("web", "turntable"), "dinov2"),
    "clothing-two": ("clothing", ("catalogue", "home"), "siglip2"),
    "waste": ("waste", ("landfill", "studio"), "siglip2"),
}
# These tasks have only the first few classes.
CLASS_COUNTS = {"pacs-two": 2, "clothing-two": 2, "officecaltech-three": 3}
PAIRS = DEVELOPMENT_PAIRS | HELD_OUT_PAIRS
# The numbers of rows and of Gaussian classes.
SIMULATIONS = {"simulated-3": (900, 3), "simulated-5": (500, 5)}
MAX_TARGET_ROWS = 1000
N_WRONG_DRAWS, N_DRAWS = 10, 4


def simulate_task(n_rows, n_classes):
    rng, labels = np.random.default_rng(0), np.arange(n_rows) % n_classes
    source, target = rng.normal(size=(n_classes, 32))[labels] + 2 * rng.normal(size=(2, n_rows, 32))
    target += 0.3 * rng.normal(size=32)
    return StudyTask(source.astype(np.float32), labels, target.astype(np.float32), labels)


def load_sampled_task(name):
    if name in SIMULATIONS:
        return simulate_task(*SIMULATIONS[name])
    task = load_task(*PAIRS[name])._replace(class_embeddings=None)
    class_count = CLASS_COUNTS.get(name, np.inf)
    task = select_rows(task, task.source_labels < class_count, task.truth < class_count)
    return select_rows(
        task, target_rows=np.random.default_rng(0).permutation(len(task.truth))[:MAX_TARGET_ROWS]
    )


def format_task_name(name):
    description = ", {} to {}".format(*PAIRS[name][1]) if name in PAIRS else ""
    return name + description + (" (held out)" if name in HELD_OUT_PAIRS else "")


def compute_curve(task, **settings):
    """Return the accuracy of the guess in percent, by round, with labelled rows scored as labelled."""
    arrays = task.source, task.target, task.source_labels, task.truth
    return 100 * compute_learning_curve(Auto(), *arrays, **settings).guess_accuracy


def predict_trials(task, target_label_sets):
    """Return the guesses for the target under each set of labels. Label-free stages are fitted once."""
    trials = [make_training_labels(task.source_labels, labels) for labels in target_label_sets]
    fits = Auto(use_target_labels=True).fit_trials(task.source, task.target, trials)
    return [fitted.predict_codes(task.target) for fitted in fits]


def draw_labels(truth, count, rng):
    return reveal_labels(truth, rng.permutation(len(truth))[:count])


def draw_labels_per_class(truth, count, rng):
    return np.where(rank_within_class(truth, rng) < count, truth, -1)


def add_wrong_labels(labels, truth, count, rng):
    """Give ``count`` unlabelled rows a uniformly random wrong class."""
    rows, n_classes = rng.choice(np.flatnonzero(labels < 0), count, replace=False), truth.max() + 1
    labels = labels.copy()
    labels[rows] = (truth[rows] + rng.integers(1, n_classes, count)) % n_classes
    return labels


def measure_curves(task, rng):
    curve, fractions = compute_curve(task), np.tile([0.05, 0.1, 0.2], N_DRAWS)
    label_sets = [draw_labels(task.truth, round(fraction * len(task.truth)), rng) for fraction in fractions]
    accuracies = 100 * ((np.array(label_sets) >= 0) | (predict_trials(task, label_sets) == task.truth)).mean(
        axis=1
    )
    row = {"no labels": f"{curve[0]:.1f}", "suggest, 5%": f"{curve[-1]:.1f}"}
    for fraction in np.unique(fractions):
        row[f"random, {fraction:.0%}"] = f"{accuracies[fractions == fraction].mean():.1f}"
    return row


def count_new_errors(task, labels, n_wrong, rng):
    """Count the unlabelled rows that ``n_wrong`` wrong labels turn from right to wrong, in each draw."""
    label_sets = np.array([add_wrong_labels(labels, task.truth, n_wrong, rng) for _ in range(N_WRONG_DRAWS)])
    is_correct = np.array(predict_trials(task, [labels, *label_sets])) == task.truth
    return (is_correct[0] & ~is_correct[1:] & (label_sets < 0)).sum(axis=1)


def measure_noise(task, rng):
    none, *correct = (draw_labels(task.truth, count, rng) for count in (0, *[len(task.truth) // 20] * 2))
    one = np.concatenate([count_new_errors(task, labels, 1, rng) for labels in correct])
    return {
        case: f"{counts.mean():.1f}, {counts.max()}, {(counts > n_wrong).sum()} of {len(counts)}"
        for case, counts, n_wrong in (
            ("1 wrong beside 5% correct", one, 1),
            ("10 wrong, none correct", count_new_errors(task, none, 10, rng), 10),
            ("10 wrong beside 5% correct", count_new_errors(task, correct[0], 10, rng), 10),
        )
    }


def measure_flip(task, rng):
    """Exchange two class names in the source. Label some target rows of one of them, and 2% of the others."""
    counts, accuracies = (0, 1, 3, 5), []
    for _ in range(N_DRAWS):
        pair, names = rng.permutation(np.unique(task.truth))[:2], np.arange(task.source_labels.max() + 1)
        names[pair] = pair[::-1]
        is_misnamed = task.truth == pair[0]
        rows, others = (rng.permutation(np.flatnonzero(mask)) for mask in (is_misnamed, ~is_misnamed))
        label_sets = [reveal_labels(task.truth, [*rows[:n], *others[: len(others) // 50]]) for n in counts]
        guesses = predict_trials(task._replace(source_labels=names[task.source_labels]), label_sets)
        accuracies.append(np.mean(np.array(guesses)[:, rows[max(counts) :]] == pair[0], axis=1))
    return {
        f"{n} labelled": f"{value:.0%}"
        for n, value in zip(counts, np.nanmean(accuracies, axis=0), strict=True)
    }


def score_labels_alone(task, labels):
    """Return the better accuracy of two logistic regressions, on scaled columns and on unit rows."""
    is_labelled = labels >= 0
    return max(
        LogisticRegression(alpha=alpha)
        .fit(Z[is_labelled], labels[is_labelled])
        .score(Z[~is_labelled], task.truth[~is_labelled])
        for Z, alpha in ((scale(task.target.astype(float)), 1), (normalize(task.target), 0.01))
    )


def compare_with_labels_alone(tasks, rng):
    """Return the mean and the worst lead over ``score_labels_alone``, on tasks that share their target."""
    task, truth, draws = tasks[0], tasks[0].truth, range(math.ceil(N_DRAWS / len(tasks)))
    cases = {
        "1 a class": [draw_labels_per_class(truth, 1, rng) for _ in draws],
        "3 a class": [draw_labels_per_class(truth, 3, rng) for _ in draws],
        "10%": [draw_labels(truth, len(truth) // 10, rng) for _ in draws],
        "50%": [draw_labels(truth, len(truth) // 2, rng) for _ in draws],
    }
    label_sets = [labels for case in cases.values() for labels in case]
    is_correct = np.array([predict_trials(each, label_sets) for each in tasks]) == truth
    accuracies = is_correct.mean(axis=2, where=np.array(label_sets) < 0)
    leads = 100 * (accuracies - [score_labels_alone(task, labels) for labels in label_sets])
    by_case = np.split(leads, len(cases), axis=1)
    return {case: f"{lead.mean():+.1f}, {lead.min():+.1f}" for case, lead in zip(cases, by_case, strict=True)}


def measure_alone(task, rng):
    return compare_with_labels_alone([task], rng)


def measure_useless(task, rng):
    shuffled = task._replace(source_labels=rng.permutation(task.source_labels))
    noise = task._replace(source=rng.standard_normal(task.source.shape, np.float32))
    # Clusters that are unrelated to the target: each column takes another column's values.
    unrelated = task._replace(source=rng.permutation(task.source, axis=1))
    return compare_with_labels_alone([shuffled, noise, unrelated], rng)


PARTS = {
    "curves": (measure_curves, "Accuracy of the guess"),
    "noise": (
        measure_noise,
        "Other rows turned wrong: mean, worst, and draws with more than one a wrong label",
    ),
    "flip": (measure_flip, "Unlabelled rows of a misnamed class that are right, by its labelled rows"),
    "alone": (measure_alone, "Points above logistic regression on the labels, with the source: mean, worst"),
    "useless": (
        measure_useless,
        "The same with a shuffled, a noise and an unrelated source",
    ),
}

if __name__ == "__main__":
    names = [name for name in sys.argv if name in PAIRS | SIMULATIONS] or PAIRS | SIMULATIONS
    for part in [name for name in sys.argv if name in PARTS] or PARTS:
        measure, title = PARTS[part]
        rows = [
            {"task": format_task_name(name)} | measure(load_sampled_task(name), np.random.default_rng(0))
            for name in names
        ]
        print_table(title, rows)
