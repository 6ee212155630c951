"""Nearest neighbours without adaptation."""

from dataclasses import dataclass, field
from typing import Literal

from domainpath.errors import InputError
from domainpath.methods.base import Estimator
from domainpath.methods.staged import TrainingData
from domainpath.solvers.neighbors import (
    Gallery,
    compute_chi_square_distances,
    compute_gallery_scores,
    compute_squared_distances,
    fit_gallery,
)
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array, Count, Normalize, Side, Unknowns


@dataclass(kw_only=True, eq=False, repr=False)
class SourceKNN(Estimator):
    """Nearest neighbours among the source's labelled rows (knnAB in Saenko et al. 2010).

    Parameters
    ----------
    n_neighbors : int
        The number of neighbours that vote.
    distance : {"euclidean", "cosine", "chi2"}
        ``chi2`` is for histograms, with ``normalize: none``.

    Attributes
    ----------
    classifier_ : Gallery
        The labelled rows, ordered by class.
    """

    normalize: Normalize = "by_width"
    unknowns: Unknowns = "decide"
    n_neighbors: Count = 1
    distance: Literal["euclidean", "cosine", "chi2"] = "euclidean"

    classifier_: Gallery = field(init=False)

    def check_settings(self) -> None:
        if self.distance == "chi2" and self.normalize not in ("none", "unit"):
            raise InputError("distance chi2 needs values that are not negative: set normalize to none")

    def fit_classifier(self, data: TrainingData) -> Gallery:
        return fit_gallery(*data.stack_labelled_rows())

    def compute_logits(self, X: Array, side: Side) -> Array:
        gallery = self.classifier_
        if self.distance == "cosine":
            gallery, X = {**gallery, "gallery": normalize_rows(gallery["gallery"])}, normalize_rows(X)
        distance = compute_chi_square_distances if self.distance == "chi2" else compute_squared_distances
        return compute_gallery_scores(gallery, X, self.n_neighbors, distance)
