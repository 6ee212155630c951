"""K-SVD: the time to reach the peers' reconstruction errors, on one thread.

Each peer runs for more and more passes, and the same OMP scores every dictionary. The runs that no
other run beats in both time and error set the target errors; the table shows the middle one and the lowest.
All get the same type, but dictlearn always computes in float64.
"""

import time
from itertools import islice

import numpy as np
from bench_omp import compute_relative_error
from PIL import Image
from scipy.io import loadmat
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d
from sparse_peers import call_peer, time_dictionary_learners
from threadpoolctl import threadpool_limits
from timing import DATA, measure_min_time, print_table

from domainpath import ksvd, omp
from domainpath.solvers.sparse.ksvd import MAX_ITER, iter_ksvd


def iter_cases():
    counts = loadmat(DATA / "office_caltech_surf" / "caltech10.mat")["fts"]
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    yield (
        "Caltech histograms",
        (frequencies - frequencies.mean(axis=0)) / frequencies.std(axis=0),
        np.float32,
        128,
        15,
    )
    faces = [Image.open(path).convert("L") for path in sorted(DATA.glob("pie32/*/*.jpg"))[::8]]
    yield "PIE faces", np.reshape(faces, (len(faces), -1)) / 255, np.float64, 80, 8
    grey = load_sample_image("china.jpg").mean(axis=2) / 255
    patches = extract_patches_2d(grey, (8, 8), max_patches=10000, random_state=0).reshape(-1, 64)
    yield "image patches", patches - patches.mean(axis=1, keepdims=True), np.float32, 200, 6


def find_pareto_front(runs):
    """Keep the (seconds, error, name) with a lower error than every faster run."""
    front = []
    for run in sorted(runs):
        if not front or run[1] < front[-1][1]:
            front.append(run)
    return front


def measure_time_to_error(target_error, X, n_atoms, n_nonzero):
    """Return the seconds until the error is at most ``target_error``, or infinity."""
    start = time.perf_counter()
    steps = iter_ksvd(X, n_atoms, n_nonzero, np.random.default_rng(0))
    reached = any(step.error <= target_error for step in islice(steps, MAX_ITER))
    return time.perf_counter() - start if reached else np.inf


def compare_solvers(name, X, dtype, n_atoms, n_nonzero):
    X = np.ascontiguousarray(X, dtype)

    def score_dictionary(atoms):
        return compute_relative_error(X, omp(X, atoms, n_nonzero), atoms)

    curves = call_peer(time_dictionary_learners, 1, X, n_atoms, n_nonzero)
    front = find_pareto_front(
        (seconds, score_dictionary(D), f"{peer}, {passes} passes") for peer, passes, seconds, D in curves
    )
    default_run = (
        measure_min_time(lambda: ksvd(X, n_atoms, n_nonzero), repeats=1),
        score_dictionary(ksvd(X, n_atoms, n_nonzero)),
    )
    for seconds, target_error, peer in front[len(front) // 2], front[-1]:
        ours = min(measure_time_to_error(target_error, X, n_atoms, n_nonzero) for _ in range(2))
        yield {
            "data, atoms, sparsity": f"{name} {len(X)} x {X.shape[1]} {X.dtype}, {n_atoms}, {n_nonzero}",
            "error": target_error,
            "fastest peer": peer,
            "peer s": seconds,
            "ours s": ours,
            "speed-up": seconds / ours,
            "default ksvd s": default_run[0],
            "its error": default_run[1],
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table(
            "K-SVD, time to the peers' error",
            [row for case in iter_cases() for row in compare_solvers(*case)],
        )
