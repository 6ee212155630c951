"""The open-set classifier behind ``auto``: scorers, their ensemble, the calibrator and target labels.

Probabilities have one column for each class, and a last one for "unknown". docs/auto.md derives the method.
"""

from typing import NotRequired, TypedDict

import numpy as np

from domainpath.adaptation.calibration import Calibrator, calibrate_scores, fit_calibrator
from domainpath.adaptation.ensemble import Ensemble, combine_scores, compute_gate_weights, make_ensemble
from domainpath.adaptation.propagation import Propagation, apply_propagation, fit_propagation
from domainpath.adaptation.regimes import is_source_uninformative
from domainpath.adaptation.scorers import Scorers, compute_scores, fit_scorers
from domainpath.adaptation.spaces import Spaces
from domainpath.adaptation.task import Task
from domainpath.adaptation.weights import load_weights
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.types import Array, Unknowns

MAX_SCORES_PER_BLOCK = 2**17


class Adaptation(TypedDict):
    """What is learnt without target labels, for the class codes ``classes``.

    ``expected_accuracy`` is the mean probability that the guess is right, over a sample of the target, and
    ``summary`` describes the fit in sentences.
    """

    classes: Array
    scorers: Scorers
    ensemble: Ensemble
    calibrator: Calibrator
    expected_accuracy: Array
    summary: Array


class Classifier(TypedDict):
    """The final classes, which include those that only target labels name, and what a report shows.

    ``choice`` describes the fit in sentences, and ``name_weights`` says from 0 to 1 how much each class's
    name counted. ``propagation`` is learnt from target labels, which ``expected_accuracy`` ignores.
    """

    classes: Array
    choice: Array
    expected_accuracy: Array
    name_weights: NotRequired[Array]
    propagation: NotRequired[Propagation]


def _summarize_fit(scorers: Scorers, member_weights: Array, probabilities: Array) -> Array:
    """Return sentences on the scorers' weights, the names and the expected results."""
    name_weights, has_images = scorers["name_weights"], scorers["has_images"]
    adapted, ridge, name, prior = member_weights.reshape(4, 2).sum(axis=1) / member_weights.sum()
    # Ridge and name scores stand in for each other where a class lacks one of them.
    by_name = ridge * np.mean(~has_images) + name * name_weights.mean()
    parts = {
        "self-training": adapted,
        "kernel ridge": ridge + name - by_name,
        "the names": by_name,
        "the class mix": prior,
    }
    shares = ", ".join(f"{part} {share:.0%}" for part, share in parts.items() if share >= 0.005)
    start = "Rotated the target onto the source" if scorers["rotated"] else "Aligned the columns"
    sentences = [f"{start if has_images.any() else 'Started from the names'} and self-trained."]
    if adapted < 0.25:
        sentences.append(
            "Self-training counts little: the target has few rows, few of the classes or no shift."
        )
    sentences.append(f"The weights in the result: {shares}.")
    if has_images.any() and scorers["class_embeddings"].any():
        n_trusted = np.count_nonzero(name_weights[has_images] > 0.5)
        sentences.append(f"The source's images confirm {n_trusted} of {has_images.sum()} class names.")
    if not has_images.all():
        sentences.append(f"Classes known by name alone: {np.count_nonzero(~has_images)}.")
    right, unknown = probabilities[:, :-1].max(axis=1).mean(), probabilities[:, -1].mean()
    expected = f", and {unknown:.0%} of the rows to be of no class" if unknown >= 0.005 else ""
    return np.array([*sentences, f"Expects {right:.0%} of the guesses to be right{expected}."])


def fit_adaptation(
    task: Task,
    spaces: Spaces,
    force_rotation: bool,
    n_rounds: int,
    unknowns: Unknowns,
    rng: np.random.Generator,
) -> Adaptation:
    """Fit the scorers, weigh them, and prepare the calibrator.

    Parameters
    ----------
    task : Task
    spaces : Spaces
        From ``fit_spaces`` on the same target.
    force_rotation, n_rounds
        See ``fit_scorers``.
    unknowns : {"none", "decide", "some"}
        What the user knows about unknown classes in the target.
    rng : numpy.random.Generator

    Returns
    -------
    Adaptation
    """
    weights = load_weights()
    scorers, scores, diagnostics = fit_scorers(task, spaces, force_rotation, n_rounds, rng)
    member_weights = compute_gate_weights(weights["gate"], scores, diagnostics)
    ensemble = make_ensemble(member_weights, scores)
    logits = combine_scores(ensemble, scores)
    calibrator = fit_calibrator(weights, scores, logits, diagnostics, unknowns)
    probabilities = calibrate_scores(calibrator, scores, logits)
    return {
        "classes": task.classes,
        "scorers": scorers,
        "ensemble": ensemble,
        "calibrator": calibrator,
        "expected_accuracy": np.array(probabilities[:, :-1].max(axis=1).mean()),
        "summary": _summarize_fit(scorers, member_weights, probabilities),
    }


def _predict_prior(adaptation: Adaptation, spaces: Spaces, classes: Array, X: Array) -> Array:
    """Return the probabilities before any target label, with zeros for the ``classes`` that those add."""
    probabilities = np.zeros((len(X), len(classes) + 1))
    columns = np.append(np.searchsorted(classes, adaptation["classes"]), len(classes))
    for block in iter_blocks(len(X), max(64, MAX_SCORES_PER_BLOCK // len(classes))):
        scores = compute_scores(adaptation["scorers"], spaces, X[block])
        logits = combine_scores(adaptation["ensemble"], scores)
        probabilities[block, columns] = calibrate_scores(adaptation["calibrator"], scores, logits)
    return probabilities


def fit_classifier(
    adaptation: Adaptation, spaces: Spaces, target: Array, target_labels: Array, rng: np.random.Generator
) -> Classifier:
    """Correct an adaptation with the target's labels, if there are any.

    Parameters
    ----------
    adaptation : Adaptation
    spaces : Spaces
    target : array of shape (n_rows, n_features)
    target_labels : array of shape (n_rows,)
        Class codes, ``NO_CLASS``, or -1 for an unlabelled row.
    rng : numpy.random.Generator

    Returns
    -------
    Classifier
    """
    classes = np.union1d(adaptation["classes"], target_labels[target_labels >= 0])
    classifier: Classifier = {
        "classes": classes,
        "choice": adaptation["summary"],
        "expected_accuracy": adaptation["expected_accuracy"],
    }
    if adaptation["scorers"]["class_embeddings"].any():
        classifier["name_weights"] = np.zeros(len(classes))
        classifier["name_weights"][np.isin(classes, adaptation["classes"])] = adaptation["scorers"][
            "name_weights"
        ]
    if n_labels := np.count_nonzero(target_labels != -1):
        columns = np.where(target_labels >= 0, np.searchsorted(classes, target_labels), target_labels)
        source = adaptation["scorers"]["prototypes"]["source"]
        has_names = adaptation["scorers"]["name_weights"].mean() > 0.5
        is_uninformative = not has_names and is_source_uninformative(source["gallery"], source["labels"])
        classifier["propagation"] = fit_propagation(
            target, columns, lambda X: _predict_prior(adaptation, spaces, classes, X), rng, is_uninformative
        )
        sentence = f"Corrected the result with {n_labels} target labels."
        classifier["choice"] = np.append(classifier["choice"], sentence)
    return classifier


def predict_probabilities(classifier: Classifier, adaptation: Adaptation, spaces: Spaces, X: Array) -> Array:
    """Compute the probabilities of target rows, each independently of the others.

    Parameters
    ----------
    classifier : Classifier
    adaptation : Adaptation
    spaces : Spaces
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_classes + 1)
    """
    prior = _predict_prior(adaptation, spaces, classifier["classes"], X)
    return apply_propagation(classifier["propagation"], X, prior) if "propagation" in classifier else prior
