"""A change of the user's images reruns only the jobs that depend on it, and gives fresh results."""

import os
import shutil

import pytest
from PIL import Image
from projects import (
    SURF,
    create_shop_project,
    list_planned_jobs,
    override_target,
    read_result_tables,
    run_inline,
    run_jobs,
    write_digits,
)

from domainpath.workflow.config import merge_settings


def add_copy(path):
    shutil.copy(path, path.with_name("new.png"))


def replace_with_same_size_and_mtime(path):
    """Replace the pixels."""
    status = path.stat()
    Image.new("L", (40, 40), 90).save(path)
    with path.open("ab") as file:
        file.write(bytes(status.st_size - file.tell()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("edit", [add_copy, os.remove, replace_with_same_size_and_mtime])
def test_changed_target_image_reruns_no_source_job(tmp_path, edit):
    config = create_shop_project(tmp_path, methods=["sidl"])
    run_jobs(tmp_path, config)
    before = read_result_tables(tmp_path)
    edit(next(tmp_path.glob("frames/*/*.png")))
    ran = run_jobs(tmp_path, config)
    assert [*map(ran.count, ("extract_items", "encode_features", "learn_dictionary"))] == [
        edit is replace_with_same_size_and_mtime,
        1,
        0,
    ]
    rerun = read_result_tables(tmp_path)
    shutil.rmtree(tmp_path / "results")
    run_jobs(tmp_path, config)
    assert before != rerun == read_result_tables(tmp_path)


def copy_target(directory, config):
    shutil.copytree(directory / "frames", directory / "copy")
    return merge_settings(config, override_target(path="copy"))


def touch_and_link(directory, config):
    for number, path in enumerate(directory.glob("*/class_*/*.png")):
        path.touch()
        os.link(path, directory / f"backup_{number}")
    return config


def rename_images(directory, config):
    for number, path in enumerate(sorted(directory.glob("frames/*/*.png"), reverse=True)):
        path.rename(path.with_name(f"new_{number:02}.png"))
    return config


def list_in_manifest(directory, config):
    paths = sorted(directory.glob("frames/*/*.png"))[::-2]
    (directory / "list.csv").write_text("path,label\n" + "".join(f"{p},{p.parent.name}\n" for p in paths))
    return merge_settings(config, override_target(path="list.csv"))


@pytest.mark.parametrize("change", [copy_target, touch_and_link, rename_images, list_in_manifest])
def test_unchanged_image_content_is_not_extracted_again(tmp_path, change):
    config = create_shop_project(tmp_path)
    run_jobs(tmp_path, config)
    config = change(tmp_path, config)
    ran = run_jobs(tmp_path, config)
    assert "extract_items" not in ran and bool(ran) == (change is not touch_and_link)
    rerun = read_result_tables(tmp_path)
    shutil.rmtree(tmp_path / "results")
    run_jobs(tmp_path, config)
    assert rerun == read_result_tables(tmp_path)


def test_shard_names_are_stable_and_sharding_changes_no_result(tmp_path, monkeypatch):
    config = create_shop_project(tmp_path, features=SURF)
    run_jobs(tmp_path, config)
    whole = read_result_tables(tmp_path)
    shutil.rmtree(tmp_path / "results")
    monkeypatch.setattr("domainpath.workflow.shards.SHARD_SIZE", 10)
    shards = [job.output for job in list_planned_jobs(tmp_path, config, "extracts")]
    assert run_inline(tmp_path, config, shards[1], shards[-1]) == ["extract_items"] * 2
    assert {job.output for job in list_planned_jobs(tmp_path, config, "extracts")} == set(shards)
    assert run_jobs(tmp_path, config).count("extract_items") == 6
    assert read_result_tables(tmp_path) == whole
    write_digits(tmp_path / "frames", per_class=1, start=100)
    assert [
        len(job.images) for job in list_planned_jobs(tmp_path, config, "extracts") if job.output not in shards
    ] == [3]
