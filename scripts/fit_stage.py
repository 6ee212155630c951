"""Fit a stage that methods share (a dictionary, a path or a metric), in each trial or once for all."""

from domainpath.workflow.fitting import fit_stages, read_inputs
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    name, trials = context.job.last_stage, fit_stages(context.job, *read_inputs(context.job))
    context.write_output({str(index): fitted.records_[name] for index, fitted in enumerate(trials)})
