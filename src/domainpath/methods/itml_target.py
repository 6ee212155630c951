"""Metric learning on the target alone: a baseline of Saenko et al. 2010."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from domainpath.errors import InputError
from domainpath.methods.staged import TrainingData
from domainpath.methods.symm import Symm
from domainpath.metric.classifiers import MetricGallery
from domainpath.solvers.metric.constraints import inherit_labels
from domainpath.solvers.metric.symmetric import Pairing
from domainpath.solvers.svm import SVM


@dataclass(kw_only=True, eq=False, repr=False)
class ITMLTarget(Symm):
    """ITML on the pairs of labelled target rows alone: ITML(B).

    Parameters
    ----------
    gallery : {"target", "source", "both"}
        The domains whose labelled rows the classifier gets.
    """

    pairing: ClassVar[Pairing] = "target"

    gallery: Literal["source", "target", "both"] = "target"  # type: ignore[assignment]

    def fit_classifier(self, data: TrainingData) -> MetricGallery | SVM:
        target_labels = inherit_labels(data.target_labels, data.source_labels, data.supervision.pairs)
        if self.gallery == "target" and not (target_labels >= 0).any():
            raise InputError(
                "itml_target needs labelled target rows of the classes that it is to predict, "
                "or gallery set to source."
            )
        return super().fit_classifier(data._replace(target_labels=target_labels))
