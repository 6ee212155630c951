"""Download a network's weights into the user's cache."""

from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    context.job.feature.fetch_files()
