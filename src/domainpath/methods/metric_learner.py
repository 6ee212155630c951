"""What the metric learning methods share."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from domainpath.methods.base import Estimator
from domainpath.methods.staged import Requirement, Stage, TrainingData
from domainpath.metric import classifiers, learnt
from domainpath.solvers.metric.kernels import Kernel
from domainpath.solvers.metric.record import Metric
from domainpath.solvers.svm import SVM, compute_svm_scores
from domainpath.utils.types import Array, Count, Positive, Side

SOLVER_PARAMETERS = (
    "kernel",
    "width",
    "slack",
    "max_rows",
    "max_pairs",
    "tolerance",
    "max_iter",
    "random_state",
)


@dataclass(kw_only=True, eq=False, repr=False)
class MetricLearner(Estimator):
    """A method that learns a metric from labelled target rows or corresponding pairs.

    Normalised rows are scaled to unit length first.

    Parameters
    ----------
    kernel : {"rbf", "linear"}
    width : float
        The RBF kernel's sigma.
    slack : float
        The cost of violating a constraint. Lower values stay closer to the Euclidean metric: use 1 for new
        classes, and where classes overlap.
    max_rows : int
        With more labelled rows than this in a domain, the metric is learnt on a sample of each class.
    max_pairs : int
        With more constraints than this, they are sampled too, similar pairs first.
    tolerance : float
        The solver stops when no constraint is violated by more than this fraction.
    max_iter : int
        Limit on the solver's iterations; reaching it gives a warning.
    classifier : {"knn", "svm"}
        The classifier under the learnt metric.
    gallery : {"source", "both"}
        The domains whose labelled rows the classifier gets; the paper uses the source's.
    max_gallery : int or None
        Nearest neighbours search at most this many rows of a domain, sampled evenly by class, so that
        time is linear in the rows. By default 2,000, or 50 for each class if that is more.
    n_neighbors : int
        The number of neighbours that vote.
    C : float
        Weight of the SVM's squared hinge loss.

    Attributes
    ----------
    metric_ : Metric
        The learnt metric, which ``domainpath.metric.learnt`` applies to any rows.
    classifier_ : MetricGallery or SVM
    n_iter_ : int
    """

    # The parameters that ``fit_metric`` reads besides ``SOLVER_PARAMETERS``.
    metric_parameters: ClassVar[tuple[str, ...]]
    needs: ClassVar[frozenset[Requirement]] = frozenset({"equal_widths", "target_labels"})

    kernel: Kernel = "rbf"
    width: Positive = 1.0
    slack: Positive = 100.0
    max_rows: Count = 700
    max_pairs: Count = 100_000
    tolerance: Positive = 0.05
    max_iter: Count = 10_000
    classifier: classifiers.ClassifierKind = "knn"
    gallery: Literal["source", "both"] = "source"
    max_gallery: Count | None = None
    n_neighbors: Count = 1
    C: Positive = 1.0

    metric_: Metric = field(init=False)

    @property
    def n_iter_(self) -> int:
        return len(self.metric_["violations"])

    def get_stages(self) -> tuple[Stage, ...]:
        parameters = SOLVER_PARAMETERS + self.metric_parameters
        return (Stage("metric", self.fit_metric, parameters), *super().get_stages())

    def fit_metric(self, data: TrainingData) -> Metric:
        """Learn the metric. It may read only ``SOLVER_PARAMETERS`` and ``metric_parameters``.

        Parameters
        ----------
        data : TrainingData
            Its ``supervision`` gives the pair constraints.

        Returns
        -------
        Metric
            The value of ``metric_``.
        """
        raise NotImplementedError

    def fit_classifier(self, data: TrainingData) -> classifiers.MetricGallery | SVM:
        return classifiers.fit_metric_classifier(
            data.source,
            data.target,
            data.source_labels,
            data.target_labels,
            self.metric_,
            classifier=self.classifier,
            gallery=self.gallery,
            max_gallery=self.max_gallery,
            C=self.C,
            random_state=self.random_state,
        )

    def embed_rows(self, X: Array, side: Side) -> Array:
        return learnt.transform(self.metric_, X, side)

    def compute_distances(self, source_rows: Array, target_rows: Array) -> Array:
        """Compute the squared distances between the domains under the learnt metric.

        Parameters
        ----------
        source_rows, target_rows : arrays of shape (n_rows, n_features)
            From ``normalize_rows``.

        Returns
        -------
        array of shape (n_target_rows, n_source_rows)
        """
        targets = learnt.move(self.metric_, target_rows, "target")
        sources = learnt.move(self.metric_, source_rows, "source")
        return learnt.squared_distances(self.metric_, targets, sources)

    def compute_logits(self, X: Array, side: Side) -> Array:
        if self.classifier == "svm":
            return compute_svm_scores(self.classifier_, self.embed_rows(X, side))
        return classifiers.compute_neighbor_scores(self.metric_, self.classifier_, X, side, self.n_neighbors)
