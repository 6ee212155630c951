"""Gopalan et al.'s sampled geodesic flow."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from domainpath.errors import InputError
from domainpath.methods.geodesic_flow import GeodesicFlow, ProjectedGallery, fit_projected_gallery
from domainpath.methods.staged import TrainingData
from domainpath.solvers.subspaces import factor_mean_projector, fit_pls
from domainpath.utils.types import Count


@dataclass(kw_only=True, eq=False, repr=False)
class SGF(GeodesicFlow):
    """Sampled geodesic flow (Gopalan et al. 2011).

    A row's projections on subspaces along the geodesic are concatenated, then reduced by partial least
    squares on the labelled rows.

    Parameters
    ----------
    n_subspaces : int
        The number of evenly spaced subspaces, both ends included.
    n_latent : int or None
        Components of partial least squares; by default the dimension of a subspace.
    """

    n_subspaces: Annotated[int, Ge(2)] = 10
    n_latent: Count | None = None

    def fit_classifier(self, data: TrainingData) -> ProjectedGallery:
        X, labels = data.stack_labelled_rows()
        geodesic = self.compute_geodesic(self.axes_["source"], labels)
        # Equal to the concatenated projections up to a rotation and a factor, which change no neighbour.
        projection = factor_mean_projector(geodesic, np.linspace(0, 1, self.n_subspaces))
        rotations = fit_pls(X @ projection, labels, self.n_latent or len(geodesic["angles"]))[1]
        if not rotations.size:
            raise InputError(
                "The classes all have the same mean in the subspaces, so sgf cannot separate them."
            )
        return fit_projected_gallery(X, labels, projection @ rotations, geodesic)
