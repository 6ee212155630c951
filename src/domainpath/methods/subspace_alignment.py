"""Subspace alignment, through skada."""

from dataclasses import dataclass
from typing import Any

from domainpath.methods.skada_adapter import SkadaEstimator
from domainpath.utils.types import Count


@dataclass(kw_only=True, eq=False, repr=False)
class SubspaceAlignment(SkadaEstimator):
    """Subspace alignment (Fernando et al. 2013): the source's principal axes are mapped onto the target's.

    Parameters
    ----------
    n_components : int
        Dimension of the subspaces, reduced to what the data allow.
    """

    n_components: Count = 128

    def make_adapter(self, max_components: int) -> Any:
        from skada import SubspaceAlignmentAdapter

        return SubspaceAlignmentAdapter(min(self.n_components, max_components), self.random_state)
