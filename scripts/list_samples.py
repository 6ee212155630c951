"""Store a domain's samples as the planner listed them."""

from domainpath.io.intermediates import build_samples_tree
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    for message in context.job.warnings:
        context.add_warning(message)
    context.write_output(build_samples_tree(context.job.samples))
