"""``selftrain`` and ``auto`` beside skada's shallow adapters: accuracy, and seconds to fit and predict.

Everyone gets the same rows and threads. skada's get roots and per-domain z-scores first, untimed, the
settings that suited them on development pairs, and two classifiers each. Its search picks an adapter
without target labels, on one split and with the quicker classifier.
"""

import warnings
from functools import partial

import numpy as np
import skada
from skada.metrics import PredictionEntropyScorer
from skada.model_selection import SourceTargetShuffleSplit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from study_data import load_rows
from threadpoolctl import threadpool_limits
from timing import measure_min_time, print_table

from domainpath import make_method

PAIRS = [
    ("surf", "amazon", "caltech"),
    ("surf", "caltech", "webcam"),
    ("pie", "c07", "c29"),
    ("digits", "mnist", "usps"),
]
ADAPTERS = {
    "CORAL": skada.CORALAdapter,
    "subspace alignment": lambda: skada.SubspaceAlignmentAdapter(n_components=100, random_state=0),
    "exact transport": skada.OTMappingAdapter,
    "linear transport": lambda: skada.LinearOTMappingAdapter(reg=1.0),
}
CLASSIFIERS = {"RBF SVM": SVC, "logistic": lambda: LogisticRegression(C=0.01)}
OURS = {
    "selftrain": lambda: make_method("selftrain"),
    "auto": lambda: make_method("auto"),
}


def measure_prediction(predict, truth):
    predictions = []
    seconds = measure_min_time(lambda: predictions.append(predict()), repeats=2)
    return 100 * float(np.mean(predictions[0] == truth)), seconds


def list_contenders(source, labels, target):
    y = np.concatenate([labels, np.full(len(target), -1)])
    domains = np.repeat([1, -1], [len(source), len(target)])
    raw = np.concatenate([source, target])
    X = np.concatenate([scale(np.sqrt(rows, dtype=np.float64)) for rows in (source, target)]).astype(
        np.float32
    )

    def fit_predict(model, rows):
        return model.fit(rows, y, sample_domain=domains).predict(
            rows[domains < 0], sample_domain=domains[domains < 0]
        )

    def compute_entropy_score(adapter):
        model = skada.make_da_pipeline(adapter(), CLASSIFIERS["logistic"]())
        splits = SourceTargetShuffleSplit(n_splits=1, test_size=0.3, random_state=0)
        results = cross_validate(
            model,
            X,
            y,
            params={"sample_domain": domains},
            cv=splits,
            scoring=PredictionEntropyScorer(),
            error_score="raise",
        )
        return results["test_score"].mean()

    def run_peer(adapter, classifier):
        return fit_predict(skada.make_da_pipeline(adapter(), classifier()), X)

    def search_adapters():
        return run_peer(max(ADAPTERS.values(), key=compute_entropy_score), CLASSIFIERS["logistic"])

    peers = {
        f"skada: {a}, {c}": partial(run_peer, ADAPTERS[a], CLASSIFIERS[c])
        for a in ADAPTERS
        for c in CLASSIFIERS
    }
    ours = {name: partial(fit_predict, make(), raw) for name, make in OURS.items()}
    return {**peers, "skada: chosen by prediction entropy": search_adapters, **ours}


def main():
    warnings.simplefilter("ignore")
    results = {}
    for name, first, second in PAIRS:
        (source, labels), (target, truth) = load_rows(name, first), load_rows(name, second)
        for title, predict in list_contenders(source, labels, target).items():
            results.setdefault(title, []).append(measure_prediction(predict, truth))
    rows = [
        {"method": title}
        | {
            f"{a} to {b}": f"{right:.1f}% in {took:.2f} s"
            for (_, a, b), (right, took) in zip(PAIRS, runs, strict=True)
        }
        | {"mean accuracy": np.mean(runs, axis=0)[0], "seconds in all": np.sum(runs, axis=0)[1]}
        for title, runs in results.items()
    ]
    print_table("Adaptation without target labels", rows)


if __name__ == "__main__":
    # One thread each. On more, skada slows down, as the thread pools of its libraries compete.
    with threadpool_limits(1):
        main()
