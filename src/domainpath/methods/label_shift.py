"""Adaptation to a target's class proportions alone."""

from dataclasses import dataclass, field

import numpy as np

from domainpath.adaptation.spaces import N_NEIGHBORS
from domainpath.methods.kernel_ridge import CalibratedRidge, KernelRidge
from domainpath.methods.staged import TrainingData
from domainpath.solvers.diffusion import Diffusion, apply_diffusion, fit_diffusion
from domainpath.solvers.ridge import compute_ridge_scores
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array, Side

MAX_ROWS = 2000
NEIGHBOR_WEIGHT = 0.5
# The score that a class gains if it fills the target, relative to the mean best score.
PRIOR_WEIGHT = 0.6


class SmoothedRidge(CalibratedRidge):
    """``diffusion`` holds the scores of a sample of the target, plus the class prior."""

    diffusion: Diffusion


@dataclass(kw_only=True, eq=False, repr=False)
class LabelShift(KernelRidge):
    """``kernel_ridge``, smoothed over the target's neighbours and biased to the classes that it finds there.

    No row is moved, so it suits a target that is small or has few of the source's classes. The bias is one
    bounded step of Saerens et al. 2002: on uncertain scores, more steps would converge to a single class.
    """

    classifier_: SmoothedRidge = field(init=False)

    def fit_classifier(self, data: TrainingData) -> SmoothedRidge:
        ridge, rng = super().fit_classifier(data), np.random.default_rng(self.random_state)
        target = data.target[sample_indices(len(data.target), MAX_ROWS, rng)]
        scores, n_neighbors = (
            compute_ridge_scores(ridge, target),
            int(np.clip(len(target) // 5, 2, N_NEIGHBORS)),
        )
        diffusion = fit_diffusion(target, scores, n_neighbors, NEIGHBOR_WEIGHT, 1)
        counts = np.bincount(diffusion["values"].argmax(axis=1), minlength=scores.shape[1])
        # The prior reaches a row through its neighbours, so it does not apply to an outlier.
        prior = PRIOR_WEIGHT / NEIGHBOR_WEIGHT * scores.max(axis=1).mean() * counts / (len(target) + 2)
        diffusion["values"] += prior.astype(scores.dtype)
        return {**ridge, "diffusion": diffusion}

    def compute_logits(self, X: Array, side: Side) -> Array:
        scores = compute_ridge_scores(self.classifier_, X)
        if side == "target":
            scores = apply_diffusion(self.classifier_["diffusion"], X, scores)
        return float(self.classifier_["inverse_temperature"]) * scores
