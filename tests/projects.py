"""Small projects on disk, and three ways to run the workflow on them."""

import csv
import os
import re
import runpy
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import snakemake.cli
import yaml
from PIL import Image
from sklearn.datasets import load_digits

from domainpath.workflow import workers
from domainpath.workflow.cache import SCRIPTS
from domainpath.workflow.home import HOME
from domainpath.workflow.plan import Plan

SURF = {"kind": "surf", "width": 64, "threshold": 100, "n_words": 12}
PAGE_RULES = {"draw_figures", "write_page", "write_index"}
FILE_TARGETS = ("predictions", "models", "tables")
STAGE_RULES = {"dictionaries": "learn_dictionary", "paths": "interpolate_path", "metrics": "learn_metric"}
RESULT_RULES = {
    "manifest.json": "write_manifest",
    "predictions": "write_predictions",
    "segments": "write_segments",
    "models": "save_model",
}


def write_digits(directory, per_class=12, classes=3, start=0, shift=0, names=None):
    """Write class directories of digits. ``shift`` moves and dims them, to simulate another camera."""
    digits = load_digits()
    for digit in range(classes):
        class_directory = Path(directory, names[digit] if names else f"class_{digit}")
        class_directory.mkdir(parents=True, exist_ok=True)
        for row in np.flatnonzero(digits.target == digit)[start : start + per_class]:
            image = Image.fromarray((digits.images[row] * (12 if shift else 15)).astype(np.uint8))
            grey = np.roll(image.resize((40, 40), Image.Resampling.BICUBIC), shift, axis=1)
            Image.fromarray(grey).save(class_directory / f"{row:04}.png")


def create_shop_project(directory, **experiment):
    """Write two image domains, and return the config of an experiment ``e`` between them."""
    write_digits(directory / "catalog")
    write_digits(directory / "frames", start=40, shift=4)
    return {
        "datasets": {"shop": {"catalog": "catalog", "frames": "frames"}},
        "experiments": {
            "e": {
                "dataset": "shop",
                "sources": ["catalog"],
                "targets": ["frames"],
                "features": {"kind": "pixels", "size": 8},
                "methods": ["source_svm"],
                "measure_shift": False,
                **experiment,
            }
        },
    }


def override_target(**changes):
    return {"datasets": {"shop": {"frames": {"path": "frames", **changes}}}}


def make_plan(directory, config):
    with chdir(directory):
        return Plan(config, Path().glob("domainpath.yaml"))


def list_planned_jobs(directory, config, *kinds):
    """Return the planned jobs of these cache directories; by default of all."""
    cache = make_plan(directory, config).cache
    return [cache.get_job(output) for output in cache.list_outputs(*kinds)]


def get_rule(output):
    """Return the rule that writes a cache file or a result file."""
    parts = Path(output).parts
    if parts[1] == "cache":
        return STAGE_RULES.get(parts[2], SCRIPTS[parts[2]])
    return RESULT_RULES.get(parts[2], "write_table")


def run_jobs(directory, config):
    """Run the scripts behind the predictions, models and tables without Snakemake, which is much faster.

    Returns the rule of each job that ran, because its output was missing or had another digest.
    """
    rules = []

    def build_file(path):
        job = plan.results.get(path) or plan.cache.get_job(path)
        if path in visited or (os.path.exists(path) and digests.get(path, job.digest) == job.digest):
            return
        visited.add(path)
        for input_path in job.inputs:
            build_file(input_path)
        rules.append(rule := get_rule(path))
        script = HOME / "scripts" / f"{'fit_stage' if rule in STAGE_RULES.values() else rule}.py"
        context = SimpleNamespace(rule=rule, params={"job": job}, output=[path], log=[os.devnull], threads=1)
        runpy.run_path(str(script), {"snakemake": context})

    (directory / "domainpath.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    plan, visited = make_plan(directory, config), set()
    with chdir(directory):
        for name, study in plan.studies.items():
            stored, manifest = plan.stored_manifests.get(name), plan.results[f"results/{name}/manifest.json"]
            digests = dict.fromkeys(study.list_result_files()) | (stored.digests if stored else {})
            digests[manifest.output] = manifest.digest if stored == manifest.manifest else None
            for path in (manifest.output, *study.list_result_files()):
                build_file(path)
    return rules


def _record_rules(directory, config, start_run):
    """Call ``start_run``, and return the rule of each job that Snakemake's log lists as finished."""
    (directory / "domainpath.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    before = set(directory.glob(".snakemake/log/*"))
    start_run()
    logs = "".join(log.read_text() for log in set(directory.glob(".snakemake/log/*")) - before)
    return [rule for rule in parse_finished_rules(logs) if rule not in FILE_TARGETS]


def run_inline(directory, config, *arguments, skip=PAGE_RULES):
    """Run Snakemake and its scripts in this process, without workers.

    Returns the rule of each job that ran. By default no figure or page is made.
    """

    def start_run():
        targets = arguments or (FILE_TARGETS if skip else ())
        options = ["-s", str(HOME / "Snakefile"), "--cores", "1", "--configfile", "domainpath.yaml"]
        with chdir(directory), patch.object(workers, "run_in_worker", workers.run_script):
            parser, parsed = snakemake.cli.parse_args([*targets, *options])
            if not snakemake.cli.args_to_api(parsed, parser):
                raise SystemExit(1)

    return _record_rules(directory, config, start_run)


def run_command(directory, *arguments, **options):
    return subprocess.run(
        [Path(sys.executable).with_name("domainpath"), *map(str, arguments)],
        cwd=directory,
        capture_output=True,
        text=True,
        **options,
    )


def parse_finished_rules(log):
    return [rule for rule in re.findall(r"\(Rule: (\w+)\)", log) if rule != "all"]


def run_snakemake(directory, config, *arguments, cores=2):
    """As ``run_inline``, through the command itself."""

    def start_run():
        completed = run_command(directory, "run", *arguments, "--cores", cores)
        assert completed.returncode == 0, completed.stderr

    return _record_rules(directory, config, start_run)


def read_csv_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_result_tables(directory):
    """Return the text of every experiment's CSV files, by relative path."""
    results = directory / "results"
    files = (path for path in results.glob("*/**/*.csv") if "outdated" not in path.parts)
    return {str(path.relative_to(results)): path.read_text() for path in files if path.name != "contents.csv"}
