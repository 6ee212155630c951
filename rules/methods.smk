# The methods' stages, on the features of a source and a target.
# Each uses one thread, so that no result depends on the number of cores.


rule learn_dictionary:
    """Learn the source's dictionary by K-SVD."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
    output:
        intermediate("results/cache/dictionaries/{dataset}/{source}-{digest}.h5"),
    log:
        "results/logs/learn_dictionary/{dataset}/{source}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/fit_stage.py"


rule interpolate_path:
    """Interpolate dictionaries from the source's towards the target."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        dictionary=planned("results/cache/dictionaries/{dataset}/{source}-*.h5"),
    output:
        intermediate("results/cache/paths/{dataset}/{source}/{target}-{digest}.h5"),
    log:
        "results/logs/interpolate_path/{dataset}/{source}/{target}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/fit_stage.py"


rule learn_metric:
    """Learn a cross-domain metric in each trial."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        splits=planned("results/cache/splits/{dataset}/{source}/{target}-*.h5"),
    output:
        intermediate("results/cache/metrics/{dataset}/{source}/{target}-{digest}.h5"),
    log:
        "results/logs/learn_metric/{dataset}/{source}/{target}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/fit_stage.py"


rule fit_classifier:
    """Fit a method's remaining stages and assess the target, in each trial."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        splits=planned("results/cache/splits/{dataset}/{source}/{target}-*.h5"),
        dictionary=planned("results/cache/dictionaries/{dataset}/{source}-*.h5"),
        path=planned("results/cache/paths/{dataset}/{source}/{target}-*.h5"),
        metric=planned("results/cache/metrics/{dataset}/{source}/{target}-*.h5"),
    output:
        "results/cache/classifiers/{dataset}/{source}/{target}/{method}-{digest}.h5",
    log:
        "results/logs/fit_classifier/{dataset}/{source}/{target}/{method}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/fit_classifier.py"
