"""Read the samples and the rows of a feature file."""

from pathlib import Path

from domainpath.detection.loading import read_domain
from domainpath.io.intermediates import Samples, build_rows_tree, build_samples_tree
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    file = read_domain(Path(context.job.path), context.job.domain)
    samples = Samples.from_feature_file(file.table, file.X)
    rows = build_rows_tree(file.X, samples.problems, file.columns)
    context.write_output(build_samples_tree(samples) | rows)
