"""Resolves the domains that a config names: their paths, samples and declared classes."""

import json
import os
import warnings
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from domainpath.datasets import BENCHMARKS, get_class_order
from domainpath.detection.loading import list_domain, read_domain
from domainpath.domain_samples import open_reviewed_table
from domainpath.errors import InputError
from domainpath.evaluation.splits import split_classes
from domainpath.io.class_lists import read_declared_classes
from domainpath.io.class_names import DomainLabels, match_classes, sort_class_names
from domainpath.io.domain import Domain
from domainpath.io.file_hashes import hash_files
from domainpath.io.hdf5 import write_atomically
from domainpath.io.intermediates import Samples
from domainpath.io.listing import Listing, has_class_directories
from domainpath.io.samples import select_domain_rows
from domainpath.utils.settings import make_unknown_name_error
from domainpath.workflow.cache import get_memo_path
from domainpath.workflow.config import ClassSplit, Config, Settings, merge_settings, validate_settings
from domainpath.workflow.digests import get_module_path, hash_code, hash_value
from domainpath.workflow.fetches import DEMO_IMAGES, Fetches
from domainpath.workflow.home import STATE_DIRECTORY


@dataclass(eq=False)
class ResolvedDomain:
    """A domain whose data exists.

    Attributes
    ----------
    listing
        None for a feature file; empty for a domain of class names alone.
    fetch_markers
        The output of the checkpoint that fetched the data, if a run did.
    warnings
        Raised while listing it. Its first job repeats them.
    classes
        The declared classes and their descriptions.
    """

    dataset: str
    name: str
    domain: Domain
    path: Path
    listing: Listing | None
    fetch_markers: list[str]
    warnings: list[str] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)
    _subsets: dict[frozenset[str], ResolvedDomain] = field(default_factory=dict, init=False)

    @cached_property
    def samples(self) -> Samples:
        """The samples, before any image is decoded."""
        if not self.listing:
            file = read_domain(self.path, self.domain)
            return Samples.from_feature_file(file.table, file.X)
        root, table = str(self.listing.root), self.listing.table
        files = [os.path.join(root, path) for path in table["path"]]
        return Samples(table, files, hash_files(files, get_memo_path(root)), [""] * len(files))

    @cached_property
    def labels(self) -> DomainLabels:
        table = self.listing.table if self.listing else self.samples.table
        exact, declared = self.domain.exact_labels, list(self.classes)
        return DomainLabels(str(self.path), table["label"], exact, self.has_class_directories(), declared)

    def has_class_directories(self) -> bool:
        """Return whether the labels are directory names."""
        return has_class_directories(self.path, self.domain, self.listing)

    def select_classes(self, classes: frozenset[str]) -> ResolvedDomain:
        """Return the domain without the samples and declarations of other classes.

        Parameters
        ----------
        classes : frozenset of str
            The labels to keep, as this domain spells them.

        Returns
        -------
        ResolvedDomain
            The same object for equal ``classes``, so that its jobs are planned once.
        """
        if classes not in self._subsets:
            domain = replace(self.domain, where={**self.domain.where, "label": sorted(classes)})
            listing = self.listing
            if listing and listing.table["path"]:
                listing = replace(listing, table=select_domain_rows(listing.table, domain)[0])
            declared = {name: text for name, text in self.classes.items() if name in classes}
            self._subsets[classes] = replace(self, domain=domain, listing=listing, classes=declared)
        return self._subsets[classes]


def _resolve_memoized_pixel_range(resolved: ResolvedDomain) -> Domain:
    """Return the domain with its ``pixel_range`` set. That decodes images, so the result is memoized."""
    files = dict(zip(resolved.samples.hashes, resolved.samples.files, strict=True))
    hashes, code = sorted(files), hash_code(get_module_path("domainpath.io.images"))
    memo = STATE_DIRECTORY / "ranges" / hash_value([hashes, resolved.domain.get_view_settings(), code])
    try:
        pixel_range = json.loads(memo.read_bytes())
    except OSError, ValueError:
        from domainpath.io.images import resolve_pixel_range

        text = json.dumps(resolve_pixel_range(resolved.domain, [files[key] for key in hashes]).pixel_range)
        with write_atomically(memo) as temporary:
            temporary.write_text(text)
        pixel_range = json.loads(text)
    return replace(resolved.domain, pixel_range=pixel_range)


def apply_class_split(
    sources: list[ResolvedDomain], target: ResolvedDomain, split: ClassSplit
) -> tuple[list[ResolvedDomain], ResolvedDomain]:
    """Restrict the domains to the classes that an open-set protocol gives each.

    Parameters
    ----------
    sources : list of ResolvedDomain
    target : ResolvedDomain
        Its labels are matched with the class names of the first source.
    split : ClassSplit

    Returns
    -------
    sources : list of ResolvedDomain
    target : ResolvedDomain

    Raises
    ------
    InputError
        If the target has no labels, or ``split`` needs classes that the domains lack.
    """
    matched = match_classes(sources[0].labels, target.labels)
    if not any(matched):
        raise InputError(f"class_split needs the target's labels, and {target.path} has none")
    source_names = (name for source in sources for name in (*source.labels.labels, *source.classes))
    present = sort_class_names([*matched, *source_names])
    for name in set(split.order or ()) - set(present):
        raise InputError(f"class_split: {make_unknown_name_error('class', name, present)}")
    order = split.order or get_class_order(target.domain.benchmark, present)
    source_classes, target_classes = split_classes(
        order, (split.shared, split.source_only, split.target_only)
    )
    target_labels = frozenset(
        label for label, name in zip(target.labels.labels, matched, strict=True) if name in target_classes
    )
    return [source.select_classes(frozenset(source_classes)) for source in sources], target.select_classes(
        target_labels
    )


class DomainResolver:
    """Resolves each domain once, however many experiments use it."""

    def __init__(self, config: Config, fetches: Fetches) -> None:
        self.config, self.fetches, self._resolved = config, fetches, dict[str, ResolvedDomain | None]()

    def get_config(self, dataset: str, name: str, overrides: Settings | None = None) -> Domain:
        """Look up a domain's settings. A benchmark's domains need no entry in the config.

        Parameters
        ----------
        dataset, name : str
        overrides : dict, optional
            By domain name, the settings that a sweep replaces.

        Returns
        -------
        Domain

        Raises
        ------
        InputError
            For an unknown data set, domain or benchmark, or an invalid override.
        """
        builtin = BENCHMARKS[dataset].domains if dataset in BENCHMARKS else {}
        domains = {key: Domain(benchmark=dataset, **keys) for key, keys in builtin.items()}
        domains |= self.config.datasets.get(dataset, {})
        if not domains:
            raise make_unknown_name_error("dataset", dataset, [*self.config.datasets, *BENCHMARKS])
        if name not in domains:
            raise make_unknown_name_error("domain", name, domains)
        if domains[name].benchmark not in (None, *BENCHMARKS):
            raise make_unknown_name_error("benchmark", domains[name].benchmark, BENCHMARKS)
        if overrides and name in overrides:
            values = {"datasets": {dataset: {name: merge_settings(asdict(domains[name]), overrides[name])}}}
            return validate_settings(Config, values).datasets[dataset][name]
        return domains[name]

    def resolve_domain(
        self, dataset: str, name: str, has_images: bool, overrides: Settings
    ) -> ResolvedDomain | None:
        """Locate a domain's data, and list its images and declared classes.

        Parameters
        ----------
        dataset, name, overrides
            As in ``get_config``.
        has_images : bool
            Whether the experiment names a feature. Otherwise the domain must be a feature file.

        Returns
        -------
        ResolvedDomain or None
            None if it is optional and has no data.

        Raises
        ------
        FetchRequiredError
            If its data must be downloaded or generated first.
        InputError
            If it is missing or empty, or not of the kind that ``has_images`` says.
        """
        key = repr((dataset, name, has_images, overrides.get(name)))
        if key not in self._resolved:
            self._resolved[key] = self._load_domain(
                dataset, name, self.get_config(dataset, name, overrides), has_images
            )
        return self._resolved[key]

    def write_missing_review_hashes(self) -> bool:
        """Add sample hashes to the reviewed rows that lack one, and return whether a table changed."""
        has_changed = False
        for resolved in filter(None, self._resolved.values()):
            if resolved.domain.reviewed and (path := Path(resolved.domain.reviewed).expanduser()).exists():
                content, table = path.read_bytes(), open_reviewed_table(resolved.domain, resolved.samples, ())
                assert table
                table.write_missing_hashes()
                has_changed |= path.read_bytes() != content
        return has_changed

    def _load_domain(
        self, dataset: str, name: str, domain: Domain, has_images: bool
    ) -> ResolvedDomain | None:
        path = Path(domain.path.replace("{data_dir}", self.config.data_dir)).expanduser()
        markers: list[str] = []
        if not (domain.path or domain.classes or domain.benchmark):
            raise InputError(f"domain '{name}' needs a path, or classes")
        if isinstance(domain.classes, str):
            domain = replace(domain, classes=domain.classes.replace("{data_dir}", self.config.data_dir))
        if domain.benchmark:
            directory, markers = self.fetches.require_benchmark(domain.benchmark)
            path = directory / path
        elif DEMO_IMAGES in path.parents:
            markers = self.fetches.require_demo_images()
        if not path.exists():
            if domain.optional:
                return None
            # The escapes reveal a no-break space or a decomposed accent.
            escaped = "" if str(path).isascii() else f" (escaped: {str(path)!a})"
            raise InputError(f"domain '{name}': {path} does not exist{escaped}")
        resolved = ResolvedDomain(dataset, name, domain, path, None, markers)
        if not has_images:
            if not domain.path:
                raise InputError(
                    f"domain '{name}' has class names and no samples, so it needs features: siglip2"
                )
            if path.is_dir() or domain.blur or domain.align or domain.pattern:
                raise InputError(
                    f"domain '{name}' holds images, so name their features, as in features: siglip2"
                )
            if domain.classes:
                resolved.classes = read_declared_classes(domain, None, resolved.samples.table["label"])
            return resolved
        with warnings.catch_warnings(record=True, action="always") as caught:
            listing = (
                list_domain(path, domain, STATE_DIRECTORY / "videos")
                if domain.path
                else Listing(path, {"path": [], "label": []}, [])
            )
            resolved.classes = read_declared_classes(
                replace(domain, **listing.inferred_keys), path, listing.table["label"]
            )
        if not listing.table["path"] and not resolved.classes:
            if domain.optional:
                return None
            raise InputError(
                f"domain '{name}' is empty: {path} has no images{' that match' if domain.where else ''}"
            )
        resolved.listing, resolved.warnings = listing, [str(warning.message) for warning in caught]
        resolved.domain = _resolve_memoized_pixel_range(resolved)
        return resolved
