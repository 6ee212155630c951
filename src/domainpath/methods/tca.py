"""Transfer component analysis, through skada."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from domainpath.methods.skada_adapter import FittedAdapter, SkadaEstimator
from domainpath.methods.staged import TrainingData
from domainpath.utils.pca import RANK_TOLERANCE
from domainpath.utils.types import Count


@dataclass(kw_only=True, eq=False, repr=False)
class TCA(SkadaEstimator):
    """Transfer component analysis (Pan et al. 2011): kernel axes with high variance and similar domain means.

    Its cost is cubic in ``max_rows``, which is 1,000 here.

    Parameters
    ----------
    kernel : {"linear", "rbf"}
        ``rbf`` has scikit-learn's default width.
    n_components : int
        The number of axes, reduced to what the data allow.
    """

    kernel: Literal["linear", "rbf"] = "linear"
    n_components: Count = 128
    max_rows: Count = 1000

    def make_adapter(self, max_components: int) -> Any:
        from skada import TransferComponentAnalysisAdapter

        return TransferComponentAnalysisAdapter(self.kernel, min(self.n_components, max_components))

    def fit_adapter(self, data: TrainingData) -> FittedAdapter:
        state = super().fit_adapter(data)
        # skada scales each component by its deviation, so the first few dominate. As in kernel PCA, give
        # each unit length in the kernel's space.
        adapter = state["adapter"]
        norms = np.einsum("ij,ij->j", adapter.eigvects_, adapter.K_ @ adapter.eigvects_)
        adapter.eigvects_ /= np.sqrt(np.maximum(norms, RANK_TOLERANCE * norms.max()) + 1e-300)
        return state
