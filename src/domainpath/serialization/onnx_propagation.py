"""``adaptation.propagation.apply_propagation``, the correction by reviewed labels, in ONNX."""

import numpy as np

from domainpath.adaptation.propagation import N_LINKS, Propagation
from domainpath.adaptation.spreading import MAX_NO_CLASS_PROBABILITY, Spread
from domainpath.serialization.onnx_neighbors import Links, average_neighbors, find_neighbors, make_links
from domainpath.serialization.onnx_tensor import Tensor, concatenate
from domainpath.solvers.whitening import Whitening
from domainpath.utils.types import Array


def _apply_whitening(whitening: Whitening, X: Tensor) -> Tensor:
    directions = (X if whitening["power"] == 1 else X.maximum(0).apply("Sqrt")).normalize_rows()
    return ((directions - whitening["centre"]) @ whitening["axes"]).append_column(1).normalize_rows()


def _normalize_sums(weights: Tensor) -> Tensor:
    return weights / weights.reduce("Sum", 1)


def _predict_spread(spread: Spread, rows: Tensor, links: Links, prior: Tensor) -> Tensor:
    logits = rows @ spread["weights"] + average_neighbors(links, spread["logits"])
    classes = (1 - spread["prototype_weight"]) * _normalize_sums(prior.slice(0, -1) + 1e-12)
    beliefs = concatenate(
        [classes + spread["prototype_weight"] * logits.apply("Softmax"), prior.slice(-1, None)]
    )
    beliefs += average_neighbors(links, spread["corrections"])
    classes = _normalize_sums(beliefs.slice(0, -1).maximum(0) + 0.05 / spread["corrections"].shape[1])
    no_class = beliefs.slice(-1, None).clip(0, MAX_NO_CLASS_PROBABILITY)
    return concatenate([classes * (1 - no_class), no_class])


def _apply_calibration(calibration: Array, probabilities: Tensor) -> Tensor:
    top_two = probabilities.append_column(0).find_largest(2)[0]
    margins = (top_two.slice(0, 1) - top_two.slice(1, 2)) / (probabilities.reduce("Sum", 1) + 1e-12)
    inverse_temperatures = (calibration[0] + calibration[1] * margins).apply("Exp")
    return ((probabilities + 1e-12).apply("Log") * inverse_temperatures).apply("Softmax")


def apply_propagation(propagation: Propagation, X: Tensor, prior: Tensor) -> Tensor:
    """Append the correction of a model's probabilities by the reviewed labels.

    Parameters
    ----------
    propagation : Propagation
    X : Tensor of shape (n_rows, n_features)
    prior : Tensor of shape (n_rows, n_classes + 1)
        The probabilities before the correction; the last column is for no class.

    Returns
    -------
    Tensor of shape (n_rows, n_classes + 1)
    """
    rows, linear = _apply_whitening(propagation["whitening"], X), propagation["linear"]
    cosines, indices = find_neighbors(rows, propagation["nodes"], N_LINKS + 1)
    links = make_links(((1 - cosines).maximum(0) + 1e-5) ** -0.5, indices, power=1)
    discriminant, smoothing = linear["discriminant"], propagation["prior_smoothing"]
    class_count = len(discriminant["bias"]) - 1
    factors = np.append(np.full(class_count, 1 - smoothing), smoothing < 1)
    prior = factors * prior + np.append(np.full(class_count, smoothing / class_count), 0)
    probabilities = _predict_spread(propagation["spread"], rows, links, prior)

    logits = (X - discriminant["centre"]) @ discriminant["weights"] + discriminant["bias"]
    seen = probabilities * np.isfinite(discriminant["bias"])
    redistributed = seen.reduce("Sum", 1) * (linear["inverse_temperature"] * logits).apply("Softmax")
    probabilities += linear["mixture_weight"] * (redistributed - seen)

    no_class = probabilities.slice(-1, None)
    calibrated = _apply_calibration(propagation["calibration"], probabilities.slice(0, -1))
    return concatenate([calibrated * (1 - no_class).maximum(0), no_class])
