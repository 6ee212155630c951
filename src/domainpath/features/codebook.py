"""Bags of visual words: a k-means codebook of local descriptors, and each image's histogram over it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Le

from domainpath.errors import InputError
from domainpath.features.base import KEYPOINT_COLUMNS, TrainableFeature
from domainpath.utils.types import Array, Count, Record

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_ASPECT_RATIO = 4  # the height is scaled down to at most this many widths
MAX_DESCRIPTORS = 200_000  # k-means is fitted on a random sample of this size
BLOCK_SIZE = 512  # descriptors in one block of the distance matrix


def _count_words(descriptor_sets: list[Array], words: Array) -> Array:
    """Return, for each set and word, the number of descriptors whose nearest word it is."""
    columns, half_norms = np.ascontiguousarray(words.T), np.einsum("ij,ij->i", words, words) / 2
    counts = np.zeros((len(descriptor_sets), len(words)), np.float32)
    # The rounding of a matrix product depends on its shape. Sets are not concatenated, so that near ties
    # do not depend on the other images in the batch.
    for row, descriptors in zip(counts, descriptor_sets, strict=True):
        for start in range(0, len(descriptors), BLOCK_SIZE):
            scores = descriptors[start : start + BLOCK_SIZE] @ columns
            scores -= half_norms
            row += np.bincount(scores.argmax(axis=1), minlength=len(words))
    return counts


@dataclass(kw_only=True)
class BagOfWords(TrainableFeature):
    """The fraction of an image's local descriptors that is assigned to each word of a k-means codebook.

    n_words
        The size of the codebook.
    width
        Images are resized to this width, in pixels, before keypoints are detected.
    """

    after_extraction: ClassVar[tuple[str, ...]] = (*TrainableFeature.after_extraction, "n_words")

    n_words: Count = 800
    width: Annotated[int, Ge(32), Le(2048)] = 300

    def compute_descriptors(self, gray: Array) -> tuple[Array, Array]:
        """Detect the keypoints of an image and describe them.

        Parameters
        ----------
        gray : uint8 array of shape (height, width)
            From ``resize_to_width``.

        Returns
        -------
        keypoints : array of shape (n_keypoints, 4)
            The columns are x, y, size and response. There may be no row.
        descriptors : array of shape (n_keypoints, n_dimensions)
        """
        raise NotImplementedError

    def get_min_side(self) -> int:
        return self.width

    def resize_to_width(self, image: Image) -> Array:
        """Return the grey image that the keypoint coordinates refer to.

        Parameters
        ----------
        image : Image

        Returns
        -------
        uint8 array of shape (height, width)
            It keeps the aspect ratio up to a height of ``MAX_ASPECT_RATIO`` widths.
        """
        from PIL.Image import Resampling

        height = min(max(round(image.height * self.width / image.width), 1), MAX_ASPECT_RATIO * self.width)
        return np.asarray(image.convert("L").resize((self.width, height), Resampling.BICUBIC))

    def prepare_image(self, image: Image) -> Array:
        return np.hstack(self.compute_descriptors(self.resize_to_width(image)), dtype=np.float32)

    def fit_state(self, items: list[Array]) -> Record:
        from domainpath.features.kmeans import fit_kmeans

        if not any(len(item) for item in items):
            raise InputError(
                "No keypoint was found in the images that the codebook is learnt from. Lower the "
                "feature's threshold, raise its width, or use a feature without keypoints, such as pixels."
            )
        rng = np.random.default_rng(self.random_state)
        descriptors = np.concatenate([item[:, KEYPOINT_COLUMNS:] for item in items])
        descriptors = descriptors[rng.permutation(len(descriptors))[:MAX_DESCRIPTORS]]
        words, usage = fit_kmeans(descriptors, self.n_words, rng)
        padding = (0, self.n_words - len(words))  # there were fewer distinct descriptors than words
        return {"words": np.pad(words, (padding, (0, 0))), "usage": np.pad(usage, padding)}

    def encode_items(self, items: list[Array], state: Record) -> Array:
        unused_count = int(np.sum(state["usage"] == 0))  # unused words are zero padding at the end
        words = state["words"][: len(state["words"]) - unused_count]
        counts = _count_words([item[:, KEYPOINT_COLUMNS:] for item in items], words)
        counts /= np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return np.pad(counts, ((0, 0), (0, unused_count)))
