"""Plans the jobs from two domains' files to one method's classifier."""

from dataclasses import asdict, replace
from itertools import takewhile

from domainpath.errors import InputError
from domainpath.features.base import TrainableFeature
from domainpath.label_encoding import check_declared_classes
from domainpath.methods.external import External
from domainpath.study import DomainFiles, Run
from domainpath.utils.types import Side
from domainpath.workflow.cache import Cache
from domainpath.workflow.digests import hash_external_code
from domainpath.workflow.domains import DomainResolver, ResolvedDomain, apply_class_split
from domainpath.workflow.feature_jobs import FeaturePlanner
from domainpath.workflow.jobs import FitJob
from domainpath.workflow.split_jobs import plan_splits
from domainpath.workflow.variants import Variant, make_feature

# The stages that are cached separately so that methods can share them, with their cache directories.
SHARED_STAGES = {"dictionary": "dictionaries", "path": "paths", "metric": "metrics"}


def _check_classes(sources: list[ResolvedDomain], target: ResolvedDomain, source_files: DomainFiles) -> None:
    """Raise ``InputError`` if the target has no samples, or if a class has neither samples nor a text."""
    if target.listing and not target.listing.table["path"]:
        raise InputError(f"domain '{target.name}' is empty: a target needs images")
    if source_files.classes:
        labels = (label for source in sources for label in source.labels.labels)
        check_declared_classes(
            f"domain '{source_files.name}'", source_files.classes, labels, source_files.feature
        )


class RunPlanner:
    """Plans runs. Those with equal settings and inputs share their jobs."""

    def __init__(self, domains: DomainResolver, cache: Cache) -> None:
        self.domains, self.cache, self.features = domains, cache, FeaturePlanner(cache)
        self._package_digests: dict[str, str] = {}

    def _plan_features(self, resolved: ResolvedDomain, variant: Variant, side: Side) -> DomainFiles:
        experiment, descriptor_sets = variant.experiment, "descriptor_sets" in variant.method.needs
        feature = make_feature((side == "target" and experiment.target_features) or experiment.features)
        if feature is None:
            return self.features.plan_feature_file(resolved)
        feature, learn_from = self.domains.fetches.require_weights(feature).configure_for_side(side), None
        if isinstance(feature, TrainableFeature) and not descriptor_sets:
            name = feature.learn_from or experiment.list_pairs()[0][0]
            feature = replace(feature, learn_from=name)
            learn_from = self.domains.resolve_domain(resolved.dataset, name, True, variant.domain_overrides)
            if not learn_from:
                raise InputError(f"features: the domain to learn from, '{name}', is not available")
        return self.features.plan_images(resolved, feature, learn_from, descriptor_sets)

    def _plan_shared_stages(self, fit_job: FitJob, names: list[str], family: str) -> dict[str, str]:
        """Return the path of each shared stage. A stage's digest covers only what that stage reads."""
        method, outputs = fit_job.method, dict[str, str]()
        invariant = method.list_trial_invariant_stages(fit_job.reseed)
        for stage in takewhile(lambda stage: stage.name in SHARED_STAGES, method.get_stages()):
            job = replace(
                fit_job,
                settings=method.get_stage_parameters(stage),
                last_stage=stage.name,
                target=fit_job.target if "target" in stage.inputs else None,
                splits=fit_job.splits if {"source_labels", "target_labels"} & set(stage.inputs) else None,
                shared=dict(outputs),
                trials=1 if stage.name in invariant else fit_job.trials,
                reseed="nothing" if stage.name in invariant else fit_job.reseed,
            )
            stage_names, module = names if job.target else names[:2], stage.fit.__module__
            job.title = f"{'/'.join(stage_names)} for {family}"
            reads_target_labels = job.splits and method.reads_target_labels()
            key = [job.inputs, job.trials, job.reseed, module, stage.fit.__qualname__, reads_target_labels]
            outputs[stage.name] = self.cache.add_job(
                SHARED_STAGES[stage.name], stage_names, job, key, [module]
            )
        return outputs

    def plan_run(
        self,
        variant: Variant,
        source_domains: list[ResolvedDomain],
        target_domain: ResolvedDomain,
        keep_records: bool,
    ) -> Run:
        """Plan one method on one pair.

        Parameters
        ----------
        variant : Variant
            The method and its experiment.
        source_domains : list of ResolvedDomain
            Several are pooled.
        target_domain : ResolvedDomain
        keep_records : bool
            Whether the classifier file keeps the fitted state of the first trial.

        Returns
        -------
        Run
        """
        experiment, method, dataset = variant.experiment, variant.method, target_domain.dataset
        if experiment.class_split:
            source_domains, target_domain = apply_class_split(
                source_domains, target_domain, experiment.class_split
            )
        source = self.features.plan_pool(
            source_domains, [self._plan_features(each, variant, "source") for each in source_domains]
        )
        target = self._plan_features(target_domain, variant, "target")
        _check_classes(source_domains, target_domain, source)
        domains = [*source_domains, target_domain]
        splits = plan_splits(self.cache, self.domains.fetches, experiment, source, target, domains)
        names = [dataset, source.name, target.name]
        job = FitJob(
            title="/".join([*names, variant.name]),
            settings=method.get_params(deep=False),
            optional=bool(variant.swept),
            method=method,
            source=source.features,
            target=target.features,
            splits=splits,
            shared={},
            trials=experiment.trials,
            reseed=variant.get_reseed_mode(),
            keep_records=keep_records,
        )
        if not experiment.scenarios:  # each of their trials has other rows, so no stage is shared
            job = replace(job, shared=self._plan_shared_stages(job, names, variant.family))
        names.append(type(method).__name__.lower())
        external = isinstance(method, External) and hash_external_code(method.spec, self._package_digests)
        key, modules = [job.inputs, job.trials, job.reseed, external], [type(method).__module__]
        classifier, curve = self.cache.add_job("classifiers", names, job, [key, keep_records], modules), None
        if experiment.active:
            settings = asdict(experiment.active) | {"seed": experiment.seed, "method": job.settings}
            curve = self.cache.add_job(
                "curves", names, replace(job, settings=settings, shared={}), key, modules
            )
        return Run(
            source=source,
            target=target,
            name=variant.name,
            family=variant.family,
            swept=variant.swept,
            method=method,
            splits=splits,
            stages=job.shared,
            classifier=classifier,
            has_records=keep_records and method.storable,
            min_confidence=experiment.min_confidence,
            curve=curve,
        )
