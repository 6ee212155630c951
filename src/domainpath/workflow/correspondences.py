"""Resolves a table of correspondences to pairs of row indices."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from domainpath.datasets.office import read_public_correspondences
from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.intermediates import Samples
from domainpath.io.tables import read_table
from domainpath.utils.types import Array
from domainpath.workflow.jobs import ProtocolConfig


def _read_listed_pairs(path: Path, domains: Sequence[Samples]) -> Array:
    """Read a two-column table of paths, each absolute or relative to its domain or to the table."""
    frame = read_table(path, header=False)
    if frame.shape[1] != 2:
        raise InputError(
            f"{path} needs two columns, a source path and a target path; it has {frame.shape[1]}."
        )
    by_path = [{path: row for row, path in enumerate(domain.table["path"])} for domain in domains]
    by_file = [{os.path.abspath(file): row for row, file in enumerate(d.files) if file} for d in domains]

    def find_row(side: int, name: str) -> int | None:
        name = os.path.normpath(name.replace("\\", "/"))
        rows = (by_file[side].get(os.path.abspath(file)) for file in (path.parent / name, name))
        return next((row for row in (by_path[side].get(name), *rows) if row is not None), None)

    lines = frame.to_numpy().tolist()
    # The source may be in either column.
    orientations = [[(find_row(0, line[a]), find_row(1, line[1 - a])) for line in lines] for a in (0, 1)]
    pairs = max(orientations, key=lambda orientation: sum(None not in pair for pair in orientation))
    has_header = pairs[0] == (None, None)
    unknown = [
        ", ".join(line) for line, pair in list(zip(lines, pairs, strict=True))[has_header:] if None in pair
    ]
    if len(unknown) == len(lines) - has_header:
        raise InputError(f"{path}: no row names a sample of the source and one of the target.")
    if unknown:
        warnings.warn(
            f"{path}: ignored rows that do not belong to these two domains: "
            f"{format_truncated_list(unknown, 3)}.",
            stacklevel=2,
        )
    return np.array([pair for pair in pairs if None not in pair], np.int64)


def find_corresponding_rows(protocol: ProtocolConfig, domains: Sequence[Samples]) -> Array:
    """Read the pairs of a source and a target sample that show the same object.

    Parameters
    ----------
    protocol : ProtocolConfig
        Its ``public_pairs`` or ``correspondences`` names the file.
    domains : sequence of Samples
        The source's and the target's.

    Returns
    -------
    array of shape (n_pairs, 2)
        Indices among each domain's readable samples; empty without a file. A pair with an unreadable sample
        is dropped.

    Raises
    ------
    InputError
        If the table does not have two columns, or matches no pair.
    """
    if protocol.public_pairs:
        pairs = read_public_correspondences(*protocol.public_pairs)
    elif protocol.correspondences:
        pairs = _read_listed_pairs(Path(protocol.correspondences), domains)
    else:
        return np.empty((0, 2), np.int64)
    readable = [domain.get_readable_indices() for domain in domains]
    pairs = pairs[np.isin(pairs[:, 0], readable[0]) & np.isin(pairs[:, 1], readable[1])]
    return np.column_stack([np.searchsorted(readable[side], pairs[:, side]) for side in (0, 1)])
