"""Turns a config into all jobs of a run, and checks all that can be checked without decoding an image."""

import itertools
import shlex
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from domainpath.report.breakdown import select_breakdown_columns
from domainpath.study import Study
from domainpath.workflow.cache import Cache
from domainpath.workflow.config import (
    Config,
    Experiment,
    apply_demo_defaults,
    select_experiment,
    validate_settings,
)
from domainpath.workflow.config_file import list_defined_experiments
from domainpath.workflow.domains import DomainResolver
from domainpath.workflow.fetches import DEMO_IMAGES, Fetches, FetchRequiredError
from domainpath.workflow.home import DEFAULT_CONFIG_PATH
from domainpath.workflow.jobs import FetchJob, Job, QdsJob, StudyJob
from domainpath.workflow.manifest import (
    Manifest,
    check_ownership,
    check_reviewed_tables,
    normalize_config_path,
    read_stored_manifest,
)
from domainpath.workflow.outdated import check_first_run
from domainpath.workflow.result_jobs import INDEX_OUTPUTS, list_figure_inputs, plan_index, plan_result_files
from domainpath.workflow.runs import RunPlanner
from domainpath.workflow.variants import expand_variants, make_configured_method, prefix_errors


class Plan:
    """The jobs of all experiments of a config.

    Parameters
    ----------
    values : dict
        The merged config. Without experiments, it is applied over the demo's.
    config_files : iterable of path
        The files that it was read from.

    Attributes
    ----------
    cache : Cache
        The jobs that write cache files.
    results : dict of str to Job
        The jobs that write result files, by path.
    studies : dict of str to Study
        The planned experiments.
    pending : dict of str to FetchJob
        The experiments that cannot be planned before a download, with that download.
    stored_manifests : dict of str to Manifest
        The manifests of the previous run.
    """

    def __init__(self, values: dict[str, Any], config_files: Iterable[str | Path] = ()) -> None:
        self.config_files = list(map(normalize_config_path, config_files))
        self.values = apply_demo_defaults(values)
        self.config: Config = validate_settings(Config, self.values)
        self.cache, self.fetches = Cache(), Fetches(self.config)
        self.results: dict[str, Job] = {}
        self.studies: dict[str, Study] = {}
        self.pending: dict[str, FetchJob] = {}
        self.stored_manifests: dict[str, Manifest] = {}
        self.domains = DomainResolver(self.config, self.fetches)
        self._runs = RunPlanner(self.domains, self.cache)
        self._defining_files = {
            name: path for path in reversed(self.config_files) for name in list_defined_experiments(path)
        }
        with prefix_errors("methods"):
            for name in self.config.methods:
                make_configured_method(name, self.config, {}, {})
        for name, experiment in self.config.experiments.items():
            # The jobs repeat the warnings.
            with prefix_errors(f"experiments.{name}"), warnings.catch_warnings(action="ignore"):
                try:
                    self._plan_experiment(name, experiment)
                except FetchRequiredError as error:
                    self.pending[name] = error.job
        self.results[INDEX_OUTPUTS[0]] = plan_index(list(self.studies.values()))
        check_first_run([*self.results, *INDEX_OUTPUTS])

    def _make_manifest(self, name: str, experiment: Experiment) -> Manifest:
        """Return an experiment's manifest, after checking it against that of the previous run."""
        domain_names = dict.fromkeys(itertools.chain(*experiment.list_pairs()))
        domains = {key: self.domains.get_config(experiment.dataset, key) for key in domain_names}
        tables = {key: domain.reviewed for key, domain in domains.items() if domain.reviewed}
        manifest = Manifest(
            experiment=name,
            config_files=self.config_files,
            defining_file=self._defining_files.get(name, ""),
            config=select_experiment(self.values, name),
            domain_paths={key: domain.path for key, domain in domains.items()},
            reviewed_tables={key: path for key, path in tables.items() if Path(path).expanduser().exists()},
        )
        if stored := read_stored_manifest(name):
            check_ownership(manifest, stored)
            check_reviewed_tables(tables, stored)
            self.stored_manifests[name] = stored
        return manifest

    def _format_review_command(self, name: str) -> str:
        words = ["domainpath", "review"]
        if self.config_files not in ([], [normalize_config_path(DEFAULT_CONFIG_PATH)]):
            words += ["--configfile", *self.config_files]
        return shlex.join([*words, "--experiment", name] if len(self.config.experiments) > 1 else words)

    def _plan_experiment(self, name: str, experiment: Experiment) -> None:
        variants, impossible = expand_variants(self.config, experiment)
        experiment.check_names()
        manifest, pairs = self._make_manifest(name, experiment), experiment.list_pooled_pairs()
        study = Study(
            name=name,
            pairs=[("+".join(sources), target) for sources, target in pairs],
            methods=[variant.name for variant in variants],
            impossible=impossible,
            simulated=any(DEMO_IMAGES in Path(path).parents for path in manifest.domain_paths.values()),
            review_command=self._format_review_command(name),
            **{
                key: getattr(experiment, key) for key in ("baseline", "published", "breakdown", "keep_models")
            },
        )
        for (sources, target), variant in itertools.product(pairs, variants):
            has_images = variant.experiment.features is not None
            resolved = [
                self.domains.resolve_domain(experiment.dataset, key, has_images, variant.domain_overrides)
                for key in (*sources, target)
            ]
            if len(domains := list(filter(None, resolved))) < len(resolved):
                continue
            # The figures show the fitted state of the first pair.
            is_first_pair = not study.runs or study.runs[0].pair == ("+".join(sources), target)
            study.runs.append(
                self._runs.plan_run(variant, domains[:-1], domains[-1], study.keep_models or is_first_pair)
            )
            if study.breakdown and domains[-1].listing:
                select_breakdown_columns(domains[-1].listing.table, study.breakdown, target)
            study.ignored |= {
                domain.name: domain.listing.skipped_files for domain in domains if domain.listing
            }
        if experiment.target_features is None:
            self._plan_shift_measures(study, experiment)
        self._plan_scores_and_figures(study)
        self.studies[name] = study
        self.results |= plan_result_files(study, manifest)

    def _plan_shift_measures(self, study: Study, experiment: Experiment) -> None:
        runs = [run for run in study.runs if "equal_widths" in run.method.needs and len(set(run.pair)) == 2]
        runs = list({run.pair: run for run in reversed(runs)}.values())[::-1]
        for run in runs if experiment.measure_shift else ():
            job = Job(inputs=[run.source.features, run.target.features, run.splits])
            study.shifts[run.pair] = self.cache.add_job("shifts", (experiment.dataset, *run.pair), job)
        # A source of class names alone has no samples to compare.
        domains = (domain for run in runs if run.source.domain.path for domain in (run.source, run.target))
        if features := {domain.name: domain.features for domain in domains}:
            # Always planned, for the target qds_matrices.
            settings = {"power": float(experiment.settings.get("power", 1))}
            job = QdsJob(domains=list(features), inputs=list(features.values()), settings=settings)
            output = self.cache.add_job("qds", [experiment.dataset], job, list(features.items()))
            study.qds = output if experiment.qds or (study.published and study.published.qds) else None

    def _plan_scores_and_figures(self, study: Study) -> None:
        swept_features = [run.target.features for run in study.runs if run.swept]
        job = StudyJob(
            study=study,
            inputs=[
                *study.list_cache_files("classifier"),
                *study.list_cache_files("splits"),
                *swept_features,
            ],
        )
        runs = [(*run.pair, run.name, run.classifier) for run in study.runs]
        study.scores = self.cache.add_job("scores", [study.name], job, runs)
        job = StudyJob(study=study, inputs=list_figure_inputs(study))
        modules = {type(run.method).__module__ for run in study.runs}
        study.figures = self.cache.add_job("figures", [study.name], job, modules=modules)
