"""Kernel ridge regression, the most accurate of the classifiers without adaptation."""

from dataclasses import dataclass, field

import numpy as np

from domainpath.adaptation.unadapted import RIDGE_GAMMA, RIDGE_PENALTY
from domainpath.methods.base import UnsupervisedEstimator
from domainpath.methods.staged import TrainingData
from domainpath.solvers.ridge import Ridge, compute_ridge_scores, fit_ridge
from domainpath.utils.sampling import sample_labelled_indices
from domainpath.utils.types import Array, Count, Normalize, Positive, Side, Unknowns

INVERSE_TEMPERATURE = 8.0


class CalibratedRidge(Ridge):
    """``inverse_temperature`` is the factor from scores to logits."""

    inverse_temperature: Array


@dataclass(kw_only=True, eq=False, repr=False)
class KernelRidge(UnsupervisedEstimator):
    """Ridge regression of the labels with a Gaussian kernel, plus the distance to each class's nearest row.

    Parameters
    ----------
    gamma : float
        The kernel is exp(-gamma) at the mean squared distance between rows.
    penalty : float
        Added to the kernel's diagonal.
    max_rows : int
        Limit on the labelled training rows; a larger set is sampled, with every class kept.

    Attributes
    ----------
    classifier_ : CalibratedRidge
        The training rows and their dual coefficients.
    """

    normalize: Normalize = "by_width"
    unknowns: Unknowns = "decide"
    gamma: Positive = RIDGE_GAMMA
    penalty: Positive = RIDGE_PENALTY
    max_rows: Count = 3000

    classifier_: CalibratedRidge = field(init=False)

    def fit_classifier(self, data: TrainingData) -> CalibratedRidge:
        X, labels = data.stack_labelled_rows()
        indices = sample_labelled_indices(labels, self.max_rows, np.random.default_rng(self.random_state))
        ridge = fit_ridge(X[indices], labels[indices], self.gamma, self.penalty)
        return {**ridge, "inverse_temperature": np.array(INVERSE_TEMPERATURE)}

    def compute_logits(self, X: Array, side: Side) -> Array:
        return float(self.classifier_["inverse_temperature"]) * compute_ridge_scores(self.classifier_, X)
