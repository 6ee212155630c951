"""Paths and labels as other machines and annotation tools export them."""

import json
import os
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from layouts import (
    CLASSES,
    CODES,
    LABELS,
    fill_template,
    get_labels,
    list_with_inferred_keys,
    list_with_keys,
    working_directory,  # noqa: F401
    write_file,
    write_images,
    write_table,
)

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.detection.loading import list_domain
from domainpath.errors import InputError
from domainpath.io.class_names import DomainLabels, match_classes
from domainpath.io.domain import Domain

NFC, NFD = (unicodedata.normalize(form, "été") for form in ("NFC", "NFD"))

# The images on disk, and the table's header and rows.
PATH_CASES = {
    "NFD files": (f"{NFD}/{NFD}{{n}}.png", "path,label", f"{NFC}/{NFC}{{n}}.png,{{c}}"),
    "NFD table": (f"{NFC}/{NFC}{{n}}.png", "id,label", f"{NFD}{{n}},{{c}}"),
    "NFD from another machine": (f"p/{NFD}{{n}}.png", "path,label", f"/Users/me/{NFC}{{n}}.png,{{c}}"),
    "percent-encoded": (f"day 1/{NFC} {{n}}.png", "path,label", "day%201/%C3%A9t%C3%A9%20{n}.png,{c}"),
    "percent sign on disk": ("a%20{n}.png", "path,label", "a%20{n}.png,{c}"),
    "Label Studio URL": ("p/a {n}.png", "image,choice", "/data/local-files/?d=p%2Fa%20{n}.png,{c}"),
    "signed URL": ("p/a {n}.png", "url,label", "https://localhost/p/a+{n}.png?Expires=1&Sig=a%2Fb,{c}"),
    "file URL": ("p/a {n}.png", "path,label", "file:///C:/data/p/a%20{n}.png,{c}"),
    "UNC path": ("{c}/{quarter}.png", "path,label", "\\\\nas\\share\\{c}\\{quarter}.png,{c}"),
    "suffix case": ("p/a{n}.JPG", "path,label", "P/a{n}.jpg,{c}"),
    "longer relative path": ("p/{n}.png", "path,label", "datasets/v2/p/{n}.png,{c}"),
    "Kaggle path": ("photos/{n}.png", "path,label", "../input/train/{n}.png,{c}"),
    "images beside the table's directory": ("../images/{n}.png", "path,label", "/home/me/{n}.png,{c}"),
    "directory column": ("p/cam{half}/{pair}.png", "Dir,File,label", "D:\\2024\\cam{half},{pair}.png,{c}"),
    "directory column, unique names": ("p/{n}.png", "folder,file,label", "/mnt/old/,{n}.png,{c}"),
    "zero-padded ids": ("p/0000{n}.png", "id,label", "{n},{c}"),
    "zero-padded directories": ("0000{k}/{quarter}.png", "file,code,label", "{quarter}.png,{k},{c}"),
}


@pytest.mark.parametrize(("template", "header", "row"), PATH_CASES.values(), ids=PATH_CASES)
def test_list_domain_resolves_differently_spelled_paths(template, header, row):
    files, path = write_images(template), write_table("t.csv", header, row)
    assert get_labels(list_with_inferred_keys(path), files) == LABELS
    assert list_with_keys(path).table["path"] == list_with_inferred_keys(path).table["path"]


def test_list_domain_resolves_a_mix_of_local_and_foreign_paths():
    files, path = write_images("p/{n}.png"), write_table("t.csv", "path,label", "p/{n}.png,{c}")
    write_file(path, path.read_text().replace("p/1", "C:/old/p/1"))
    assert get_labels(list_with_inferred_keys(path), files) == LABELS


def test_list_domain_matches_a_file_name_that_is_not_utf8():
    write_images(os.fsdecode(b"caf\xe9{n}.png"))
    listing = list_with_inferred_keys(write_table("t.csv", "path,label", "café{n}.png,{c}"))
    assert listing.table["path"] == fill_template("caf%E9{n}.png")


def test_list_domain_searches_past_a_link_to_itself():
    files = write_images("p/{n}.png")
    Path("loop").symlink_to("loop"), Path("loop.csv").symlink_to("loop.csv")
    assert (
        get_labels(list_with_inferred_keys(write_table("t.csv", "path,label", "{n}.png,{c}")), files)
        == LABELS
    )


@pytest.mark.parametrize("prefix", ["", "/old/"])
@pytest.mark.parametrize("damage", [os.remove, lambda file: Path(file).write_bytes(b"")])
def test_infer_domain_config_rejects_a_class_without_usable_images(prefix, damage):
    """The other classes have files of the same names, which must not be substituted."""
    files = write_images("{c}/{quarter}.png")
    path = write_table("t.csv", "path,label", prefix + "{c}/{quarter}.png,{c}")
    for file in files[8:]:
        damage(file)
    with pytest.raises(InputError, match=r"class 'ring' can be used: .*ring/0.png.*ring/3.png"):
        infer_domain_config(path)


def test_infer_domain_config_rejects_a_missing_class_of_a_table_among_the_images():
    for file in write_images("s/{n}.png")[8:]:
        os.remove(file)
    write_table("s/metadata.csv", "file_name,label", "{n}.png,{c}")
    with pytest.raises(InputError, match="class 'ring' can be used: '8.png'"):
        infer_domain_config(Path("s"))


LABEL_CASES = {
    "JSON list": ("label", '"[""{c}""]"', LABELS),
    "Python list": ("tags", "['{c}']", LABELS),
    "unquoted list": ("label", "[{c}]", LABELS),
    "tuple": ("label", "\"('{c}',)\"", LABELS),
    "bytes": ("label", "b'{c}'", LABELS),
    "list of one index": ("label", "[{k}]", CODES),
    "tensor": ("label", "tensor({k})", CODES),
    "one-hot list": ("label", '"[{hot}]"', CODES),
    "Label Studio choices": ("choice", '"{{""choices"": [""{c}""]}}"', LABELS),
}


@pytest.mark.parametrize(("title", "cell", "expected"), LABEL_CASES.values(), ids=LABEL_CASES)
def test_list_domain_decodes_label_cells(title, cell, expected):
    files, path = write_images("{n}.png"), write_table("t.csv", f"path,{title}", "{n}.png," + cell)
    assert get_labels(list_with_inferred_keys(path), files) == expected


@pytest.mark.parametrize("cell", ["['bar' 'ring']", '"[""bar"", ""ring""]"', "bar|ring", "bar; ring"])
def test_list_domain_reports_a_row_with_two_labels(cell):
    write_images("{n}.png")
    path = write_table("t.csv", "path,label", "{n}.png,{c}")
    write_file(
        path, path.read_text().replace("\n0.png,bar", f"\n0.png,{cell}").replace("\n1.png,bar", "\n1.png,[]")
    )
    with pytest.warns(UserWarning, match=r"row 1 has several labels \('bar', 'ring'\)"):
        assert list_domain(path, Domain()).table["label"] == ["", "", *LABELS[2:]]


def test_list_domain_keeps_names_that_only_resemble_lists():
    names = ["[unk]", "tench, Tinca tinca", "(none)", "10,5", "a|b"]
    pd.DataFrame({"path": [f"{n}.png" for n in range(5)], "label": names}).to_csv("t.csv", index=False)
    assert list_with_keys("t.csv").table["label"] == names


@pytest.mark.parametrize(
    ("marked", "unmarked"),
    [
        ("1", "-1"),
        ("x", ""),
        ("yes", "no"),
        ("255", "0"),
        ("{n}1", "0"),
        ("0.8", "0.1"),
        ("8", "1"),
        ("1.0", ""),
    ],
)
def test_list_domain_reads_class_columns_with_other_values(marked, unmarked):
    files = write_images("{n}.png")
    rows = [
        ",".join([f"{n}.png", *((marked if name == label else unmarked).format(n=n) for name in CLASSES)])
        for n, label in enumerate(LABELS)
    ]
    path = write_file("t.csv", "\n".join(["file,bar,cross,ring", *rows]))
    assert get_labels(list_with_inferred_keys(path), files) == LABELS


@pytest.mark.parametrize(
    ("header", "row"),
    [("File,DeleteFlag,Species,Count", "false,{c},1"), ("File,class,genus,species", "Mammalia,G{half},{c}")],
)
def test_infer_domain_config_takes_the_species_in_camera_trap_tables(header, row):
    files, path = write_images("{n}.png"), write_table("t.csv", header, "{n}.png," + row)
    assert get_labels(list_with_inferred_keys(path), files) == LABELS


def test_list_domain_merges_unicode_forms_of_a_label():
    write_images(f"s/{NFD}/{{n}}.png")
    assert set(list_with_keys("s", class_level=1).table["label"]) == {NFC}
    assert (
        list_with_keys(write_file("t.csv", f"path,label\na.png,{NFC}\nb.png,{NFD}")).table["label"]
        == [NFC] * 2
    )


def test_match_classes_ignores_leading_zeros_unless_they_distinguish_classes():
    with pytest.warns(UserWarning, match="'0' as '00000'"):
        labels = match_classes(DomainLabels("s", ["00000", "00010"]), DomainLabels("t", ["0", "10", ""]))
    assert labels == ["00000", "00010", ""]
    assert match_classes(DomainLabels("s", ["007", "7"]), DomainLabels("t", ["7", "007"])) == ["7", "007"]


def test_match_classes_warns_about_a_rare_class_with_a_full_stop():
    with pytest.warns(UserWarning, match=r"'bar\.' \(1 of the samples\) and 'bar' \(4\)"):
        match_classes(DomainLabels("s", [*LABELS, "bar."]), DomainLabels("t", [""]))


@pytest.mark.parametrize(
    ("image", "sidecar", "content", "expected"),
    [
        ("0000{half}/{n}.png", "0000{half}/{n}.cls", "{c}\n", LABELS),
        ("0000{k}/{n}.png", "0000{k}/{n}.cls", "1{k}", [f"1{code}" for code in CODES]),
        ("part_{half}/{n}.rgb.png", "part_{half}/{n}.cls", "{k}", CODES),
        ("{c}/{n}.png", "{c}/{n}.cls", "{k}", LABELS),
        ("0000{half}/{n}.png", "0000{half}/{n}.txt", "{c}", LABELS),
        ("{n}.png", "{n}.png.json", '{{"width": 4, "label": "{c}"}}', LABELS),
        ("images/{n}.png", "labels/{n}.txt", "{c}", LABELS),
        ("{c}/{n}.png", "{c}/{n}.txt", "a photo of a {c}", LABELS),
        ("{c}/{n}.png", "{c}/{n}.txt", "caption number {n}", LABELS),
    ],
)
def test_list_domain_reads_sidecar_labels(image, sidecar, content, expected):
    files = write_images(f"s/{image}")
    for name, text in zip(fill_template(f"s/{sidecar}"), fill_template(content), strict=True):
        write_file(name, text)
    assert (
        get_labels(list_with_inferred_keys("s"), files) == get_labels(list_with_keys("s"), files) == expected
    )


def test_infer_domain_config_finds_the_label_among_the_fields_of_json_sidecars():
    files = write_images("s/{n}.png")
    for n, label in enumerate(LABELS):
        write_file(f"s/{n}.json", json.dumps({"width": 4, "meta": {"species": label}}))
    assert get_labels(list_with_inferred_keys("s"), files) == LABELS


ROWS = list(enumerate(LABELS))
JSON_CASES = {
    "FiftyOne indices": {"classes": CLASSES, "labels": {f"00{n}": n // 4 for n, _ in ROWS}},
    "FiftyOne names": {"classes": None, "labels": {f"00{n}": c for n, c in ROWS}},
    "FiftyOne attributes": {
        "classes": CLASSES,
        "labels": {f"00{n}": {"label": n // 4, "confidence": 1} for n, _ in ROWS},
    },
    "StyleGAN": {"labels": [[f"data/00{n}.png", c] for n, c in ROWS]},
    "mapping": {f"00{n}.png": c for n, c in ROWS},
    "paths by class": {name: [f"00{n}" for n, c in ROWS if c == name] for name in CLASSES},
    "records": [{"image": f"00{n}.png", "label": c} for n, c in ROWS],
    "FiftyOne samples": {
        "samples": [{"filepath": f"/old/data/00{n}.png", "truth": {"label": c}} for n, c in ROWS]
    },
    "Label Studio": [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-00{n}.png"},
            "annotations": [{"result": [{"value": {"choices": [c]}}]}],
        }
        for n, c in ROWS
    ],
    "COCO Camera Traps": {
        "images": [{"id": f"i{n}", "file_name": f"00{n}.png"} for n, _ in ROWS],
        "annotations": [{"id": n, "image_id": f"i{n}", "category_id": n // 4} for n, _ in ROWS],
        "categories": [{"id": index, "name": name} for index, name in enumerate(CLASSES)],
    },
}


@pytest.mark.parametrize("document", JSON_CASES.values(), ids=JSON_CASES)
def test_list_domain_reads_json_labels(document):
    files = write_images("s/data/00{n}.png")
    path = write_file("s/labels.json", json.dumps(document, indent=1))
    assert (
        get_labels(list_with_inferred_keys("s"), files)
        == get_labels(list_with_inferred_keys(path), files)
        == LABELS
    )


def test_list_domain_ignores_unrelated_json():
    files = write_images("s/{c}/{n}.png")
    write_file("s/info.json", '{"name": "shapes", "version": [1, 0], "cover": {"file": "logo.png"}}')
    write_file("s/broken.json", '{"cover": "logo.png"')
    assert get_labels(list_with_inferred_keys("s"), files) == LABELS


def test_list_domain_reads_a_parquet_manifest():
    files = write_images("{n}.png")
    images = [{"bytes": b"\0", "path": file} for file in files]
    pd.DataFrame({"image": images, "labels": [[label] for label in LABELS]}).to_parquet("t.parquet")
    assert get_labels(list_with_inferred_keys("t.parquet"), files) == LABELS


# The name, header and rows of the table of images, and of the table of labels.
JOIN_CASES = {
    "same title": (
        ("images.csv", "image_id,file_name", "i{n},cam{half}/{n}.png"),
        ("annotations.csv", "image_id,species", "i{n},{c}"),
    ),
    "row numbers beside the reference": (
        ("images.csv", "id,file_name", "1{n},cam{half}/{n}.png"),
        ("annotations.csv", "id,image_id,category", "1{pair},1{n},{c}"),
    ),
    "Camtrap DP": (
        ("media.csv", "mediaID,deploymentID,filePath", "m{n},d{half},cam{half}/{n}.png"),
        (
            "observations.csv",
            "observationID,deploymentID,mediaID,count,scientificName",
            "o{n},d{half},m{n},1,{c}",
        ),
    ),
    "several images per capture": (
        ("images.csv", "capture_id,image_path_rel", "c{pair},cam{half}/{n}.png"),
        ("annotations.csv", "capture_id,question__species", "c{pair},{c}"),
    ),
    "CUB": (("images.txt", "", "{n} cam{half}/{n}.png"), ("image_class_labels.txt", "", "{n} {c}")),
}


@pytest.mark.parametrize(("images", "labels"), JOIN_CASES.values(), ids=JOIN_CASES)
def test_infer_domain_config_joins_two_tables_by_id(images, labels):
    files = write_images("s/cam{half}/{n}.png")
    image_table, label_table = (write_table(f"s/{name}", *rest) for name, *rest in (images, labels))
    write_file("s/deployments.csv", "deploymentID,habitat_class\nd0,wood\nd1,field\n")
    lines = label_table.read_text().splitlines()
    write_file(label_table, "\n".join([lines[0], *lines[:0:-1]]))  # row order must not matter
    for listing in (
        list_with_inferred_keys("s"),
        list_with_inferred_keys(image_table),
        list_with_inferred_keys(image_table, label_file=label_table.name),
        list_with_inferred_keys(label_table, join_file=image_table.name),
    ):
        assert get_labels(listing, files) == LABELS


def test_infer_domain_config_keeps_class_directories_that_a_joined_table_only_numbers():
    files = write_images("s/{c}/{n}.png")
    write_table("s/images.csv", "image_id,file", "{n},{c}/{n}.png")
    write_table("s/annotations.csv", "image_id,category", "{n},{k}")
    assert get_labels(list_with_inferred_keys("s"), files) == LABELS


def test_infer_domain_config_takes_class_names_from_a_joined_table():
    files, path = write_images("{n}.png"), write_table("t.csv", "path,class_id", "{n}.png,{k}")
    write_file("names.csv", "class_id,name\n2,ring\n1,cross\n0,bar")
    assert (
        get_labels(list_with_inferred_keys(path, join_file="names.csv", join_on="class_id"), files) == LABELS
    )


def test_list_domain_reports_a_joined_image_with_two_classes():
    write_images("{n}.png")
    path = write_table("images.csv", "image_id,path", "{n},{n}.png")
    labels = write_table("annotations.csv", "image_id,label", "{n},{c}")
    write_file(labels, labels.read_text() + "0,ring\n1,bar\n")
    with pytest.warns(UserWarning, match="two labels to 0.png: 'bar', 'ring'"):
        assert list_domain(path, Domain(join_file=labels.name)).table["label"] == ["", *LABELS[1:]]


def test_infer_domain_config_does_not_join_a_target_to_the_labels_of_the_source():
    write_images("{n}.png"), write_images("new/{n}.png")
    write_table("annotations.csv", "image_id,label", "{n},{c}")
    source = infer_domain_config(write_table("images.csv", "id,path", "{n},{n}.png"))
    target = infer_domain_config(write_table("new.csv", "id,path", "{n},new/{n}.png"), [source])
    assert source.classes == list(CLASSES) and not target.classes
