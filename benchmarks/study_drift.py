"""How often the drift test raises the alarm on batches of 40 (docs/drift.md).

Each target is split at random, five times, into rows that the reference is made from and held-out ones.
The corrupted frames are simulated from held-out photos. Their DINOv2 features are extracted on first use.
"""

from collections import defaultdict
from functools import cache

import numpy as np
from PIL import Image, ImageFilter
from study_data import CACHE_DIRECTORY, DOMAINS, load_image_paths, load_rows
from timing import print_table

from domainpath import make_method
from domainpath.diagnostics.drift import check_drift, fit_reference
from domainpath.features import feature_class
from domainpath.features.extract import extract_items

BATCH_SIZE, N_CORRUPTED, N_SPLITS, N_BATCHES = 40, 48, 5, 8
# Blur as a fraction of the image's side, gain, and the deviation of noise in grey levels.
CORRUPTIONS = {
    "dark": (0, 0.03, 0),
    "blur": (0.02, 1, 0),
    "noise": (0, 1, 110),
    "dark blur": (0.015, 0.15, 0),
    "black": (0, 0, 0),
}
HEAVY_CORRUPTIONS = {
    "black with sensor noise": (0, 0, 4),
    "heavy blur": (0.15, 1, 0),
    "heavy noise": (0, 1, 600),
}
# Data set, source, target, and the feature and corruptions of its photos.
TARGETS = [
    ("office31", "amazon", "webcam", "dinov2", CORRUPTIONS | HEAVY_CORRUPTIONS),
    ("office31", "webcam", "amazon", "dinov2", CORRUPTIONS),
    ("grocery", "catalog", "shop", "dinov2", CORRUPTIONS),
    ("pacs", "photo", "art_painting", "dinov2", CORRUPTIONS),
    ("office31", "dslr", "webcam", "surf", CORRUPTIONS | HEAVY_CORRUPTIONS),
    ("office31", "dslr", "webcam", "pixels", CORRUPTIONS | HEAVY_CORRUPTIONS),
    ("surf", "caltech", "amazon", None, {}),
    ("pie", "c05", "c27", None, {}),
    ("digits", "usps", "mnist", None, {}),
]


def corrupt_image(path, blur, gain, noise, rng):
    image = Image.open(path).convert("RGB")
    image.thumbnail((320, 320))
    values = gain * np.asarray(image.filter(ImageFilter.GaussianBlur(blur * max(image.size))), float)
    return Image.fromarray(rng.normal(values, noise).clip(0, 255).round().astype(np.uint8))


@cache
def make_encoder(data_set, domain, feature_name):
    feature = feature_class(feature_name)()
    state = (
        feature.fit_state(list(extract_items(feature, load_image_paths(data_set, domain)[::8])))
        if feature_name == "surf"
        else {}
    )
    return lambda images: feature.encode_items(list(extract_items(feature, images)), state)


def load_cached(key, compute_rows):
    file = CACHE_DIRECTORY / "drift" / f"{key}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, compute_rows())
    return np.load(file)


def load_feature_rows(data_set, domain, feature_name, codebook_domain):
    X, y = load_rows(data_set, domain, "dinov2")
    if feature_name in (None, "dinov2"):
        return X, y
    return load_cached(
        f"{feature_name} {domain}",
        lambda: make_encoder(data_set, codebook_domain, feature_name)(load_image_paths(data_set, domain)),
    ), y


def make_changed_batches(data_set, source, target, feature_name, corruptions, rows):
    """Return the rows and classes of each other camera and each corruption."""
    X, y = load_rows(data_set, target, "dinov2")
    batches = {}
    if feature_name in (None, "dinov2") and data_set != "grocery":
        batches = {
            f"camera {other}": load_rows(data_set, other, "dinov2")
            for other in DOMAINS[data_set]
            if other != target
        }
    if data_set == "digits":
        batches["inverted"] = X.max() - X[rows], y[rows]
    for change, parameters in corruptions.items():

        def compute_rows(parameters=parameters):
            rng, paths = np.random.default_rng(0), load_image_paths(data_set, target)
            return make_encoder(data_set, source, feature_name)(
                [corrupt_image(paths[row], *parameters, rng) for row in rows]
            )

        batches[change] = load_cached(f"{feature_name} {target} {change}", compute_rows), y[rows]
    return batches


def sample_batch(rows, rng):
    return rng.permutation(rows)[:BATCH_SIZE]


def main():
    table, missed = [], defaultdict(list)
    for data_set, source, target, feature_name, corruptions in TARGETS:
        (A, labels), (X, y) = (
            load_feature_rows(data_set, domain, feature_name, source) for domain in (source, target)
        )
        corrupted = np.random.default_rng(0).permutation(len(X))[:N_CORRUPTED]
        changed, alarms = (
            make_changed_batches(data_set, source, target, feature_name, corruptions, corrupted),
            defaultdict(list),
        )
        title = f"{data_set} {target} {feature_name or ''}".strip()
        model = make_method("auto").fit_domains(A, labels, np.delete(X, corrupted, axis=0))
        before = model.score(X, y)
        is_harmful = {change: before - model.score(B, truth) >= 0.2 for change, (B, truth) in changed.items()}
        for seed in range(N_SPLITS):
            rng = np.random.default_rng(100 + seed)
            held_out = np.union1d(np.flatnonzero(rng.random(len(X)) < 0.3), corrupted)
            reference = fit_reference(np.delete(X, held_out, axis=0), seed)
            alarms["held out"] += [
                check_drift(reference, X[sample_batch(held_out, rng)]).alarm for _ in range(5 * N_BATCHES)
            ]
            for code in np.unique(y[held_out]):
                alarms["one class"].append(
                    check_drift(reference, X[sample_batch(held_out[y[held_out] == code], rng)]).alarm
                )
            for change, (B, _) in changed.items():
                raised = [
                    check_drift(reference, B[sample_batch(len(B), rng)]).alarm for _ in range(N_BATCHES)
                ]
                alarms["accuracy fell 20 points" if is_harmful[change] else "changed, fell less"] += raised
                if is_harmful[change]:
                    missed[title, change] += raised
        columns = ("accuracy fell 20 points", "changed, fell less", "held out", "one class")
        table.append({"target": title} | {key: (sum(alarms[key]), len(alarms[key])) for key in columns})
    table.append({"target": "all"} | {key: np.sum([row[key] for row in table], axis=0) for key in columns})
    print_table("Alarms", [row | {key: "{} of {}".format(*row[key]) for key in columns} for row in table])
    for (title, change), raised in missed.items():
        if not all(raised):
            print(f"Missed: {title}, {change}: {len(raised) - sum(raised)} of {len(raised)}")


if __name__ == "__main__":
    main()
