"""The benchmark sets as arrays, for the accuracy studies.

Embeddings are extracted on first use, into DOMAINPATH_FEATURES or else results/cache/studies.
"""

import os
import random
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from extra_sets import EXTRA_DOMAINS, fetch_extra_images
from poor_camera import simulate_poor_camera
from timing import DATA

from domainpath.datasets import BENCHMARKS, add_benchmark_columns, get_class_order
from domainpath.detection.loading import read_domain
from domainpath.features import feature_class
from domainpath.features.base import TrainableFeature
from domainpath.features.extract import extract_items
from domainpath.io.domain import Domain

CACHE_DIRECTORY = Path(os.environ.get("DOMAINPATH_FEATURES", "results/cache/studies"))
BENCHMARK_NAMES = {
    "office31": "office31_images",
    "officecaltech": "office_caltech_images",
    "pacs": "pacs",
    "grocery": "grocery",
    "plants": "plants",
    "surf": "office_caltech_surf",
    "pie": "pie32",
    "digits": "usps_mnist",
}
DOMAINS = {name: tuple(BENCHMARKS[key].domains) for name, key in BENCHMARK_NAMES.items()} | EXTRA_DOMAINS
PHOTO_SETS = ("office31", "pacs", "grocery", "plants", "officecaltech", *EXTRA_DOMAINS)
# Pairs whose target is seen through a simulated poor camera: set, source, target, and the camera's side.
POOR_CAMERA_PAIRS = {
    "office31_camera": ("office31", "amazon", "dslr", 48),
    "pacs_camera": ("pacs", "photo", "art_painting", 64),
}
# Larger classes are sampled with a fixed seed.
MAX_IMAGES_PER_CLASS = {"amazon": 40, "caltech": 40, "shop": 15} | dict.fromkeys(DOMAINS["pacs"], 60)


class StudyTask(NamedTuple):
    """``truth`` holds the target's class codes. ``class_embeddings`` is zero for a class that is unknown."""

    source: np.ndarray
    source_labels: np.ndarray
    target: np.ndarray
    truth: np.ndarray
    class_embeddings: np.ndarray | None = None


def _extract_rows(name, paths, fitted_state=None):
    feature = feature_class(name)()
    return feature.encode_items(list(extract_items(feature, paths)), fitted_state or {})


def _load_cached(file_name, compute_arrays):
    file = CACHE_DIRECTORY / file_name
    if not file.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        np.savez(file, **compute_arrays())
    with np.load(file) as arrays:
        return dict(arrays)


def _sample_images(data_set, domain):
    """Return the paths and the labels of a domain's images."""
    if data_set in EXTRA_DOMAINS:
        return fetch_extra_images(data_set, domain)
    benchmark = BENCHMARK_NAMES[data_set]
    paths_by_class, rng = {}, random.Random(0)
    for path in sorted((DATA / benchmark / BENCHMARKS[benchmark].domains[domain]["path"]).rglob("*")):
        if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
            paths_by_class.setdefault(path.parent.name, []).append(path)
    limit = MAX_IMAGES_PER_CLASS.get(domain, np.inf)
    samples = (
        sorted(rng.sample(paths, limit)) if len(paths) > limit else paths for paths in paths_by_class.values()
    )
    paths = [path for sample in samples for path in sample]
    return paths, [path.parent.name for path in paths]


@cache
def _fit_feature(data_set, name):
    """Return the fitted state, such as a codebook, of a feature on the set's last domain."""
    if not isinstance(feature := feature_class(name)(), TrainableFeature):
        return {}
    paths = _sample_images(data_set, DOMAINS[data_set][-1])[0]
    sample = [paths[index] for index in feature.sample_training_indices(len(paths))]
    return feature.fit_state(list(extract_items(feature, sample)))


def _load_embeddings(data_set, domain, feature):
    def compute_arrays():
        paths, labels = _sample_images(data_set, domain)
        rows = _extract_rows(feature, paths, _fit_feature(data_set, feature))
        return {"rows": rows, "label": labels, "path": list(map(str, paths))}

    return _load_cached(f"{data_set}_{feature}_{domain}.npz", compute_arrays)


def load_image_paths(data_set, domain, feature="dinov2"):
    """Return the path of each row of ``load_rows``."""
    return [Path(path) for path in _load_embeddings(data_set, domain, feature)["path"]]


@cache
def load_pie_index():
    """Return the table of PIE's images, with each one's pose and illumination."""
    paths = sorted(path.relative_to(DATA / "pie32").as_posix() for path in DATA.glob("pie32/*/*.jpg"))
    table = add_benchmark_columns({"path": paths}, Domain(path=".", benchmark="pie32"))
    return {column: np.array(values) for column, values in table.items()}


def _compute_pie_arrays(pose):
    index = load_pie_index()
    paths = [DATA / "pie32" / path for path in index["path"][index["pose"] == pose]]
    return {"rows": _extract_rows("pixels", paths), "label": [path.parent.name for path in paths]}


@cache
def list_class_names(data_set, feature="siglip2"):
    """Return the class names of a photo set, in the order of its published open-set splits."""
    labels = _load_embeddings(data_set, DOMAINS[data_set][0], feature)["label"]
    return get_class_order(BENCHMARK_NAMES.get(data_set), set(labels.tolist()))


@cache
def load_rows(data_set, domain, feature="siglip2"):
    """Return a domain's float32 rows and class codes. ``feature`` applies to ``PHOTO_SETS`` only."""
    if data_set in PHOTO_SETS:
        arrays, names = _load_embeddings(data_set, domain, feature), list_class_names(data_set, feature)
        return arrays["rows"].astype(np.float32), np.array([names.index(name) for name in arrays["label"]])
    if data_set == "pie":
        rows, labels = _load_cached(f"pie_pixels_{domain}.npz", lambda: _compute_pie_arrays(domain)).values()
    else:
        settings = Domain(**BENCHMARKS[BENCHMARK_NAMES[data_set]].domains[domain])
        file = read_domain(DATA / BENCHMARK_NAMES[data_set] / settings.path, settings)
        rows, labels = file.X, file.table["label"]
    return rows.astype(np.float32), np.unique(labels, return_inverse=True)[1]


@cache
def load_class_embeddings(data_set):
    """Return SigLIP2's embedding of each class name of a photo set, by class code."""
    names = list_class_names(data_set)

    def compute_arrays():
        return {"names": names, "text": feature_class("siglip2")().embed_classes(dict.fromkeys(names, ""))}

    arrays = _load_cached(f"text_{data_set}.npz", compute_arrays)
    return arrays["text"][[arrays["names"].tolist().index(name) for name in names]]


def list_pairs(data_set):
    """Return the (source, target) pairs that a set is scored on."""
    pairs = list(permutations(DOMAINS[data_set], 2))
    return pairs[:1] if data_set in ("grocery", "plants", "pets", "icons", "cifar") else pairs


def load_task(data_set, pair, feature="siglip2"):
    """Return the closed-set task of a pair, with class embeddings if the feature has a text encoder."""
    has_text = data_set in PHOTO_SETS and feature == "siglip2"
    source, target = (load_rows(data_set, domain, feature) for domain in pair)
    return StudyTask(*source, *target, load_class_embeddings(data_set) if has_text else None)


@cache
def load_poor_camera_task(name, feature):
    """Return the closed-set task of one of ``POOR_CAMERA_PAIRS``."""
    data_set, source, target, side = POOR_CAMERA_PAIRS[name]

    def compute_arrays():
        rng = np.random.default_rng(0)
        images = [
            simulate_poor_camera(path, side, rng) for path in load_image_paths(data_set, target, feature)
        ]
        items = list(extract_items(feature_class(feature)(), images))
        indices = [index for index, item in enumerate(items) if not isinstance(item, str)]  # some are blank
        return {"rows": np.concatenate([items[index] for index in indices]), "indices": indices}

    rows, indices = _load_cached(f"{name}_{feature}.npz", compute_arrays).values()
    task = load_task(data_set, (source, target), feature)
    return task._replace(target=rows, truth=task.truth[indices])


def select_rows(task, source_rows=slice(None), target_rows=slice(None)):
    """Return the task on some rows. A class that leaves the source loses its embedding too."""
    labels, embeddings = task.source_labels[source_rows], task.class_embeddings
    if embeddings is not None:
        embeddings = embeddings * np.isin(np.arange(len(embeddings)), labels)[:, None]
    return StudyTask(
        task.source[source_rows], labels, task.target[target_rows], task.truth[target_rows], embeddings
    )


def split_task_classes(task, split, seed=None):
    """Keep ``split`` = (shared, source-only, target-only) classes; a ``seed`` shuffles their order."""
    n_classes = task.source_labels.max() + 1
    ranks = np.arange(n_classes) if seed is None else np.random.default_rng(seed).permutation(n_classes)
    shared, known, end = np.cumsum(split)
    in_target = (ranks < shared) | ((ranks >= known) & (ranks < end))
    return select_rows(task, (ranks < known)[task.source_labels], in_target[task.truth])


def reveal_labels(labels, indices):
    """Return ``labels`` with -1 everywhere but at ``indices``."""
    revealed = np.full(len(labels), -1)
    revealed[indices] = labels[indices]
    return revealed
