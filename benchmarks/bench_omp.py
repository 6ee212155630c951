"""OMP against SPAMS at equal precision and threads, and against its own two matrix products.

The signals are random. SPAMS selects atoms by a slightly costlier rule than plain OMP's (order-recursive
matching pursuit), so its error is a little lower; ours are scikit-learn's codes.
"""

import time
from itertools import product

import numpy as np
from sparse_peers import call_peer, time_spams_omp
from threadpoolctl import threadpool_limits
from timing import measure_min_time, print_table

from domainpath import omp
from domainpath.utils.arrays import normalize_rows

# rows, features, atoms, atoms in a code
SHAPES = [
    (1123, 800, 128, 15),
    (2000, 1024, 300, 40),
    (20000, 64, 256, 8),
    (5000, 384, 100, 20),
    (4000, 144, 600, 12),
]


def compute_relative_error(X, codes, atoms):
    return float(np.linalg.norm(X - codes @ atoms) / np.linalg.norm(X))


def compare_solvers(threads, dtype, n_rows, n_features, n_atoms, n_nonzero):
    rng = np.random.default_rng(0)
    X, atoms = (
        rng.standard_normal((n_rows, n_features), dtype),
        normalize_rows(rng.standard_normal((n_atoms, n_features), dtype)),
    )
    for _ in range(10):  # in some processes SPAMS returns empty float32 codes, in no time
        their_time, their_codes = call_peer(time_spams_omp, threads, X, atoms, n_nonzero)
        if compute_relative_error(X, their_codes, atoms) < 0.999:
            break
    time.sleep(0.5)  # BLAS's threads spin for a while after a product, which would penalize us alone
    with threadpool_limits(threads):
        our_time = measure_min_time(lambda: omp(X, atoms, n_nonzero))
        our_codes = omp(X, atoms, n_nonzero)
        product_time = measure_min_time(lambda: (X @ atoms.T, atoms @ atoms.T))
    return {
        "rows x features, atoms, sparsity": f"{n_rows} x {n_features}, {n_atoms}, {n_nonzero}",
        "type": dtype.__name__,
        "SPAMS ms": 1e3 * their_time,
        "ours ms": 1e3 * our_time,
        "speed-up": their_time / our_time,
        "ours / products": our_time / product_time,
        "SPAMS error": compute_relative_error(X, their_codes, atoms),
        "our error": compute_relative_error(X, our_codes, atoms),
    }


if __name__ == "__main__":
    for threads in 1, 2:
        rows = [
            compare_solvers(threads, dtype, *shape)
            for shape, dtype in product(SHAPES, (np.float32, np.float64))
        ]
        print_table(f"OMP, {threads} thread{'s' * (threads > 1)}", rows)
