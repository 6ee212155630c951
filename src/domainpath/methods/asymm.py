"""Kulis et al.'s asymmetric cross-domain transform."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge, Lt

from domainpath.methods.metric_learner import MetricLearner
from domainpath.methods.staged import Requirement, TrainingData
from domainpath.solvers.metric.asymmetric import Prior, learn_asymmetric_metric
from domainpath.solvers.metric.record import Metric
from domainpath.utils.types import Positive


@dataclass(kw_only=True, eq=False, repr=False)
class Asymm(MetricLearner):
    """A map W of target rows y onto source rows x, of any two widths (ARC-t, Kulis et al. 2011).

    It minimises |W - prior|^2 / 2 plus squared hinge losses that ask x'Wy to be high for rows of one
    class, or corresponding rows, and low for rows of different classes.

    Parameters
    ----------
    prior : {"identity", "zero"} or None
        By default the identity if the widths are equal, as in the authors' code.
        The paper writes ``zero``: choose it where the domains' columns mean different things.
    percentile : float
        Low and high are the training kernel's values at this percentile from either end, and at least 0.
    """

    metric_parameters: ClassVar[tuple[str, ...]] = ("prior", "percentile")
    needs: ClassVar[frozenset[Requirement]] = frozenset({"target_labels"})

    prior: Prior | None = None
    percentile: Annotated[float, Ge(0), Lt(50)] = 2.0
    tolerance: Positive = 0.001

    def fit_metric(self, data: TrainingData) -> Metric:
        return learn_asymmetric_metric(
            data.source,
            data.target,
            data.supervision,
            prior=self.prior,
            percentile=self.percentile,
            kernel=self.kernel,
            width=self.width,
            slack=self.slack,
            max_rows=self.max_rows,
            max_pairs=self.max_pairs,
            tolerance=self.tolerance,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
