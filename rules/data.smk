# From the user's files, or a download, to a table of samples.
# A checkpoint's output is only a marker file, so that a forced run does not delete what it fetched.


checkpoint download_benchmark:
    """Download a benchmark set into data_dir, and verify it."""
    output:
        touch(".snakemake/domainpath/download_benchmark/{name}"),
    log:
        "results/logs/download_benchmark/{name}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_fetch_job,
    script:
        "../scripts/download_benchmark.py"


checkpoint generate_demo_images:
    """Generate the demo's images in results/demo_images."""
    output:
        touch(".snakemake/domainpath/generate_demo_images/{name}"),
    log:
        "results/logs/generate_demo_images/{name}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_fetch_job,
    script:
        "../scripts/generate_demo_images.py"


checkpoint fetch_weights:
    """Download and convert a pretrained network."""
    output:
        touch(".snakemake/domainpath/fetch_weights/{name}"),
    log:
        "results/logs/fetch_weights/{name}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_fetch_job,
    script:
        "../scripts/fetch_weights.py"


rule list_samples:
    """List a domain's images and labels."""
    input:
        tables=plan.get_user_files,
        download=lambda w: ancient(plan.get_job(w).inputs),
    output:
        "results/cache/samples/{dataset}/{domain}-{digest}.h5",
    log:
        "results/logs/list_samples/{dataset}/{domain}-{digest}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_job,
    script:
        "../scripts/list_samples.py"


rule read_features:
    """Read the samples and rows of a domain that is a feature file."""
    input:
        files=plan.get_user_files,
        download=lambda w: ancient(plan.get_job(w).inputs),
    output:
        "results/cache/features_imported/{dataset}/{domain}-{digest}.h5",
    log:
        "results/logs/read_features/{dataset}/{domain}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/read_features.py"
