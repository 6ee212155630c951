"""Encode a domain's extracts as one row for each readable image."""

import numpy as np

from domainpath.features.base import get_descriptor_sets
from domainpath.io import hdf5
from domainpath.io.intermediates import build_rows_tree, gather_items, read_problems
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    job = context.job
    codebook = hdf5.read_tree(job.codebook) if job.codebook else {}
    problems = read_problems(job.shards, job.keys, job.unopened_files, job.domain_path) if job.keys else []
    readable_keys = [key for key, problem in zip(job.keys, problems, strict=True) if not problem]
    X = np.empty((0, 0), np.float32)  # for a source of class names alone
    for indices, items in gather_items(job.shards, readable_keys):
        block = (
            get_descriptor_sets(items) if job.descriptor_sets else job.feature.encode_items(items, codebook)
        )
        if not len(X):
            X = np.empty((len(readable_keys), *block.shape[1:]), block.dtype)
        X[indices] = block
    context.write_output(build_rows_tree(X, problems, []))
