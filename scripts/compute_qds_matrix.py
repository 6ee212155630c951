"""Compute QDS between all domains of an experiment."""

from domainpath.evaluation.qds import measure_qds
from domainpath.io.intermediates import read_pair
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    job = context.job
    matrices = [read_pair(job.inputs[0], path)[1] for path in job.inputs]
    context.write_output({"domains": job.domains, **measure_qds(matrices, **job.settings)})
