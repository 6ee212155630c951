"""Selects the samples that a page shows, and encodes their thumbnails."""

from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from typing import NamedTuple

import numpy as np

from domainpath.diagnostics.groups import NO_GROUP, group_rows
from domainpath.io.intermediates import read_rows
from domainpath.predictions import Prediction
from domainpath.report.prediction_summary import RunPredictions
from domainpath.report.render import to_data_url
from domainpath.report.results import Results
from domainpath.study import DomainFiles

THUMBNAIL_SIDE = 80
SAMPLES_PER_CLASS = 6
SAMPLES_PER_GROUP = 12
# Limits for a whole page, which bound its size and the time to write it.
MAX_CLASSES = 120
MAX_GROUPS = 24


class Thumbnail(NamedTuple):
    """A prediction with its ``image`` as a data URL, which is "" for a row of a feature file."""

    prediction: Prediction
    image: str
    is_least_confident: bool


class Strip(NamedTuple):
    """Some ``thumbnails`` of a class or group with ``size`` samples, ``given_count`` of them given."""

    name: str
    size: int
    given_count: int
    thumbnails: list[Thumbnail]


def encode_thumbnail(results: Results, domain: DomainFiles, sample_index: int) -> str:
    """Encode a sample's thumbnail.

    Parameters
    ----------
    results : Results
    domain : DomainFiles
    sample_index : int
        The row of the domain's table.

    Returns
    -------
    str
        A data URL, or "" if the domain is a feature file.
    """
    if domain.feature is None:
        return ""
    buffer = BytesIO()
    results.load_thumbnail(domain, sample_index, THUMBNAIL_SIDE).save(
        buffer, "JPEG", quality=72, optimize=True
    )
    return to_data_url(buffer.getvalue(), "jpeg")


class Gallery:
    """The thumbnails of one target, on a page that is shared by ``target_count`` targets."""

    def __init__(self, results: Results, predictions: RunPredictions, target_count: int) -> None:
        self.results, self.predictions = results, predictions
        self.target, self.rows = predictions.run.target, predictions.rows
        self.max_classes, self.max_groups = MAX_CLASSES // target_count + 1, MAX_GROUPS // target_count + 1
        problems = results.read_samples(self.target).problems
        # A given label can belong to a file that has since become unreadable.
        self.indices = [
            index for index, row in enumerate(self.rows) if not problems[index] or row.status == "blank"
        ]

    def _build_thumbnails(self, indices: Iterable[int], is_least_confident: bool = False) -> list[Thumbnail]:
        return [
            Thumbnail(
                self.rows[index], encode_thumbnail(self.results, self.target, index), is_least_confident
            )
            for index in indices
        ]

    def _build_class_strip(self, name: str, indices: list[int]) -> Strip:
        """Show a given sample, then the most confident ones, and in the second half the least confident."""
        half = SAMPLES_PER_CLASS // 2
        given = [index for index in indices if self.rows[index].status == "given"]
        predicted = sorted(
            set(indices) - set(given), key=lambda index: (-(self.rows[index].confidence or 0), index)
        )
        shown_given = given[: max(1, SAMPLES_PER_CLASS - len(predicted))]
        confident_count = max(0, half - len(shown_given))
        least_confident = predicted[confident_count:][-half:] if len(indices) > SAMPLES_PER_CLASS else []
        confident = predicted[:confident_count] if least_confident else predicted
        thumbnails = self._build_thumbnails(shown_given + confident) + self._build_thumbnails(
            least_confident, True
        )
        return Strip(name, len(indices), len(given), thumbnails)

    def build_class_strips(self) -> tuple[list[Strip], dict[str, int]]:
        """Return a strip for each of the largest classes, in the model's order, and the sizes of the rest."""
        members: dict[str, list[int]] = defaultdict(
            list, {name: [] for name in self.predictions.known_classes}
        )
        for index in self.indices:
            if label := self.rows[index].label:
                members[label].append(index)
        largest = set(sorted(members, key=lambda name: -len(members[name]))[: self.max_classes])
        strips = [
            self._build_class_strip(name, indices) for name, indices in members.items() if name in largest
        ]
        return strips, {name: len(indices) for name, indices in members.items() if name not in largest}

    def _cluster_unknown(self, indices: list[int]) -> dict[str, list[int]]:
        """Cluster the unknown samples, and name each cluster."""
        if not indices or "descriptor_sets" in self.predictions.run.method.needs:
            return {"Unknown": indices}
        X = read_rows(self.target.features)[0]
        groups = group_rows(X[np.searchsorted(self.results.get_sample_indices(self.target), indices)], X)
        ordered, group_ids = np.array(indices)[groups.order], groups.group[groups.order]
        shown = np.unique(group_ids[group_ids != NO_GROUP])[: self.max_groups]
        clusters = {
            f"Unknown, group {n}": ordered[group_ids == id_].tolist() for n, id_ in enumerate(shown, 1)
        }
        return clusters | {
            "Other unknown" if clusters else "Unknown": ordered[~np.isin(group_ids, shown)].tolist()
        }

    def build_unlabelled_strips(self) -> list[Strip]:
        """Return a strip for each cluster of unknown samples, and for each other status without a label."""
        by_status = defaultdict(list)
        for index in self.indices:
            if not self.rows[index].label:
                by_status[self.rows[index].status].append(index)
        groups = self._cluster_unknown(by_status["unknown"])
        groups |= {"Unsure": by_status["unsure"], "Given as none of these": by_status["given"]}
        groups |= {"Blank": by_status["blank"]}
        return [
            Strip(name, len(indices), 0, self._build_thumbnails(indices[:SAMPLES_PER_GROUP]))
            for name, indices in groups.items()
            if indices
        ]
