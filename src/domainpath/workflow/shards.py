"""Finds each image's extract by the image's hash, and assigns the images without one to new shards."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from domainpath.errors import InputError
from domainpath.features.base import Feature
from domainpath.io import hdf5
from domainpath.io.domain import Domain
from domainpath.io.fragments import split_fragment
from domainpath.workflow.cache import Cache, hash_script
from domainpath.workflow.digests import get_version, hash_value
from domainpath.workflow.home import CACHE_DIRECTORY
from domainpath.workflow.jobs import ExtractJob, ImageReference

SHARD_SIZE = 1000


def get_image_key(image: ImageReference) -> str:
    """Return the key of an image's item in a shard.

    Parameters
    ----------
    image : ImageReference

    Returns
    -------
    str
        It covers the content and any eye coordinates, not the path. "" if the file cannot be opened.
    """
    return (
        f"{image.file_hash}@{hash_value(image.eyes)}" if image.file_hash and image.eyes else image.file_hash
    )


def _get_extract_settings(feature: Feature, domain: Domain) -> dict[str, Any]:
    """Return the settings on which an image's item depends."""
    unused = getattr(feature, "after_extraction", ())
    return {
        key: value for key, value in asdict(feature).items() if key not in unused
    } | domain.get_view_settings()


def get_shard_directory(feature: Feature, domain: Domain) -> str:
    """Return the directory of all shards that were extracted with the same settings and code.

    Parameters
    ----------
    feature : Feature
        With its settings pinned. Those in ``after_extraction`` are ignored.
    domain : Domain
        Only its view settings are read, so domains share shards.

    Returns
    -------
    str
    """
    versions = list(map(get_version, feature.get_resource_requirements().distributions))
    code = hash_script("extract_items", feature.list_modules())
    digest = hash_value([_get_extract_settings(feature, domain), code, versions])
    return f"{CACHE_DIRECTORY}/extracts/{type(feature).__name__.lower()}-{digest}"


def partition_images(images: dict[str, ImageReference]) -> list[list[str]]:
    """Split image keys into shards of ``SHARD_SIZE``, in order, so that each file is decoded by one job.

    A shard exceeds that size to finish a file's frames or boxes, up to twice the size for a long video.

    Parameters
    ----------
    images : dict of str to ImageReference
        By image key.

    Returns
    -------
    list of lists of str
        The keys of each shard.
    """
    keys_by_file = defaultdict[str, list[str]](list)
    for key, image in images.items():
        keys_by_file[split_fragment(image.file)[0]].append(key)
    shards: list[list[str]] = []
    for keys in keys_by_file.values():
        for start in range(0, len(keys), SHARD_SIZE):
            if not shards or len(shards[-1]) >= SHARD_SIZE:
                shards.append([])
            shards[-1] += keys[start : start + SHARD_SIZE]
    return shards


class ShardIndex:
    """The stored and the planned shards of one directory.

    New shards are filled in order. Planning again when some are done, as each cluster job does,
    therefore gives the remaining ones the same names.
    """

    def __init__(self, cache: Cache, feature: Feature, domain: Domain) -> None:
        self.cache, self.feature, self.domain = cache, feature, domain
        self.directory = get_shard_directory(feature, domain)
        self._shard_by_key: dict[str, str] = {}
        # An image is read from the oldest shard that has it, so that a new shard triggers no rerun.
        for path in sorted(Path(self.directory).glob("*.h5"), key=lambda path: -path.stat().st_mtime_ns):
            with suppress(InputError):  # the images of a damaged shard are extracted again
                self._shard_by_key |= dict.fromkeys(hdf5.read_tree(path, "keys").tolist(), path.stem)

    def assign_shards(self, images: dict[str, ImageReference], title: str) -> list[str]:
        """Register a job for each shard that has, or will have, one of some images.

        Parameters
        ----------
        images : dict of str to ImageReference
            By image key. Those that no shard has are assigned to new ones.
        title : str
            The jobs' name in messages.

        Returns
        -------
        list of str
            The sorted paths of those shards.
        """
        for keys in partition_images(
            {key: image for key, image in images.items() if key not in self._shard_by_key}
        ):
            self._shard_by_key |= dict.fromkeys(keys, hash_value([self.directory, keys]))
        images_by_shard = defaultdict[str, dict[str, ImageReference]](dict)
        for key, image in images.items():
            images_by_shard[self._shard_by_key[key]][key] = image
        for digest, shard_images in images_by_shard.items():
            job = ExtractJob(
                title=title,
                output=f"{self.directory}/{digest}.h5",
                settings=_get_extract_settings(self.feature, self.domain),
                feature=self.feature,
                domain=self.domain,
                images={},
            )
            self.cache.jobs.setdefault(digest, job)
            self.cache.get_job(job.output).images.update(shard_images)
        return sorted(f"{self.directory}/{digest}.h5" for digest in images_by_shard)
