"""Write the time spans in which a video's consecutive frames have the same label."""

from pathlib import Path

from domainpath.io.segments import SEGMENT_HEADER, build_segments
from domainpath.outcomes import build_run_predictions
from domainpath.report.tables import write_csv
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    write_csv(
        Path(snakemake.output[0]), SEGMENT_HEADER, build_segments(build_run_predictions(context.job.run))
    )
