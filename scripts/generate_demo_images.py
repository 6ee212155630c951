"""Generate the demo's simulated images."""

from pathlib import Path

from domainpath.datasets.demo import write_demo
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    marker = Path(context.job.directory, f".made-by-{context.job.name}")
    if not marker.exists():
        write_demo(marker.parent)
        marker.touch()
