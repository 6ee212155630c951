"""Fit a method's remaining stages and assess the target, in each trial."""

from domainpath.workflow.fitting import fit_and_assess, read_inputs
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    context.write_output(fit_and_assess(context.job, *read_inputs(context.job)))
