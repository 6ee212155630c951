"""The HDF5 layout of a domain's cached samples, extracts and features."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from domainpath.errors import InputError, RetryableError
from domainpath.io import hdf5
from domainpath.io.columns import order_columns
from domainpath.io.file_hashes import hash_rows
from domainpath.utils.types import Array


class Samples(NamedTuple):
    """A domain's samples. Each list has an entry for every row of ``table``, which is "" for none.

    Attributes
    ----------
    table : dict of str to list of str
    files : list of str
        The sample's full path, with its media fragment if it is a frame or a box.
    hashes : list of str
        Its content hash. For a feature file, this may be the hash of the row's values.
    problems : list of str
        Why it has no features: ``BLANK``, or why it cannot be read.
    """

    table: dict[str, list[str]]
    files: list[str]
    hashes: list[str]
    problems: list[str]

    @classmethod
    def from_feature_file(cls, table: dict[str, list[str]], X: Array) -> Samples:
        """Build the samples of a feature file, which have no files and no problems.

        Parameters
        ----------
        table : dict of str to list of str
        X : array of shape (n_samples, n_features)

        Returns
        -------
        Samples
            ``hashes`` are those of ``hash_rows``, or "" if the rows have names.
        """
        empty = [""] * len(X)
        return cls(table, empty, hash_rows(table["path"], X) or empty, empty)

    def get_readable_indices(self) -> Array:
        """Return the indices of the samples that have a row of features."""
        return np.flatnonzero([not problem for problem in self.problems])


def build_shard_tree(keys: list[str], items: Iterable[Array | str]) -> dict[str, Any]:
    """Build a shard's tree, which streams the items to disk as they are produced.

    Parameters
    ----------
    keys : list of str
        Each sample's key.
    items : iterable of array or str
        For each key, its item of shape (n_item_rows, width), or its problem.

    Returns
    -------
    dict
        To be passed once to ``hdf5.write_tree``, which consumes ``items``.
    """
    counts: list[int] = []
    problems: list[str] = []

    def iter_arrays() -> Iterator[Array]:
        for item in items:
            problems.append(item if isinstance(item, str) else "")
            if not isinstance(item, str):
                counts.append(len(item))
                yield item

    # Entries are written in order, so writing `items` fills the two lists before they are written.
    return {"items": iter_arrays(), "counts": counts, "problems": problems, "keys": keys}


def _split_items(rows: Array, counts: Array) -> list[Array]:
    """Split concatenated ``rows`` into items of ``counts`` rows each."""
    return np.split(rows, np.cumsum(counts)[:-1]) if len(counts) else []


def _read_shard(path: str) -> dict[str, Array]:
    """Read a shard's items by key, without the samples that have a problem."""
    shard = hdf5.read_tree(path)
    keys = shard["keys"][shard["problems"] == ""].tolist()
    return dict(zip(keys, _split_items(shard["items"], shard["counts"]), strict=True))


def read_problems(
    shards: Sequence[str], keys: list[str], unopened_files: dict[int, str], domain: str
) -> list[str]:
    """Read each sample's problem from the shards.

    Parameters
    ----------
    shards : sequence of str
        The shard files.
    keys : list of str
        Each sample's key, or "" if its file cannot be opened.
    unopened_files : dict of int to str
        By sample index, the file of each sample without a key. It stands for that sample's problem.
    domain : str
        The domain's name in error messages.

    Returns
    -------
    list of str
        "" for a sample that has an item.
    """
    stored: dict[str, str] = {}
    for shard in shards:
        stored |= zip(*(hdf5.read_tree(shard, name).tolist() for name in ("keys", "problems")), strict=True)
    if set(keys) - {""} - stored.keys():
        raise RetryableError(f"The extracts of {domain} changed during the run. Run again.")
    problems = [stored[key] if key else unopened_files[row] for row, key in enumerate(keys)]
    if all(problems):
        raise InputError(f"{domain}: no image can be read (the first: {problems[0]}).")
    return problems


def gather_items(shards: Iterable[str], keys: Sequence[str]) -> Iterator[tuple[list[int], list[Array]]]:
    """Read the items of some samples, with one shard in memory at a time.

    Parameters
    ----------
    shards : iterable of str
        The shard files.
    keys : sequence of str
        Each sample's key. Keys may repeat; those that have no item are skipped.

    Yields
    ------
    indices : list of int
        Into ``keys``, for the samples in one shard.
    items : list of array
        One for each of ``indices``.
    """
    indices: dict[str, list[int]] = {}
    for index, key in enumerate(keys):
        indices.setdefault(key, []).append(index)
    for shard in shards:
        matches = [
            (index, item) for key, item in _read_shard(shard).items() for index in indices.pop(key, ())
        ]
        if matches:
            yield [index for index, _ in matches], [item for _, item in matches]


def build_rows_tree(X: Array, problems: list[str], columns: list[str]) -> dict[str, Any]:
    """Build a features file's tree.

    Parameters
    ----------
    X : array of shape (n_readable, n_features)
        Or an object array of descriptor sets.
    problems : list of str
        One for each sample; "" for those that have a row in ``X``.
    columns : list of str
        The features' names; empty if they have none.

    Returns
    -------
    dict
        For ``hdf5.write_tree``.
    """
    rows: dict[str, Any] = (
        {"X": np.concatenate(X), "counts": [len(item) for item in X]} if X.dtype == object else {"X": X}
    )
    return {**rows, "width": rows["X"].shape[1], "problems": problems, "columns": np.array(columns, str)}


def read_rows(path: str) -> tuple[Array, list[str]]:
    """Read a features file.

    Parameters
    ----------
    path : str

    Returns
    -------
    X, columns
        As given to ``build_rows_tree``.
    """
    tree = hdf5.read_tree(path)
    X = np.fromiter(_split_items(tree["X"], tree["counts"]), dtype=object) if "counts" in tree else tree["X"]
    return X, tree["columns"].tolist()


def read_pair(source: str, target: str) -> tuple[Array, Array]:
    """Read the features of two domains.

    Parameters
    ----------
    source, target : str
        The features files.

    Returns
    -------
    X_source, X_target : array
        As from ``read_rows``, with the target's columns in the source's order.

    Raises
    ------
    InputError
        If the target has some of the source's named columns, but not all.
    """
    (X_source, source_columns), (X_target, columns) = read_rows(source), read_rows(target)
    return X_source, order_columns(X_target, columns, source_columns, "The target")


def build_samples_tree(samples: Samples) -> dict[str, Any]:
    """Build a samples file's tree.

    Parameters
    ----------
    samples : Samples
        Its ``problems`` are not stored; the features file has them.

    Returns
    -------
    dict
        For ``hdf5.write_tree``. Columns are stored by index, as their names may be invalid in HDF5.
    """
    table, files, hashes, _ = samples  # the problems are in the features file
    columns = {str(number): cells for number, cells in enumerate(table.values())}
    return {"samples": {"names": list(table), "columns": columns, "files": files, "hashes": hashes}}


def read_samples(samples: str, features: str) -> Samples:
    """Read a domain's samples from the cache.

    Parameters
    ----------
    samples, features : str
        The samples file, and the features file, which records the problems.

    Returns
    -------
    Samples
    """
    tree = hdf5.read_tree(samples, "samples")
    table = {name: tree["columns"][str(i)].tolist() for i, name in enumerate(tree["names"].tolist())}
    problems = hdf5.read_tree(features, "problems")
    return Samples(table, tree["files"].tolist(), tree["hashes"].tolist(), problems.tolist())
