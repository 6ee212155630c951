"""Saenko et al.'s symmetric cross-domain metric."""

from dataclasses import dataclass
from typing import ClassVar

from domainpath.errors import InputError
from domainpath.methods.metric_learner import MetricLearner
from domainpath.methods.staged import TrainingData
from domainpath.solvers.metric.record import Metric
from domainpath.solvers.metric.symmetric import Pairing, learn_symmetric_metric
from domainpath.utils.types import Positive


@dataclass(kw_only=True, eq=False, repr=False)
class Symm(MetricLearner):
    """A metric W, shared by both domains, that is learnt from pairs across them (Saenko et al. 2010).

    It minimises tr W - log det W subject to an upper bound on the distance between source and target
    rows of one class, or corresponding rows, and a lower bound for rows of different classes.

    Parameters
    ----------
    near, far : float
        Those two bounds on squared distances, as fractions of the largest among the training rows.
    """

    pairing: ClassVar[Pairing] = "cross_domain"
    metric_parameters: ClassVar[tuple[str, ...]] = ("pairing", "near", "far")

    near: Positive = 0.045
    far: Positive = 0.945

    def check_settings(self) -> None:
        if self.near >= self.far:
            raise InputError(f"near ({self.near}) must be less than far ({self.far})")

    def fit_metric(self, data: TrainingData) -> Metric:
        return learn_symmetric_metric(
            data.source,
            data.target,
            data.supervision,
            pairing=self.pairing,
            near=self.near,
            far=self.far,
            kernel=self.kernel,
            width=self.width,
            slack=self.slack,
            max_rows=self.max_rows,
            max_pairs=self.max_pairs,
            tolerance=self.tolerance,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
