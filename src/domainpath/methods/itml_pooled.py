"""Metric learning that ignores the domains: a baseline of Saenko et al. 2010."""

from dataclasses import dataclass
from typing import ClassVar

from domainpath.methods.symm import Symm
from domainpath.solvers.metric.symmetric import Pairing


@dataclass(kw_only=True, eq=False, repr=False)
class ITMLPooled(Symm):
    """ITML on random pairs of the labelled rows of both domains: ITML(A+B).

    As ``symm`` but for the pairs, of which there are as many as the square of the number of labelled
    target rows. A corresponding pair only passes its source row's label on to its target row.
    """

    pairing: ClassVar[Pairing] = "pooled"
