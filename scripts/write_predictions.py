"""Write a label, a confidence and a status for each target sample."""

from pathlib import Path

from domainpath.outcomes import build_run_predictions
from domainpath.predictions import HEADER
from domainpath.report.tables import write_csv
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    rows = (row[: len(HEADER)] for row in build_run_predictions(context.job.run))
    write_csv(Path(snakemake.output[0]), HEADER, rows)
