"""Record an experiment's effective config, and archive the results that it no longer produces."""

from domainpath.workflow.job_context import open_job
from domainpath.workflow.outdated import archive_outdated_files

with open_job(snakemake) as context:
    archive_outdated_files(context.job.manifest)
    context.job.manifest.save()
