"""Gong et al.'s geodesic flow kernel."""

from dataclasses import dataclass
from typing import Literal

from domainpath.methods.geodesic_flow import GeodesicFlow, ProjectedGallery, fit_projected_gallery
from domainpath.methods.staged import TrainingData
from domainpath.solvers.subspaces import factor_mean_projector, fit_pls


@dataclass(kw_only=True, eq=False, repr=False)
class GFK(GeodesicFlow):
    """The geodesic flow kernel (Gong et al. 2012).

    Squared distances are averaged over every subspace on the geodesic, in closed form.

    Parameters
    ----------
    source_subspace : {"pca", "pls"}
        PCA of all source rows, or partial least squares of the labelled rows.
    """

    source_subspace: Literal["pca", "pls"] = "pca"

    def fit_classifier(self, data: TrainingData) -> ProjectedGallery:
        X, labels = data.stack_labelled_rows()
        if self.source_subspace == "pls":
            source_axes = fit_pls(X, labels, self.get_component_count(labels))[0]
        else:
            source_axes = self.axes_["source"]
        geodesic = self.compute_geodesic(source_axes, labels)
        return fit_projected_gallery(X, labels, factor_mean_projector(geodesic), geodesic)
