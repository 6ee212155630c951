"""CPU time of our dense solvers against scikit-learn and POT, on one thread (docs/solvers.md).

A solver of our own is kept only if it is at least twice as fast as the library's.
"""

import time
from functools import partial

import numpy as np
import ot
from scipy.io import loadmat
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from timing import DATA, print_table

from domainpath.adaptation.procrustes import (
    N_SINKHORN_STEPS,
    SOURCE_MARGINAL,
    _solve_transport,
    compute_match_temperature,
)
from domainpath.solvers.discriminant import fit_discriminants
from domainpath.solvers.subspaces import fit_pls
from domainpath.solvers.svm import fit_svm

N_REPEATS = 2
N_PLS_COMPONENTS = 20
SHRINKAGES = [0.01, 0.1, 1.0, 10.0]


def iter_datasets():
    """Yield a name, rows and class codes for each of the shapes that the methods fit."""
    rng = np.random.default_rng(0)
    surf = loadmat(DATA / "office_caltech_surf" / "amazon.mat")
    X, y = scale(normalize(surf["fts"], "l1")), surf["labels"].ravel() - 1
    trial = rng.permutation(len(X))[:200]
    yield "SURF, one trial", X[trial], y[trial]
    yield "SURF, amazon", X, y
    digits = loadmat(DATA / "usps_mnist" / "USPS_vs_MNIST.mat")
    yield "MNIST", scale(digits["X_tar"].T), digits["Y_tar"].ravel() - 1
    y = np.arange(1500) % 31
    mixing = rng.normal(size=(768, 768)) * np.arange(1, 769) ** -0.7
    yield (
        "simulated embeddings",
        (0.5 * rng.normal(size=(31, 768))[y] + rng.normal(size=(1500, 768))) @ mixing.T,
        y,
    )


def make_comparisons(X, y):
    """Return, for each solver, our fit followed by each equivalent scikit-learn fit."""
    n_classes = y.max() + 1
    return {
        "linear SVM": [
            lambda: fit_svm(X, y, 1),
            lambda: LinearSVC(dual=True, random_state=0).fit(X, y),
            lambda: LinearSVC(dual=False).fit(X, y),
        ],
        "LDA, 4 shrinkages": [
            lambda: fit_discriminants(X, y, n_classes, SHRINKAGES),
            lambda: [LinearDiscriminantAnalysis("lsqr", s / (1 + s)).fit(X, y) for s in SHRINKAGES],
        ],
        "PLS": [
            lambda: fit_pls(X, y, N_PLS_COMPONENTS),
            lambda: PLSRegression(N_PLS_COMPONENTS, scale=False).fit(X, np.eye(n_classes)[y]),
        ],
    }


def solve_transport_with_pot(similarities):
    best, ones = similarities.max(axis=1, keepdims=True), np.ones(len(similarities), np.float32)
    costs = np.minimum((best - similarities) / compute_match_temperature(best), 40)
    relaxation = (np.inf, SOURCE_MARGINAL / (1 - SOURCE_MARGINAL))
    plan = ot.unbalanced.sinkhorn_knopp_unbalanced(
        ones, ones, costs, 1, relaxation, numItermax=N_SINKHORN_STEPS, stopThr=0
    )
    return plan / plan.sum(axis=1, keepdims=True)


def compare_transports():
    """Yield a table row for each batch size of the rotation's search."""
    for size in 200, 700, 1000:
        first, second = (normalize(X) for X in np.random.default_rng(0).normal(size=(2, size, 20)))
        similarities = (first @ second.T).astype(np.float32)
        ours, peer = (
            min(measure_cpu_time(partial(solve, similarities.copy())) for _ in range(20))
            for solve in (_solve_transport, solve_transport_with_pot)
        )
        shape = f"{size} x {size}"
        yield {
            "solver": "Sinkhorn",
            "data": "simulated",
            "shape": shape,
            "CPU s": ours,
            "speedup": peer / ours,
        }


def measure_cpu_time(fit):
    start = time.process_time()
    fit()
    return time.process_time() - start


def main():
    rows = list(compare_transports())
    for name, X, y in iter_datasets():
        for solver, fits in make_comparisons(normalize(X).astype(np.float32), y.astype(int)).items():
            ours, *peers = np.min([[measure_cpu_time(fit) for fit in fits] for _ in range(N_REPEATS)], axis=0)
            shape = "{} x {}".format(*X.shape)
            rows.append(
                {"solver": solver, "data": name, "shape": shape, "CPU s": ours, "speedup": min(peers) / ours}
            )
    print_table("Speedup over the library's fastest solver", sorted(rows, key=lambda row: row["solver"]))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
