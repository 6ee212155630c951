# Each stage as a target, for all configured experiments: snakemake --cores all dictionaries


rule samples:
    input:
        samples=lambda w: plan.list_cache_files("samples", "features_imported"),


rule extracts:
    input:
        extracts=lambda w: plan.list_cache_files("extracts"),


rule codebooks:
    input:
        codebooks=lambda w: plan.list_cache_files("codebooks"),


rule features:
    input:
        features=lambda w: plan.list_cache_files("features", "features_imported"),


rule splits:
    input:
        splits=lambda w: plan.list_cache_files("splits"),


rule dictionaries:
    input:
        dictionaries=lambda w: plan.list_cache_files("dictionaries"),


rule paths:
    input:
        paths=lambda w: plan.list_cache_files("paths"),


rule metrics:
    input:
        metrics=lambda w: plan.list_cache_files("metrics"),


rule classifiers:
    input:
        classifiers=lambda w: plan.list_cache_files("classifiers"),


rule scores:
    input:
        scores=lambda w: plan.list_cache_files("scores"),


rule qds_matrices:
    input:
        qds_matrices=lambda w: plan.list_cache_files("qds"),


rule figures:
    input:
        figures=lambda w: plan.list_cache_files("figures"),


rule predictions:
    input:
        predictions=lambda w: plan.list_results(PREDICTIONS),
        segments=lambda w: plan.list_results(SEGMENTS),


rule models:
    input:
        models=lambda w: plan.list_results(MODEL),


rule tables:
    input:
        tables=lambda w: plan.list_results(TABLE),


rule pages:
    input:
        pages=lambda w: plan.list_results(PAGE),


rule prune:
    """Remove the intermediates that no configured experiment needs."""
    log:
        "results/logs/prune.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        needed=lambda w: plan.list_cache_files(),
        is_demo=not config.get("experiments"),
    script:
        "../scripts/prune_cache.py"
