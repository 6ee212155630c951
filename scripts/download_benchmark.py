"""Download a benchmark set into the data directory."""

from pathlib import Path

from domainpath.datasets import BENCHMARKS
from domainpath.datasets.download import fetch_benchmark
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    fetch_benchmark(BENCHMARKS[context.job.name], Path(context.job.directory), context.job.server)
