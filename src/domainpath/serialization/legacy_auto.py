"""Prediction for ``auto``, ``selftrain`` and refusals as models of formats 1 and 2 stored them.

Only the loader uses this module. It cannot fit anything, and its numbers must never change.
"""

from typing import Any

import numpy as np

from domainpath.adaptation.preprocessing import project_rows
from domainpath.adaptation.propagation import apply_propagation
from domainpath.adaptation.prototypes import compute_votes
from domainpath.methods import get_method_class, selftrain
from domainpath.methods.assessment import Assessment
from domainpath.methods.base import Estimator
from domainpath.solvers.diffusion import apply_diffusion
from domainpath.solvers.graph import average_neighbors, link_to_graph
from domainpath.utils.arrays import normalize_rows, softmax
from domainpath.utils.scaling import MIN_WIDTH
from domainpath.utils.types import Array, Records, Side


def _step_down(values: Array, threshold: Array | float, width: float) -> Array:
    """Return a logistic step from 1 to 0 at ``threshold``."""
    return (1 + np.tanh((threshold - values) / (2 * width))) / 2


def _compute_unknown_probability(novelty: Records, X: Array) -> Array:
    """Threshold the cosines of diffused rows with the class means and the cores."""
    rows = normalize_rows(project_rows(novelty["view"], X, "target"))
    rows = normalize_rows(apply_diffusion(novelty["diffusion"], rows, rows))
    support = (rows @ novelty["means"].T).max(axis=1) / novelty["top"]
    closeness = (rows @ novelty["cores"].T).max(axis=1)
    closed_threshold, open_threshold = novelty["least_support"]
    if_closed = _step_down(support, closed_threshold, 0.05)
    if_closed *= _step_down(closeness, novelty["least_closeness"], 0.05)
    if_open = _step_down(support / open_threshold, 1, 0.13)
    unknown = if_closed + novelty["openness"] * (if_open - if_closed)
    if len(novelty["rejected"]):
        to_rejected = (rows @ novelty["rejected"].T).max(axis=1)
        unknown = np.maximum(unknown, _step_down(np.maximum(closeness, 0.8), to_rejected, 0.025))
    if X.shape[1] >= MIN_WIDTH:
        unknown[np.ptp(X, axis=1) == 0] = 1
    return unknown


class SelfTrain(selftrain.SelfTrain):
    """Self-trained prototypes, or the one other method that was chosen instead."""

    adaptation_: Any

    def _get_fallback(self) -> Estimator | None:
        name = str(self.adaptation_["method"][0])
        return (
            None if name == "selftrain" else get_method_class(name)().set_records(self.adaptation_["model"])
        )

    def _project(self, X: Array, side: Side) -> tuple[Any, Array, Array]:
        """Return the chosen space, the rows' coordinates in it, and their whitened unit rows."""
        model = self.adaptation_["model"]
        space = self.spaces_["rotated"] if model["rotated"] else self.spaces_["aligned"]
        rows = project_rows(space["view"], X, side)
        return space, rows, normalize_rows((rows + (side == "target") * model["offset"]) @ model["whitening"])

    def _compute_prior(self, X: Array, side: Side) -> Array:
        """Return the probabilities of the classes before target labels, given that a class fits."""
        model = self.adaptation_["model"]
        if fallback := self._get_fallback():
            logits = fallback.compute_logits(fallback.normalize_rows(X, side), side)
        else:
            space, rows, whitened = self._project(X, side)
            scores, rows = whitened @ model["prototypes"].T, normalize_rows(rows)
            scores += model["source"]["weight"] * compute_votes(model["source"], rows, scores.shape[1])
            if side == "target":
                neighbors = average_neighbors(link_to_graph(space["graph"], rows), model["scores"])
                scores += model["smoothing"] * (neighbors - scores)
            logits = model["slope"] * scores
        prior = np.zeros((len(X), len(self.get_class_codes())))
        prior[:, np.searchsorted(self.get_class_codes(), self.adaptation_["classes"])] = softmax(logits)
        return prior

    def compute_open_probabilities(self, X: Array) -> Array:
        X, novelty = self._represent_rows(X, "target"), self.adaptation_.get("novelty")
        unknown = _compute_unknown_probability(novelty, X) if novelty else np.zeros(len(X))
        # The lower bound keeps the ranking of the classes for a row that is certainly unknown.
        known = self._compute_prior(X, "target") * np.maximum(1 - unknown[:, None], 1e-100)
        if not (propagation := self.classifier_.get("propagation")):
            return np.column_stack([known, unknown])
        prior = np.column_stack([known, (1 - propagation["prior_smoothing"]) * unknown])
        return apply_propagation(propagation, X, prior) + 1e-12

    def compute_logits(self, X: Array, side: Side) -> Array:
        if side == "target":
            return super().compute_logits(X, side)
        return np.log(self._compute_prior(self._represent_rows(X, side), side) + 1e-300)

    def embed_rows(self, X: Array, side: Side) -> Array:
        X, fallback = self._represent_rows(X, side), self._get_fallback()
        return fallback.compute_embedding(X, side) if fallback else self._project(X, side)[2]


class Auto(SelfTrain):
    """Predicts as ``SelfTrain`` does. A model file takes the method's name from the class's."""


def _assess_block(method: Estimator, X: Array, rows: Array) -> Assessment:
    """Refuse a row if the probability of no class exceeds one half."""
    if isinstance(method, SelfTrain):
        probabilities = method.compute_open_probabilities(rows)
        known, unknown = probabilities[:, :-1], probabilities[:, -1]
    else:
        known = softmax(method.compute_logits(rows, "target"))
        unknown = _compute_unknown_probability(dict(method.trust_)["novelty"], X.astype(np.float64))  # type: ignore[arg-type]
    confidence = known.max(axis=1) / known.sum(axis=1) * (1 - unknown)
    return Assessment(method.get_class_codes()[known.argmax(axis=1)], confidence, unknown > 0.5, unknown)


def restore_method(name: str, parameters: dict[str, Any], records: Records) -> Estimator:
    """Return the fitted method of a model file.

    Parameters
    ----------
    name : str
        A key of ``METHODS``.
    parameters : dict
    records : dict
        If they have the layout of formats 1 and 2, the method predicts with this module's code.

    Returns
    -------
    Estimator
    """
    is_legacy = "method" in records.get("adaptation", {})
    method_class = {"auto": Auto, "selftrain": SelfTrain}[name] if is_legacy else get_method_class(name)
    method = method_class(**parameters).set_records(records)
    if is_legacy or "novelty" in records["trust"]:
        method.assess_block = _assess_block  # type: ignore[attr-defined]
    return method
