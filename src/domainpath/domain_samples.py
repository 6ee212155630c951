"""A domain as the pipeline's steps pass it on: its samples, its features and its reviewed table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from domainpath.features.base import Feature
from domainpath.io.class_names import (
    format_truncated_list,
)
from domainpath.io.domain import Domain
from domainpath.io.intermediates import Samples
from domainpath.io.listing import take_rows
from domainpath.io.reviewed import Overlay, ReviewedTable
from domainpath.utils.types import Array, Record


@dataclass(kw_only=True)
class DomainSamples:
    """A domain's samples and how they were read: all that ``encode_labels`` needs.

    Attributes
    ----------
    name : str
        For messages.
    view : str
        From ``get_view_key``.
    labels_from_directories : bool
        Directory names may be something other than classes, so a mismatch is then no error.
    declared_classes : dict
        The description, or "", of each class that the source declares by name.
    """

    name: str
    domain: Domain
    samples: Samples
    feature: Feature | None
    view: str = ""
    labels_from_directories: bool = False
    declared_classes: dict[str, str] = field(default_factory=dict)

    @cached_property
    def readable(self) -> Samples:
        """The samples that have a row of features."""
        table, files, hashes, problems = self.samples
        rows = self.samples.get_readable_indices().tolist()
        return Samples(
            take_rows(table, rows), *([values[row] for row in rows] for values in (files, hashes, problems))
        )


@dataclass(kw_only=True)
class LoadedDomain(DomainSamples):
    """A domain with its features: ``X`` has a row for each readable sample."""

    X: Array
    columns: list[str] = field(default_factory=list)
    feature_state: Record = field(default_factory=dict)


def get_view_key(domain: Domain, feature_file_hash: object) -> str:
    """Build the key under which a sample of one domain can be identical to a sample of another.

    Parameters
    ----------
    domain : Domain
    feature_file_hash : object
        Identifies the content of a feature file; None for images. Its ``repr`` is part of the key.

    Returns
    -------
    str
        Equal for two domains that preprocess an image alike, or are one matrix of one feature file.
    """
    return repr((domain.blur, domain.align, domain.page, domain.variable, feature_file_hash))


def open_reviewed_table(domain: Domain, samples: Samples, classes: Sequence[str]) -> ReviewedTable | None:
    """Open the domain's ``reviewed`` table. The file is read on first use.

    Parameters
    ----------
    domain : Domain
    samples : Samples
        All of the domain's, readable or not.
    classes : sequence of str
        The source's class names, whose spelling the table's labels take.

    Returns
    -------
    ReviewedTable or None
        None if the domain does not set ``reviewed``.
    """
    if not domain.reviewed:
        return None
    file, hashes = Path(domain.reviewed).expanduser(), samples.hashes if any(samples.hashes) else None
    return ReviewedTable(file, samples.table["path"], hashes, classes, problems=samples.problems)


def read_user_labels(name: str, domain: Domain, samples: Samples, classes: Sequence[str]) -> Overlay:
    """Read the domain's ``reviewed`` table, and warn about its entries that match no sample.

    Parameters
    ----------
    name : str
        The domain's name, for the warning.
    domain, samples, classes
        As in ``open_reviewed_table``.

    Returns
    -------
    Overlay
        A label for each sample. All are "" if the domain has no table.
    """
    if not (table := open_reviewed_table(domain, samples, classes)):
        return Overlay.make_empty(len(samples.files))
    overlay = table.get_overlay()
    if overlay.unmatched:
        unmatched = format_truncated_list(overlay.unmatched, 3)
        warnings.warn(f"{table.file} names samples that {name} lacks: {unmatched}.", stacklevel=2)
    return overlay
