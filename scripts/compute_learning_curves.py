"""Compute learning curves. The withheld labels answer the queries, and only those."""

import numpy as np

from domainpath.errors import InputError
from domainpath.evaluation.curves import compute_learning_curve
from domainpath.io import hdf5
from domainpath.io.intermediates import read_pair
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    job, settings = context.job, context.job.settings
    splits, (source, target) = hdf5.read_tree(job.splits), read_pair(job.source, job.target)
    curves = {strategy: {} for strategy in settings["strategies"]}
    for index, trial in splits["trials"].items():
        if not trial["test"].any():
            raise InputError("active needs withheld target labels to answer its queries.")
        for strategy, trials in curves.items():
            trials[index] = compute_learning_curve(
                job.method,
                source,
                target,
                trial["source_labels"],
                np.where(trial["test"], splits["truth"]["target"], -1),
                strategy=strategy,
                budget=settings["budget"],
                n_rounds=settings["rounds"],
                seed=settings["seed"] + int(index),
                class_embeddings=trial.get("class_embeddings"),
            )._asdict()
    context.write_output(curves)
