# Protocols, scores and measures of the domain shift.


rule draw_splits:
    """Draw the labels that each trial reveals, apply the reviewed labels and embed the class names."""
    input:
        samples=planned("results/cache/samples/{dataset}/*.h5"),
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        tables=plan.get_user_files,
    output:
        "results/cache/splits/{dataset}/{source}/{target}-{digest}.h5",
    log:
        "results/logs/draw_splits/{dataset}/{source}/{target}-{digest}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_job,
    script:
        "../scripts/draw_splits.py"


rule score_predictions:
    """Score each method's predictions against the withheld labels."""
    input:
        classifiers=planned("results/cache/classifiers/*.h5"),
        splits=planned("results/cache/splits/*.h5"),
        features=planned("results/cache/features*/*.h5"),
    output:
        "results/cache/scores/{experiment}-{digest}.h5",
    log:
        "results/logs/score_predictions/{experiment}-{digest}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=plan.get_job,
    script:
        "../scripts/score_predictions.py"


rule compute_learning_curves:
    """Query labels in rounds, and score the method after each."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        splits=planned("results/cache/splits/{dataset}/{source}/{target}-*.h5"),
    output:
        "results/cache/curves/{dataset}/{source}/{target}/{method}-{digest}.h5",
    log:
        "results/logs/compute_learning_curves/{dataset}/{source}/{target}/{method}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/compute_learning_curves.py"


rule measure_shift:
    """Measure a pair's distance and rate its source, without target labels."""
    input:
        source=planned("results/cache/features*/{dataset}/{source}-*.h5"),
        target=planned("results/cache/features*/{dataset}/{target}-*.h5"),
        splits=planned("results/cache/splits/{dataset}/{source}/{target}-*.h5"),
    output:
        "results/cache/shifts/{dataset}/{source}/{target}-{digest}.h5",
    log:
        "results/logs/measure_shift/{dataset}/{source}/{target}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/measure_shift.py"


rule compute_qds_matrix:
    """Quantify the shift between all domains, by paths between equal-sized samples of them."""
    input:
        features=planned("results/cache/features*/{dataset}/*.h5"),
    output:
        "results/cache/qds/{dataset}-{digest}.h5",
    log:
        "results/logs/compute_qds_matrix/{dataset}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
    script:
        "../scripts/compute_qds_matrix.py"
