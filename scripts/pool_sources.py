"""Concatenate several sources, with their reviewed labels applied."""

from domainpath.domain_samples import LoadedDomain
from domainpath.io.intermediates import build_rows_tree, build_samples_tree, read_rows, read_samples
from domainpath.source_pooling import pool_sources
from domainpath.workflow.job_context import open_job

with open_job(snakemake) as context:
    sources = []
    for part in context.job.parts:
        X, columns = read_rows(part.features)
        samples = read_samples(part.samples, part.features)
        sources.append(
            LoadedDomain(
                name=part.name,
                domain=part.domain,
                samples=samples,
                feature=part.feature,
                declared_classes=part.classes,
                X=X,
                columns=columns,
            )
        )
    pooled = pool_sources(sources)
    rows = build_rows_tree(pooled.X, pooled.samples.problems, pooled.columns)
    context.write_output(build_samples_tree(pooled.samples) | rows)
