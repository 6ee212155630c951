"""Draw the labels that each trial reveals."""

from domainpath.workflow.job_context import open_job
from domainpath.workflow.protocol import draw_splits

with open_job(snakemake) as context:
    context.write_output(draw_splits(context.job))
