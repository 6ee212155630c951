"""Correlation alignment, through skada."""

from dataclasses import dataclass
from typing import Any

from domainpath.methods.skada_adapter import SkadaEstimator
from domainpath.utils.types import Fraction


@dataclass(kw_only=True, eq=False, repr=False)
class CORAL(SkadaEstimator):
    """Correlation alignment (Sun et al. 2016): source rows are whitened, then given the target's covariance.

    Parameters
    ----------
    shrinkage : float or None
        Shrinkage of both covariances towards the identity. By default Ledoit and Wolf's estimate.
    """

    shrinkage: Fraction | None = None

    def make_adapter(self, max_components: int) -> Any:
        from skada import CORALAdapter

        return CORALAdapter(self.shrinkage or "auto")
