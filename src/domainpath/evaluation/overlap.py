"""Samples that are in both domains, which must not be both trained on and scored."""

import os
import warnings

import numpy as np

from domainpath.io.intermediates import Samples
from domainpath.utils.types import Array


def assign_sample_ids(domains: list[Samples], views: list[str]) -> list[Array]:
    """Number each domain's samples, so that equal numbers mean the same content under the same view.

    Parameters
    ----------
    domains : list of Samples
    views : list of str
        For each domain, a key that is equal where two domains preprocess an image alike, or are one file.

    Returns
    -------
    list of ndarray
    """
    ids: dict[tuple[str, str], int] = {}

    def get_ids(samples: Samples, view: str) -> Array:
        rows = zip(samples.hashes, samples.files, samples.table["path"], strict=True)
        return np.array(
            [ids.setdefault((view, key if file else path), len(ids)) for key, file, path in rows], int
        )

    return list(map(get_ids, domains, views, strict=True))


def resolve_overlap(
    source: Samples, target: Samples, sample_ids: list[Array], source_name: str, uses_whole_source: bool
) -> tuple[list[str], list[Array]]:
    """Assign each sample that is in both domains to the target.

    Parameters
    ----------
    source, target : Samples
    sample_ids : list of ndarray
        From ``assign_sample_ids``.
    source_name : str
        For warnings.
    uses_whole_source : bool
        Whether every source label is trained on. A target that is the source itself is then scored anyway.

    Returns
    -------
    source_labels : list of str
        "" for the samples that were assigned to the target.
    sample_ids : list of ndarray
        A trial does not score a target row whose id it trains on.
    """
    source_ids, target_ids = sample_ids
    labels, is_shared = np.array(source.table["label"], str), np.isin(source_ids, target_ids)
    if is_shared.all():
        if len(labels) and uses_whole_source and np.isin(target_ids, source_ids).all():
            warnings.warn(
                f"The target is {source_name} itself, so its accuracy is that on the training set.",
                stacklevel=2,
            )
            return labels.tolist(), [source_ids, -1 - target_ids]
    elif is_shared.any():
        target_files = set(map(os.path.abspath, target.files))
        is_copy = np.array([os.path.abspath(file) not in target_files for file in source.files])
        # A copy keeps its label where there is nothing to score, or where its class has no other sample.
        keeps_label = is_copy & ~(np.isin(labels, labels[~is_shared]) & any(target.table["label"]))
        labels = np.where(is_shared & ~keeps_label, "", labels)
        warnings.warn(
            f"{is_shared.sum()} samples of {source_name} are in the target too. None of them is both "
            "trained on and scored.",
            stacklevel=2,
        )
    return labels.tolist(), sample_ids
