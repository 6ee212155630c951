"""The fitted weights that ship with the package. ``benchmarks/fit_weights.py`` rebuilds them."""

from functools import cache
from importlib.resources import files
from typing import TypedDict, cast

import numpy as np

from domainpath.utils.types import Array

WEIGHTS_FILE = files("domainpath.adaptation") / "weights.npz"


class Network(TypedDict):
    """A perceptron with one hidden layer of rectified units.

    Inputs are clipped to ``input_min`` and ``input_max``, so that it never extrapolates.
    """

    input_min: Array
    input_max: Array
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


class OddsRegression(TypedDict):
    """The coefficients of the estimator's log odds and of ``summarize_consistency``, and the intercept."""

    slope: Array
    consistency_weights: Array
    intercept: Array


class Weights(TypedDict):
    """The ensemble's ``gate``, and the three parts of the calibrator."""

    gate: Network
    estimator: Network
    corrector: Network
    odds: OddsRegression


def apply_network(network: Network, inputs: Array) -> Array:
    """Evaluate a network.

    Parameters
    ----------
    network : Network
    inputs : array of shape (..., n_inputs)

    Returns
    -------
    array of shape (..., n_outputs)
        Logits.
    """
    clipped = np.clip(inputs, network["input_min"], network["input_max"])
    hidden = np.maximum(clipped @ network["hidden_weights"] + network["hidden_bias"], 0)
    return hidden @ network["output_weights"] + network["output_bias"]


@cache
def load_weights() -> Weights:
    """Read ``WEIGHTS_FILE``, whose keys have the form ``part.field``."""
    parts: dict[str, dict[str, Array]] = {}
    with WEIGHTS_FILE.open("rb") as file, np.load(file) as arrays:
        for key, array in arrays.items():
            name, _, field = key.partition(".")
            parts.setdefault(name, {})[field] = array
    return cast(Weights, parts)
