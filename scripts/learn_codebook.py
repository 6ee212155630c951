"""Fit a trainable feature to a random sample of one domain's images."""

import numpy as np

from domainpath.io.intermediates import gather_items, read_problems
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    job, feature = context.job, context.job.feature
    problems = read_problems(job.shards, job.keys, job.unopened_files, job.domain_path)
    readable_keys = [key for key, problem in zip(job.keys, problems, strict=True) if not problem]
    # Sampled and ordered by row, so that the result does not depend on the sharding.
    rows = feature.sample_training_indices(len(readable_keys))
    items_by_index = {}
    for indices, items in gather_items(job.shards, [readable_keys[row] for row in rows]):
        items_by_index |= zip(indices, map(np.copy, items), strict=True)
    context.write_output(feature.fit_state([items_by_index[index] for index in sorted(items_by_index)]))
