import csv
import json
from pathlib import Path
from urllib.parse import parse_qs, urlparse
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from videos import write_video

from domainpath.errors import InputError
from domainpath.io.domain import Domain
from domainpath.io.reviewed import NONE
from domainpath.review.export import ExportedSample, write_class_directories, write_label_studio

DOMAIN = Domain(path="")
WRITERS = [
    lambda samples, directory: write_class_directories(samples, directory, DOMAIN, copy=True),
    lambda samples, directory: write_label_studio(samples, [], directory, DOMAIN, copy=True),
]
NAMES = [
    "a/b",
    "a_b",
    "..",
    "../up",
    "/root",
    "Mug",
    "mug",
    "CON",
    ".hidden",
    "labels.csv",
    "é" * 300,
    '<b a="1">&',
]


@pytest.fixture
def samples(tmp_path):
    """Two files of each class, all with the same file name."""
    labels = [*((name, "predicted") for name in NAMES * 2), ("", "unknown"), ("", "given"), ("mug", "given")]
    created = []
    for index, (label, status) in enumerate(labels):
        file = tmp_path / "frames" / f"day {index} & é" / "0.jpg"
        file.parent.mkdir(parents=True)
        file.write_text(str(index))
        created.append(ExportedSample(str(file), f"{file.parent.name}/0.jpg", label, 0.5, status))
    return created


def get_task_file(task, storage):
    return storage.parent / parse_qs(urlparse(task["data"]["image"]).query)["d"][0]


@pytest.mark.parametrize("copy", [False, True])
def test_write_class_directories_gives_each_class_its_own_directory(tmp_path, samples, copy):
    output_directory = tmp_path / "deep" / "out"
    write_class_directories(samples, output_directory, DOMAIN, copy)
    assert [path.name for path in output_directory.parent.iterdir()] == ["out"]
    with (output_directory / "labels.csv").open(encoding="utf-8-sig") as file:
        index = {row["original"]: row for row in csv.DictReader(file)}
    labels = {}
    for sample in samples:
        exported = output_directory / index[sample.path]["path"]
        assert exported.parent.parent == output_directory and not exported.parent.name.startswith(".")
        assert exported.read_text() == Path(sample.file).read_text() and exported.is_symlink() != copy
        assert labels.setdefault(exported.parent.name.casefold(), sample.label) == sample.label
    assert len(labels) == len(NAMES) + 2 and "con" not in labels
    assert (labels["a_b"], labels["_unknown"], labels["_none"]) == ("a_b", "", "")


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("destination", ["frames", "frames/day 0 & é/0.jpg"])
def test_export_refuses_existing_files(tmp_path, samples, write, destination):
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="already exists"):
        write(samples, tmp_path / destination)
    assert sorted(tmp_path.rglob("*")) == before and Path(samples[0].file).read_text() == "0"


@pytest.mark.parametrize("write", WRITERS)
def test_failed_export_leaves_nothing_and_can_be_retried(tmp_path, samples, write):
    Path(samples[5].file).unlink()
    with pytest.raises(FileNotFoundError):
        write(samples, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["frames"]
    write(samples[:5], tmp_path / "out")
    assert len(list(tmp_path.glob("out/*/*.jpg"))) == 5


def test_write_label_studio_separates_predictions_and_annotations(tmp_path, samples):
    storage = write_label_studio(samples, ["absent"], tmp_path / "out", DOMAIN)
    tasks = json.loads((tmp_path / "out/tasks.json").read_text())
    choices = {each.get("value") for each in ElementTree.parse(tmp_path / "out/config.xml").iter("Choice")}
    assert choices == {*NAMES, "absent", NONE}
    for sample, task in zip(samples, tasks, strict=True):
        assert get_task_file(task, storage) == Path(sample.file)
        results = {kind: task[kind][0]["result"][0]["value"]["choices"] for kind in task.keys() - {"data"}}
        expected = {
            "given": {"annotations": [sample.label or NONE]},
            "predicted": {"predictions": [sample.label]},
        }
        assert results == expected.get(sample.status, {})


def test_export_converts_frames_boxes_and_formats_that_browsers_lack(tmp_path):
    pixels = np.add.outer(np.arange(48), np.arange(64)).astype(np.uint8)
    for name in ("a.tiff", "a.pgm", "a.png"):
        Image.fromarray(pixels).save(tmp_path / name)
    write_video(tmp_path / "a.mp4", [np.dstack([pixels * (index > 4)] * 3) for index in range(10)])
    expected = dict.fromkeys(("a.tiff", "a.pgm", "a.png", "a.mp4#t=0.7"), pixels)
    expected["a.png#xywh=4,2,10,20"] = pixels[2:22, 4:14]
    samples = [ExportedSample(str(tmp_path / path), path, "mug", 1, "given") for path in expected]
    storage = write_label_studio(samples, [], tmp_path / "studio", DOMAIN)
    write_class_directories(samples, tmp_path / "classes", DOMAIN)
    tasks = json.loads((tmp_path / "studio/tasks.json").read_text())
    with (tmp_path / "classes/labels.csv").open() as file:
        index = list(csv.DictReader(file))
    for task, row, expected_pixels in zip(tasks, index, expected.values(), strict=True):
        images = [Image.open(get_task_file(task, storage)), Image.open(tmp_path / "classes" / row["path"])]
        assert images[0].format == "PNG"
        for image in images:
            assert np.abs(np.asarray(image.convert("L"), int) - expected_pixels).mean() < 3
