"""Gross et al.'s eigen light-fields."""

from dataclasses import dataclass, field
from typing import ClassVar, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.methods.base import Estimator
from domainpath.methods.staged import Requirement, Stage, TrainingData
from domainpath.solvers.neighbors import Gallery, compute_gallery_scores, fit_gallery
from domainpath.utils.pca import compute_principal_axes
from domainpath.utils.types import Array, Count, Side

MAX_DEFAULT_COMPONENTS = 256


class LightFields(TypedDict):
    """For each domain, its least-squares map to coefficients and its half of the mean light-field."""

    source: Array
    target: Array
    source_mean: Array
    target_mean: Array


def _build_light_fields(data: TrainingData) -> Array:
    """Return a row for each corresponding pair or, without pairs, for each class labelled in both domains."""
    source, target, (source_labels, target_labels, pairs) = data.source, data.target, data.supervision
    if len(pairs):
        return np.hstack([source[pairs[:, 0]], target[pairs[:, 1]]])
    shared = np.intersect1d(source_labels[source_labels >= 0], target_labels)
    means = [np.r_[source[source_labels == c].mean(0), target[target_labels == c].mean(0)] for c in shared]
    return np.array(means)


@dataclass(kw_only=True, eq=False, repr=False)
class LightField(Estimator):
    """Eigen light-fields (Gross et al. 2004), for subjects seen in two poses.

    A light-field is a subject's source and target rows, concatenated. PCA of the generic subjects, which
    both domains show, gives a basis. A row's coefficients are the least-squares fit of its half of that
    basis, and the nearest source row in coefficients gives the label.

    Parameters
    ----------
    n_components : int or None
        Size of the basis; by default all that the generic subjects allow, up to 256.

    Attributes
    ----------
    light_fields_ : LightFields
    classifier_ : Gallery
        The coefficients of the labelled source rows.
    """

    needs: ClassVar[frozenset[Requirement]] = frozenset({"equal_widths", "target_labels"})

    n_components: Count | None = None

    light_fields_: LightFields = field(init=False)
    classifier_: Gallery = field(init=False)

    def get_stages(self) -> tuple[Stage, ...]:
        return (Stage("light_fields", self._fit_light_fields), *super().get_stages())

    def _fit_light_fields(self, data: TrainingData) -> LightFields:
        fields, count = _build_light_fields(data), self.n_components or MAX_DEFAULT_COMPONENTS
        basis = compute_principal_axes(fields, count) if len(fields) else np.empty((0, 0))
        if basis.shape[1] == 0:
            raise InputError(
                "light_field needs two different classes, or pairs, that are seen in both domains."
            )
        if basis.shape[1] < (self.n_components or 0):
            raise InputError(
                f"n_components is {count}, but what both domains show allows {basis.shape[1]} at most."
            )
        boundary = [data.source.shape[1]]
        source, target = (np.linalg.pinv(half.T, rcond=1e-5) for half in np.split(basis, boundary))
        source_mean, target_mean = np.split(fields.mean(axis=0, dtype=np.float64), boundary)
        return {"source": source, "target": target, "source_mean": source_mean, "target_mean": target_mean}

    def fit_classifier(self, data: TrainingData) -> Gallery:
        is_labelled = data.source_labels >= 0
        return fit_gallery(
            self.embed_rows(data.source[is_labelled], "source"), data.source_labels[is_labelled]
        )

    def embed_rows(self, X: Array, side: Side) -> Array:
        fields = self.light_fields_
        return (X - (fields["source_mean"] if side == "source" else fields["target_mean"])) @ fields[side]

    def compute_logits(self, X: Array, side: Side) -> Array:
        return compute_gallery_scores(self.classifier_, self.embed_rows(X, side))
