"""No run loses a file of the user's, and what is out of date does not look current."""

import errno
import os
import shutil
from contextlib import chdir
from unittest.mock import patch

import pytest
import yaml
from projects import (
    create_shop_project,
    read_csv_rows,
    read_result_tables,
    run_inline,
    run_jobs,
    write_digits,
)

from domainpath.datasets.demo import write_demo
from domainpath.errors import InputError
from domainpath.io.file_hashes import hash_file
from domainpath.workflow.completed_run import open_runs
from domainpath.workflow.config import merge_settings
from domainpath.workflow.plan import Plan


def plan_config_file(directory, name, config):
    (directory / name).write_text(yaml.safe_dump(config))
    with chdir(directory):
        return Plan(config, [name])


def test_plan_rejects_another_config_for_the_same_experiment(tmp_path):
    config = create_shop_project(tmp_path)
    write_digits(tmp_path / "other", start=80)
    other = merge_settings(config, {"datasets": {"shop": {"frames": "other"}}})
    run_jobs(tmp_path, config)
    for conflicting in (other, merge_settings(config, {"experiments": {"e": {"features": {"size": 4}}}})):
        with pytest.raises(InputError, match="results/e holds the experiment 'e' of domainpath.yaml"):
            plan_config_file(tmp_path, "second.yaml", conflicting)
    (tmp_path / "second.yaml").unlink()
    assert plan_config_file(tmp_path, "domainpath.yaml", other).studies  # its own config may change

    (tmp_path / "renamed.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(InputError, match="of renamed.yaml"):
        plan_config_file(tmp_path, "domainpath.yaml", other)
    (tmp_path / "domainpath.yaml").unlink()
    assert plan_config_file(tmp_path, "renamed.yaml", config).studies
    with pytest.raises(InputError, match="another name"):
        plan_config_file(tmp_path, "second.yaml", other)


def test_plan_rejects_an_overlay_with_other_data(tmp_path, monkeypatch):
    config, overlay = create_shop_project(tmp_path), {"datasets": {"shop": {"frames": "catalog"}}}
    run_jobs(tmp_path, config)
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(overlay))
    monkeypatch.chdir(tmp_path)
    assert Plan(config, ["domainpath.yaml", "site.yaml"]).studies
    with pytest.raises(InputError, match="of domainpath.yaml"):
        Plan(merge_settings(config, overlay), ["domainpath.yaml", "site.yaml"])


def test_first_run_rejects_existing_result_files(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/comparison.csv").write_text("mine")
    with pytest.raises(InputError, match="would replace results/comparison.csv"):
        plan_config_file(tmp_path, "domainpath.yaml", create_shop_project(tmp_path))


def test_prune_removes_only_what_a_run_wrote(tmp_path):
    config = create_shop_project(tmp_path)
    run_inline(tmp_path, config)
    cache = tmp_path / "results/cache"
    old = next(cache.glob("classifiers/**/*.h5"))
    user_files = [
        cache / "notes.txt",
        cache / "mine/plot.png",
        old.with_name("keep.h5"),
        old.with_name("my-0123456789.h5"),
    ]
    for file in user_files:
        file.parent.mkdir(exist_ok=True)
        shutil.copy(tmp_path / "results/e/models/catalog/frames/source_svm.h5", file)
    changed = merge_settings(config, {"methods": {"source_svm": {"C": 3}}})
    run_inline(tmp_path, changed)
    run_inline(tmp_path, changed, "prune")
    assert not old.exists() and all(file.exists() for file in user_files)
    assert run_inline(tmp_path, changed) == []


def test_write_demo_keeps_other_files(tmp_path):
    (tmp_path / "webcam/3").mkdir(parents=True)
    (tmp_path / "webcam/3/mine.png").write_text("mine")
    write_demo(tmp_path)
    assert (tmp_path / "webcam/3/mine.png").read_text() == "mine"


def test_removed_method_is_archived_and_keeps_its_model(tmp_path):
    config, directory = (
        create_shop_project(tmp_path, methods=["source_svm", "source_knn"]),
        tmp_path / "results/e",
    )
    run_jobs(tmp_path, config)
    old, user_file = (
        directory / "predictions/catalog/frames" / name for name in ("source_knn.csv", "edited.csv")
    )
    text = old.read_text()
    user_file.write_text(text)
    run_jobs(tmp_path, merge_settings(config, {"experiments": {"e": {"methods": ["source_svm"]}}}))
    states = {row["file"]: row["state"] for row in read_csv_rows(directory / "contents.csv")}
    assert [file for file, state in states.items() if state == "outdated"] == [
        "models/catalog/frames/source_knn.h5",
        "outdated/predictions/catalog/frames/source_knn.csv",
    ]
    assert all((directory / file).exists() for file in states) and not old.exists()
    assert (directory / "outdated" / old.relative_to(directory)).read_text() == user_file.read_text() == text


def test_results_without_a_manifest_are_copied_before_they_are_replaced(tmp_path):
    config, model = create_shop_project(tmp_path), "models/catalog/frames/source_svm.h5"
    run_jobs(tmp_path, config)
    original = (tmp_path / "results/e" / model).read_bytes()
    (tmp_path / "results/e/manifest.json").unlink()
    run_inline(tmp_path, merge_settings(config, {"methods": {"source_svm": {"C": 3}}}))
    assert (tmp_path / "results/e/outdated" / model).read_bytes() == original
    assert (tmp_path / "results/e" / model).read_bytes() != original


def test_failed_update_keeps_the_file_and_is_repeated(tmp_path, capsys):
    config = create_shop_project(tmp_path)
    run_inline(tmp_path, config)
    before, changed = (
        read_result_tables(tmp_path),
        merge_settings(config, {"experiments": {"e": {"min_confidence": 1}}}),
    )
    disk_full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with patch("domainpath.report.tables.write_rows", side_effect=disk_full), pytest.raises(SystemExit):
        run_inline(tmp_path, changed, "predictions")
    message = "No space left on device: 'results/e/predictions/catalog/frames/source_svm.csv'"
    assert message in capsys.readouterr().err
    assert message in next(tmp_path.glob("results/logs/write_predictions/**/*.log")).read_text()
    assert read_result_tables(tmp_path) == before
    assert run_inline(tmp_path, changed, "predictions") == ["write_predictions"]
    assert read_result_tables(tmp_path) != before


def test_results_restored_from_a_backup_are_updated(tmp_path):
    config = create_shop_project(tmp_path)
    changed = merge_settings(config, {"experiments": {"e": {"min_confidence": 1}}})
    run_jobs(tmp_path, config)
    shutil.copytree(tmp_path / "results/e", tmp_path / "backup")
    run_inline(tmp_path, changed)
    expected = read_result_tables(tmp_path)
    shutil.copytree(
        tmp_path / "backup", tmp_path / "results/e", copy_function=shutil.copy, dirs_exist_ok=True
    )
    assert read_result_tables(tmp_path) != expected
    run_inline(tmp_path, changed)
    assert read_result_tables(tmp_path) == expected


@pytest.fixture
def reviewed_project(tmp_path):
    config = create_shop_project(tmp_path)
    config["datasets"]["shop"]["frames"] = {"path": "frames", "reviewed": "reviewed.csv"}
    image = min(tmp_path.glob("frames/class_0/*")).relative_to(tmp_path / "frames")
    (tmp_path / "reviewed.csv").write_text(f"path,label\n{image},class_2\n")
    return config


def test_run_stops_if_the_reviewed_table_of_the_last_run_is_missing(tmp_path, reviewed_project):
    run_jobs(tmp_path, reviewed_project)
    (tmp_path / "reviewed.csv").rename(tmp_path / "moved.csv")
    shutil.rmtree(tmp_path / ".snakemake")
    with pytest.raises(InputError, match="reviewed.csv does not exist, but the last run used"):
        run_jobs(tmp_path, reviewed_project)
    with chdir(tmp_path), pytest.raises(InputError, match="reviewed.csv does not exist"):
        open_runs()
    predictions = tmp_path / "results/e/predictions/catalog/frames/source_svm.csv"
    assert "given" in predictions.read_text()
    (tmp_path / "reviewed.csv").write_text("path,label\n")  # as the message advises
    run_jobs(tmp_path, reviewed_project)
    assert "given" not in predictions.read_text()


def test_run_adds_hashes_to_the_reviewed_table_once_and_dry_run_does_not(tmp_path, reviewed_project):
    run_inline(tmp_path, reviewed_project, "splits", "-n")
    assert "content" not in read_csv_rows(tmp_path / "reviewed.csv")[0]
    run_inline(tmp_path, reviewed_project, "splits")
    [row] = read_csv_rows(tmp_path / "reviewed.csv")
    assert hash_file(tmp_path / "frames" / row["path"]) in row["content"]
    assert run_inline(tmp_path, reviewed_project, "splits") == []


def test_open_runs_uses_the_command_line_config_of_the_last_run(tmp_path, monkeypatch):
    run_inline(
        tmp_path, create_shop_project(tmp_path), "predictions", "--config", "methods={source_svm: {C: 7}}"
    )
    monkeypatch.chdir(tmp_path)
    for config_files in ([], ["domainpath.yaml"]):
        [completed] = open_runs(config_files)
        assert completed.run.method.C == 7


def test_review_command_names_a_nondefault_config_file(tmp_path):
    config = create_shop_project(tmp_path)
    assert (
        plan_config_file(tmp_path, "domainpath.yaml", config).studies["e"].review_command
        == "domainpath review"
    )
    study = plan_config_file(tmp_path, "my shop.yaml", config).studies["e"]
    assert study.review_command == "domainpath review --configfile 'my shop.yaml'"
