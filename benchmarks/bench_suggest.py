"""``suggest`` against scikit-activeml's strategies, on the same features and with ``auto`` as the classifier.

Usage: ``python benchmarks/bench_suggest.py [accuracy] [speed]``; by default, both.
"""

import sys
import warnings

import numpy as np
from skactiveml import pool
from skactiveml.base import SkactivemlClassifier
from study_suggestions import compute_curve, load_sampled_task
from timing import measure_min_time, print_table

from domainpath.diagnostics.drift import check_drift, fit_reference
from domainpath.diagnostics.groups import group_rows
from domainpath.diagnostics.suggestions import suggest_rows
from domainpath.methods.auto import Auto
from domainpath.utils.arrays import normalize_rows


class PrefitClassifier(SkactivemlClassifier):
    """Adapts a fitted model to scikit-activeml: ``get_probabilities`` gives those of the unlabelled rows."""

    def __init__(
        self, get_probabilities=None, classes=None, missing_label=-1, cost_matrix=None, random_state=0
    ):
        super().__init__(classes, missing_label, cost_matrix, random_state)
        self.get_probabilities = get_probabilities

    def fit(self, X, y, sample_weight=None):
        self._validate_data(X, y, sample_weight)
        return self

    def predict_proba(self, X):
        probabilities = self.get_probabilities()
        assert len(probabilities) == len(X)
        return probabilities


def make_peer_strategy(name, model_argument=None, **settings):
    """Wrap a scikit-activeml strategy for ``compute_learning_curve``. It is given unit rows."""

    def query_rows(state, count):
        model = PrefitClassifier(
            lambda: Auto().set_records(state.records).compute_probabilities(state.target[state.given == -1]),
            state.records["classifier"]["classes"],
        )
        strategy = getattr(pool, name)(missing_label=-1, random_state=state.seed, **settings)
        arguments = {model_argument: model} if model_argument else {}
        return strategy.query(normalize_rows(state.target), state.given, batch_size=count, **arguments)

    return query_rows


STRATEGIES = {
    "suggest": "suggest",
    "margin": make_peer_strategy("UncertaintySampling", "clf", method="margin_sampling"),
    "Clue": make_peer_strategy("Clue", "estimator"),
    "Falcun": make_peer_strategy("Falcun", "clf"),
    "TypiClust": make_peer_strategy("TypiClust"),
    "MaxHerding": make_peer_strategy("MaxHerding"),
}


def compare_accuracy():
    tasks = {name: load_sampled_task(name) for name in ("office31", "grocery")}
    rows = [
        {"strategy": title}
        | {name: compute_curve(task, strategy=strategy)[-1] for name, task in tasks.items()}
        for title, strategy in STRATEGIES.items()
    ]
    print_table("Accuracy after 5% of the target is labelled in five rounds", rows)


def measure_seconds(source, source_labels, X, labels):
    auto, answered = Auto(use_target_labels=True), labels >= 0
    seconds = {"whole fit": measure_min_time(lambda: auto.fit_domains(source, source_labels, X, labels), 1)}
    probabilities, reference = auto.predict_proba(X), fit_reference(X)
    guess, confidence = np.where(answered, labels, probabilities.argmax(axis=1)), probabilities.max(axis=1)
    clue = pool.Clue(missing_label=-1, random_state=0)
    model = PrefitClassifier(lambda: probabilities[~answered], auto.classes_)
    functions = {
        "suggest 24": lambda: suggest_rows(X, 24, guess, confidence, answered=answered),
        "Clue 24": lambda: clue.query(X, labels, model, batch_size=24),
        "groups": lambda: group_rows(X, X),
        "drift reference": lambda: fit_reference(X),
        "drift test": lambda: check_drift(reference, X),
    }
    return seconds | {title: measure_min_time(function, 1) for title, function in functions.items()}


def compare_speed():
    source, source_labels, shop, truth, _ = load_sampled_task("grocery")
    rows, rng = [], np.random.default_rng(0)
    for n_rows in (10_000, 100_000):
        indices = rng.integers(len(shop), size=n_rows)
        X = shop[indices] + shop.std() / 2 * rng.standard_normal((n_rows, shop.shape[1]), np.float32)
        labels = np.where(rng.random(n_rows) < 0.05, truth[indices], -1)
        rows.append({"rows": n_rows} | measure_seconds(source, source_labels, X, labels))
    print_table("Seconds, on noisy copies of Grocery's shop photos with 5% labelled", rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="skactiveml")
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": compare_accuracy, "speed": compare_speed}[part]()
