"""Answers the rules' input and parameter functions from the plan."""

import fnmatch
import glob
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.io import IOFile, ancient

from domainpath.errors import InputError
from domainpath.report.summary import summarize_study
from domainpath.utils.settings import make_unknown_name_error
from domainpath.workflow.config_file import check_config_file
from domainpath.workflow.digests import SOURCE_DIRECTORY
from domainpath.workflow.home import STATE_DIRECTORY
from domainpath.workflow.integrity import find_damaged_files, mark_verified
from domainpath.workflow.job_context import HOST_PREFIX_VARIABLE
from domainpath.workflow.jobs import FetchJob, Job
from domainpath.workflow.manifest import get_manifest_path
from domainpath.workflow.plan import Plan
from domainpath.workflow.result_jobs import INDEX_OUTPUTS, ManifestJob


@contextmanager
def _exit_on_input_error() -> Iterator[None]:
    """End the run with the error's message and no traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None


def get_success_flag(path: str) -> str:
    """Return the path of an empty file that exists unless the last job for a result file failed.

    Snakemake records a failed job's parameters too, although it restores the previous file.

    Parameters
    ----------
    path : str
        The result file, or its output pattern.

    Returns
    -------
    str
        Below ``STATE_DIRECTORY``, with any wildcards of ``path``.
    """
    return f"{STATE_DIRECTORY.as_posix()}/succeeded/{path}"


class PlanLookup:
    """The plan as the rules see it. A query about a pending experiment waits for its checkpoint.

    Parameters
    ----------
    config, workflow, checkpoints
        The Snakefile's globals.
    """

    def __init__(self, config: dict[str, Any], workflow: Any, checkpoints: Any) -> None:
        # A job under --sdm conda imports this package from there.
        os.environ |= {"DOMAINPATH_SOURCE": str(SOURCE_DIRECTORY), HOST_PREFIX_VARIABLE: sys.prefix}
        self._workflow, self._checkpoints = workflow, checkpoints
        with _exit_on_input_error():
            for path in workflow.configfiles:
                check_config_file(path)
            self._plan = Plan(config, workflow.configfiles)
        self.config = self._plan.config
        self._prepared_plan: Plan | None = None
        self._new_outputs: set[str] = set()

    def _get_plan(self, *experiments: str) -> Plan:
        """Return a plan that includes these experiments."""
        if experiments and any(Path(job.output).exists() for job in self._plan.pending.values()):
            self._plan = Plan(self._plan.values, self._plan.config_files)
        if self._prepared_plan is not self._plan and self._workflow.is_main_process:
            self._prepare_plan()
        for name in experiments:
            if name not in self.config.experiments:
                raise make_unknown_name_error("experiment", name, self.config.experiments)
            if job := self._plan.pending.get(name):
                getattr(self._checkpoints, job.rule).get(name=job.name)
                raise InputError(f"{job.rule} {job.name} did not produce what '{name}' needs. Run again.")
        return self._plan

    def _prepare_plan(self) -> None:
        """Complete the reviewed tables, and force the jobs of damaged cache files.

        This cannot be done in ``__init__``, when Snakemake has no DAG and has not chosen an executor.
        """
        if not self._workflow.dryrun and self._plan.domains.write_missing_review_hashes():
            self._plan = Plan(self._plan.values, self._plan.config_files)
        self._prepared_plan, outputs = self._plan, self._plan.cache.list_outputs()
        self._new_outputs |= {path for path in outputs if not os.path.exists(path)}
        for path in find_damaged_files(set(outputs) - self._new_outputs):
            print(f"{path} is damaged, and will be rebuilt.", file=sys.stderr)
            self._workflow.dag.forcefiles.add(path)

    def _has_recorded_digest(self, path: str) -> bool:
        """Return whether a result file exists, and Snakemake wrote it with the planned digest."""
        recorded = self._workflow.persistence.params(IOFile(path)) or ()
        is_written = os.path.exists(path) and os.path.exists(get_success_flag(path))
        return is_written and repr(self._plan.results[path].digest) in recorded

    def _is_up_to_date(self, job: Job) -> bool:
        """Return whether Snakemake's metadata and the experiment's manifest both record the job's digest."""
        if not self._has_recorded_digest(job.output):
            return False
        manifest = self._plan.stored_manifests.get(job.output.split("/")[1])
        if isinstance(job, ManifestJob):
            return manifest == job.manifest
        return job.output in INDEX_OUTPUTS or bool(
            manifest and manifest.digests.get(job.output) == job.digest
        )

    def get_job(self, wildcards: Any) -> Any:
        """Return the job that writes a cache file.

        Parameters
        ----------
        wildcards : Wildcards
            Only ``digest`` is read. If no job has it, the run exits with a message.

        Returns
        -------
        Job
        """
        with _exit_on_input_error():
            if job := self._get_plan().cache.jobs.get(wildcards.digest):
                return job
            raise InputError(
                f"No job of this config has the digest {wildcards.digest}. If inputs changed during the run, "
                "run again."
            )

    def get_fetch_job(self, wildcards: Any) -> FetchJob:
        """Return the job of a checkpoint.

        Parameters
        ----------
        wildcards : Wildcards
            Only ``name`` is read.

        Returns
        -------
        FetchJob
        """
        return self._plan.fetches.jobs[wildcards.name]

    def get_result_job(self, pattern: str, wildcards: Any) -> Any:
        """Return the job that writes a result file, and force it to run if that file is outdated.

        Parameters
        ----------
        pattern : str
            The rule's output pattern.
        wildcards : Wildcards
            They complete ``pattern``, and are empty for the index. For an unplanned file, the run exits with
            a message.

        Returns
        -------
        Job
        """
        path = pattern.format(**dict(wildcards.items()))
        with _exit_on_input_error():
            jobs = self._get_plan(*[wildcards.experiment] if wildcards else self.config.experiments).results
            if path not in jobs:
                raise make_unknown_name_error("file", path, jobs)
        # Snakemake misses a changed digest if its metadata is missing, or is that of a failed job or a copy.
        if os.path.exists(path) and not self._is_up_to_date(jobs[path]):
            self._workflow.dag.forcefiles.add(path)
        return jobs[path]

    def select_inputs(self, pattern: str, result: str | None = None) -> Callable[[Any], list[str]]:
        """Return an input function that selects among a job's planned inputs.

        Parameters
        ----------
        pattern : str
            A path with the rule's wildcards, in which ``*`` matches any text, such as a digest.
        result : str, optional
            The rule's output pattern, if it writes a result file.

        Returns
        -------
        callable
            Maps wildcards to the matching paths.
        """

        def get_inputs(wildcards: Any) -> list[str]:
            job = self.get_result_job(result, wildcards) if result else self.get_job(wildcards)
            values = {name: glob.escape(value) for name, value in wildcards.items()}
            return fnmatch.filter(job.inputs, pattern.format(**values))

        return get_inputs

    def select_manifest(self, result: str) -> Callable[[Any], Any]:
        """Return an input function for the manifest that precedes a result file.

        A new manifest leaves an up-to-date file as it is. It must not be ``ancient`` for any other file,
        since Snakemake skips all rerun checks of a job whose ancient input is being rebuilt.

        Parameters
        ----------
        result : str
            The rule's output pattern.

        Returns
        -------
        callable
            Maps wildcards to the manifest's path.
        """

        def get_manifest(wildcards: Any) -> Any:
            path = get_manifest_path(wildcards.experiment)
            return ancient(path) if self._is_up_to_date(self.get_result_job(result, wildcards)) else path

        return get_manifest

    def get_user_files(self, wildcards: Any) -> list[Any]:
        """Return the user's files that a job reads.

        Parameters
        ----------
        wildcards : Wildcards
            As in ``get_job``.

        Returns
        -------
        list of str
            Marked ``ancient``, since the digest covers their contents. A path with braces or angle brackets
            is omitted, since Snakemake would parse it as a pattern.
        """
        return [ancient(path) for path in self.get_job(wildcards).user_files if not set(path) & set("{}<>")]

    def list_results(self, pattern: str = "") -> list[str]:
        """List the planned result files of all experiments.

        Parameters
        ----------
        pattern : str, optional
            A rule's output pattern, to list only that rule's files.

        Returns
        -------
        list of str
        """
        expression = re.sub(r"{\w+}", "[^/]+", pattern.replace("{table}", r"\w+\.(csv|md|tex)")) or ".*"
        with _exit_on_input_error():
            return list(
                filter(re.compile(expression).fullmatch, self._get_plan(*self.config.experiments).results)
            )

    def list_cache_files(self, *directories: str) -> list[str]:
        """List the planned cache files of all experiments.

        Parameters
        ----------
        *directories : str
            As in ``Cache.list_outputs``.

        Returns
        -------
        list of str
        """
        with _exit_on_input_error():
            return self._get_plan(*self.config.experiments).cache.list_outputs(*directories)

    def list_pending_fetches(self) -> list[str]:
        """Return the outputs of the checkpoints that have to run."""
        return [job.output for job in self._plan.pending.values()]

    def finish_run(self) -> list[str]:
        """Record the new cache files as intact, and return a summary of the pages that are up to date."""
        mark_verified(self._new_outputs)
        self._workflow.persistence.deactivate_cache()
        lines = []
        for name, study in self._plan.studies.items():
            if self._has_recorded_digest(f"results/{name}/index.html"):
                lines += summarize_study(study)
        if self._has_recorded_digest(INDEX_OUTPUTS[0]):
            lines.append(f"Open {Path(INDEX_OUTPUTS[0]).resolve()}")
        return lines
