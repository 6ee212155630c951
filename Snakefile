# domainpath: label one domain's images with another's labels. config/README.md has the settings.
#
# results/
#   index.html                                              the summary; opens offline
#   comparison.csv, comparison.md                           mean accuracies, beside the published ones
#   <experiment>/index.html                                 the experiment's page
#   <experiment>/manifest.json                              the effective config of its last run
#   <experiment>/scores.csv and other tables                accuracy by pair, method and trial
#   <experiment>/predictions/<source>/<target>/<method>.csv a label for each target sample
#   <experiment>/segments/<source>/<target>/<method>.csv    labelled time spans, if the target has videos
#   <experiment>/models/<source>/<target>/<method>.h5       for `domainpath predict`
#   cache/<stage>/.../<name>-<digest>.h5                    intermediates; can always be rebuilt
#   logs/                                                   a log for each job
#   demo_images/                                            the demo's simulated cameras
#
# A {digest} covers a job's settings, code and inputs. `plan` computes all of them from the config. In a rule,
# `planned(pattern)` is the job's input that matches the pattern, whose * stands for that input's digest.

from snakemake.utils import min_version

from domainpath.report.captions import FIGURE_CAPTIONS
from domainpath.workflow.lookup import PlanLookup, get_success_flag
from domainpath.workflow.resources import (
    count_gpus,
    estimate_extract_runtime,
    estimate_memory,
    estimate_runtime,
)
from domainpath.workflow.terminal import print_summary, show_progress
from domainpath.workflow.workers import enable_workers

min_version("9.27")
enable_workers()

plan = PlanLookup(config, workflow, checkpoints)
planned = plan.select_inputs
intermediate = str if plan.config.keep_intermediates else temp


wildcard_constraints:
    digest="[0-9a-f]{10}",
    experiment="[^/]+",
    source="[^/]+",
    target="[^/]+",
    method="[^/]+",
    table=r"[a-z]+\.(csv|md|tex)",


rule all:
    default_target: True
    input:
        downloads=lambda w: plan.list_pending_fetches(),
        results=lambda w: plan.list_results(),
        # The review app and the export read these.
        cache=lambda w: plan.list_cache_files(
            "samples", "features", "features_imported", "features_pooled", "splits", "classifiers"
        ),
        comparison=["results/comparison.csv", "results/comparison.md"],


include: "rules/data.smk"
include: "rules/features.smk"
include: "rules/methods.smk"
include: "rules/evaluation.smk"
include: "rules/results.smk"
include: "rules/report.smk"
include: "rules/targets.smk"


onstart:
    show_progress(logger, is_remote=workflow.non_local_exec)


onsuccess:
    print_summary(logger, plan.finish_run())


onerror:
    print_summary(logger, [f"The run failed. Its full log: {', '.join(log)}"])
