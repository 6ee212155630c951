"""Score each run against the withheld labels, and each sweep variant without them."""

from domainpath.workflow.job_context import open_job
from domainpath.workflow.scoring import score_study

with open_job(snakemake) as context:
    context.write_output(score_study(context.job.study))
