"""Optimal transport, through skada and POT."""

from dataclasses import dataclass
from typing import Any

from domainpath.methods.skada_adapter import SkadaEstimator
from domainpath.utils.types import Positive


@dataclass(kw_only=True, eq=False, repr=False)
class OptimalTransport(SkadaEstimator):
    """Entropic optimal transport (Courty et al. 2017): source rows move to where their mass is sent.

    Parameters
    ----------
    entropy : float
        Weight of the transport plan's entropy; the costs are cosine distances.
    """

    entropy: Positive = 0.05

    def make_adapter(self, max_components: int) -> Any:
        from skada import EntropicOTMappingAdapter

        return EntropicOTMappingAdapter(self.entropy, metric="cosine", tol=1e-6)
