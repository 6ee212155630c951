"""The tasks on which the weights of ``auto`` are fitted and scored.

Scenario tasks are the five scenarios on whole pairs. Random tasks add what users' data can look like:
few-shot sources, small targets, few classes, no shift, and later rows of classes that the target lacked.
"""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from extra_sets import EXTRA_DOMAINS
from PIL import Image
from scipy.ndimage import rotate
from sklearn.datasets import load_digits, make_moons
from study_data import (
    DOMAINS,
    PHOTO_SETS,
    POOR_CAMERA_PAIRS,
    StudyTask,
    list_pairs,
    load_poor_camera_task,
    load_task,
    select_rows,
    split_task_classes,
)

from domainpath.adaptation.task import sum_by_class
from domainpath.datasets.demo import _simulate_camera
from domainpath.evaluation.scenarios import SCENARIOS, Scenario, draw_scenario
from domainpath.features import feature_class
from domainpath.features.extract import extract_items
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import rank_within_class, sample_indices, sample_labelled_indices

# Sets that share images are held out together.
GROUPS = {"office31": "office", "officecaltech": "office", "surf": "office"}
GROUPS |= {"office31_camera": "office", "pacs_camera": "pacs"}
# Each extra set is held out with one of the four main groups, so that four refits suffice.
GROUPS |= {"icons": "office", "cifar": "office", "aerial": "pacs", "pets": "pacs"}
GROUPS |= {"produce": "grocery", "signs": "grocery", "waste": "plants", "clothing": "plants"}
SCENARIO_SEEDS = {
    "office31": 6,
    "pacs": 12,
    "grocery": 4,
    "plants": 4,
    "surf": 12,
    "pie": 2,
    "digits": 2,
    "simulated": 50,
    "cameras": 12,
} | dict.fromkeys(EXTRA_DOMAINS, 6)
RANDOM_TASK_COUNTS = dict.fromkeys([*DOMAINS, "simulated"], 60) | {
    "officecaltech": 30,
    "simulated": 240,
    "cameras": 40,
    **dict.fromkeys(EXTRA_DOMAINS, 30),
}
# Weak features show what an accuracy between chance and 70% looks like, which the networks' rarely have.
WEAK_FEATURES, WEAK_FEATURE_SETS = ("surf", "colour"), ("office31", "pacs", "grocery", "plants")
MAX_ROWS, MAX_PIXEL_ROWS, LATER_ROW_COUNT = 500, 1700, 40


class TaskKey(NamedTuple):
    """``scenario`` is a key of ``SCENARIOS`` or of ``OTHER_DRAWS``."""

    data_set: str
    feature: str
    scenario: str
    seed: int

    def get_group(self):
        return GROUPS.get(self.data_set, self.data_set)


def list_task_keys():
    """Return the key of every task."""
    keys = []
    for data_set, count in RANDOM_TASK_COUNTS.items():
        draws = [(name, seed) for name in SCENARIOS for seed in range(SCENARIO_SEEDS.get(data_set, 0))]
        draws += [("random", seed) for seed in range(count)]
        draws += [("few_classes", seed) for seed in range(count // 2)]
        draws += [("narrow", seed) for seed in range(count if data_set == "simulated" else count // 3)]
        draws += [("mislabelled", seed) for seed in range(count // 6)]
        draws += [("unrelated", seed) for seed in range(count // 3)]
        if data_set in PHOTO_SETS:
            keys += [TaskKey(data_set, "siglip2", "mixed", seed) for seed in range(count // 2)]
            draws += [(name, seed) for name in ("degraded", "displaced") for seed in range(count * 2 // 3)]
            # With unknown classes too, a displaced class cannot be told from an unknown one.
            draws = [(name, seed) for name, seed in draws if name != "displaced" or seed % 5 in (0, 3)]
            draws += [("offset", seed) for seed in range(count // 4)]
        if data_set == "office31":
            draws += [("published_split", seed) for seed in range(6)] + [
                ("random_split", seed) for seed in range(24)
            ]
        features = ("siglip2", "dinov2") if data_set in PHOTO_SETS else ("own",)
        keys += [TaskKey(data_set, feature, *draw) for feature in features for draw in draws]
    for data_set, feature in product(POOR_CAMERA_PAIRS, ("siglip2", "dinov2")):
        counts = dict.fromkeys(SCENARIOS, 4) | {"random": 50, "few_classes": 10}
        keys += [TaskKey(data_set, feature, name, seed) for name in counts for seed in range(counts[name])]
    for data_set, feature in product(WEAK_FEATURE_SETS, WEAK_FEATURES):
        counts = dict.fromkeys(SCENARIOS, 2) | {"random": 20, "subset": 50}
        keys += [TaskKey(data_set, feature, name, seed) for name in counts for seed in range(counts[name])]
    return keys


def _simulate_clusters(rng):
    """Gaussian classes that each move in their own direction, plus a common offset."""
    n_classes, width = rng.integers(3, 15), rng.choice([2, 4, 8, 24, 48, 64, 128])
    separation = rng.uniform(3, 12) / np.sqrt(width)
    means, labels = separation * rng.normal(size=(n_classes, width)), np.arange(60 * n_classes) % n_classes
    shift, offset = separation * rng.choice([0, 0.3, 0.5, 0.9]), separation * rng.choice([0, 0, 0.5, 2, 10])
    moved = means + shift * rng.normal(size=means.shape) + offset * rng.normal(size=width)
    source, target = (centres[labels] + rng.normal(size=(len(labels), width)) for centres in (means, moved))
    return source, labels, target, labels


def _simulate_moons(rng):
    """Classes that are not convex, and a third beside them."""
    draw = partial(make_moons, 400, noise=rng.uniform(0.05, 0.2))
    domains = []
    for rows, labels in (draw(random_state=seed) for seed in rng.integers(2**31, size=2)):
        domains += [np.vstack([rows, rng.normal([2, 1.5], 0.2, (200, 2))]), np.append(labels, [2] * 200)]
    return domains


def _simulate_tilt(rng):
    """scikit-learn's digits, of which the target's half is rotated."""
    rows, labels = load_digits(return_X_y=True)
    first, second = np.array_split(rng.permutation(len(rows)), 2)
    tilted = rotate(
        rows[second].reshape(-1, 8, 8), rng.choice([0, 10, 25]), axes=(1, 2), reshape=False, order=1
    )
    return rows[first], labels[first], tilted.reshape(-1, 64), labels[second]


def _simulate_cameras(rng):
    """The pixels of scikit-learn's digits through two random cameras of the demo's kind."""
    digits, feature, arrays = load_digits(), feature_class("pixels")(size=16), []
    for indices in np.split(rng.permutation(len(digits.target))[:600], 2):
        camera = rng.uniform((10, 180, -15, -0.25, 0.8, 0.5, 0, 1), (60, 250, 15, 0.25, 1, 1.6, 0.5, 6))
        images = [Image.fromarray(_simulate_camera(digit, camera, rng)) for digit in digits.images[indices]]
        arrays += [np.concatenate(list(extract_items(feature, images))), digits.target[indices]]
    return StudyTask(*arrays)


def _draw_pair(key, rng, same_domain_probability=0.2):
    """Return the closed-set task of a random pair, or of two halves of one domain."""
    if key.data_set in POOR_CAMERA_PAIRS:
        return load_poor_camera_task(key.data_set, key.feature)
    if key.data_set == "cameras":
        return _simulate_cameras(rng)
    if key.data_set == "simulated":
        simulate = rng.choice([_simulate_clusters, _simulate_moons, _simulate_tilt], p=[0.65, 0.1, 0.25])
        source, labels, target, truth = simulate(rng)
        return StudyTask(source.astype(np.float32), labels, target.astype(np.float32), truth)
    pair = rng.permutation(DOMAINS[key.data_set])[:2].tolist()
    if key.data_set in ("grocery", "icons", "cifar"):  # the first domain is too small a target
        pair = DOMAINS[key.data_set]
    if rng.random() > same_domain_probability:
        return load_task(key.data_set, pair, key.feature)
    task = load_task(key.data_set, [pair[1]] * 2, key.feature)
    in_source = rank_within_class(task.truth, rng) % 2 == 0
    return select_rows(task, in_source, ~in_source)


def _select_classes(task, classes):
    return select_rows(task, np.isin(task.source_labels, classes), np.isin(task.truth, classes))


def _draw_random_task(key):
    rng = np.random.default_rng([key.seed, *key.data_set.encode()])
    task = _draw_pair(key, rng)
    classes = rng.permutation(np.unique(task.source_labels))
    classes = classes[: round(np.exp(rng.uniform(np.log(3), np.log(2 * len(classes)))))]
    task = _select_classes(task, classes)
    scenario = Scenario(
        min(rng.choice([0, 0, 10, 30, 50]), 100 * (len(classes) - 2) // len(classes)),
        rng.choice([0, 0, 0, 0, 30, 50, 80, 99]),
        rng.choice([1, 1, 0.1]),
    )
    draw = draw_scenario(scenario, task.source_labels, task.truth, key.seed)
    shots = rng.choice([1, 3, 10, MAX_ROWS, MAX_ROWS, MAX_ROWS])
    in_source = draw.source_mask & (rank_within_class(task.source_labels, rng) < shots)
    source_rows = sample_labelled_indices(np.where(in_source, task.source_labels, -1), MAX_ROWS, rng)
    candidates = rng.permutation(np.flatnonzero(draw.target_mask))
    size = rng.choice([1, 5, 15, 40, 100, MAX_ROWS, MAX_ROWS, MAX_ROWS, MAX_ROWS, MAX_ROWS])
    target_rows = candidates[: min(size, max(1, len(candidates) * 9 // 10))]
    later = rng.permutation(np.setdiff1d(np.arange(len(task.truth)), target_rows))[:LATER_ROW_COUNT]
    # Later rows come from every class of the pair, including those that neither domain had.
    whole = _draw_pair(key, np.random.default_rng([key.seed, *key.data_set.encode()]))
    novel = rng.permutation(np.flatnonzero(~np.isin(whole.truth, classes)))[: LATER_ROW_COUNT // 4]
    later_rows = np.concatenate([task.target[later], whole.target[novel]])
    return (
        select_rows(task, source_rows, target_rows),
        later_rows,
        np.append(task.truth[later], whole.truth[novel]),
    )


def _draw_few_classes(key):
    rng = np.random.default_rng([key.seed, 1, *key.data_set.encode()])
    task = _draw_pair(key, rng)
    in_target = np.isin(task.truth, rng.permutation(np.unique(task.truth))[: key.seed % 3 + 1])
    target_rows = rng.permutation(np.flatnonzero(in_target))[: rng.choice([10, 25, 50, 150, MAX_ROWS])]
    later = rng.permutation(np.flatnonzero(~in_target))[: LATER_ROW_COUNT // 4]
    source_rows = sample_labelled_indices(task.source_labels, MAX_ROWS, rng)
    return select_rows(task, source_rows, target_rows), task.target[later], task.truth[later]


def _draw_subset_task(key):
    """One of the five scenarios on a few of the classes, which a weak feature can still tell apart."""
    rng = np.random.default_rng([key.seed, 8, *key.data_set.encode(), *key.feature.encode()])
    task = _draw_pair(key, rng, same_domain_probability=0.6)
    classes = rng.permutation(np.unique(task.source_labels))[: rng.choice([4, 6, 10, 16])]
    task = _select_classes(task, classes)
    draw = draw_scenario(list(SCENARIOS.values())[key.seed % 5], task.source_labels, task.truth, key.seed)
    return select_rows(task, draw.source_mask, draw.target_mask), task.target[:0], task.truth[:0]


def _draw_class_split(key):
    """Office-31's split into 10 shared, 10 source-only and 11 target-only classes."""
    task = load_task(key.data_set, list_pairs(key.data_set)[key.seed % 6], key.feature)
    task = split_task_classes(task, (10, 10, 11), key.seed if key.scenario == "random_split" else None)
    return task, task.target[:0], task.truth[:0]


def _draw_degraded_task(key):
    """A harder task than the set offers: similar classes, weak class signals, noise and clutter.

    In a "displaced" task, each class also moves in its own direction, with less noise and clutter.
    """
    is_displaced = key.scenario == "displaced"
    rng = np.random.default_rng([key.seed, 5 if is_displaced else 2, *key.data_set.encode()])
    task = _draw_pair(key, rng)
    n_classes, n_rows = task.source_labels.max() + 1, len(task.truth)
    means = sum_by_class(task.target, task.truth, n_classes) / np.bincount(task.truth)[:, None]
    signal, residuals = means[task.truth] - means.mean(axis=0), task.target - means[task.truth]
    attenuation = rng.uniform(0, rng.uniform(0.3, 0.9), n_classes)[task.truth, None]
    clutter = rng.uniform(0, rng.uniform(0, 1), (n_rows, 1)) * signal[rng.permutation(n_rows)]
    noise = rng.uniform(0, 1.2) * residuals[rng.permutation(n_rows)]
    if is_displaced:
        offsets = normalize_rows(residuals[rng.integers(n_rows, size=n_classes)])
        offsets *= np.linalg.norm(signal, axis=1).mean() * rng.uniform(0, rng.uniform(0.5, 2), (n_classes, 1))
        attenuation, clutter, noise = 0.7 * attenuation, 0.3 * clutter, 0.5 * noise + offsets[task.truth]
    task = task._replace(target=(task.target - attenuation * signal + clutter + noise).astype(np.float32))
    distances = np.linalg.norm(means - means[rng.integers(n_classes)], axis=1)
    classes = np.argsort(distances)[: rng.choice([5, 7, 12, 20, 30])]
    task = _select_classes(task, classes)
    draw = draw_scenario(list(SCENARIOS.values())[key.seed % 5], task.source_labels, task.truth, key.seed)
    source_rows = sample_labelled_indices(
        np.where(draw.source_mask, task.source_labels, -1), MAX_ROWS // 2, rng
    )
    task = select_rows(task, source_rows, rng.permutation(np.flatnonzero(draw.target_mask))[:MAX_ROWS])
    return task, task.target[:0], task.truth[:0]


def _draw_offset_task(key):
    """The whole target moves towards one class, which attracts most of the unadapted predictions."""
    rng = np.random.default_rng([key.seed, 6, *key.data_set.encode()])
    task = _draw_degraded_task(key._replace(seed=2000 + key.seed))[0]
    offset = task.source[task.source_labels == task.source_labels[0]].mean(axis=0) - task.source.mean(axis=0)
    return (
        task._replace(target=task.target + np.float32(rng.uniform(0.5, 2)) * offset),
        task.target[:0],
        task.truth[:0],
    )


def _draw_narrow_task(key):
    """A target that says little about later rows: a few rows of any class, or one known class."""
    rng = np.random.default_rng([key.seed, 3, *key.data_set.encode()])
    task = _draw_pair(key, rng)
    classes = rng.permutation(np.unique(task.source_labels))[: rng.choice([4, 8, 16])]
    known, rows = (
        classes[: max(2, len(classes) * 3 // 5)],
        rng.permutation(np.flatnonzero(np.isin(task.truth, classes))),
    )
    later, rows = np.split(rows, [LATER_ROW_COUNT // 2])
    size = rng.choice([1, 1, 1, 2, 5, 100, 100])
    rows = (
        rows[task.truth[rows] == task.truth[rows][np.isin(task.truth[rows], known)][0]] if size > 5 else rows
    )
    source_labels = np.where(np.isin(task.source_labels, known), task.source_labels, -1)
    narrow = select_rows(task, sample_labelled_indices(source_labels, MAX_ROWS // 3, rng), rows[:size])
    return narrow, task.target[later], task.truth[later]


def _draw_mixed_task(key):
    """Some classes have a name and no images. In a third of the tasks, the others have codes as names."""
    rng = np.random.default_rng([key.seed, 4, *key.data_set.encode()])
    if key.seed % 2:
        task = _draw_degraded_task(key._replace(seed=1000 + key.seed))[0]
    else:
        task = draw_task(key._replace(scenario=list(SCENARIOS)[key.seed % 5]))[0]
    classes, embeddings = rng.permutation(np.unique(task.source_labels)), task.class_embeddings.copy()
    with_images = classes[max(1, int(rng.uniform(0, 0.5) * len(classes))) :]
    if key.seed % 3 == 0:
        noise = rng.normal(size=embeddings[with_images].shape) * embeddings[classes].std(axis=0)
        embeddings[with_images] = embeddings[classes].mean(axis=0) + noise
    source_labels = np.where(np.isin(task.source_labels, with_images), task.source_labels, -1)
    source_rows = sample_labelled_indices(source_labels, MAX_ROWS // 2, rng)
    task = select_rows(task, source_rows, sample_indices(len(task.truth), MAX_ROWS, rng))
    return task._replace(class_embeddings=embeddings), task.target[:0], task.truth[:0]


def _draw_mislabelled_task(key):
    """Some or all of the source's labels are shuffled."""
    rng = np.random.default_rng([key.seed, 7, *key.data_set.encode()])
    task, later_rows, later_truth = _draw_random_task(key._replace(seed=3000 + key.seed))
    labels = task.source_labels.copy()
    rows = np.flatnonzero(rng.random(len(labels)) < rng.choice([0.3, 1, 1]))
    if len(labels) >= 3 * len(np.unique(labels)):  # with fewer rows, nothing could reveal the errors
        labels[rows] = labels[rng.permutation(rows)]
    return task._replace(source_labels=labels), later_rows, later_truth


def _draw_unrelated_task(key):
    """The domains share no class, as when the wrong directory is the source."""
    rng = np.random.default_rng([key.seed, 9, *key.data_set.encode()])
    task = _draw_pair(key, rng)
    classes = rng.permutation(np.unique(task.source_labels))[: rng.choice([6, 10, 20])]
    known, unknown = np.array_split(classes, 2)
    source_labels = np.where(np.isin(task.source_labels, known), task.source_labels, -1)
    target_rows = rng.permutation(np.flatnonzero(np.isin(task.truth, unknown)))[:MAX_ROWS]
    task = select_rows(task, sample_labelled_indices(source_labels, MAX_ROWS, rng), target_rows)
    return task, task.target[:0], task.truth[:0]


OTHER_DRAWS = {
    "unrelated": _draw_unrelated_task,
    "mislabelled": _draw_mislabelled_task,
    "subset": _draw_subset_task,
    "offset": _draw_offset_task,
    "narrow": _draw_narrow_task,
    "mixed": _draw_mixed_task,
    "degraded": _draw_degraded_task,
    "displaced": _draw_degraded_task,
    "random": _draw_random_task,
    "few_classes": _draw_few_classes,
    "published_split": _draw_class_split,
    "random_split": _draw_class_split,
}


def draw_task(key):
    """Return a ``StudyTask``, and rows that arrive after the fit with their class codes."""
    if key.scenario in OTHER_DRAWS:
        return OTHER_DRAWS[key.scenario](key)
    if key.data_set not in DOMAINS:
        task = _draw_pair(key, np.random.default_rng([key.seed, *key.scenario.encode()]))
        scenario = SCENARIOS[key.scenario if task.truth.max() > 2 else "closed"]
        draw = draw_scenario(scenario, task.source_labels, task.truth, key.seed)
        return select_rows(task, draw.source_mask, draw.target_mask), task.target[:0], task.truth[:0]
    pairs, rng = list_pairs(key.data_set), np.random.default_rng(key.seed)
    task = load_task(key.data_set, pairs[7 * key.seed % len(pairs)], key.feature)
    source_rows = sample_labelled_indices(task.source_labels, MAX_PIXEL_ROWS, rng)
    task = select_rows(task, source_rows, sample_indices(len(task.truth), MAX_PIXEL_ROWS, rng))
    draw = draw_scenario(SCENARIOS[key.scenario], task.source_labels, task.truth, key.seed)
    return select_rows(task, draw.source_mask, draw.target_mask), task.target[:0], task.truth[:0]
