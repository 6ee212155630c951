"""Runs SPAMS, dictlearn and scikit-learn in their own environment, for bench_omp and bench_ksvd."""

import os
import pickle
import subprocess
import sys
import time
import warnings

import numpy as np
from timing import get_peer_interpreter, measure_min_time

REQUIREMENTS = ["spams-bin==2.6.14", "dictlearn==1.0.0", "numba", "scikit-learn"]
PASSES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# A learner gets no more passes once a run has taken this many seconds.
TIME_LIMIT_SECONDS = 0.7


def call_peer(function, threads, *arguments):
    """Call one of the functions below in a new process of the peers' environment."""
    process = subprocess.run(
        [get_peer_interpreter("sparse", REQUIREMENTS), __file__],
        input=pickle.dumps((function.__name__, threads, *arguments)),
        stdout=subprocess.PIPE,
        env={**os.environ, "OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)},
        check=True,
    )
    return pickle.loads(process.stdout)


def time_spams_omp(threads, X, atoms, n_nonzero):
    """Return seconds and codes. The transposes are SPAMS's own column order, so it copies nothing."""
    import spams

    def run_omp():
        return spams.omp(X.T, atoms.T, L=n_nonzero, numThreads=threads)

    return measure_min_time(run_omp), run_omp().T


def time_dictionary_learners(threads, X, n_atoms, n_nonzero):
    """Return (learner, passes over the data, seconds, dictionary) for increasing numbers of passes."""
    import dictlearn
    import spams
    from sklearn.decomposition import MiniBatchDictionaryLearning

    def make_spams_learner(batch):
        options = {"K": n_atoms, "mode": 3, "lambda1": n_nonzero, "numThreads": threads, "verbose": False}
        return lambda passes: (
            spams.trainDL(X.T, batchsize=batch, iter=-(-passes * len(X) // batch), **options).T
        )

    def make_estimator_learner(cls, **options):
        return lambda passes: cls(n_atoms, max_iter=passes, random_state=0, **options).fit(X).components_

    learners = {
        **{f"SPAMS, batch {batch}": make_spams_learner(batch) for batch in (64, 256, 512)},
        "dictlearn": make_estimator_learner(dictlearn.DictionaryLearning, n_nonzero_coefs=n_nonzero),
        "scikit-learn": make_estimator_learner(
            MiniBatchDictionaryLearning, alpha=0.1 * np.linalg.norm(X, axis=1).mean(), fit_algorithm="cd"
        ),
    }
    dictlearn.DictionaryLearning(4, n_nonzero_coefs=2, max_iter=1).fit(X[:20])  # compiles
    points = []
    for name, learner in learners.items():
        for passes in PASSES:
            start = time.perf_counter()
            atoms = learner(passes)
            points.append((name, passes, time.perf_counter() - start, atoms))
            if points[-1][2] > TIME_LIMIT_SECONDS:
                break
    return points


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, *arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](*arguments), sys.stdout.buffer)
