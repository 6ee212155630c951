"""Nearest neighbours that ignore the source."""

from dataclasses import dataclass
from typing import ClassVar

from domainpath.errors import InputError
from domainpath.methods.source_knn import SourceKNN
from domainpath.methods.staged import Requirement, TrainingData
from domainpath.solvers.neighbors import Gallery, fit_gallery


@dataclass(kw_only=True, eq=False, repr=False)
class TargetKNN(SourceKNN):
    """Nearest neighbours among the target's labelled rows (knnBB in Saenko et al. 2010)."""

    needs: ClassVar[frozenset[Requirement]] = frozenset({"equal_widths", "target_labels"})

    def fit_classifier(self, data: TrainingData) -> Gallery:
        is_labelled = data.target_labels >= 0
        if not is_labelled.any():
            raise InputError("target_knn needs labelled target rows of the classes that it is to predict.")
        return fit_gallery(data.target[is_labelled], data.target_labels[is_labelled])
