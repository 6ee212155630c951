"""How the metric learners' time grows with the rows, on one thread and simulated data.

Ten classes in 128 columns; the target is linearly transformed and shifted, and a twentieth of it is labelled.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits
from timing import print_table

from domainpath import make_method

N_CLASSES, WIDTH, SIZES = 10, 128, (2000, 20_000)


def simulate_domains(n_rows):
    rng = np.random.default_rng(0)
    centres, labels = 0.4 * rng.normal(size=(N_CLASSES, WIDTH)), np.arange(n_rows) % N_CLASSES
    mixing = np.eye(WIDTH) + rng.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5
    source, target = (centres[labels] + rng.normal(size=(n_rows, WIDTH)) for _ in range(2))
    return source, target @ mixing + 1, labels


def measure_method(name, n_rows):
    """Return the seconds to fit, seconds to label the target, and the accuracy on its unlabelled rows."""
    source, target, labels = simulate_domains(n_rows)
    is_labelled = np.arange(n_rows) < n_rows // 20
    start = time.perf_counter()
    model = make_method(name).fit_domains(source, labels, target, np.where(is_labelled, labels, -1))
    fitted = time.perf_counter()
    accuracy = 100 * model.score(target[~is_labelled], labels[~is_labelled])
    return fitted - start, time.perf_counter() - fitted, accuracy


def make_table_row(name):
    measure_method(name, 200)  # compiles
    results = {n_rows: measure_method(name, n_rows) for n_rows in SIZES}
    small, large = (fit + label for fit, label, _ in results.values())
    cells = {
        f"{n_rows} rows: {title}": value
        for n_rows, values in results.items()
        for title, value in zip(("fit s", "label s", "accuracy"), values, strict=True)
    }
    return {"method": name, **cells, "growth": large / small}


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table(
            "Metric learners, ten times the rows",
            [make_table_row(name) for name in ("symm", "asymm", "itml_pooled")],
        )
