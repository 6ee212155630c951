"""Rebuilds the networks of ``auto``: ``python benchmarks/fit_weights.py``.

It writes src/domainpath/adaptation/weights.npz, fitted on every task; study_scenarios.py scores weights that
are fitted without the data set. Delete the cache's ``scores`` directory after changing a scorer.
"""

import pickle
import warnings
from itertools import compress
from typing import NamedTuple

import numpy as np
from calibration_tasks import TaskKey, draw_task, list_task_keys
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from study_data import CACHE_DIRECTORY, DOMAINS, POOR_CAMERA_PAIRS

from domainpath.adaptation.calibration import (
    compute_corrector_inputs,
    summarize_consistency,
    summarize_novelty,
)
from domainpath.adaptation.ensemble import (
    N_WEIGHTS,
    WEIGHT_SCALE,
    combine_scores,
    compute_gate_weights,
    make_ensemble,
    measure_task,
)
from domainpath.adaptation.evidence import Evidence, compute_evidence, measure_baselines
from domainpath.adaptation.scorers import ScorerDiagnostics, compute_scores, fit_scorers
from domainpath.adaptation.spaces import fit_spaces
from domainpath.adaptation.task import make_task
from domainpath.adaptation.weights import WEIGHTS_FILE, apply_network
from domainpath.evaluation.scenarios import SCENARIOS
from domainpath.methods.auto import Auto

GATE_UNITS, GATE_PENALTY, GATE_ROWS, GATE_RIVALS = 16, 2.5e-4, 40, 6
CALIBRATOR_ROWS, CORRECTOR_SEEDS = 50, 4
# The rate falls linearly over the epochs, which removes most of the dependence on the last batches.
LEARNING_RATE, N_EPOCHS = 0.006, 12
# The estimator averages networks that each leave out one of these groups of data sets.
CROSS_FITTED_GROUPS = ("office", "pacs", "grocery", "plants")
MIN_CALIBRATOR_ROWS = 10
# A task gives 2 * CALIBRATOR_ROWS rows, or this multiple. Unknown beside absent classes are the hardest case.
SCENARIO_WEIGHTS = {"random": 1, "few_classes": 1, "narrow": 1, "many_unknown": 5, "random_split": 5}
# Few tasks are rotated, so each gives this many times the rows.
ROTATED_WEIGHT = 5
# The factors of a row's weight, by its feature and its kind of task. Displaced classes teach the networks not
# to refuse a closed target under a large shift, and unrelated sources teach the opposite.
ROW_WEIGHTS = {"siglip2": 2.5, "dinov2": 2.5, "displaced": 4, "unrelated": 0.3}
# Of the rows that arrive after the fit, this fraction is trained on.
LATER_FRACTION = 0.4


class Training(NamedTuple):
    """A network's hidden units, L2 penalty, rows in an epoch, and the noise on its standardised inputs."""

    n_units: int
    penalty: float
    n_rows: int
    noise: float


# The corrector is small, or it would learn to recognise data sets by their summaries.
ESTIMATOR_TRAINING, CORRECTOR_TRAINING = Training(64, 0.05, 500_000, 0.15), Training(16, 1.0, 50_000, 0)


class ScoredTask(NamedTuple):
    """The scorers' output on a task.

    ``mode`` says what the source has: "images", "names", "both" or "mixed". ``batches`` holds the
    scores and the true class indices (-1 for unknown) of the fitted target, and then of any later rows.
    """

    key: TaskKey
    mode: str
    diagnostics: ScorerDiagnostics
    batches: list[tuple[dict[str, np.ndarray], np.ndarray]]


def score_task(key, modes=None):
    """Return a ``ScoredTask`` for each of ``modes``; by default, each that the task's feature allows."""
    study, later_rows, later_truth = draw_task(key)
    settings, rng, results = Auto(), np.random.default_rng(0), []
    n_restarts = settings.n_walks if key.scenario in SCENARIOS and key.data_set in ("pie", "digits") else 1
    modes = modes or (("images",) if study.class_embeddings is None else ("images", "both", "names"))
    for mode in ("mixed",) if key.scenario == "mixed" else modes:
        rows = slice(0 if mode == "names" else None)
        if mode != "both" or not results:  # "both" shares the spaces of "images"
            spaces = fit_spaces(
                study.source[rows],
                study.target,
                settings.n_components,
                None,
                n_restarts,
                settings.max_rows,
                rng,
            )
        embeddings = None if mode == "images" else study.class_embeddings
        task = make_task(study.source[rows], study.source_labels[rows], study.target, embeddings, rng)
        scorers, scores, diagnostics = fit_scorers(task, spaces, False, settings.n_rounds, rng)
        batches = [(scores, study.truth[spaces["aligned"]["rows"]])]
        if len(later_rows):
            batches.append((compute_scores(scorers, spaces, later_rows), later_truth))
        batches = [
            (scores, np.where(np.isin(truth, task.classes), np.searchsorted(task.classes, truth), -1))
            for scores, truth in batches
        ]
        results.append(ScoredTask(key, mode, diagnostics, batches))
    return results


def load_scored_tasks():
    """Return every ``ScoredTask``; each is computed once and cached."""
    (directory := CACHE_DIRECTORY / "scores").mkdir(parents=True, exist_ok=True)
    tasks = []
    for key in list_task_keys():
        file = directory / f"{'-'.join(map(str, key))}.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps([tuple(task) for task in score_task(key)]))
        tasks += [ScoredTask(*fields) for fields in pickle.loads(file.read_bytes())]
    return tasks


def _standardize_inputs(inputs):
    """Return clipped and standardised inputs, and a function that folds both steps into a ``Network``."""
    low, high = np.quantile(inputs[:: 1 + len(inputs) // 30_000], [0.001, 0.999], axis=0).astype(inputs.dtype)
    inputs = inputs.clip(low, high)
    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6

    def make_network(hidden_weights, hidden_bias, output_weights, output_bias):
        arrays = {
            "input_min": low,
            "input_max": high,
            "hidden_weights": hidden_weights / deviation[:, None],
            "hidden_bias": hidden_bias - mean / deviation @ hidden_weights,
            "output_weights": output_weights,
            "output_bias": output_bias,
        }
        return {name: array.astype(np.float32) for name, array in arrays.items()}

    return ((inputs - mean) / deviation).astype(np.float32), make_network


def make_gate_example(task):
    """Return a task's measurements, and each weight's logit of the strongest rivals less the true class's."""
    target_scores, differences = task.batches[0][0], []
    ensembles = [make_ensemble(weights, target_scores) for weights in np.eye(N_WEIGHTS)]
    for (scores, truth), n_rows in zip(task.batches, (GATE_ROWS, GATE_ROWS // 5), strict=False):
        rows = np.flatnonzero(truth >= 0)[:n_rows]
        scores, truth = {name: values[rows] for name, values in scores.items()}, truth[rows]
        logits = np.stack([combine_scores(ensemble, scores) for ensemble in ensembles])
        logits -= logits[:, np.arange(len(rows)), truth, None]
        logits[:, np.arange(len(rows)), truth] = -30  # the true class is no rival
        logits = np.pad(logits, ((0, 0), (0, 0), (0, GATE_RIVALS)), constant_values=-30)
        rivals = np.argsort(-logits.sum(axis=0), axis=1)[None, :, :GATE_RIVALS]
        differences.append(np.take_along_axis(logits, rivals, axis=2).transpose(0, 2, 1))
    return list(measure_task(target_scores, task.diagnostics).values()), np.concatenate(
        differences, 2, dtype="f4"
    )


def fit_gate(examples):
    """Minimise the cross-entropy of the ensemble's logits, plus an L2 penalty, with L-BFGS."""
    examples = [example for example in examples if example[1].size]
    inputs, make_network = _standardize_inputs(np.array([measurements for measurements, _ in examples]))
    differences = np.concatenate([rows for _, rows in examples], axis=2)
    counts = np.array([rows.shape[2] for _, rows in examples])
    shapes = [(inputs.shape[1], GATE_UNITS), (GATE_UNITS,), (GATE_UNITS, N_WEIGHTS), (N_WEIGHTS,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def unpack_parameters(vector):
        return [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]

    def compute_loss(vector):
        first, first_bias, second, second_bias = unpack_parameters(vector)
        hidden = np.maximum(inputs @ first + first_bias, 0)
        outputs = hidden @ second + second_bias
        weights = np.repeat(WEIGHT_SCALE * np.logaddexp(0, outputs.T, dtype="f4"), counts, axis=1)
        logits = np.maximum(np.einsum("wrn,wn->rn", differences, weights), -30)
        losses = np.logaddexp(0, logsumexp(logits, axis=0))
        by_row = np.einsum("wrn,rn->nw", differences, np.exp(np.maximum(logits - losses, -40)))
        by_output = (
            np.add.reduceat(by_row, counts.cumsum() - counts) * WEIGHT_SCALE * expit(outputs) / len(losses)
        )
        by_hidden = by_output @ second.T * (hidden > 0)
        gradients = [
            inputs.T @ by_hidden + 2 * GATE_PENALTY * first,
            by_hidden.sum(axis=0),
            hidden.T @ by_output + 2 * GATE_PENALTY * second,
            by_output.sum(axis=0),
        ]
        penalty = GATE_PENALTY * (np.square(first).sum() + np.square(second).sum())
        return losses.mean(dtype=float) + penalty, np.concatenate(
            [gradient.ravel() for gradient in gradients]
        )

    start = 0.1 * np.random.default_rng(0).normal(size=ends[-1])
    return make_network(
        *unpack_parameters(
            minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
        )
    )


def make_calibrator_example(task, gate):
    """For each batch, return the evidence of a sample of rows, and 0 (right), 1 (wrong) or 2 (unknown)."""
    scores = task.batches[0][0]
    ensemble = make_ensemble(compute_gate_weights(gate, scores, task.diagnostics), scores)
    baselines = measure_baselines(scores, combine_scores(ensemble, scores), task.diagnostics)
    n_rows = CALIBRATOR_ROWS * SCENARIO_WEIGHTS.get(task.key.scenario, 2)
    n_rows *= ROTATED_WEIGHT if task.diagnostics.rotated else 1
    later_fraction = 1 if task.key.scenario == "narrow" else LATER_FRACTION
    inputs, outcomes = [], []
    # The later rows of a "few_classes" task are all known, so they would bias the calibrator.
    for index, (scores, truth) in enumerate(task.batches[: 1 if task.key.scenario == "few_classes" else 2]):
        # The rows of a tiny target are repeated, or it would have no weight.
        count = (
            round(later_fraction * len(truth)) if index else np.clip(len(truth), MIN_CALIBRATOR_ROWS, n_rows)
        )
        rows = np.resize(np.random.default_rng(0).permutation(len(truth)), count)
        scores, truth = {name: values[rows] for name, values in scores.items()}, truth[rows]
        if len(truth):
            logits = combine_scores(ensemble, scores)
            inputs.append(Evidence(*map(np.float32, compute_evidence(baselines, scores, logits))))
            outcomes.append(np.where(truth < 0, 2, logits.argmax(axis=1) != truth))
    return inputs, outcomes


def _train_classifier(inputs, outcomes, weights, training, seed):
    """Train on rows that are drawn in proportion to ``weights``."""
    rng = np.random.default_rng(seed)
    classifier = MLPClassifier(
        (training.n_units,),
        alpha=training.penalty,
        batch_size=512,
        max_iter=1,
        shuffle=False,
        warm_start=True,
    ).set_params(random_state=seed)
    for rate in np.linspace(LEARNING_RATE, 0, N_EPOCHS, endpoint=False):
        rows = rng.choice(len(weights), training.n_rows, p=weights / weights.sum())
        batch = inputs[rows]
        noise = np.resize(rng.standard_normal((10_000, inputs.shape[1]), np.float32), batch.shape)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.set_params(learning_rate_init=rate)
            classifier.fit(batch + training.noise * noise, outcomes[rows])
    return classifier


def fit_outcome_networks(inputs, outcomes, weightings, training):
    """Fit a classifier with each array of row weights. Return them, and one that averages their logits."""
    inputs, make_network = _standardize_inputs(inputs)
    fits = [
        _train_classifier(inputs, outcomes, weights, training, seed)
        for seed, weights in enumerate(weightings)
    ]

    def merge_fits(fits):
        return make_network(
            np.hstack([fit.coefs_[0] for fit in fits]),
            np.hstack([fit.intercepts_[0] for fit in fits]),
            np.vstack([fit.coefs_[1] for fit in fits]) / len(fits),
            np.mean([fit.intercepts_[1] for fit in fits], axis=0),
        )

    return [merge_fits([fit]) for fit in fits], merge_fits(fits)


def fit_odds_regression(examples):
    """Regress right against wrong on the estimator's log odds and the target's consistency.

    ``examples`` holds each task with the estimates, evidence and outcomes of its target. Only the five
    scenarios on real rows count: in the simulations, consistency says little about accuracy.
    """
    inputs, is_right, weights = [], [], []
    for task, estimates, evidence, outcomes in examples:
        is_real = task.key.data_set in (*DOMAINS, *POOR_CAMERA_PAIRS)
        if is_real and task.key.scenario in (*SCENARIOS, "subset"):
            consistency = summarize_consistency(estimates, evidence, task.batches[0][0], task.diagnostics)
            log_odds = (estimates[:, 0] - estimates[:, 1])[outcomes < 2]
            inputs.append(np.column_stack([log_odds, np.tile(consistency, (len(log_odds), 1))]))
            is_right.append(outcomes[outcomes < 2] == 0)
            weights.append(np.full(len(log_odds), CALIBRATOR_ROWS / len(outcomes)))
    model = LogisticRegression(tol=1e-6, max_iter=300).fit(*map(np.concatenate, (inputs, is_right, weights)))
    return {
        "slope": model.coef_[0, 0],
        "consistency_weights": model.coef_[0, 1:],
        "intercept": model.intercept_[0],
    }


def _get_row_weight(key):
    return ROW_WEIGHTS.get(key.feature, 1) * ROW_WEIGHTS.get(key.scenario, 1)


def fit_networks(tasks, gate_examples, held_out_group=None):
    """Return the ``Weights`` that are fitted on the tasks outside ``held_out_group``."""
    is_used = [task.key.get_group() != held_out_group for task in tasks]
    gate = fit_gate(list(compress(gate_examples, is_used)))
    examples = [(task, *make_calibrator_example(task, gate)) for task in compress(tasks, is_used)]
    evidence = np.concatenate([np.hstack(batch) for _, batches, _ in examples for batch in batches])
    outcomes = np.concatenate([batch for _, _, batches in examples for batch in batches])
    row_counts = [sum(map(len, batches)) for _, _, batches in examples]
    row_groups = np.repeat([task.key.get_group() for task, _, _ in examples], row_counts)
    weights = np.repeat([_get_row_weight(task.key) for task, _, _ in examples], row_counts)
    groups = [group for group in CROSS_FITTED_GROUPS if group != held_out_group]
    networks, estimator = fit_outcome_networks(
        evidence, outcomes, [weights * (row_groups != group) for group in groups], ESTIMATOR_TRAINING
    )

    network_by_group, inputs, odds_examples = dict(zip(groups, networks, strict=True)), [], []
    for task, batches, task_outcomes in examples:
        network = network_by_group.get(task.key.get_group(), estimator)
        estimates = [apply_network(network, np.hstack(batch)) for batch in batches]
        summary = summarize_novelty(estimates[0], batches[0])
        inputs += [compute_corrector_inputs(summary, *pair) for pair in zip(estimates, batches, strict=True)]
        odds_examples.append((task, estimates[0], batches[0], task_outcomes[0]))
    corrector = fit_outcome_networks(
        np.concatenate(inputs, dtype="f4"), outcomes == 2, [weights] * CORRECTOR_SEEDS, CORRECTOR_TRAINING
    )[1]
    odds = fit_odds_regression(odds_examples)
    return {"gate": gate, "estimator": estimator, "corrector": corrector, "odds": odds}


def fit_held_out_networks(tasks):
    """Return, for each of ``CROSS_FITTED_GROUPS``, the ``Weights`` that are fitted without it."""
    gate_examples = list(map(make_gate_example, tasks))
    return {group: fit_networks(tasks, gate_examples, group) for group in CROSS_FITTED_GROUPS}


def save_networks(file, networks):
    """Write the file that ``load_weights`` reads."""
    np.savez(
        file, **{f"{name}.{key}": array for name, arrays in networks.items() for key, array in arrays.items()}
    )


if __name__ == "__main__":
    scored_tasks = load_scored_tasks()
    save_networks(WEIGHTS_FILE, fit_networks(scored_tasks, list(map(make_gate_example, scored_tasks))))
