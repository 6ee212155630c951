"""A linear SVM without adaptation."""

from dataclasses import dataclass, field

from domainpath.methods.base import Estimator
from domainpath.methods.staged import TrainingData
from domainpath.solvers.svm import SVM, compute_svm_scores, fit_svm
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array, Normalize, Positive, Side, Unknowns


@dataclass(kw_only=True, eq=False, repr=False)
class SourceSVM(Estimator):
    """A linear SVM on the source's labelled rows, each scaled to unit length.

    Parameters
    ----------
    C : float
        Weight of the squared hinge loss.

    Attributes
    ----------
    classifier_ : SVM
        The one-vs-rest weights.
    """

    normalize: Normalize = "by_width"
    unknowns: Unknowns = "decide"
    C: Positive = 1.0

    classifier_: SVM = field(init=False)

    def fit_classifier(self, data: TrainingData) -> SVM:
        X, labels = data.stack_labelled_rows()
        return fit_svm(normalize_rows(X), labels, self.C)

    def compute_logits(self, X: Array, side: Side) -> Array:
        return compute_svm_scores(self.classifier_, normalize_rows(X))
