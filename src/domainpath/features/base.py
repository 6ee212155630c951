"""The base classes of features. A feature is its settings and the steps from an image to a row.

    image > prepare_image > compute_items > item > encode_items (with the result of fit_state) > row

An item is a 2-d float32 array, and is what the workflow caches for each image. All items of one feature
have the same number of columns. The Snakefile imports the feature modules, so they import Pillow, OpenCV,
numba and the network runtimes inside functions only.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from domainpath.errors import InputError
from domainpath.features.prompts import make_prompts
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array, Count, Record, Seed, Side

if TYPE_CHECKING:
    from PIL.Image import Image

# By default, only JPEGs of twice this shorter side are decoded at a reduced size. Smaller ones, such as
# 1080p frames, then give the same rows as their pixels do in an array or in the exported ONNX file.
DRAFT_SIDE = 1024
KEYPOINT_COLUMNS = 4  # the items of a keypoint feature hold x, y, size and response before the descriptor


class ResourceRequirements(NamedTuple):
    """What an extraction job needs, for the scheduler and for cache keys."""

    threads: int = 1  # shards run in parallel, so only a feature that is slow to load asks for more
    megabytes: int = 2000
    images_per_minute: int = 120  # on one slow core
    gpu: bool = False
    distributions: tuple[str, ...] = ("numpy", "pillow")  # another version of these may give other items


@dataclass(kw_only=True)
class Feature:
    """A map from an image to a row of numbers. Subclasses define ``get_min_side`` and ``prepare_image``."""

    joined_weight: ClassVar[float] = 1.0  # the default length of its row in a joined feature

    def check_settings(self) -> None:
        """Raise ``InputError`` if the feature cannot run. It is called before any job, and must be fast."""

    def check_hardware(self) -> None:
        """Raise ``InputError`` unless this machine computes exactly what the pinned settings specify.

        Call it before items are cached under a key that is derived from the settings.
        """

    def is_fetched(self) -> bool:
        """Return whether the files that it needs are on this machine. It is fast and writes nothing."""
        return True

    def fetch_files(self) -> None:
        """Download and convert the files that it needs."""

    def pin_settings(self) -> Self:
        """Return the feature with every automatic setting resolved, for cache keys and saved models."""
        return self

    def relocate_model(self, directory: str | Path) -> Self:
        """Read the pretrained model from another directory, for use offline.

        Parameters
        ----------
        directory : str or Path
            A copy of the model's files.

        Returns
        -------
        Feature
            A copy, whose pretrained model is pinned.

        Raises
        ------
        InputError
            If the feature has no pretrained model, or the files do not have the pinned digest.
        """
        raise InputError(f"The feature uses no pretrained model, so '{directory}' cannot be used.")

    def configure_for_side(self, side: Side) -> Self:
        """Return the feature for one domain's images. The rows of both sides lie in one space.

        Parameters
        ----------
        side : {"source", "target"}

        Returns
        -------
        Feature
            Itself, or a copy without the settings that apply to the other side only.
        """
        return self

    def get_resource_requirements(self) -> ResourceRequirements:
        """Return what an extraction job needs. Whether it uses a GPU is certain only after pinning."""
        return ResourceRequirements()

    def list_modules(self) -> list[str]:
        """Return the modules whose code, with all that they import, determines the items."""
        return [type(self).__module__]

    def get_batch_size(self) -> int:
        """Return the preferred number of images in a call of ``compute_items``."""
        return 32

    def get_min_side(self) -> int | None:
        """Return the side, in pixels, to which a JPEG may be reduced in decoding; None for its full size."""
        raise NotImplementedError

    def prepare_image(self, image: Image) -> Any:
        """Run the part of the extraction that needs only one image. It must be thread-safe.

        Parameters
        ----------
        image : Image
            Upright, 8-bit, of mode L or RGB and of any size.

        Returns
        -------
        object
            An element of the batch for ``compute_items``; the item itself, unless that is overridden.
        """
        raise NotImplementedError

    def compute_items(self, batch: list[Any]) -> list[Array]:
        """Convert a batch to items, while other threads prepare the next images.

        Parameters
        ----------
        batch : list
            Results of ``prepare_image``; at least one.

        Returns
        -------
        list of 2-d float32 arrays
            One item for each element of ``batch``.
        """
        return batch

    def encode_items(self, items: list[Array], state: Record) -> Array:
        """Convert items to rows. A row must not depend on the other items.

        Parameters
        ----------
        items : list of 2-d arrays
            At least one.
        state : dict of arrays
            From ``fit_state``; empty unless the feature is trainable.

        Returns
        -------
        float32 array of shape (n_items, n_features)
        """
        return np.concatenate(items)

    def has_text_encoder(self) -> bool:
        """Return whether ``embed_texts`` and ``embed_classes`` are available. It loads nothing."""
        return False

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Embed free texts in the space of the image rows.

        Parameters
        ----------
        texts : sequence of str

        Returns
        -------
        float32 ndarray of shape (n_texts, n_features)
            Unit rows.
        """
        raise InputError("The feature has no text encoder. Use the feature siglip2.")

    def embed_classes(self, descriptions: Mapping[str, str]) -> Array:
        """Embed classes in the space of the image rows, as the mean embedding of their prompts.

        Parameters
        ----------
        descriptions : mapping of str to str
            The description of each class name, or "" to use the name itself.

        Returns
        -------
        float32 ndarray of shape (n_classes, n_features)
            Unit rows, in the order of ``descriptions``.
        """
        return normalize_rows(
            np.mean([self.embed_texts(texts) for texts in make_prompts(descriptions)], axis=0)
        )


@dataclass(kw_only=True)
class TrainableFeature(Feature):
    """A feature that is first fitted on unlabelled images, for example to learn a codebook.

    learn_from
        The domain to fit on; by default the experiment's first source.
    n_images
        The number of its images that are sampled for the fit.
    random_state
        The seed of the sample and the fit.
    """

    # Only ``fit_state`` and ``encode_items`` read these settings, so a change repeats no extraction.
    after_extraction: ClassVar[tuple[str, ...]] = ("learn_from", "n_images", "random_state")

    learn_from: str | None = None
    n_images: Count = 500
    random_state: Seed = 0

    def sample_training_indices(self, readable_count: int) -> Array:
        """Sample at most ``n_images`` images for ``fit_state``, seeded by ``random_state``.

        Parameters
        ----------
        readable_count : int
            The number of readable images in the domain.

        Returns
        -------
        array of int
            Sorted indices among the readable images.
        """
        rng = np.random.default_rng(self.random_state)
        return np.sort(sample_indices(readable_count, self.n_images, rng))

    def fit_state(self, items: list[Array]) -> Record:
        """Fit the feature, without labels.

        Parameters
        ----------
        items : list of 2-d arrays
            Those of the images that ``sample_training_indices`` selects.

        Returns
        -------
        dict of arrays
            The ``state`` for ``encode_items``, which a model file stores.

        Raises
        ------
        InputError
            If the items are too few or empty.
        """
        raise NotImplementedError


def get_descriptor_sets(items: list[Array]) -> Array:
    """Remove the keypoint columns from the items of a keypoint feature, for methods on sets.

    Parameters
    ----------
    items : list of arrays of shape (n_keypoints, KEYPOINT_COLUMNS + n_dimensions)

    Returns
    -------
    object array of shape (n_items,)
        Each element is a view of shape (n_keypoints, n_dimensions).
    """
    return np.fromiter((item[:, KEYPOINT_COLUMNS:] for item in items), dtype=object, count=len(items))
