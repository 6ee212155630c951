"""Box annotations in tables, COCO, MegaDetector, Pascal VOC and YOLO files."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from domainpath.detection.loading import list_domain
from domainpath.errors import InputError
from domainpath.features.extract import extract_items
from domainpath.features.pixels import Pixels
from domainpath.io import images
from domainpath.io.coco import write_coco
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.images import open_image

WIDTH, HEIGHT = 80, 40
PIXELS = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
# Image, label, x, y, width and height.
BOXES = [("a.png", "cat", 4, 2, 20, 10), ("b.png", "dog", 0, 10, 16, 30), ("a.png", "dog", 50, 20, 30, 16)]
EXPECTED = [
    ("a.png#xywh=4,2,20,10", "cat"),
    ("a.png#xywh=50,20,30,16", "dog"),
    ("b.png#xywh=0,10,16,30", "dog"),
]


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def write_images(directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name in ("a.png", "b.png"):
        Image.fromarray(PIXELS).save(directory / name)


def list_boxes(path, **keys):
    table = list_domain(path, Domain(path=str(path), **keys)).table
    return [
        (name.rpartition("/")[2], label) for name, label in zip(table["path"], table["label"], strict=True)
    ]


def format_table(header, convert):
    rows = [f"{image},{label},{convert(*box)}" for image, label, *box in BOXES]
    return "\n".join([f"filename,class,{header}", *rows])


def format_coco(prefix=""):
    return json.dumps(
        {
            "images": [
                {"id": name, "file_name": prefix + name, "width": WIDTH, "height": HEIGHT}
                for name in ("a.png", "b.png")
            ],
            "annotations": [
                {"image_id": image, "category_id": {"cat": 7, "dog": 3}[label], "bbox": box}
                for image, label, *box in BOXES
            ],
            "categories": [{"id": 3, "name": "dog"}, {"id": 7, "name": "cat"}],
        }
    )


def format_voc(boxes, size=(WIDTH, HEIGHT)):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax>"
        f"<ymax>{y + h}</ymax></bndbox><part><name>head</name></part></object>"
        for _, label, x, y, w, h in boxes
    )
    return (
        f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}</annotation>"
    )


def format_yolo(boxes):
    return "".join(
        f"{int(label == 'dog')} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
        for _, label, x, y, w, h in boxes
    )


def format_sidecars(template, format_boxes):
    return {template.format(stem): format_boxes([box for box in BOXES if box[0][0] == stem]) for stem in "ab"}


@pytest.mark.parametrize(
    ("header", "convert"),
    [
        ("width,height,xmin,ymin,xmax,ymax", lambda x, y, w, h: f"80,40,{x},{y},{x + w},{y + h}"),
        ("XMin,XMax,YMin,YMax", lambda x, y, w, h: f"{x / 80},{(x + w) / 80},{y / 40},{(y + h) / 40}"),
        ("x,y,width,height", lambda x, y, w, h: f"{x}.2,{y},{w},{h}"),
        ("width,height,bbox_x,bbox_y,bbox_width,bbox_height", lambda *box: "80,40,{},{},{},{}".format(*box)),
        ("x_center,y_center,w,h", lambda x, y, w, h: f"{x + w / 2},{y + h / 2},{w},{h}"),
        ("x,y,w,h", lambda x, y, w, h: f"{(x + w / 2) / 80},{(y + h / 2) / 40},{w / 80},{h / 40}"),
        ("bbox", lambda *box: f'"{list(box)}"'),
        ("bbox", lambda x, y, w, h: f"{x} {y} {x + w} {y + h}"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*the boxes come from")
def test_list_domain_reads_box_columns(tmp_path, header, convert):
    write_images(tmp_path)
    write_files(tmp_path, {"boxes.csv": format_table(header, convert)})
    assert list_boxes(tmp_path / "boxes.csv") == list_boxes(tmp_path) == EXPECTED


def test_list_domain_asks_for_an_ambiguous_box_format(tmp_path):
    write_images(tmp_path)
    write_files(tmp_path, {"boxes.csv": "path,label,bbox\na.png,cat,2 4 10 12\n"})
    with pytest.raises(AmbiguousInputError, match="Set box_format"):
        list_boxes(tmp_path / "boxes.csv")
    assert list_boxes(tmp_path / "boxes.csv", box_format="xyxy") == [("a.png#xywh=2,4,8,8", "cat")]
    assert list_boxes(tmp_path / "boxes.csv", boxes=False) == [("a.png", "cat")]


@pytest.mark.parametrize(("header", "cells"), [("x,y,width,height", "800,400,80,40"), ("box", "17")])
def test_list_domain_keeps_whole_images_for_columns_that_only_resemble_boxes(tmp_path, header, cells):
    write_images(tmp_path)
    write_files(tmp_path, {"list.csv": f"path,label,{header}\na.png,cat,{cells}\n"})
    assert list_boxes(tmp_path / "list.csv") == [("a.png", "cat")]


@pytest.mark.parametrize(
    ("image_directory", "files", "path"),
    [
        (".", {"_annotations.coco.json": format_coco()}, "."),
        ("images", {"boxes.json": format_coco("C:\\data\\images\\")}, "boxes.json"),
        (
            "val2017",
            {"annotations/instances_val2017.json": format_coco()},
            "annotations/instances_val2017.json",
        ),
        ("val2017", {"annotations/instances_val2017.json": format_coco()}, "."),
        (".", format_sidecars("{}.xml", format_voc), "."),
        ("JPEGImages", format_sidecars("Annotations/{}.xml", format_voc), "."),
        (".", format_sidecars("{}.txt", format_yolo) | {"classes.txt": "cat\r\ndog\r\n"}, "."),
        *[
            (
                "images/train",
                format_sidecars("labels/train/{}.txt", format_yolo) | {"data.yaml": f"names: {names}"},
                path,
            )
            for names, path in (
                ("[cat, dog]", "."),
                ("{1: dog, 0: cat}", "data.yaml"),
                ("[cat, dog]", "images/train"),
            )
        ],
    ],
)
def test_list_domain_reads_annotation_files(tmp_path, image_directory, files, path):
    write_images(tmp_path / image_directory)
    write_files(tmp_path, files)
    assert list_boxes(tmp_path / path) == EXPECTED


def test_list_domain_reads_confident_megadetector_boxes_without_labels(tmp_path):
    write_images(tmp_path / "fox")
    detections = [
        {"category": "1", "conf": 0.9, "bbox": [0.05, 0.05, 0.25, 0.25]},
        {"category": "1", "conf": 0.1, "bbox": [0, 0, 0.5, 0.5]},
    ]
    entries = [{"file": "fox/a.png", "detections": detections}, {"file": "fox/b.png", "failure": "access"}]
    path = tmp_path / "md.json"
    path.write_text(json.dumps({"images": entries, "detection_categories": {"1": "animal"}}))
    with pytest.warns(UserWarning, match=r"1 image\(s\) without a box.*fox/b.png"):
        assert list_boxes(path) == [("a.png#xywh=4,2,20,10", "")]
        assert list_boxes(path, class_level=-1) == list_boxes(tmp_path) == [("a.png#xywh=4,2,20,10", "fox")]
        assert list_boxes(path, label_variable="detection_category")[0][1] == "animal"
        assert len(list_boxes(path, min_box_confidence=0.05)) == 2


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("frame", ["stored", "upright", "normalized"])
def test_boxes_cover_the_same_pixels_under_exif_rotation(tmp_path, orientation, frame):
    marked = np.zeros((HEIGHT, WIDTH), np.uint8)
    marked[2:12, 4:24] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(marked).save(tmp_path / "a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    left, top, right, bottom = upright.getbbox()
    x, y, w, h = left, top, right - left, bottom - top
    if frame == "normalized":
        files = {"a.txt": f"0 {(x + w / 2) / HEIGHT} {(y + h / 2) / WIDTH} {w / HEIGHT} {h / WIDTH}"}
    elif frame == "upright":
        files = {"a.xml": format_voc([("", "cat", x, y, w, h)], upright.size)}
    else:
        files = {"a.xml": format_voc(BOXES[:1])}
    write_files(tmp_path, files)
    ((path, _),) = list_boxes(tmp_path)
    crop = np.asarray(open_image(tmp_path / path))
    assert crop.shape == (20, 10) and crop.min() == 255


def test_list_domain_scales_boxes_to_a_resized_image(tmp_path):
    Image.fromarray(PIXELS).resize((40, 20)).save(tmp_path / "a.png")
    write_files(tmp_path, {"a.xml": format_voc(BOXES[:1])})
    with pytest.warns(UserWarning, match="40 x 20, not 80 x 40"):
        assert list_boxes(tmp_path) == [("a.png#xywh=2,1,10,5", "cat")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": format_voc(BOXES), "b.xml": "<annotation><size"}, "b.xml is not valid Pascal VOC"),
        ({"a.txt": "0 .5 .5 .2 .2\n0 40 20 8 8"}, "a.txt, line 2.*fractions"),
        ({"a.txt": "0 .1 .1 .5 .1 .5 .5 .1 .5"}, "found 9 values"),
        ({"a.txt": "2 .5 .5 .2 .2", "classes.txt": "cat\ndog"}, "class 2 is not among"),
        ({"c.json": format_coco()[:-30]}, "c.json is not valid COCO"),
        ({"c.json": format_coco(), "d.json": format_coco()}, "Set label_file"),
    ],
)
def test_list_domain_names_the_fault_of_an_annotation_file(tmp_path, files, message):
    write_images(tmp_path)
    write_files(tmp_path, files)
    with pytest.raises(InputError, match=message):
        list_boxes(tmp_path)


def test_extract_items_decodes_an_image_once_and_reports_invalid_boxes(tmp_path, monkeypatch):
    write_images(tmp_path)
    rows = ["4,2,24,12", "-5,30,20,90", "10,10,10,20", "90,0,99,10", "-20,0,-10,10"]
    lines = [f"{name},cat,{row}" for row in rows for name in ("a.png", "b.png")]
    write_files(tmp_path, {"boxes.csv": "\n".join(["path,label,x1,y1,x2,y2", *lines])})
    paths = [tmp_path / path for path, _ in list_boxes(tmp_path / "boxes.csv")]
    decoded, decode_image = [], images.decode_image
    monkeypatch.setattr(images, "decode_image", lambda *args: decoded.append(1) or decode_image(*args))
    inside, clipped, *problems = list(extract_items(Pixels(), paths, threads=2))[:5]
    assert len(decoded) == 2
    assert np.array_equal(inside, Pixels().prepare_image(Image.fromarray(PIXELS[2:12, 4:24])))
    assert np.array_equal(clipped, Pixels().prepare_image(Image.fromarray(PIXELS[30:, :20])))
    assert problems == [
        "the box is empty: 0 x 10 pixels",
        *["the box is outside its image of 80 x 40 pixels"] * 2,
    ]


def test_write_coco_round_trips_the_labelled_boxes(tmp_path):
    write_images(tmp_path)
    skipped = [("a.png", "cat"), ("a.png#xywh=1,1,2,2", ""), ("a.png#xywh=90,0,5,5", "cat")]
    assert write_coco(tmp_path / "out.json", [*EXPECTED, *skipped], tmp_path) == 3
    assert list_boxes(tmp_path / "out.json") == EXPECTED
    document = json.loads((tmp_path / "out.json").read_text())
    assert document["images"][0] == {"id": 1, "file_name": "a.png", "width": WIDTH, "height": HEIGHT}
    assert document["annotations"][0]["area"] == 200
