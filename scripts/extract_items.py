"""Extract the items of one shard of images: descriptors, embeddings or pixels."""

from domainpath.features.extract import extract_items
from domainpath.io.intermediates import build_shard_tree
from domainpath.workflow.job_context import check_unchanged, open_job

with open_job(snakemake) as context:
    job = context.job
    job.feature.check_hardware()
    files, file_hashes, eyes = zip(*job.images.values(), strict=True)

    def iter_items():
        yield from extract_items(job.feature, files, snakemake.threads, job.domain, eyes, context.title)
        check_unchanged(dict(zip(files, file_hashes, strict=True)))

    context.write_output(build_shard_tree(list(job.images), iter_items()))
