"""Save everything that labelling new samples needs."""

from pathlib import Path

from domainpath.io import hdf5
from domainpath.outcomes import build_run_model, get_skip_reason, read_outcome
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    run, path = context.job.run, Path(snakemake.output[0])
    if reason := get_skip_reason(run):
        hdf5.write_tree(path, {}, kind="model", impossible=f"{path} could not be fitted: {reason}")
    else:
        build_run_model(run, read_outcome(run), hdf5.read_tree(run.classifier, "records")).save(path)
