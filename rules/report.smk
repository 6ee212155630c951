# Figures, tables and pages. The tables and pages are result files, as in results.smk.

TABLE = "results/{experiment}/{table}"
PAGE = "results/{experiment}/index.html"
INDEX = "results/index.html"


rule draw_figures:
    """Draw an experiment's figures."""
    input:
        samples=planned("results/cache/samples/*.h5"),
        features=planned("results/cache/features*/*.h5"),
        codebooks=planned("results/cache/codebooks/*.h5"),
        splits=planned("results/cache/splits/*.h5"),
        dictionaries=planned("results/cache/dictionaries/*.h5"),
        paths=planned("results/cache/paths/*.h5"),
        metrics=planned("results/cache/metrics/*.h5"),
        classifiers=planned("results/cache/classifiers/*.h5"),
        curves=planned("results/cache/curves/*.h5"),
        scores=planned("results/cache/scores/*.h5"),
        qds=planned("results/cache/qds/*.h5"),
    output:
        report(
            directory("results/cache/figures/{experiment}-{digest}"),
            patterns=["{figure}.png"],
            caption="caption.rst",
            category="{experiment}",
            labels={"figure": "{figure}"},
        ),
    log:
        "results/logs/draw_figures/{experiment}-{digest}.log",
    conda:
        "../envs/domainpath.yaml"
    resources:
        mem_mb=estimate_memory,
        runtime=estimate_runtime,
    params:
        job=plan.get_job,
        captions=FIGURE_CAPTIONS,
    script:
        "../scripts/draw_figures.py"


rule write_table:
    """Write one of an experiment's tables."""
    input:
        scores=planned("results/cache/scores/*.h5", TABLE),
        qds=planned("results/cache/qds/*.h5", TABLE),
        shifts=planned("results/cache/shifts/*.h5", TABLE),
        curves=planned("results/cache/curves/*.h5", TABLE),
        classifiers=planned("results/cache/classifiers/*.h5", TABLE),
        listed_files=planned("results/{experiment}/*", TABLE),
        manifest=plan.select_manifest(TABLE),
    output:
        update(TABLE),
        touch(get_success_flag(TABLE)),
    log:
        "results/logs/write_table/{experiment}/{table}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(TABLE, w),
        digest=lambda w: plan.get_result_job(TABLE, w).digest,
    script:
        "../scripts/write_table.py"


rule write_page:
    """Write an experiment's page."""
    input:
        samples=planned("results/cache/samples/*.h5", PAGE),
        features=planned("results/cache/features*/*.h5", PAGE),
        codebooks=planned("results/cache/codebooks/*.h5", PAGE),
        splits=planned("results/cache/splits/*.h5", PAGE),
        dictionaries=planned("results/cache/dictionaries/*.h5", PAGE),
        paths=planned("results/cache/paths/*.h5", PAGE),
        metrics=planned("results/cache/metrics/*.h5", PAGE),
        classifiers=planned("results/cache/classifiers/*.h5", PAGE),
        curves=planned("results/cache/curves/*.h5", PAGE),
        scores=planned("results/cache/scores/*.h5", PAGE),
        qds=planned("results/cache/qds/*.h5", PAGE),
        shifts=planned("results/cache/shifts/*.h5", PAGE),
        figures=planned("results/cache/figures/*", PAGE),
        contents="results/{experiment}/contents.csv",
        manifest=plan.select_manifest(PAGE),
    output:
        update(PAGE),
        touch(get_success_flag(PAGE)),
    log:
        "results/logs/write_page/{experiment}.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(PAGE, w),
        digest=lambda w: plan.get_result_job(PAGE, w).digest,
    script:
        "../scripts/write_page.py"


rule write_index:
    """Summarize all experiments, beside the published figures."""
    input:
        pages=lambda w: plan.list_results(PAGE),
        manifests=lambda w: plan.list_results(MANIFEST),
        scores=planned("results/cache/scores/*.h5", INDEX),
        shifts=planned("results/cache/shifts/*.h5", INDEX),
        qds=planned("results/cache/qds/*.h5", INDEX),
    output:
        html=report(update(INDEX), caption="page.rst", category="Summary"),
        csv=update("results/comparison.csv"),
        markdown=update("results/comparison.md"),
        flag=touch(get_success_flag(INDEX)),
    log:
        "results/logs/write_index.log",
    localrule: True
    conda:
        "../envs/domainpath.yaml"
    params:
        job=lambda w: plan.get_result_job(INDEX, w),
        digest=lambda w: plan.get_result_job(INDEX, w).digest,
    script:
        "../scripts/write_index.py"
