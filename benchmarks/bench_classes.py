"""Peak memory, input included, and processor time of ``auto`` on many classes of simulated rows."""

import resource
import time

import numpy as np
from timing import print_table

from domainpath import make_method
from domainpath.utils.arrays import iter_blocks

N_CLASSES, N_ROWS, WIDTH = 5000, 100_000, 384


def simulate_domain(means, labels, rng):
    X = rng.standard_normal((len(labels), WIDTH), np.float32)
    for block in iter_blocks(len(X)):
        X[block] += means[labels[block]]
    return X


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    means, labels = rng.standard_normal((N_CLASSES, WIDTH), np.float32), np.arange(N_ROWS) % N_CLASSES
    source, target = simulate_domain(means, labels, rng), simulate_domain(means + 0.5, labels, rng)
    model, rows = make_method("auto"), []
    steps = {
        "fit": lambda: model.fit_domains(source, labels, target).classifier_["choice"][-1],
        "predict": lambda: f"{np.mean(model.predict(target) == labels):.1%} right",
        "assess": lambda: f"{np.mean(model.assess(target).label == labels):.1%} right",
    }
    for name, step in steps.items():
        start, result = time.process_time(), step()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        rows.append({"step": name, "result": result, "seconds": time.process_time() - start, "peak GB": peak})
    print_table(f"{N_CLASSES:,} classes, and {N_ROWS:,} rows of {WIDTH} columns in each domain", rows)
