"""Codebook and histograms against scikit-learn's KMeans as usually called, in float32 on one thread."""

import time

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits
from timing import DATA, print_table

from domainpath.features.codebook import KEYPOINT_COLUMNS
from domainpath.features.rootsift import RootSift
from domainpath.features.surf import Surf

# feature, domain, images to learn from, images to encode
CASES = [
    (Surf(), "amazon", 250, 900),
    (Surf(n_words=100), "webcam", 200, 290),
    (Surf(n_words=2000), "Caltech", 100, 400),
    (RootSift(n_words=400), "Caltech", 100, 200),
]


def run_domainpath(feature, items, fit_count):
    state = feature.fit_state(items[:fit_count])
    feature.encode_items(items, state)
    return state["words"]


def run_scikit_learn(feature, items, fit_count):
    sets = [item[:, KEYPOINT_COLUMNS:] for item in items]
    model = KMeans(feature.n_words, random_state=0).fit(np.concatenate(sets[:fit_count]))
    # scikit-learn is fastest with one call for all images.
    nearest = np.split(model.predict(np.concatenate(sets)), np.cumsum([len(rows) for rows in sets])[:-1])
    np.array([np.bincount(words, minlength=feature.n_words) / max(len(words), 1) for words in nearest])
    return model.cluster_centers_


def compute_distortion(items, words):
    descriptors = np.concatenate(items)[:, KEYPOINT_COLUMNS:]
    return float(np.mean(pairwise_distances_argmin_min(descriptors, words)[1] ** 2))


def compare_case(feature, domain, fit_count, encode_count):
    paths = sorted((DATA / "office_caltech_images" / domain).glob("*/*.jpg"))
    items = [
        feature.prepare_image(Image.open(p))
        for p in np.random.default_rng(1).permutation(paths)[:encode_count]
    ]
    seconds, fitted, unseen = {}, {}, {}
    for run in run_domainpath, run_scikit_learn:
        run(type(feature)(n_words=2), items[:5], 5)  # compiles and imports
        start = time.perf_counter()
        words = run(feature, items, fit_count)
        seconds[run] = time.perf_counter() - start
        fitted[run], unseen[run] = (
            compute_distortion(items[:fit_count], words),
            compute_distortion(items[fit_count:], words),
        )
    return {
        "descriptors": f"{sum(map(len, items[:fit_count]))} {type(feature).__name__} of {domain}",
        "words": feature.n_words,
        "distortion, ours / theirs": fitted[run_domainpath] / fitted[run_scikit_learn],
        "on unseen images": unseen[run_domainpath] / unseen[run_scikit_learn],
        "scikit-learn, s": seconds[run_scikit_learn],
        "ours, s": seconds[run_domainpath],
        "speed-up": seconds[run_scikit_learn] / seconds[run_domainpath],
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table("Codebook and histograms", [compare_case(*case) for case in CASES])
