"""Accuracy lost by taking the source that a label-free criterion recommends, and not the best one."""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from study_data import DOMAINS, StudyTask, load_rows, load_task, select_rows
from timing import print_table

import domainpath
from domainpath.datasets.demo import CAMERAS, write_demo
from domainpath.evaluation.qds import measure_qds
from domainpath.evaluation.ranking import measure_shift, rank_sources
from domainpath.features.extract import extract_items
from domainpath.features.pixels import Pixels

# Every set with at least three domains, by title: its key and feature.
SETS = {
    "Office-Caltech, SURF": ("surf", ""),
    "PIE, pixels": ("pie", ""),
    "the demo (simulated), pixels": ("demo", ""),
    "Office-31, DINOv2": ("office31", "dinov2"),
    "Office-31, SigLIP2": ("office31", "siglip2"),
    "PACS, DINOv2": ("pacs", "dinov2"),
    "PACS, SigLIP2": ("pacs", "siglip2"),
}
CRITERIA = ("expected accuracy", "source score", "least distance", "QDS", "mean rank")
N_PIE_SUBJECTS = 15
NOISY_LABEL_FRACTION = 0.5


@cache
def load_demo():
    """Return each camera's rows and class codes, with the demo's feature."""
    with tempfile.TemporaryDirectory() as directory:
        write_demo(Path(directory))
        domains = {}
        for camera in CAMERAS:
            paths = sorted(Path(directory, camera).glob("*/*.png"))
            rows = np.concatenate(list(extract_items(Pixels(size=16), paths)))
            domains[camera] = rows, np.array([int(path.parent.name) for path in paths])
    return domains


def load_domains(data_set, feature):
    if data_set == "demo":
        return load_demo()
    return {domain: load_rows(data_set, domain, feature) for domain in DOMAINS[data_set]}


def load_pair(data_set, pair, feature):
    if data_set == "demo":
        return StudyTask(*load_demo()[pair[0]], *load_demo()[pair[1]])
    task = load_task(data_set, pair, feature)
    if data_set != "pie":
        return task
    return select_rows(task, task.source_labels < N_PIE_SUBJECTS, task.truth < N_PIE_SUBJECTS)


def rate_source(task, qds):
    """Return the accuracy of auto in percent, and then the value of each single criterion."""
    method = domainpath.make_method("auto")
    method.fit_domains(task.source, task.source_labels, task.target, class_embeddings=task.class_embeddings)
    table, shift = method.assess(task.target), measure_shift(task.source, task.source_labels, task.target)
    accuracy = 100 * np.mean(table["guess"] == task.truth)
    return accuracy, table["confidence"].mean(), shift["score"], -shift["distance"], qds


def add_label_noise(task):
    rng, labels = np.random.default_rng(0), task.source_labels
    is_noisy = rng.random(len(labels)) < NOISY_LABEL_FRACTION
    return task._replace(source_labels=np.where(is_noisy, rng.permutation(labels), labels))


def compute_losses(ratings):
    """Return the loss of each criterion, and last that of a random source. Tied sources are averaged."""
    accuracies, *criteria = np.transpose(ratings)
    chosen = [accuracies[values == values.max()].mean() for values in criteria]
    chosen.append(accuracies[rank_sources(criteria[0], criteria[1], -criteria[2])[0]])
    return accuracies.max() - np.array([*chosen, accuracies.mean()])


def evaluate_set(data_set, feature):
    """Return the mean losses over the targets: with the labels as they are, and with a noisy best source."""
    arrays, losses = load_domains(data_set, feature), []
    domains, qds = list(arrays), measure_qds([rows for rows, _ in arrays.values()])["symmetric"]
    for target_index, target in enumerate(domains):
        indices = [index for index in range(len(domains)) if index != target_index]
        tasks = [load_pair(data_set, (domains[index], target), feature) for index in indices]
        ratings = [
            rate_source(task, value) for task, value in zip(tasks, qds[indices, target_index], strict=True)
        ]
        clean_losses, best = compute_losses(ratings), np.argmax([rating[0] for rating in ratings])
        ratings[best] = rate_source(add_label_noise(tasks[best]), ratings[best][-1])
        losses.append((clean_losses, compute_losses(ratings)))
    return np.mean(losses, axis=0)


def print_losses(title, names, losses):
    rows = dict(zip(names, losses, strict=True)) | {"mean": losses.mean(axis=0)}
    columns = (*CRITERIA, "a random source")
    print_table(
        title,
        [
            {"set": name} | {column: f"{loss:.1f}" for column, loss in zip(columns, row, strict=True)}
            for name, row in rows.items()
        ],
    )


def print_held_out_choices(names, losses):
    """For each set, choose the criterion with the lowest mean loss on the other sets."""
    keys = np.array([SETS[name][0] for name in names])
    choices = [losses[keys != key, : len(CRITERIA)].mean(axis=0).argmin() for key in keys]
    listed = "; ".join(f"{name}: {CRITERIA[choice]}" for name, choice in zip(names, choices, strict=True))
    mean_loss = losses[np.arange(len(keys)), choices].mean()
    print(f"\nChosen on the other sets alone, the criterion loses {mean_loss:.1f} on average ({listed}).")


def main():
    parser, keys = argparse.ArgumentParser(description=__doc__), sorted({key for key, _ in SETS.values()})
    parser.add_argument("--sets", nargs="+", choices=keys, default=keys, help="at least two")
    selected = parser.parse_args().sets
    names = [name for name, (key, _) in SETS.items() if key in selected]
    clean, noisy = np.stack([evaluate_set(*SETS[name]) for name in names], axis=1)
    print_losses("Points of accuracy lost against the best source", names, clean)
    print_held_out_choices(names, clean)
    print_losses("The same, with half of the best source's labels shuffled", names, noisy)


if __name__ == "__main__":
    main()
