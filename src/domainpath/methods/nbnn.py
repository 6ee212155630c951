"""Boiman et al.'s naive Bayes nearest neighbour, on each image's set of local descriptors."""

from dataclasses import dataclass, field
from typing import ClassVar, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.methods.base import Estimator
from domainpath.methods.staged import Requirement, Stage, TrainingData
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array, Count, Normalize, Side

SAMPLES_PER_CELL = 40
IMAGE_BATCH_SIZE = 1024
DESCRIPTOR_BATCH_SIZE = 256
# A class's probability falls with its summed distance to this power, times the root of the descriptor count.
INVERSE_TEMPERATURE = 2.5


class Cells(TypedDict):
    centres: Array


class Candidates(TypedDict):
    """``candidates``, of shape (n_cells, n_classes, n_candidates), indexes the rows of ``descriptors``."""

    classes: Array
    descriptors: Array
    candidates: Array


def _compute_partial_distances(points: Array, X: Array) -> Array:
    """Return (n_points, n_rows) squared distances less each row's squared norm, in float32 for speed."""
    distances = points @ (-2 * X.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return distances


@dataclass(kw_only=True, eq=False, repr=False)
class NBNN(Estimator):
    """Naive Bayes nearest neighbour (Boiman et al. 2008), without adaptation.

    An image gets the class with the least sum, over its descriptors, of the squared distance to that
    class's nearest descriptor. For speed, a descriptor is compared only with the candidates listed for
    its k-means cell.

    Parameters
    ----------
    n_cells : int
        The number of k-means cells.
    n_candidates : int
        The number of descriptors of each class that a cell lists: those nearest its centre. The search is
        exact for a class with no more descriptors than this.

    Attributes
    ----------
    cells_ : Cells
    classifier_ : Candidates
    """

    needs: ClassVar[frozenset[Requirement]] = frozenset({"descriptor_sets"})

    normalize: Normalize = "none"
    n_cells: Count = 256
    n_candidates: Count = 128

    cells_: Cells = field(init=False)
    classifier_: Candidates = field(init=False)

    def check_settings(self) -> None:
        if self.normalize != "none" or self.power != 1:
            raise InputError("nbnn takes descriptors unchanged: leave normalize at none and power at 1")

    def get_stages(self) -> tuple[Stage, ...]:
        return (Stage("cells", self._fit_cells, ("n_cells", "random_state"), ()), *super().get_stages())

    def _fit_cells(self, data: TrainingData) -> Cells:
        from domainpath.features.kmeans import fit_kmeans

        rng, descriptors = np.random.default_rng(self.random_state), np.concatenate(list(data.source))
        if not len(descriptors):
            raise InputError("No source image has a descriptor. Lower the feature's threshold.")
        sample = descriptors[sample_indices(len(descriptors), SAMPLES_PER_CELL * self.n_cells, rng)]
        return {"centres": fit_kmeans(sample, min(self.n_cells, len(sample)), rng)[0]}

    def fit_classifier(self, data: TrainingData) -> Candidates:
        source, labels = data.source, data.source_labels
        classes = np.unique(labels[(labels >= 0) & np.array([len(rows) > 0 for rows in source])])
        if not len(classes):
            raise InputError("No labelled source image has a descriptor. Lower the feature's threshold.")
        pools = [np.concatenate(list(source[labels == code]), dtype=np.float32) for code in classes]
        count, offset, indices = min(self.n_candidates, max(map(len, pools))), 0, []
        for pool in pools:
            distances = np.ascontiguousarray(_compute_partial_distances(pool, self.cells_["centres"]).T)
            nearest = np.argpartition(distances, min(count, len(pool)) - 1, axis=1)
            indices.append(offset + nearest[:, np.arange(count) % len(pool)])  # a small class is repeated
            offset += len(pool)
        used, candidates = np.unique(np.stack(indices, axis=1), return_inverse=True)
        descriptors = np.concatenate(pools)[used]
        return {"classes": classes, "descriptors": descriptors, "candidates": candidates.astype(np.int32)}

    def _sum_distances(self, sets: Array) -> Array:
        """Return, for each image and class, the summed squared distances to the nearest candidates."""
        X, centres = np.concatenate(list(sets), dtype=np.float32), self.cells_["centres"]
        blocks = (_compute_partial_distances(centres, X[block]) for block in iter_blocks(len(X)))
        cell_indices = np.concatenate([[], *(distances.argmin(axis=0) for distances in blocks)])
        nearest = np.empty((len(X), len(self.get_class_codes())), np.float32)
        for cell, indices in enumerate(self.classifier_["candidates"]):
            members = np.flatnonzero(cell_indices == cell)
            candidates = self.classifier_["descriptors"][indices.ravel()]
            for block in iter_blocks(len(members), DESCRIPTOR_BATCH_SIZE):
                distances = _compute_partial_distances(candidates, X[members[block]])
                nearest[members[block]] = distances.reshape(*indices.shape, -1).min(axis=1).T
        nearest = np.maximum(nearest + np.einsum("ij,ij->i", X, X)[:, None], 0)
        ends = np.cumsum([len(rows) for rows in sets])
        return np.array([rows.sum(axis=0, dtype=np.float64) for rows in np.split(nearest, ends[:-1])])

    def embed_rows(self, X: Array, side: Side) -> Array:
        """Return each image's mean descriptor."""
        return np.array([rows.sum(axis=0, dtype=np.float64) / max(len(rows), 1) for rows in X])

    def compute_logits(self, X: Array, side: Side) -> Array:
        sums = np.concatenate(
            [self._sum_distances(X[block]) for block in iter_blocks(len(X), IMAGE_BATCH_SIZE)]
        )
        epsilon = 1e-6 * sums.max(axis=1, keepdims=True) + 1e-300
        return -INVERSE_TEMPERATURE * np.sqrt([[len(rows)] for rows in X]) * np.log(sums + epsilon)
