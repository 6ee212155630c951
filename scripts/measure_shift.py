"""Measure a pair's distance and rate its source, without target labels."""

from domainpath.evaluation.ranking import measure_shift
from domainpath.io import hdf5
from domainpath.io.intermediates import read_pair
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    source_path, target_path, splits_path = context.job.inputs
    source, target = read_pair(source_path, target_path)
    labels = hdf5.read_tree(splits_path, "trials/0/source_labels")
    context.write_output(measure_shift(source, labels, target))
