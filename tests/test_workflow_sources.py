"""Declared classes, videos and boxes in the workflow."""

import numpy as np
import pytest
from networks import hub, tiny_siglip  # noqa: F401
from PIL import Image
from projects import create_shop_project, list_planned_jobs, read_csv_rows, run_inline, run_jobs
from videos import draw_number, write_video

import domainpath
from domainpath.errors import InputError
from domainpath.workflow.config import merge_settings
from domainpath.workflow.jobs import ImageReference
from domainpath.workflow.shards import partition_images

PREDICTIONS = "results/e/predictions/catalog/frames/auto.csv"


def override_source(**keys):
    return {"datasets": {"shop": {"catalog": keys}}}


def test_plan_rejects_an_empty_class_directory_without_a_text_encoder(tmp_path):
    config = create_shop_project(tmp_path)
    (tmp_path / "catalog/desk_lamp").mkdir()
    with pytest.raises(InputError, match="no samples of 'desk_lamp'"):
        list_planned_jobs(tmp_path, config)


@pytest.mark.usefixtures("tiny_siglip")
def test_run_labels_from_class_names_alone_as_the_library_does(tmp_path):
    names = ["class_0", "class_1", "class_2"]
    config = create_shop_project(tmp_path, features="siglip2", methods=["auto"], measure_shift=True, qds=True)
    run_inline(tmp_path, merge_settings(config, override_source(classes=names)), skip=())
    expected = domainpath.label(None, tmp_path / "frames", classes=names)
    written = [(row["guess"], float(row["confidence"])) for row in read_csv_rows(tmp_path / PREDICTIONS)]
    assert written == list(zip(expected.table["guess"], expected.table["confidence"], strict=True))
    assert (tmp_path / "results/e/index.html").exists()


@pytest.mark.usefixtures("tiny_siglip")
def test_changed_class_list_refits_and_extracts_nothing(tmp_path):
    config = create_shop_project(tmp_path, features="siglip2", methods=["auto", "zero_shot"])
    run_inline(tmp_path, config, "samples")  # converts the weights
    config = merge_settings(config, override_source(path="catalog", classes="classes.csv"))
    (tmp_path / "catalog/desk_lamp").mkdir()
    for description in ("a red mug", "a blue mug"):
        (tmp_path / "classes.csv").write_text(f"name,description\nsku_17,{description}\n")
        rules = run_jobs(tmp_path, config)
    assert "fit_classifier" in rules and not {"extract_items", "encode_features"} & set(rules)
    for method in ("auto", "zero_shot"):
        model = domainpath.load_model(tmp_path / f"results/e/models/catalog/frames/{method}.h5")
        assert list(model.classes) == ["class_0", "class_1", "class_2", "desk_lamp", "sku_17"]


@pytest.fixture
def bar_project(tmp_path):
    """A source of two bar patterns, and the config of an experiment on the target ``frames``."""
    config = create_shop_project(tmp_path, methods=["source_knn"])
    for name, number in (("left", 0b111), ("right", 0b111 << 9)):
        (tmp_path / "bars" / name).mkdir(parents=True)
        for noise in range(3):
            Image.fromarray(draw_number(number | noise << 5)).save(tmp_path / "bars" / name / f"{noise}.png")
    return merge_settings(config, override_source(path="bars"))


def test_run_writes_segments_of_a_video_and_reuses_frames_at_a_higher_rate(tmp_path, bar_project):
    write_video(tmp_path / "clip.mp4", [draw_number(0b111)] * 20 + [draw_number(0b111 << 9)] * 10)
    config = merge_settings(bar_project, {"datasets": {"shop": {"frames": {"path": "clip.mp4"}}}})
    run_inline(tmp_path, config, "predictions")
    segments = read_csv_rows(tmp_path / "results/e/segments/catalog/frames/source_knn.csv")
    spans = [(row["path"], float(row["start"]), float(row["end"]), row["label"]) for row in segments]
    assert spans == [("clip.mp4", 0, 2, "left"), ("clip.mp4", 2, 3, "right")]
    jobs = list_planned_jobs(
        tmp_path, merge_settings(config, {"datasets": {"shop": {"frames": {"fps": 2}}}}), "extracts"
    )
    assert [len(job.images) for job in jobs if not (tmp_path / job.output).exists()] == [3]


def test_run_labels_each_box_of_a_table(tmp_path, bar_project):
    Image.fromarray(np.hstack([draw_number(0b111 << 9), draw_number(0b111)])).save(tmp_path / "shelf.png")
    (tmp_path / "boxes.csv").write_text(
        "path,xmin,ymin,xmax,ymax\nshelf.png,0,0,96,64\nshelf.png,96,0,192,64\n"
    )
    run_jobs(tmp_path, merge_settings(bar_project, {"datasets": {"shop": {"frames": "boxes.csv"}}}))
    written = read_csv_rows(tmp_path / "results/e/predictions/catalog/frames/source_knn.csv")
    assert [(row["path"], row["guess"]) for row in written] == [
        ("shelf.png#xywh=0,0,96,64", "right"),
        ("shelf.png#xywh=96,0,96,64", "left"),
    ]


def test_partition_images_keeps_a_file_together_and_splits_a_long_video(monkeypatch):
    monkeypatch.setattr("domainpath.workflow.shards.SHARD_SIZE", 3)
    boxes = [f"{name}.jpg#xywh={x},0,9,9" for x in range(2) for name in "abc"]
    frames = [f"clip.mp4#t={time}" for time in range(7)]
    shards = partition_images({path: ImageReference(path, "", None) for path in boxes + frames})
    assert ["".join(path[0] for path in shard) for shard in shards] == ["aabb", "ccccc", "ccc", "c"]
    assert shards[1][2:] + shards[2] + shards[3] == frames


def test_pooled_sources_declare_a_class_in_its_earliest_spelling(tmp_path):
    config = create_shop_project(tmp_path, sources=["catalog", "names"], pool_sources=True)
    config["datasets"]["shop"]["names"] = {"classes": {"Class 1": "the digit one"}}
    [job] = list_planned_jobs(tmp_path, config, "splits")
    assert job.source.classes == {"class_1": "the digit one"}
