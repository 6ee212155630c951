"""Run metric-learn's ITML in its own environment, from problem.npz to solution.npz in a directory."""

import sys
import time
from pathlib import Path

import numpy as np
from metric_learn import ITML

directory = Path(sys.argv[1])
problem = np.load(directory / "problem.npz")
pairs, signs = problem["X"][problem["pairs"]], np.where(problem["similar"], 1, -1)
model = ITML(gamma=float(problem["slack"]), max_iter=int(problem["sweeps"]), tol=float(problem["tolerance"]))
start = time.perf_counter()
model.fit(pairs, signs, bounds=problem["bounds"])
seconds = time.perf_counter() - start
np.savez(
    directory / "solution.npz", W=model.get_mahalanobis_matrix(), seconds=seconds, sweeps=model.n_iter_ + 1
)
