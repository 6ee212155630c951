"""Draw every figure that applies to an experiment."""

from domainpath.io import hdf5
from domainpath.report.figures import write_figures
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context, hdf5.write_atomically(snakemake.output[0]) as directory:
    directory.mkdir()
    write_figures(context.job.study, directory)
