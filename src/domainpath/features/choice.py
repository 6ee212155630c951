"""The default feature for a user's images, for ``init`` and ``domainpath.label``."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from domainpath.io.images import UnreadableImageError, open_image
from domainpath.io.samples import Listing

MAX_THUMBNAIL_SIDE = 64  # pixels
IMAGES_SAMPLED = 8  # in each domain


class FeatureChoice(NamedTuple):
    """``settings`` is the value of ``features`` in a config, and ``explanation`` is shown to the user."""

    settings: dict[str, Any]
    explanation: str


def _has_grey_thumbnails(listing: Listing) -> bool:
    """Return whether most of a sample of the images are small and grey."""
    paths, is_thumbnail = listing.table["path"], []
    for path in paths[:: max(1, len(paths) // IMAGES_SAMPLED)]:
        with suppress(UnreadableImageError):  # the run reports it
            image = open_image(listing.root / path, MAX_THUMBNAIL_SIDE + 1)
            is_grey = not np.ptp(np.asarray(image.convert("RGB")), axis=2).any()
            is_thumbnail.append(is_grey and max(image.size) <= MAX_THUMBNAIL_SIDE)
    return 2 * sum(is_thumbnail) > len(is_thumbnail)


def choose_feature(
    sources: Sequence[Listing], targets: Sequence[Listing], needs_text: bool = False
) -> FeatureChoice:
    """Choose ``pixels`` for small grey images, and otherwise ``siglip2``.

    Parameters
    ----------
    sources, targets : sequence of Listing
        The domains' images. A source without images implies ``needs_text``.
    needs_text : bool
        Whether a class has no images, so that the feature must have a text encoder.

    Returns
    -------
    FeatureChoice
    """
    if sources and not needs_text and all(map(_has_grey_thumbnails, [*sources, *targets])):
        return FeatureChoice(
            {"kind": "pixels"},
            "Using the feature pixels: these are small grey images, such as aligned faces or digits. If they "
            "are photos of objects, set features to siglip2.",
        )
    return FeatureChoice(
        {"kind": "siglip2"},
        "Using the feature siglip2, which reads the class names as well as the images. Its first use "
        "downloads 1.5 GB. dinov2 (88 MB) is faster, but less accurate and ignores the names.",
    )
