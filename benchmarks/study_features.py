"""The accuracy that int8 costs a network, against float32, on seeded samples of real images.

python benchmarks/study_features.py [siglip2 | dinov2 | dinov2_base] [images per target]

Both precisions embed the source and the target. With the default of 600 images, it takes about 15 minutes.
"""

import os
import sys

import numpy as np
from timing import DATA, print_table

from domainpath.datasets import BENCHMARKS
from domainpath.detection.loading import list_domain
from domainpath.features import feature_class
from domainpath.features.extract import extract_items
from domainpath.io.domain import Domain
from domainpath.utils.arrays import normalize_rows, softmax

PAIRS = {"plants": ("lab", "field"), "grocery": ("catalog", "shop")}
LOGIT_SCALE = 100  # about SigLIP 2's own


def sample_domain(benchmark, domain, count):
    """Return the paths and labels of up to ``count`` images."""
    keys = BENCHMARKS[benchmark].domains[domain]
    listing = list_domain(DATA / benchmark / keys["path"], Domain(benchmark=benchmark, **keys))
    indices = np.random.default_rng(0).permutation(len(listing.table["path"]))[:count]
    return [listing.root / listing.table["path"][i] for i in indices], np.array(listing.table["label"])[
        indices
    ]


def embed_images(feature, paths):
    return normalize_rows(np.concatenate(list(extract_items(feature, paths, os.process_cpu_count()))))


def score_feature(feature, source, target):
    """Return the target's rows, and two scores of each classifier in percent.

    The mean probability of the true class is less noisy than the accuracy.
    """
    source_rows, target_rows = (embed_images(feature, paths) for paths, _ in (source, target))
    classes = np.unique(source[1])
    classifiers = {"class mean": normalize_rows((classes[:, None] == source[1]) @ source_rows)}
    if feature.has_text_encoder():
        classifiers["zero-shot"] = feature.embed_classes(dict.fromkeys(classes.tolist(), ""))
    scores, is_true_class = {}, target[1][:, None] == classes
    for name, prototypes in classifiers.items():
        probabilities = softmax(LOGIT_SCALE * target_rows @ prototypes.T)
        scores[f"{name}, accuracy"] = 100 * float(np.mean(classes[probabilities.argmax(axis=1)] == target[1]))
        scores[f"{name}, true class"] = 100 * float(probabilities[is_true_class].mean())
    return target_rows, scores


def compare_precisions(feature_type, count):
    for benchmark, pair in PAIRS.items():
        source, target = (sample_domain(benchmark, domain, count) for domain in pair)
        results = {p: score_feature(feature_type(precision=p), source, target) for p in ("float32", "int8")}
        for precision, (rows, scores) in results.items():
            cosine = float((rows * results["float32"][0]).sum(axis=1).mean())
            yield {"set": benchmark, "precision": precision, "cosine to float32": cosine, **scores}


if __name__ == "__main__":
    name, count = sys.argv[1] if sys.argv[1:] else "siglip2", int(sys.argv[2]) if sys.argv[2:] else 600
    print_table(name, list(compare_precisions(feature_class(name), count)))
