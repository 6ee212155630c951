"""Plans the job that draws a pair's trials."""

from dataclasses import asdict, replace
from pathlib import Path

from domainpath.datasets import office
from domainpath.domain_samples import get_view_key
from domainpath.errors import InputError
from domainpath.evaluation.splits import LabelAmount
from domainpath.io.domain import Where
from domainpath.study import DomainFiles
from domainpath.workflow.cache import Cache, hash_user_files
from domainpath.workflow.config import Experiment
from domainpath.workflow.domains import ResolvedDomain
from domainpath.workflow.feature_jobs import hash_reviewed_tables
from domainpath.workflow.fetches import Fetches
from domainpath.workflow.jobs import DomainSplitConfig, ProtocolConfig, SplitsJob
from domainpath.workflow.protocol import draw_splits

# The keys that a protocol copies from its experiment.
PROTOCOL_KEYS = ("trials", "seed", "test_where", "split_by", "learn_classes", "scenarios")


def _make_domain_split_config(
    resolved: ResolvedDomain, amount: LabelAmount, where: Where
) -> DomainSplitConfig:
    domain = resolved.domain
    file_hashes = None if resolved.listing else [*hash_user_files([resolved.path]).values()]
    return DomainSplitConfig(
        path=str(resolved.path) if domain.path else resolved.name,
        view=get_view_key(domain, file_hashes),
        exact_labels=domain.exact_labels,
        labels_from_directories=resolved.has_class_directories(),
        amount=amount,
        where=where,
    )


def _make_protocol(
    fetches: Fetches, experiment: Experiment, pair: tuple[str, str], domains: list[ResolvedDomain]
) -> ProtocolConfig:
    def get_benchmark_path(benchmark: str, file: str) -> str:
        return str(fetches.require_benchmark(benchmark)[0] / file)

    amounts = experiment.source_labels
    if isinstance(amounts, dict) and pair[0] not in amounts:
        raise InputError(f"source_labels: no entry for '{pair[0]}'")
    amount = amounts[pair[0]] if isinstance(amounts, dict) else amounts
    protocol = ProtocolConfig(
        source=_make_domain_split_config(domains[0], amount, experiment.source_labels_where),
        target=_make_domain_split_config(
            domains[-1], experiment.target_labels, experiment.target_labels_where
        ),
        same_domain=pair[0] == pair[1],
        **{key: getattr(experiment, key) for key in PROTOCOL_KEYS},
    )
    if experiment.splits == "public":
        is_altered = experiment.dataset in fetches.config.datasets or experiment.class_split
        dataset = None if is_altered else experiment.dataset
        file = office.get_splits_file(dataset, pair, experiment.trials, amounts, experiment.target_labels)
        protocol.public_splits = get_benchmark_path(*file)
    if experiment.correspondences == "public":
        if experiment.class_split:
            raise InputError("correspondences: public indexes whole domains, so it excludes class_split")
        protocol.public_pairs = (
            get_benchmark_path(*office.get_correspondences_file(experiment.dataset, pair)),
            pair[0],
        )
    elif experiment.correspondences:
        protocol.correspondences = str(Path(experiment.correspondences).expanduser())
    return protocol


def plan_splits(
    cache: Cache,
    fetches: Fetches,
    experiment: Experiment,
    source: DomainFiles,
    target: DomainFiles,
    domains: list[ResolvedDomain],
) -> str:
    """Plan the job that draws a pair's trials.

    Parameters
    ----------
    cache : Cache
        The job is added to it.
    fetches : Fetches
        Locates the files of public splits and correspondences.
    experiment : Experiment
    source, target : DomainFiles
        ``source`` may be pooled.
    domains : list of ResolvedDomain
        The sources, then the target.

    Returns
    -------
    str
        The path of the splits file.

    Raises
    ------
    InputError
        If the protocol is invalid. For a single source of images, one trial is drawn to check that.
    """
    pair = source.name, target.name
    protocol = _make_protocol(fetches, experiment, pair, domains)
    paths = (
        protocol.public_splits,
        protocol.public_pairs and protocol.public_pairs[0],
        protocol.correspondences,
    )
    job = SplitsJob(
        inputs=[source.samples, source.features, target.samples, target.features],
        settings=asdict(protocol),
        user_files=hash_reviewed_tables(source, target) | hash_user_files(filter(None, paths)),
        source=source,
        target=target,
        protocol=protocol,
    )
    # The job embeds the class names, so it depends on the feature's settings and code too.
    key = [
        job.inputs,
        [(files.domain.reviewed, [*files.classes.items()]) for files in (source, target)],
    ]
    modules = target.feature.list_modules() if target.feature else ()
    output = cache.add_job("splits", (experiment.dataset, *pair), job, key, modules)
    if (
        cache.get_job(output) is job
        and len(domains) == 2
        and domains[0].listing
        and not Path(output).exists()
    ):
        # One trial on the listed samples rejects an invalid protocol before any image is decoded.
        draw_splits(
            replace(job, protocol=replace(protocol, trials=1)),
            [domain.samples for domain in domains],
            embed_names=False,
        )
    return output
