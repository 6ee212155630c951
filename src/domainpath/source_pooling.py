"""Joins several sources into one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from domainpath.domain_samples import LoadedDomain, read_user_labels
from domainpath.io.class_names import normalize_class_name
from domainpath.io.columns import order_columns
from domainpath.io.domain import Domain
from domainpath.io.intermediates import Samples
from domainpath.io.reviewed import NONE
from domainpath.utils.arrays import check_widths


def merge_class_names(
    sources: Iterable[tuple[Domain, Sequence[str], dict[str, str]]],
) -> tuple[list[str], dict[str, str]]:
    """Merge the labels and declared classes of several sources, with each class in its earliest spelling.

    Parameters
    ----------
    sources : iterable of (Domain, sequence of str, dict of str to str)
        Each source's config, its samples' labels and its declared classes' descriptions. A source with
        ``exact_labels`` keeps its own spellings.

    Returns
    -------
    labels : list of str
        Concatenated in the order of ``sources``.
    declared_classes : dict of str to str
        The first non-empty description of each class, or "".
    """
    pooled_labels, pooled_classes = list[str](), dict[str, str]()
    for domain, labels, declared_classes in sources:
        earlier = () if domain.exact_labels else sorted({*pooled_labels, *pooled_classes})
        spellings = {normalize_class_name(name): name for name in earlier}
        new_names = {
            name: spellings.get(normalize_class_name(name), name) for name in {*labels, *declared_classes}
        }
        pooled_labels += [new_names[label] for label in labels]
        for name, description in declared_classes.items():
            pooled_classes[new_names[name]] = pooled_classes.get(new_names[name]) or description
    return pooled_labels, pooled_classes


def _read_training_labels(source: LoadedDomain) -> list[str]:
    own_labels = source.samples.table["label"]
    overlay = read_user_labels(source.name, source.domain, source.samples, own_labels)
    return ["" if label == NONE else label for label in overlay.get_training_labels(own_labels)]


def pool_sources(sources: Sequence[LoadedDomain]) -> LoadedDomain:
    """Concatenate sources, with their reviewed labels applied.

    Parameters
    ----------
    sources : sequence of LoadedDomain

    Returns
    -------
    LoadedDomain
        It has each class in its earliest spelling, and the first source's settings and column order.
    """
    first = sources[0]
    table: dict[str, list[str]] = {name: [] for source in sources for name in source.samples.table}
    blocks = []
    for source in sources:
        for name, cells in table.items():
            cells += source.samples.table.get(name, [""] * len(source.samples.files))
        if len(source.X):
            blocks.append(order_columns(source.X, source.columns, first.columns, source.name))
            check_widths(blocks[0], blocks[-1])
    table["label"], declared_classes = merge_class_names(
        (source.domain, _read_training_labels(source), source.declared_classes) for source in sources
    )
    samples = Samples(
        table,
        [file for source in sources for file in source.samples.files],
        [key for source in sources for key in source.samples.hashes],
        [problem for source in sources for problem in source.samples.problems],
    )
    return replace(
        first,
        name=" + ".join(source.name for source in sources),
        domain=replace(first.domain, reviewed=None),
        samples=samples,
        declared_classes=declared_classes,
        X=np.concatenate(blocks or [first.X]),
    )
