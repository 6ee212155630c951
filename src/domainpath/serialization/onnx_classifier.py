"""``adaptation.model.predict_probabilities`` in ONNX.

Each function appends the nodes of the function of the same name in ``adaptation``, which documents it.
"""

import numpy as np

from domainpath.adaptation.calibration import Calibrator, NoveltySummary
from domainpath.adaptation.ensemble import MEMBERS, Ensemble
from domainpath.adaptation.evidence import CHANNELS, Baselines
from domainpath.adaptation.model import Adaptation, Classifier
from domainpath.adaptation.preprocessing import Projection
from domainpath.adaptation.prototypes import SourceNeighbors
from domainpath.adaptation.scorers import NAME_BIAS, Scorers, get_adapted_space
from domainpath.adaptation.spaces import Spaces
from domainpath.adaptation.weights import Network
from domainpath.serialization import onnx_neighbors as neighbors
from domainpath.serialization.onnx_propagation import apply_propagation
from domainpath.serialization.onnx_tensor import Tensor, concatenate
from domainpath.utils.types import SIDES, Array, Side

Scores = dict[str, Tensor]


def _project_rows(projection: Projection, X: Tensor, side: Side) -> Tensor:
    X = X / projection["unit"]
    X = X.maximum(0).apply("Sqrt") if projection["root"] else X
    X = X.normalize_rows() if projection["equal_lengths"] else X
    return (X - projection["centres"][SIDES.index(side)]) @ projection["axes"][SIDES.index(side)]


def _replace_columns(matrix: Tensor, column_count: int, columns: Array, values: Tensor) -> Tensor:
    """Return ``matrix`` after ``matrix[:, columns] = values``."""
    order = np.arange(column_count)
    order[columns] = column_count + np.arange(len(columns))
    return concatenate([matrix, values]).apply("Gather", order, axis=1)


def _compute_unadapted_scores(scorers: Scorers, X: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    offset, unit = scorers["name_scale"]
    ridge = name = (X.normalize_rows() @ scorers["class_embeddings"].T - offset) / unit
    if "ridge" in scorers:
        offset, unit = scorers["ridge_scale"]
        scores = (neighbors.compute_ridge_scores(scorers["ridge"], rows) - offset) / unit
        ridge = _replace_columns(name, len(scorers["means"]), scorers["ridge"]["classes"], scores)
    return ridge, ridge + scorers["name_weights"] * (name - ridge)


def _compute_votes(source: SourceNeighbors, rows: Tensor, zeros: Tensor) -> Tensor:
    nearest = neighbors.find_neighbors(
        rows, source["gallery"], int(source["n_neighbors"]) + 1, source["hubs"]
    )
    links = neighbors.make_links(*nearest, temperature=float(source["temperature"]))
    labels = links.indices.look_up(source["labels"]).astype(np.int64)
    return zeros.apply("ScatterElements", labels, links.weights, axis=1, reduction="add")


def _compute_log_norms(rows: Tensor) -> Tensor:
    return (rows.reduce("L2", 1) + 1e-6).apply("Log")


def _compute_scores(scorers: Scorers, spaces: Spaces, X: Tensor) -> Scores:
    space, prototypes = get_adapted_space(spaces, scorers["rotated"]), scorers["prototypes"]
    rows = _project_rows(scorers["view"], X, "source").append_column(scorers["padding"]).normalize_rows()
    coordinates = _project_rows(space["view"], X, "target")
    adapted = coordinates.normalize_rows()
    ridge, name = _compute_unadapted_scores(scorers, X, rows)

    votes, graph = _compute_votes(prototypes["source"], adapted, 0 * ridge), space["graph"]
    prototype = (adapted @ prototypes["whitening"]).normalize_rows() @ prototypes["prototypes"].T
    prototype += prototypes["source"]["weight"] * votes + NAME_BIAS * scorers["name_weights"].mean() * name
    nearest = neighbors.find_neighbors(adapted, graph["gallery"], graph["neighbors"].shape[1], graph["hubs"])
    averaged = neighbors.average_neighbors(neighbors.make_links(*nearest), prototypes["scores"])
    prototype += prototypes["smoothing"] * (averaged - prototype)

    values = concatenate([rows, adapted, ridge, name]).append_column(0)
    diffused = neighbors.apply_diffusion(scorers["diffusion"], rows, values)
    class_count, width = scorers["means"].shape
    smooth_rows, smooth_adapted, smooth_ridge, smooth_name, membership = diffused.split(
        [width, scorers["adapted_means"].shape[1], class_count, class_count, 1]
    )
    tightness, smooth_rows = smooth_rows.reduce("L2", 1), smooth_rows.normalize_rows()
    whitened = smooth_adapted @ scorers["whitening"]
    coherence = _compute_log_norms(whitened) - _compute_log_norms(adapted @ scorers["whitening"])
    whitened = whitened.normalize_rows()
    return {
        "prototype": prototype,
        "vote": votes,
        "ridge": ridge,
        "smooth_ridge": smooth_ridge,
        "name": name,
        "smooth_name": smooth_name,
        "mean": rows @ scorers["means"].T,
        "smooth_mean": smooth_rows @ scorers["means"].T,
        "adapted_mean": smooth_adapted.normalize_rows() @ scorers["adapted_means"].T,
        "whitened_mean": whitened @ scorers["whitened_means"].T,
        "whitened_name": whitened @ scorers["whitened_names"].T,
        "membership": membership,
        "tightness": tightness,
        "typicality": (rows * smooth_rows).reduce("Sum", 1),
        "distinctness": concatenate([coherence, _compute_log_norms(coordinates)]),
    }


def _combine_scores(ensemble: Ensemble, scores: Scores) -> Tensor:
    logits = scores["membership"] * ensemble["prior"]
    for name, weight in zip(MEMBERS, ensemble["weights"], strict=True):
        logits += weight * scores[name]
    return logits


def _apply_network(network: Network, inputs: Tensor) -> Tensor:
    clipped = inputs.clip(network["input_min"], network["input_max"])
    hidden = (clipped @ network["hidden_weights"] + network["hidden_bias"]).maximum(0)
    return hidden @ network["output_weights"] + network["output_bias"]


def _compute_evidence(
    baselines: Baselines, scores: Scores, logits: Tensor, guess: Tensor, is_other: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the ``channels`` of the evidence, and its other fields side by side."""

    def take_guess(values: Tensor) -> Tensor:
        return values.apply("GatherElements", guess.reshape(-1, 1), axis=1)

    best = concatenate([take_guess(scores[name]) for name in CHANNELS])
    runner_up = 0 * best
    if len(baselines["factors"]) > 1:
        runner_up = concatenate([scores[name].where(is_other, -np.inf).reduce("Max", 1) for name in CHANNELS])
    relative = best.reshape(0, -1, 1) - guess.look_up(baselines["offsets"])
    channels = concatenate(
        [
            (relative * guess.look_up(baselines["factors"])).apply("Asinh").reshape(0, -1),
            ((best - runner_up) * guess.look_up(baselines["factors"][:, :, 0])).apply("Asinh"),
            take_guess(scores["vote"]),
            scores["tightness"],
            scores["typicality"],
            scores["distinctness"].slice(0, 1),
            guess.look_up(baselines["class_statistics"]),
        ]
    )
    return channels, concatenate(
        [
            guess.look_up(baselines["context"]),
            -1 * (1.0001 - logits.apply("Softmax").reduce("Max", 1)).apply("Log"),
            scores["membership"],
            scores["distinctness"] - baselines["distinctness"],
            guess.look_up(baselines["agreement"]),
        ]
    )


def _compute_corrector_inputs(summary: NoveltySummary, estimates: Tensor, context: Tensor) -> Tensor:
    right, wrong, unknown = estimates.split([1, 1, 1])
    novelty = unknown - estimates.slice(0, 2).reduce("LogSumExp", 1)
    return concatenate(
        [
            novelty,
            right - wrong,
            (novelty - summary["threshold"]) / summary["distance"],
            0 * novelty + summary["inputs"],
            context,
        ]
    )


def _calibrate_scores(calibrator: Calibrator, scores: Scores, logits: Tensor) -> Tensor:
    class_count = len(calibrator["baselines"]["factors"])
    guess = logits.apply("ArgMax", axis=1, keepdims=0, dtype=np.int64)
    is_other = abs(guess.reshape(-1, 1) - np.arange(class_count)) > 0
    channels, context = _compute_evidence(calibrator["baselines"], scores, logits, guess, is_other)
    estimates = _apply_network(calibrator["estimator"], concatenate([channels, context]))
    inputs = _compute_corrector_inputs(calibrator["summary"], estimates, context)
    novelty = _apply_network(calibrator["corrector"], inputs) + calibrator["unknown_bias"]
    # The runtime's Sigmoid is an approximation that rounds small probabilities to 0.
    unknown, known = novelty.maximum(-60).append_column(0).apply("Softmax").split([1, 1])
    if class_count == 1:
        return concatenate([known, unknown])
    log_odds = (estimates.slice(0, 1) - estimates.slice(1, 2)) * calibrator["odds_slope"]
    others = logits.where(is_other, -np.inf).apply("Softmax")
    odds = (log_odds + calibrator["odds_offset"]).clip(-30, 30).apply("Exp")
    odds = odds.maximum(1.001 * others.reduce("Max", 1))
    return concatenate([others.where(is_other, odds) / (1 + odds) * known, unknown])


def predict_probabilities(
    classifier: Classifier, adaptation: Adaptation, spaces: Spaces, X: Tensor
) -> Tensor:
    """Append the nodes that compute the probabilities of target rows.

    Parameters
    ----------
    classifier : Classifier
    adaptation : Adaptation
    spaces : Spaces
    X : Tensor of shape (n_rows, n_features)

    Returns
    -------
    Tensor of shape (n_rows, n_classes + 1)
        The last column is "unknown".
    """
    scores = _compute_scores(adaptation["scorers"], spaces, X)
    prior = _calibrate_scores(
        adaptation["calibrator"], scores, _combine_scores(adaptation["ensemble"], scores)
    )
    if "propagation" not in classifier:
        return prior
    # Target labels can add classes, whose prior is 0.
    class_count = len(classifier["classes"])
    columns = np.append(np.searchsorted(classifier["classes"], adaptation["classes"]), class_count)
    prior = _replace_columns(prior.slice(0, 1) * np.zeros(class_count + 1), class_count + 1, columns, prior)
    return apply_propagation(classifier["propagation"], X, prior)
