"""Runs a feature over samples, which a thread pool decodes and prepares ahead of it."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched
from typing import Any

from PIL.Image import Image
from tqdm import tqdm

from domainpath.features.base import Feature
from domainpath.io.blank_frames import BLANK, is_blank
from domainpath.io.decoding import ImageInput, UnreadableImageError
from domainpath.io.domain import Domain
from domainpath.io.images import SampleGroup, group_samples, limit_reduction
from domainpath.io.transforms import EyeCoordinates, apply_transforms
from domainpath.utils.types import Array


def _prepare_samples(
    feature: Feature,
    images: Sequence[ImageInput],
    threads: int,
    domain: Domain,
    eyes: Sequence[EyeCoordinates | None] | None,
) -> Iterator[Any]:
    """Yield ``feature.prepare_image`` of each sample, or its problem, with a bounded number prefetched."""
    min_side = limit_reduction(feature.get_min_side(), domain)

    def prepare_sample(index: int, image: Image | UnreadableImageError) -> Any:
        if isinstance(image, UnreadableImageError):
            return str(image)
        if is_blank(image):
            return BLANK
        try:
            return feature.prepare_image(apply_transforms(image, domain, eyes[index] if eyes else None))
        except UnreadableImageError as error:
            return str(error)

    def prepare_group(group: SampleGroup) -> list[Any]:
        return list(map(prepare_sample, group.boxes, group.load_images(min_side, domain), strict=True))

    if len(images) == 1:  # starting a thread would add to the latency of a single request
        yield from prepare_group(*group_samples(images))
        return
    max_pending_count, pending_count = 2 * max(feature.get_batch_size(), threads), 0
    pending: deque[Future[list[Any]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for group in group_samples(images, threads):
            pending.append(pool.submit(prepare_group, group))
            pending_count += len(group.boxes)
            while pending_count > max_pending_count:
                prepared = pending.popleft().result()
                pending_count -= len(prepared)
                yield from prepared
        while pending:
            yield from pending.popleft().result()


def extract_items(
    feature: Feature,
    images: Sequence[ImageInput],
    threads: int = 1,
    domain: Domain | None = None,
    eyes: Sequence[EyeCoordinates | None] | None = None,
    title: str = "images",
) -> Iterator[Array | str]:
    """Extract a feature's item from each sample, as a stream.

    Parameters
    ----------
    feature : Feature
    images : sequence of ImageInput
        Consecutive boxes of one image, and frames of one video, share their decoding.
    threads : int
        The number of threads that decode and prepare.
    domain : Domain, optional
        Supplies the settings for reading and transforming images.
    eyes : sequence, optional
        Each sample's eye coordinates, if the domain sets ``align``.
    title : str
        The label of the progress bar.

    Yields
    ------
    ndarray or str
        In the order of ``images``: the item, or ``BLANK``, or why the sample cannot be read.
    """
    feature = feature.pin_settings()
    prepared = _prepare_samples(feature, images, threads, domain or Domain(path=""), eyes)
    with tqdm(total=len(images), desc=title, unit="image", delay=3, mininterval=1) as progress:
        for batch in batched(prepared, feature.get_batch_size(), strict=False):
            readable = [each for each in batch if not isinstance(each, str)]
            items = iter(feature.compute_items(readable) if readable else [])
            yield from (each if isinstance(each, str) else next(items) for each in batch)
            progress.update(len(batch))
