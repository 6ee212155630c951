"""Write the summary page and the comparison of all experiments with the published figures."""

from domainpath.report.index import write_index
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    output = snakemake.output
    write_index(context.job.studies, snakemake.input.pages, output.html, output.csv, output.markdown)
