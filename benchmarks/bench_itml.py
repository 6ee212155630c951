"""Linear ITML beside metric-learn's, on 2,400 cross-domain pairs of 800-bin histograms.

Both get the same rows, pairs, bounds and slack, in float64 on one thread. metric-learn needs many
minutes to converge, so it stops after some sweeps, and ours is timed to an objective at least as low.
Our time includes the kernel matrix and the mapping back to the features.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from threadpoolctl import threadpool_limits
from timing import DATA, get_peer_interpreter, measure_min_time, print_table

from domainpath.methods.symm import Symm
from domainpath.solvers.metric import itml
from domainpath.solvers.metric.constraints import sample_balanced_indices
from domainpath.solvers.metric.kernels import LINEAR, compute_kernel, fit_span
from domainpath.utils.arrays import normalize_rows

N_PAIRS = 2400
TOLERANCES = 0.5 ** np.arange(15)


def load_office_caltech():
    files = (loadmat(DATA / "office_caltech_surf" / f"{name}.mat") for name in ("webcam", "dslr"))
    return [(file["fts"], file["labels"].ravel()) for file in files]


def load_office31():
    file = loadmat(DATA / "office31_surf" / "input_asymmetri_transform.mat")
    return [(file[f"X{side}"], file[f"y{side}"].ravel()) for side in "AB"]


def make_problem(domains):
    """Sample 8 source and 3 target rows of each class, and cross-domain pairs of them."""
    rng = np.random.default_rng(0)
    rows, labels = [], []
    for (X, y), count in zip(domains, (8, 3), strict=True):
        indices = sample_balanced_indices(y, count * len(np.unique(y)), rng)
        rows.append(normalize_rows(X[indices].astype(np.float64)))
        labels.append(y[indices])
    same = labels[0][:, None] == labels[1]
    pairs = rng.permutation(np.argwhere(np.ones_like(same)))[:N_PAIRS]
    X = np.concatenate(rows)
    bounds = (2 - 2 * (X @ X.T).min()) * np.array([Symm.near, Symm.far])
    return {"X": X, "pairs": pairs + (0, len(same)), "similar": same[tuple(pairs.T)], "bounds": bounds}


def compute_objective(W, X, pairs, similar, bounds):
    """Compute ITML's objective, with the smallest slack that makes W feasible."""
    differences = X[pairs[:, 0]] - X[pairs[:, 1]]
    ratios = np.sum(differences @ W * differences, axis=1) / np.where(similar, *bounds)
    gains, violated = np.linalg.eigvalsh(W), ratios[(ratios > 1) == similar]
    return float(np.sum(gains - np.log(gains) - 1) + Symm.slack * np.sum(violated - np.log(violated) - 1))


def solve_with_domainpath(tolerance, X, pairs, similar, bounds):
    Z, _, basis = fit_span(X, compute_kernel(X, X, LINEAR), LINEAR)
    solution = itml.solve_itml(
        Z, pairs, similar, *bounds, Symm.slack, tolerance, 10**6, np.random.default_rng(0)
    )
    return basis @ solution.axes, solution.gains


def compute_our_matrix(tolerance, task):
    basis, gains = solve_with_domainpath(tolerance, **task)
    return np.eye(len(basis)) + basis * (gains - 1) @ basis.T


def solve_with_metric_learn(task, sweeps, tolerance=1e-3):
    python = get_peer_interpreter("metric-learn", ["metric-learn==0.7.0", "scikit-learn<1.6"])
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory, "problem.npz"), **task, slack=Symm.slack, sweeps=sweeps, tolerance=tolerance)
        script = Path(__file__).with_name("metric_learn_itml.py")
        subprocess.run([python, "-W", "ignore", script, directory], check=True, env=one_thread)
        return dict(np.load(Path(directory, "solution.npz")))


def compare_solvers(name, task, sweeps):
    peer_solution = solve_with_metric_learn(task, sweeps)
    peer_objective = compute_objective(peer_solution["W"], **task)
    tolerance = next(
        t for t in TOLERANCES if compute_objective(compute_our_matrix(t, task), **task) <= peer_objective
    )
    seconds = measure_min_time(partial(solve_with_domainpath, tolerance, **task), repeats=3)
    return {
        "rows": name,
        "metric-learn: sweeps": int(peer_solution["sweeps"]),
        "its objective": peer_objective,
        "its s": float(peer_solution["seconds"]),
        "our objective": compute_objective(compute_our_matrix(tolerance, task), **task),
        "our s": seconds,
        "speed-up": float(peer_solution["seconds"] / seconds),
        "objective at our default tolerance": compute_objective(
            compute_our_matrix(Symm.tolerance, task), **task
        ),
        "s to that": measure_min_time(partial(solve_with_domainpath, Symm.tolerance, **task), repeats=3),
    }


if __name__ == "__main__":
    small, large = make_problem(load_office_caltech()), make_problem(load_office31())
    # The best case for metric-learn: the same problem in as few columns as rows.
    reduced = {**small, "X": np.linalg.qr(small["X"].T, mode="r").T}
    with threadpool_limits(1):
        table = [
            compare_solvers("Office-Caltech, 110 x 800", small, 20),
            compare_solvers("Office-31, 341 x 800", large, 20),
            compare_solvers("Office-Caltech, first reduced to 110 x 110", reduced, 200),
        ]
    print_table("ITML on 2,400 cross-domain pairs, one thread", table)
