"""Plans the result files. Their paths have no digest, so their rules take it as a parameter."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from domainpath.study import Run, Study
from domainpath.workflow.cache import hash_script
from domainpath.workflow.digests import MODEL_FILE_MODULE, hash_value
from domainpath.workflow.jobs import IndexJob, Job, RunJob, StudyJob
from domainpath.workflow.manifest import Manifest, get_manifest_path

INDEX_OUTPUTS = ("results/index.html", "results/comparison.csv", "results/comparison.md")
DOMAIN_FILE_KINDS = ("samples", "features", "codebook")
RUN_FILE_KINDS = ("splits", "dictionary", "path", "metric", "classifier", "curve")


@dataclass(kw_only=True)
class ManifestJob(Job):
    manifest: Manifest


def list_figure_inputs(study: Study) -> list[str]:
    """List the cache files from which an experiment's figures are drawn.

    Parameters
    ----------
    study : Study
        With its scores planned.

    Returns
    -------
    list of str
        Without duplicates.
    """
    files = [file for kind in DOMAIN_FILE_KINDS + RUN_FILE_KINDS for file in study.list_cache_files(kind)]
    return list(dict.fromkeys([*files, *filter(None, (study.scores, study.qds))]))


def _describe_study(study: Study) -> dict[str, Any]:
    """Return a JSON-serializable value that changes whenever the experiment's tables or page would."""
    runs = [(run.name, run.pair, run.classifier, run.curve, run.min_confidence) for run in study.runs]
    replaced = {
        "runs": runs,
        "shifts": study.list_cache_files("shift"),
        "published": study.published and asdict(study.published),
    }
    return vars(study) | replaced


def _plan_run_file(output: str, script: str, run: Run) -> RunJob:
    target = run.target
    inputs = [run.classifier, run.splits, target.samples, target.features, run.source.features]
    inputs += [target.codebook] if target.codebook else []
    code = hash_script(script, [MODEL_FILE_MODULE] if script == "save_model" else [])
    digest = hash_value([code, inputs, run.min_confidence, target.domain.get_reading_settings()])
    return RunJob(title=output, output=output, digest=digest, inputs=inputs, run=run)


def _list_table_inputs(study: Study, path: str) -> list[str]:
    qds = [study.qds] if study.qds else []
    inputs_by_name = {
        "table": [study.scores, *(qds if study.published and study.published.qds else [])],
        "qds": [*qds, *study.list_cache_files("shift"), *study.list_cache_files("classifier")],
        "curves": study.list_cache_files("curve"),
        "contents": [file for file in study.list_result_files() if file != path],
    }
    return inputs_by_name.get(path.rpartition("/")[2].partition(".")[0], [study.scores])


def _plan_study_files(study: Study) -> Iterator[Job]:
    runs_by_script = {
        "write_predictions": study.list_prediction_tables(),
        "write_segments": study.list_segment_tables(),
        "save_model": study.list_models(),
    }
    for script, runs in runs_by_script.items():
        yield from (_plan_run_file(output, script, run) for output, run in runs.items())
    description = hash_value(_describe_study(study))
    digest = hash_value([hash_script("write_table"), description])
    for path in study.list_tables():
        yield StudyJob(
            title=path, output=path, digest=digest, inputs=_list_table_inputs(study, path), study=study
        )
    path, digest = f"results/{study.name}/index.html", hash_value([hash_script("write_page"), description])
    inputs = [*list_figure_inputs(study), *study.list_cache_files("shift"), study.figures]
    yield StudyJob(title=path, output=path, digest=digest, inputs=inputs, study=study)


def plan_result_files(study: Study, manifest: Manifest) -> dict[str, Job]:
    """Plan an experiment's predictions, models, tables, page and manifest.

    Parameters
    ----------
    study : Study
        The experiment, with all its cache files planned.
    manifest : Manifest
        Its ``digests`` and ``cache_files`` are filled in.

    Returns
    -------
    dict of str to Job
        The jobs by their output's path.
    """
    jobs = {job.output: job for job in _plan_study_files(study)}
    manifest.digests = {path: job.digest for path, job in jobs.items()}
    manifest.cache_files = {
        path: {
            "samples": run.target.samples,
            "features": run.target.features,
            "splits": run.splits,
            "classifier": run.classifier,
            "shift": study.shifts.get(run.pair, ""),
        }
        for path, run in study.list_prediction_tables().items()
    }
    path = get_manifest_path(study.name)
    return jobs | {
        path: ManifestJob(title=path, output=path, digest=hash_value(asdict(manifest)), manifest=manifest)
    }


def plan_index(studies: list[Study]) -> IndexJob:
    """Plan the summary of all experiments. It includes parts of their pages, so it depends on their code.

    Parameters
    ----------
    studies : list of Study
        With all their cache files planned.

    Returns
    -------
    IndexJob
        It writes all of ``INDEX_OUTPUTS``.
    """
    code = [hash_script("write_index"), hash_script("write_page")]
    inputs = [
        file
        for study in studies
        for file in (study.scores, study.qds, *study.list_cache_files("shift"))
        if file
    ]
    digest = hash_value([code, list(map(_describe_study, studies))])
    return IndexJob(output=INDEX_OUTPUTS[0], digest=digest, inputs=inputs, studies=studies)
