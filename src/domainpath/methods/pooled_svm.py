"""A linear SVM on both domains, pooled."""

from dataclasses import dataclass
from typing import ClassVar

from domainpath.methods.source_svm import SourceSVM
from domainpath.methods.staged import Requirement


@dataclass(kw_only=True, eq=False, repr=False)
class PooledSVM(SourceSVM):
    """The SVM of ``source_svm``, on the labelled rows of both domains."""

    needs: ClassVar[frozenset[Requirement]] = frozenset({"equal_widths", "target_labels"})
