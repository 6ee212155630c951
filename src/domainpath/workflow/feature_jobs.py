"""Plans the jobs that turn a domain's files into its feature matrix."""

from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from domainpath.features.base import Feature
from domainpath.io.feature_files import list_input_files
from domainpath.io.fragments import parse_fragment
from domainpath.io.samples import get_eye_coordinates
from domainpath.source_pooling import merge_class_names
from domainpath.study import DomainFiles
from domainpath.workflow.cache import Cache, hash_user_files
from domainpath.workflow.digests import hash_value
from domainpath.workflow.domains import ResolvedDomain
from domainpath.workflow.jobs import EncodeJob, FeatureFileJob, ImageReference, ListingJob, PoolJob
from domainpath.workflow.shards import ShardIndex, get_image_key, get_shard_directory

# Annotations with one file per image are not declared as inputs. The digest covers what was read from them.
MAX_DECLARED_TABLES = 10


def _is_video_frame(path: str) -> bool:
    return "#t=" in path and (reference := parse_fragment(path)).time is not None and reference.box is None


def hash_reviewed_tables(*domains: DomainFiles) -> dict[str, str]:
    """Hash the reviewed tables of some domains.

    Parameters
    ----------
    *domains : DomainFiles
        One without a table, or whose table does not exist, is skipped.

    Returns
    -------
    dict of str to str
        The hash by path.
    """
    paths = (Path(files.domain.reviewed).expanduser() for files in domains if files.domain.reviewed)
    return hash_user_files(path for path in paths if path.exists())


class FeaturePlanner:
    """Plans each domain once per feature, however many runs use it."""

    def __init__(self, job_cache: Cache) -> None:
        self.cache, self._shards = job_cache, dict[str, ShardIndex]()
        self._planned: dict[tuple[ResolvedDomain, ResolvedDomain | None, str], DomainFiles] = {}
        self._get_samples, self.plan_feature_file = cache(self._plan_samples), cache(self._plan_feature_file)

    def _plan_samples(self, resolved: ResolvedDomain) -> str:
        assert resolved.listing
        table, files, hashes, _ = resolved.samples
        job = ListingJob(samples=resolved.samples, warnings=resolved.warnings)
        tables = resolved.listing.tables
        job.inputs = resolved.fetch_markers
        job.user_files = hash_user_files(tables if len(tables) <= MAX_DECLARED_TABLES else [])
        key = [table, files, hashes, resolved.warnings]
        return self.cache.add_job("samples", (resolved.dataset, resolved.name), job, key)

    def _plan_feature_file(self, resolved: ResolvedDomain) -> DomainFiles:
        path, domain = resolved.path, resolved.domain
        job = FeatureFileJob(path=str(path), domain=domain, inputs=resolved.fetch_markers)
        job.settings = asdict(domain) | {
            "path": path.suffix,
            "optional": None,
            "reviewed": None,
            "classes": None,
        }
        job.user_files = hash_user_files(list_input_files(path, domain))
        output = self.cache.add_job("features_imported", (resolved.dataset, resolved.name), job, key=[])
        return DomainFiles(resolved.name, domain, output, output, classes=resolved.classes)

    def _plan_encoding(
        self,
        directory: str,
        resolved: ResolvedDomain,
        feature: Feature,
        codebook: str | None = None,
        descriptor_sets: bool = False,
    ) -> str:
        """Plan a job that reads a domain's extracts. Its digest is independent of how they are sharded."""
        samples, shard_directory = resolved.samples, get_shard_directory(feature, resolved.domain)
        eyes = get_eye_coordinates(samples.table, resolved.domain)
        images = list(map(ImageReference, samples.files, samples.hashes, eyes, strict=True))
        keys = list(map(get_image_key, images))
        if shard_directory not in self._shards:
            self._shards[shard_directory] = ShardIndex(self.cache, feature, resolved.domain)
        readable = {key: image for key, image in zip(keys, images, strict=True) if key}
        shards = self._shards[shard_directory].assign_shards(readable, f"{resolved.dataset}/{resolved.name}")
        job = EncodeJob(
            inputs=[*shards, codebook] if codebook else shards,
            settings={} if descriptor_sets else asdict(feature),
            feature=feature,
            domain_path=str(resolved.path),
            keys=keys,
            unopened_files={row: samples.files[row] for row, key in enumerate(keys) if not key},
            shards=shards,
            codebook=codebook,
            descriptor_sets=descriptor_sets,
        )
        key = [shard_directory, hash_value(keys), job.unopened_files, codebook, descriptor_sets]
        return self.cache.add_job(
            directory, (resolved.dataset, resolved.name), job, key, feature.list_modules()
        )

    def plan_images(
        self,
        resolved: ResolvedDomain,
        feature: Feature,
        learn_from: ResolvedDomain | None,
        descriptor_sets: bool,
    ) -> DomainFiles:
        """Plan the listing, extraction and encoding of a domain of images.

        Parameters
        ----------
        resolved : ResolvedDomain
        feature : Feature
            With its settings pinned.
        learn_from : ResolvedDomain or None
            The domain from which a trainable feature learns its codebook.
        descriptor_sets : bool
            Whether to keep each image's local descriptors instead of encoding them as one row.

        Returns
        -------
        DomainFiles
        """
        key = (resolved, learn_from, repr((feature, descriptor_sets)))
        if key not in self._planned:
            codebook = self._plan_encoding("codebooks", learn_from, feature) if learn_from else None
            self._planned[key] = DomainFiles(
                resolved.name,
                resolved.domain,
                self._get_samples(resolved),
                self._plan_encoding("features", resolved, feature, codebook, descriptor_sets),
                feature,
                codebook,
                resolved.classes,
                has_video=any(map(_is_video_frame, resolved.samples.table["path"])),
            )
        return self._planned[key]

    def plan_pool(self, domains: list[ResolvedDomain], parts: list[DomainFiles]) -> DomainFiles:
        """Plan the concatenation of several sources.

        Parameters
        ----------
        domains : list of ResolvedDomain
        parts : list of DomainFiles
            The planned files of each of ``domains``.

        Returns
        -------
        DomainFiles
            Named by the sources' names, joined with "+". A single part is returned unchanged.
        """
        if len(parts) == 1:
            return parts[0]
        name, first = "+".join(part.name for part in parts), parts[0]
        inputs = [path for part in parts for path in (part.samples, part.features)]
        job = PoolJob(parts=parts, inputs=inputs, user_files=hash_reviewed_tables(*parts))
        key = [inputs, [(part.domain.reviewed, part.domain.exact_labels, [*part.classes]) for part in parts]]
        output = self.cache.add_job("features_pooled", (domains[0].dataset, name), job, key)
        classes: dict[str, str] = {}
        if any(part.classes for part in parts):
            _, classes = merge_class_names(
                (each.domain, each.labels.labels, each.classes) for each in domains
            )
        domain = replace(
            next((part.domain for part in parts if part.domain.path), first.domain), reviewed=None
        )
        return DomainFiles(name, domain, output, output, first.feature, first.codebook, classes=classes)
