"""Write an experiment's page."""

from domainpath.report.page import write_page
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    for line in write_page(context.job.study, snakemake.output[0], snakemake.input.contents):
        context.print_message(line)
