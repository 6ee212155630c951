"""The workflow as Snakemake runs it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest
import yaml
from projects import (
    PAGE_RULES,
    create_shop_project,
    list_planned_jobs,
    parse_finished_rules,
    read_csv_rows,
    read_result_tables,
    run_command,
    run_inline,
    run_jobs,
)

from domainpath import make_method
from domainpath.cli.run import resolve_profile
from domainpath.errors import InputError
from domainpath.io import hdf5
from domainpath.report.captions import FIGURE_CAPTIONS
from domainpath.workflow import job_context, workers
from domainpath.workflow.home import HOME
from domainpath.workflow.integrity import find_damaged_files

RESULT_RULES = {"write_manifest", "write_predictions", "save_model", "write_table", *PAGE_RULES}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    completed = run_command(directory, "run", "--cores", 2)
    assert completed.returncode == 0, completed.stderr
    return directory, completed


def test_demo_runs_every_rule_and_draws_every_figure(demo):
    directory, completed = demo
    ran = set(parse_finished_rules(next(directory.glob(".snakemake/log/*")).read_text()))
    rules = "".join(file.read_text() for file in HOME.glob("rules/*.smk") if file.stem != "targets")
    elsewhere = {
        "download_benchmark",
        "fetch_weights",
        "read_features",
        "write_segments",
        "pool_sources",
        "compute_learning_curves",
    }
    assert ran == set(re.findall(r"^(?:rule|checkpoint) (\w+):", rules, re.MULTILINE)) - elsewhere
    assert len(completed.stdout.splitlines()) < 10 and "Finished job" not in completed.stderr
    assert str(directory / "results" / "index.html") in completed.stdout
    page = "".join(file.read_text() for file in directory.glob("results/*/index.html"))
    assert [title for _, title, _ in FIGURE_CAPTIONS.values() if title not in page] == [
        FIGURE_CAPTIONS["curves"][1]
    ]
    assert 'src="http' not in page


def test_demo_accuracy_improves_with_adaptation(demo):
    scores = {
        (r["source"], r["method"]): float(r["accuracy"])
        for r in read_csv_rows(demo[0] / "results/no_labels/scores.csv")
    }
    assert scores["phone", "source_svm"] < 0.7
    assert scores["scanner", "auto"] > scores["scanner", "source_svm"] + 0.02


def test_second_run_does_nothing(demo):
    assert "Nothing to be done" in run_command(demo[0], "run", "--cores", 2).stderr


def test_cache_files_record_settings_and_versions(demo):
    metadata = hdf5.read_metadata(next(demo[0].glob("results/cache/paths/**/*.h5")))
    assert "ridge" in metadata["settings"]
    assert metadata["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize("name", ["source_svm", "sidl", "auto"])
def test_workflow_matches_make_method(demo, name):
    directory = demo[0]
    job = next(
        j
        for j in list_planned_jobs(directory, {}, "classifiers")
        if j.title == f"digits/scanner/webcam/{name}"
    )
    source, target = (hdf5.read_tree(directory / file, "X") for file in (job.source, job.target))
    labels = [path.parent.name for path in sorted(directory.glob("results/demo_images/scanner/*/*.png"))]
    domains = np.repeat([1, -1], [len(source), len(target)])
    fitted = make_method(name).fit(
        np.vstack([source, target]), labels + [-1] * len(target), sample_domain=domains
    )
    written = read_csv_rows(directory / f"results/no_labels/predictions/scanner/webcam/{name}.csv")
    assert fitted.predict(target).tolist() == [row["guess"] for row in written]


def test_predict_prints_the_runs_predictions(demo):
    directory = demo[0]
    completed = run_command(
        directory, "predict", "results/no_labels/models/scanner/webcam/auto.h5", "results/demo_images/webcam"
    )
    assert (
        completed.stdout == (directory / "results/no_labels/predictions/scanner/webcam/auto.csv").read_text()
    )


def test_snakemake_report_has_captions(demo):
    completed = run_command(demo[0], "run", "--report", "report.html")
    assert completed.returncode == 0, completed.stderr
    assert "is one standard deviation" in (demo[0] / "report.html").read_text()


def test_reverting_a_setting_refits_nothing_and_prune_removes_the_rest(tmp_path):
    config = create_shop_project(tmp_path, methods=["sidl"], trials=2, source_labels=5)
    run_inline(tmp_path, config, skip=())
    first = read_result_tables(tmp_path)

    rules = run_inline(tmp_path, {**config, "methods": {"sidl": {"ridge": 3}}}, skip=())
    assert set(rules) == {"interpolate_path", "fit_classifier", "score_predictions", *RESULT_RULES}
    assert read_result_tables(tmp_path) != first

    shutil.rmtree(tmp_path / ".snakemake")  # reverting must not depend on Snakemake's metadata
    assert set(run_inline(tmp_path, config, skip=())) == RESULT_RULES - {"draw_figures"}
    assert read_result_tables(tmp_path) == first

    assert len(list(tmp_path.glob("results/cache/paths/**/*.h5"))) == 2
    run_inline(tmp_path, config, "prune")
    assert len(list(tmp_path.glob("results/cache/paths/**/*.h5"))) == 1
    assert run_inline(tmp_path, config, skip=()) == []


@pytest.mark.parametrize("kind", ["extracts", "features", "classifiers"])
def test_run_rebuilds_damaged_cache_files(tmp_path, kind):
    config = create_shop_project(tmp_path)
    run_jobs(tmp_path, config)
    expected, paths = read_result_tables(tmp_path), sorted(map(str, tmp_path.glob("results/cache/**/*.h5")))
    damaged = sorted(tmp_path.glob(f"results/cache/{kind}/**/*.h5"))
    status, content = damaged[0].stat(), bytearray(damaged[0].read_bytes())
    content[-100] ^= 1
    damaged[0].write_bytes(content)
    os.utime(damaged[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    for path in damaged[1:]:
        path.write_bytes(b"")
    with chdir(tmp_path):
        assert find_damaged_files(paths) == list(map(str, damaged))
        run_inline(tmp_path, config)
        assert find_damaged_files(paths) == [] and all(map(os.path.exists, paths))
    assert read_result_tables(tmp_path) == expected


def test_workers_are_reused_and_replaced_after_a_crash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "_idle_workers", [])
    log_pid = "import os; print('text'); print(os.getpid(), file=open('pids', 'a'), flush=True)\n"
    statuses = []
    for ending in ("", "raise SystemExit(1)", "1 / 0", "os._exit(9)", ""):
        (tmp_path / "job.py").write_text(log_pid + ending)
        statuses.append(workers.run_in_worker("job.py"))
    workers.stop_workers()
    pids = (tmp_path / "pids").read_text().split()
    assert statuses == [0, 1, 1, 9, 0]
    assert len(set(pids[:4])) == 1 and pids[4] != pids[0]


def test_conda_job_does_not_see_the_host_packages(monkeypatch):
    paths = [f"{sys.prefix}/lib/site-packages", "/project", "/host/lib/site-packages"]
    for host_prefix, expected in ((sys.prefix, paths), ("/host", paths[:2])):
        monkeypatch.setattr(sys, "path", list(paths))
        monkeypatch.setenv(job_context.HOST_PREFIX_VARIABLE, host_prefix)
        job_context.remove_host_packages()
        assert sys.path == expected


def test_resolve_profile_ignores_unrelated_directories_and_rejects_typos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("default", "slurm", "profiles/site"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "profiles/site/config.yaml").write_text("cores: 3")
    assert resolve_profile(None) == str(HOME / "profiles/default")
    assert resolve_profile("slurm") == str(HOME / "profiles/slurm")
    assert resolve_profile("site") == resolve_profile("profiles/site") == str(tmp_path / "profiles/site")
    with pytest.raises(InputError, match="unknown workflow profile 'slrum'"):
        resolve_profile("slrum")


def test_workflow_runs_as_a_snakemake_module(tmp_path):
    config = create_shop_project(tmp_path)
    run_jobs(tmp_path, config)
    first = read_result_tables(tmp_path)
    shutil.rmtree(tmp_path / "results")
    (tmp_path / "Snakefile").write_text(
        f"module dp:\n    snakefile: {str(HOME / 'Snakefile')!r}\n    config: {config!r}\n\nuse rule * from "
        "dp as dp_*\n"
    )
    subprocess.run([sys.executable, "-m", "snakemake", "--cores", "1"], cwd=tmp_path, check=True)
    assert read_result_tables(tmp_path) == first


def test_config_error_prints_one_line(tmp_path):
    (tmp_path / "default").mkdir()  # Snakemake would take it for a profile
    (tmp_path / "domainpath.yaml").write_text(yaml.safe_dump(create_shop_project(tmp_path, methods=["sdil"])))
    completed = run_command(tmp_path, "run")
    assert completed.returncode == 1
    assert (
        completed.stderr.splitlines()[-1]
        == "Error: experiments.e: unknown method 'sdil'; did you mean 'sidl'?"
    )
    assert "Traceback" not in completed.stderr
    assert not (tmp_path / "results").exists()


def test_job_error_is_printed_without_traceback(tmp_path):
    (tmp_path / "a.csv").write_text("label,u,v\nx,1,2\ny,3,\n")
    (tmp_path / "b.csv").write_text("u,v\n1,2\n")
    config = {
        "datasets": {"d": {"a": "a.csv", "b": "b.csv"}},
        "experiments": {"e": {"dataset": "d", "pairs": [["a", "b"]]}},
    }
    (tmp_path / "domainpath.yaml").write_text(yaml.safe_dump(config))
    completed = run_command(tmp_path, "run")
    assert completed.returncode == 1
    assert "a.csv: sample 2 is NaN, infinite or empty in column 'v'" in completed.stderr
    assert "Traceback" not in completed.stderr


def test_conda_environment_has_pinned_versions():
    pins = yaml.safe_load((HOME / "envs/domainpath.yaml").read_text())["dependencies"][-1]["pip"]
    assert pins and set(pins) <= set((HOME / "envs/requirements.txt").read_text().splitlines())


def list_project_files(directory):
    return {path for path in directory.rglob("*") if ".snakemake" not in path.parts}


def test_dry_run_writes_and_downloads_nothing(tmp_path):
    config = create_shop_project(tmp_path, features="surf", methods=["sidl"])
    config["download_from"] = "http://127.0.0.1:9"
    config["experiments"]["digits"] = {"dataset": "usps_mnist", "pairs": [["usps", "mnist"]]}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    before = list_project_files(tmp_path)
    for arguments, rule in (
        ([], "checkpoint generate_demo_images"),
        (["--configfile", "mine.yaml"], "checkpoint download"),
        (["results/e/index.html", "--configfile", "mine.yaml"], "rule interpolate_path"),
    ):
        assert rule in run_command(tmp_path, "run", "-n", *arguments).stdout
    assert list_project_files(tmp_path) == before


def test_target_runs_only_required_jobs(tmp_path):
    config = create_shop_project(tmp_path, methods=["source_svm", "sidl", "auto"], measure_shift=True)
    assert sorted(run_inline(tmp_path, config, "dictionaries")) == [
        "dictionaries",
        "encode_features",
        "extract_items",
        "learn_dictionary",
    ]
    ran = run_inline(tmp_path, config, "results/e/predictions/catalog/frames/source_svm.csv")
    assert sorted(ran) == [
        "draw_splits",
        "encode_features",
        "extract_items",
        "fit_classifier",
        *["list_samples"] * 2,
        "write_manifest",
        "write_predictions",
    ]
    assert run_inline(tmp_path, config, "qds_matrices") == ["compute_qds_matrix", "qds_matrices"]


def test_run_accepts_several_file_targets(tmp_path):
    assert (
        run_inline(
            tmp_path, create_shop_project(tmp_path), "results/e/scores.csv", "results/e/table.md"
        ).count("write_table")
        == 2
    )


def test_run_accepts_braces_in_user_paths(tmp_path):
    config = create_shop_project(tmp_path)
    (tmp_path / "{my} <list>.csv").write_text(
        "path\n" + "".join(f"{p}\n" for p in tmp_path.glob("frames/*/*"))
    )
    config["datasets"]["shop"]["frames"] = "{my} <list>.csv"
    assert "write_predictions" in run_inline(tmp_path, config)


def test_resources_omit_gpu_and_scale_with_file_size(tmp_path):
    config = {**create_shop_project(tmp_path), "gpu_model": "a100"}
    config["datasets"]["files"] = {"a": "a.npz", "b": "a.npz"}
    config["experiments"]["f"] = {"dataset": "files", "pairs": [["a", "b"]]}
    with (tmp_path / "a.npz").open("wb") as file:
        file.truncate(200 * 2**20)
    (tmp_path / "domainpath.yaml").write_text(yaml.safe_dump(config))
    listed = run_command(tmp_path, "run", "features", "-n").stdout
    assert "rule extract" in listed and not re.search("gpu=|a100", listed)
    assert "mem_mb=2300" in listed


def test_help_lists_every_target_in_24_lines(tmp_path):
    text = run_command(tmp_path, "run", "--help").stdout
    targets = re.findall(r"^rule (\w+):", (HOME / "rules/targets.smk").read_text(), re.MULTILINE)
    assert len(text.splitlines()) <= 24 and all(target in text for target in targets)


def test_docs_show_the_demo_rule_graph(demo):
    def parse_edges(text):
        names = dict(re.findall(r"(id\d+)\[(\w+)\]", text))
        return {(names[a], names[b]) for a, b in re.findall(r"(id\d+) --> (id\d+)", text)}

    drawn = parse_edges(run_command(demo[0], "run", "--rulegraph", "mermaid-js").stdout)
    assert ("learn_dictionary", "interpolate_path") in drawn
    assert drawn == parse_edges((HOME / "docs/workflow.md").read_text())
