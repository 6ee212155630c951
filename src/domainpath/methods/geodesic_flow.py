"""What ``gfk`` and ``sgf`` share."""

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from domainpath.methods.base import UnsupervisedEstimator
from domainpath.methods.staged import Stage, TrainingData
from domainpath.solvers.neighbors import Gallery, compute_gallery_scores, fit_gallery
from domainpath.solvers.subspaces import Geodesic, fit_geodesic
from domainpath.utils.pca import compute_principal_axes
from domainpath.utils.types import Array, Count, Side

MIN_DEFAULT_COMPONENTS, MAX_DEFAULT_COMPONENTS, COMPONENTS_PER_CLASS = 20, 256, 2


class DomainAxes(TypedDict):
    """Each domain's principal axes, in columns."""

    source: Array
    target: Array


class ProjectedGallery(Gallery):
    """A gallery of rows times ``projection``, and the principal ``angles`` between the subspaces."""

    projection: Array
    angles: Array


def fit_projected_gallery(X: Array, labels: Array, projection: Array, geodesic: Geodesic) -> ProjectedGallery:
    """Build the nearest-neighbour gallery of ``X @ projection``.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
        Class codes.
    projection : array of shape (n_features, n_components)
    geodesic : Geodesic
        Only its ``angles`` are stored.

    Returns
    -------
    ProjectedGallery
    """
    return {**fit_gallery(X @ projection, labels), "projection": projection, "angles": geodesic["angles"]}


@dataclass(kw_only=True, eq=False, repr=False)
class GeodesicFlow(UnsupervisedEstimator):
    """Nearest neighbours in the subspaces between the source's and the target's.

    Parameters
    ----------
    n_components : int or None
        Dimension of the subspaces. By default twice the number of classes, from 20 to 256, reduced to
        what the data allow. An explicit value that they do not allow is an error.
    n_neighbors : int
        The number of neighbours that vote.

    Attributes
    ----------
    axes_ : DomainAxes
    classifier_ : ProjectedGallery
    """

    n_components: Count | None = None
    n_neighbors: Count = 1

    axes_: DomainAxes = field(init=False)
    classifier_: ProjectedGallery = field(init=False)

    def get_stages(self) -> tuple[Stage, ...]:
        return (Stage("axes", self._fit_axes, ("n_components",), ("target",)), *super().get_stages())

    def _fit_axes(self, data: TrainingData) -> DomainAxes:
        # The default dimension depends on the labels, which this stage does not read: keep the maximum.
        count = self.n_components or MAX_DEFAULT_COMPONENTS
        source, target = (compute_principal_axes(X, count) for X in (data.source, data.target))
        return {"source": source, "target": target}

    def get_component_count(self, labels: Array) -> int:
        """Return the dimension of the subspaces, before it is limited by the rank of the data.

        Parameters
        ----------
        labels : array of shape (n_rows,)
            The class codes of the labelled rows, which set the default.

        Returns
        -------
        int
        """
        default = COMPONENTS_PER_CLASS * len(np.unique(labels))
        return self.n_components or int(np.clip(default, MIN_DEFAULT_COMPONENTS, MAX_DEFAULT_COMPONENTS))

    def compute_geodesic(self, source_axes: Array, labels: Array) -> Geodesic:
        """Compute the geodesic from a source subspace to the target's principal subspace.

        Parameters
        ----------
        source_axes : array of shape (n_features, rank)
            Orthonormal columns, of which the leading ones are used.
        labels : array of shape (n_rows,)
            For ``get_component_count``.

        Returns
        -------
        Geodesic
        """
        count = self.get_component_count(labels)
        return fit_geodesic(
            source_axes, self.axes_["target"], count, require_rank=self.n_components is not None
        )

    def embed_rows(self, X: Array, side: Side) -> Array:
        return X @ self.classifier_["projection"]

    def compute_logits(self, X: Array, side: Side) -> Array:
        return compute_gallery_scores(self.classifier_, self.embed_rows(X, side), self.n_neighbors)
