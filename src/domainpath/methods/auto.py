"""The default method."""

from dataclasses import dataclass

from domainpath.methods.selftrain import SelfTrain
from domainpath.utils.types import Count


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(SelfTrain):
    """``selftrain`` with more principal axes and a more thorough search for a rotation.

    It weighs adaptation, a plain classifier and the class names to suit the data;
    ``records_["classifier"]["choice"]`` says how.
    """

    n_components: Count = 256
    n_walks: Count = 2
