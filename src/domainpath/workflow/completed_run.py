"""A completed run, opened from its manifest and the cache, for the review app and the export."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from domainpath.domain_samples import open_reviewed_table
from domainpath.errors import InputError
from domainpath.io import hdf5
from domainpath.io.class_names import sort_class_names
from domainpath.io.intermediates import Samples, read_pair, read_samples
from domainpath.io.reviewed import ReviewedTable
from domainpath.label_encoding import TrainingTrial, have_equal_source_labels
from domainpath.model import count_usable_cores
from domainpath.outcomes import build_outcome, read_outcome
from domainpath.predictions import RunOutcome
from domainpath.report.sources import rank_pairs_by_target
from domainpath.study import Pair, Run, Study
from domainpath.utils.types import Array, Records
from domainpath.workflow.config_file import check_config_file, list_defined_experiments
from domainpath.workflow.fitting import fit_and_assess
from domainpath.workflow.home import CACHE_DIRECTORY
from domainpath.workflow.integrity import is_intact
from domainpath.workflow.jobs import FitJob, SplitsJob
from domainpath.workflow.manifest import Manifest, normalize_config_path, read_stored_manifest
from domainpath.workflow.plan import Plan
from domainpath.workflow.protocol import draw_splits

MAX_THREADS = 8


class FitResult(NamedTuple):
    """A fit's outcome on the target, the class codes that it can predict, and its fitted state if kept."""

    outcome: RunOutcome
    class_codes: Array
    records: Records


def _restore_cache_files(run: Run, files: dict[str, str]) -> Run:
    """Return the run with a manifest's splits and classifier, unless the target has changed since."""
    if (files.get("samples"), files.get("features")) != (run.target.samples, run.target.features):
        return run
    return replace(run, splits=files["splits"], classifier=files["classifier"])


@dataclass
class CompletedRun:
    """The primary run of one pair of an experiment."""

    study: Study
    run: Run
    manifest: Manifest
    splits_job: SplitsJob
    fit_job: FitJob
    # The trial and the fitted state of the latest fit with the planned settings.
    _latest_fit: tuple[TrainingTrial, Records] | None = field(default=None, repr=False)

    @property
    def experiment(self) -> str:
        return self.study.name

    @property
    def predictions_file(self) -> Path:
        return Path("results", self.experiment, self.run.get_result_path("predictions", ".csv"))

    @property
    def review_cache_directory(self) -> Path:
        """A cache directory that is specific to the fit behind the predictions."""
        return Path(CACHE_DIRECTORY, "review", Path(self._published_run.classifier).stem)

    @cached_property
    def _published_run(self) -> Run:
        """The run with the splits and the classifier behind the predictions, which predate later reviews."""
        return _restore_cache_files(
            self.run, self.manifest.cache_files.get(self.predictions_file.as_posix(), {})
        )

    @cached_property
    def source(self) -> Samples:
        return read_samples(self.run.source.samples, self.run.source.features)

    @cached_property
    def target(self) -> Samples:
        return read_samples(self.run.target.samples, self.run.target.features)

    @cached_property
    def rows(self) -> tuple[Array, Array]:
        """The features of the source's and the target's readable samples."""
        return read_pair(self.run.source.features, self.run.target.features)

    @cached_property
    def reviewed(self) -> ReviewedTable | None:
        classes = sort_class_names([*self.source.table["label"], *self.run.source.classes])
        return open_reviewed_table(self.run.target.domain, self.target, classes)

    def read_fit(self) -> FitResult:
        """Return the fit behind the predictions; a new one if that is missing from the cache."""
        run = self._published_run
        if not (is_intact(run.splits) and is_intact(run.classifier)):
            return self.refit_model()
        class_codes, records = (hdf5.read_tree(run.classifier, key) for key in ("class_codes/0", "records"))
        if run.classifier == self.run.classifier:
            self._latest_fit = hdf5.read_tree(run.splits, "trials/0"), records
        return FitResult(read_outcome(run), class_codes, records)

    def _get_reusable_records(self, trial: TrainingTrial) -> Records:
        """Return the latest fit's state of the stages that read no target label."""
        if not self._latest_fit or not have_equal_source_labels(self._latest_fit[0], trial):
            return {}
        names = self.fit_job.method.list_reusable_stages({"target_labels"})
        return {name: record for name, record in self._latest_fit[1].items() if name in names}

    def refit_model(self) -> FitResult:
        """Fit the method to the current reviewed table, exactly as the next run will."""
        splits_job = replace(self.splits_job, protocol=replace(self.splits_job.protocol, trials=1))
        splits = draw_splits(splits_job, [self.source, self.target])
        shared = {
            name: path for name, path in self.fit_job.shared.items() if name != "metric" and is_intact(path)
        }
        job, trial = replace(self.fit_job, shared=shared, keep_records=True), splits["trials"]["0"]
        threads = min(count_usable_cores(), MAX_THREADS)
        with threadpool_limits(1):  # as in a job, so that the rounding is identical
            output = fit_and_assess(job, *self.rows, [trial], self._get_reusable_records(trial), threads)
        self._latest_fit = trial, output["records"]
        outcome = build_outcome(self.run, self.target, splits, output["assessment"])
        return FitResult(outcome, output["class_codes"]["0"], output["records"])


def _find_manifests(config_files: Iterable[str | Path]) -> list[Manifest]:
    """Return the manifests of the experiments that these config files ran; without files, of all."""
    paths = list(map(normalize_config_path, config_files))
    for path in paths:
        check_config_file(path)
    defined = [name for path in paths for name in list_defined_experiments(path)]
    names = sorted(path.parent.name for path in Path("results").glob("*/manifest.json"))
    manifests = []
    for name in names:
        if not (manifest := read_stored_manifest(name)) or manifest.experiment != name:
            continue
        if os.path.exists(manifest.defining_file):
            is_configured = name in list_defined_experiments(manifest.defining_file)
            is_selected = is_configured and set(paths) <= set(manifest.config_files)
        else:  # the demo, or a config that was renamed or was given on the command line
            is_selected = set(paths) <= set(manifest.config_files) or name in defined
        manifests += [manifest] * is_selected
    # The demo's results stay in a project after the user has configured experiments.
    return [each for each in manifests if each.defining_file] or manifests


def _rank_pairs(study: Study, manifest: Manifest) -> list[Pair]:
    """Order the pairs as the page does, or as the config does if the page's inputs are not in the cache."""
    runs, files = study.list_prediction_tables(), manifest.cache_files
    runs = {path: run for path, run in runs.items() if path in files}
    published = replace(
        study,
        runs=[_restore_cache_files(run, files[path]) for path, run in runs.items()],
        shifts={run.pair: files[path]["shift"] for path, run in runs.items() if files[path]["shift"]},
    )
    try:
        return list(chain(*rank_pairs_by_target(published).values()))
    except InputError:
        return study.list_available_pairs()


def open_runs(configfiles: Iterable[str | Path] = ()) -> list[CompletedRun]:
    """Open the primary run of each pair, under the effective config that its manifest records.

    Parameters
    ----------
    configfiles : iterable of path, optional
        Selects the experiments that were last run with these files; by default all.

    Returns
    -------
    list of CompletedRun
        For each target, the recommended source comes first.

    Raises
    ------
    InputError
        If no pair has intact features in the cache, or if a reviewed table is missing.
    """
    runs = []
    for manifest in _find_manifests(configfiles):
        plan = Plan(manifest.config, manifest.config_files)
        for study in plan.studies.values():
            for run in map(study.get_primary_run, _rank_pairs(study, manifest)):
                inputs = run.source.samples, run.source.features, run.target.samples, run.target.features
                if all(map(is_intact, inputs)):
                    jobs = map(plan.cache.get_job, (run.splits, run.classifier))
                    runs.append(CompletedRun(study, run, manifest, *jobs))
    if not runs:
        raise InputError("There is no finished run of this config and these images. First: domainpath run")
    return runs
