"""The parameters of each kind of job. A rule passes one of these to its script as ``params.job``."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from domainpath.evaluation.splits import LabelAmount
from domainpath.features.base import Feature
from domainpath.io.domain import Domain, Where
from domainpath.io.intermediates import Samples
from domainpath.methods.base import Estimator
from domainpath.methods.staged import Reseed
from domainpath.study import DomainFiles, Run, Study


@dataclass(kw_only=True)
class Job:
    """What every job has.

    Attributes
    ----------
    digest
        Of the job's settings, code and inputs.
    inputs
        The outputs of other jobs that it reads.
    settings
        Stored with the output.
    user_files
        The user's files that it reads, with their hashes at planning time.
    optional
        Whether only sweep variants need it. If so, an ``InputError`` is recorded and the run continues.
    """

    title: str = ""
    output: str = ""
    digest: str = ""
    inputs: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    user_files: dict[str, str] = field(default_factory=dict)
    optional: bool = False


@dataclass(kw_only=True)
class FetchJob(Job):
    """Downloads or generates something that planning needs.

    Its output is only a marker file, because Snakemake deletes the outputs of a forced rule.
    """

    rule: str
    name: str
    directory: str = ""
    server: str = ""
    feature: Feature | None = None


@dataclass(kw_only=True)
class ListingJob(Job):
    """Stores a domain's samples as the planner listed them, and repeats the listing's ``warnings``."""

    samples: Samples
    warnings: list[str]


class ImageReference(NamedTuple):
    file: str
    file_hash: str
    eyes: tuple[float, ...] | None


@dataclass(kw_only=True)
class ExtractJob(Job):
    """Extracts one shard. ``images`` are indexed by the keys under which their items are stored."""

    feature: Feature
    domain: Domain
    images: dict[str, ImageReference]


@dataclass(kw_only=True)
class EncodeJob(Job):
    """Learns a codebook from a domain's items, or encodes them.

    ``keys`` has each sample's key in the ``shards``, and ``unopened_files`` the files of the samples without
    one, by row. ``domain_path`` is for messages.
    """

    feature: Feature
    domain_path: str
    keys: list[str]
    unopened_files: dict[int, str]
    shards: list[str]
    codebook: str | None = None
    descriptor_sets: bool = False


@dataclass(kw_only=True)
class FeatureFileJob(Job):
    path: str
    domain: Domain


@dataclass(kw_only=True)
class PoolJob(Job):
    parts: list[DomainFiles]


@dataclass(kw_only=True)
class DomainSplitConfig:
    """One domain's part of a protocol. ``view`` is equal for two domains that decode a file identically."""

    path: str
    view: str
    exact_labels: bool
    labels_from_directories: bool
    amount: LabelAmount
    where: Where


@dataclass(kw_only=True)
class ProtocolConfig:
    """An experiment's protocol for one pair. ``public_pairs`` is a file and the source's name."""

    source: DomainSplitConfig
    target: DomainSplitConfig
    trials: int
    seed: int
    test_where: Where
    split_by: str | None
    learn_classes: int | list[str] | None
    same_domain: bool
    scenarios: bool
    public_splits: str | None = None
    public_pairs: tuple[str, str] | None = None
    correspondences: str | None = None


@dataclass(kw_only=True)
class SplitsJob(Job):
    """Draws the labels that each trial reveals."""

    source: DomainFiles
    target: DomainFiles
    protocol: ProtocolConfig


@dataclass(kw_only=True)
class FitJob(Job):
    """Fits a method's stages up to ``last_stage``, except the ``shared`` ones, which are read from files."""

    method: Estimator
    source: str
    target: str | None
    splits: str | None
    shared: dict[str, str]
    trials: int
    reseed: Reseed
    last_stage: str = "classifier"
    keep_records: bool = True

    def __post_init__(self) -> None:
        self.inputs = list(filter(None, (self.source, self.target, self.splits, *self.shared.values())))


@dataclass(kw_only=True)
class QdsJob(Job):
    """Computes QDS between the ``domains``, whose features are its ``inputs``."""

    domains: list[str]


@dataclass(kw_only=True)
class RunJob(Job):
    """Writes a result file of one run."""

    run: Run


@dataclass(kw_only=True)
class StudyJob(Job):
    """Reads the cache files of one experiment."""

    study: Study


@dataclass(kw_only=True)
class IndexJob(Job):
    studies: list[Study]
