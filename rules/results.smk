# The result files. Their paths have no digest, so it is a parameter: Snakemake reruns a job when it changes.
# `update` keeps the previous file if the job fails; the flag is then missing, so the next run tries again.

MANIFEST = "results/{experiment}/manifest.json"
PREDICTIONS = "results/{experiment}/predictions/{source}/{target}/{method}.csv"
SEGMENTS = "results/{experiment}/segments/{source}/{target}/{method}.csv"
MODEL = "results/{experiment}/models/{source}/{target}/{method}.h5"


rule write_manifest:
    """Record an experiment's effective config before any of its result files is written."""
    input:
        checkpoints=lambda w: plan.get_result_job(MANIFEST, w).inputs,
    output:
        update(MANIFEST),
        touch(get_success_flag(MANIFEST)),
    log:
        "results/logs/write_manifest/{experiment}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(MANIFEST, w),
        digest=lambda w: plan.get_result_job(MANIFEST, w).digest,
    script:
        "../scripts/write_manifest.py"


rule write_predictions:
    """Write a label, a confidence and a status for each target sample."""
    input:
        samples=planned("results/cache/samples/*.h5", PREDICTIONS),
        features=planned("results/cache/features*/*.h5", PREDICTIONS),
        codebook=planned("results/cache/codebooks/*.h5", PREDICTIONS),
        splits=planned("results/cache/splits/*.h5", PREDICTIONS),
        classifier=planned("results/cache/classifiers/*.h5", PREDICTIONS),
        manifest=plan.select_manifest(PREDICTIONS),
    output:
        update(PREDICTIONS),
        touch(get_success_flag(PREDICTIONS)),
    log:
        "results/logs/write_predictions/{experiment}/{source}/{target}/{method}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(PREDICTIONS, w),
        digest=lambda w: plan.get_result_job(PREDICTIONS, w).digest,
    script:
        "../scripts/write_predictions.py"


rule write_segments:
    """Write the time spans in which a video's consecutive frames have the same label."""
    input:
        samples=planned("results/cache/samples/*.h5", SEGMENTS),
        features=planned("results/cache/features*/*.h5", SEGMENTS),
        codebook=planned("results/cache/codebooks/*.h5", SEGMENTS),
        splits=planned("results/cache/splits/*.h5", SEGMENTS),
        classifier=planned("results/cache/classifiers/*.h5", SEGMENTS),
        manifest=plan.select_manifest(SEGMENTS),
    output:
        update(SEGMENTS),
        touch(get_success_flag(SEGMENTS)),
    log:
        "results/logs/write_segments/{experiment}/{source}/{target}/{method}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(SEGMENTS, w),
        digest=lambda w: plan.get_result_job(SEGMENTS, w).digest,
    script:
        "../scripts/write_segments.py"


rule save_model:
    """Save everything that labelling new samples needs."""
    input:
        samples=planned("results/cache/samples/*.h5", MODEL),
        features=planned("results/cache/features*/*.h5", MODEL),
        codebook=planned("results/cache/codebooks/*.h5", MODEL),
        splits=planned("results/cache/splits/*.h5", MODEL),
        classifier=planned("results/cache/classifiers/*.h5", MODEL),
        manifest=plan.select_manifest(MODEL),
    output:
        update(MODEL),
        touch(get_success_flag(MODEL)),
    log:
        "results/logs/save_model/{experiment}/{source}/{target}/{method}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(MODEL, w),
        digest=lambda w: plan.get_result_job(MODEL, w).digest,
    script:
        "../scripts/save_model.py"
