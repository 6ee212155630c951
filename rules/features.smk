# From images to a feature matrix for each domain.


rule extract_items:
    """Extract a shard of images. The digest covers their hashes, so they are not declared as inputs."""
    output:
        intermediate("results/cache/extracts/{feature}/{digest}.h5"),
    log:
        "results/logs/extract_items/{feature}/{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    threads: lambda w: plan.get_job(w).feature.get_resource_requirements().threads
    resources:
        mem_mb=lambda w, attempt: attempt * plan.get_job(w).feature.get_resource_requirements().megabytes,
        runtime=lambda w, attempt: attempt * estimate_extract_runtime(plan.get_job(w)),
        gpu=lambda w: count_gpus(plan.get_job(w), plan.config),
        gpu_model=lambda w: plan.config.gpu_model if count_gpus(plan.get_job(w), plan.config) else "",
    params:
        job=plan.get_job,
    script:
        "../scripts/extract_items.py"


rule learn_codebook:
    """Fit a trainable feature, such as a codebook of visual words."""
    input:
        extracts=planned("results/cache/extracts/*.h5"),
    output:
        "results/cache/codebooks/{dataset}/{domain}-{digest}.h5",
    log:
        "results/logs/learn_codebook/{dataset}/{domain}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/learn_codebook.py"


rule encode_features:
    """Encode a domain's extracts as a feature matrix."""
    input:
        extracts=planned("results/cache/extracts/*.h5"),
        codebook=planned("results/cache/codebooks/{dataset}/*.h5"),
    output:
        "results/cache/features/{dataset}/{domain}-{digest}.h5",
    log:
        "results/logs/encode_features/{dataset}/{domain}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/encode_features.py"


rule pool_sources:
    """Concatenate several sources."""
    input:
        samples=planned("results/cache/samples/{dataset}/*.h5"),
        features=planned("results/cache/features*/{dataset}/*.h5"),
        reviewed=plan.get_user_files,
    output:
        "results/cache/features_pooled/{dataset}/{domain}-{digest}.h5",
    log:
        "results/logs/pool_sources/{dataset}/{domain}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/pool_sources.py"
