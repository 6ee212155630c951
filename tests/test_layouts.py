"""Images in the directories, lists and tables that tools and data sets come with."""

import warnings
from pathlib import Path

import pytest
from layouts import (
    CLASSES,
    CODES,
    LABELS,
    get_labels,
    list_with_inferred_keys,
    list_with_keys,
    working_directory,  # noqa: F401
    write_images,
    write_table,
)

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.detection.loading import list_domain, list_prediction_inputs
from domainpath.errors import InputError
from domainpath.io.domain import AmbiguousInputError, Domain


@pytest.mark.parametrize(
    "template",
    [
        "s/{c}/{n}.png",
        "s/images/{c}/{n}.png",
        "s/office/images/{c}/{n}.png",
        "s/{split}/{c}/{n}.png",
        "s/data/seg_{split}/seg_{split}/{c}/{n}.png",
        "s/{split}ing set/images/{c}/{n}.png",
        "s/batch_{half}/{c}/{n}.png",
        "s/{c}/{split}/{n}.png",
        "s/{c}/images/{n}.png",
        "s/{c}/object{pair}/{n}.png",
    ],
)
def test_list_domain_finds_the_class_directories(template):
    files, inferred = write_images(template), infer_domain_config(Path("s"))
    assert (
        get_labels(list_with_keys("s"), files) == get_labels(list_with_keys(**inferred.keys), files) == LABELS
    )
    assert (
        inferred.format_summary().startswith("3 classes (bar, cross, ring), 12 images")
        and not inferred.remarks
    )


def test_list_domain_takes_train_for_a_class_only_among_classes():
    write_images("a/car/{n}.png"), write_images("a/train/{n}.png"), write_images("b/{split}/{n}.png")
    assert set(list_with_keys("a").table["label"]) == {"car", "train"}
    assert set(list_with_keys("b").table["label"]) == {""}


def test_infer_domain_config_skips_a_wrapper_beside_a_flat_directory():
    write_images("s/images/{c}/{n}.png"), write_images("s/examples/{half}.png")
    assert infer_domain_config(Path("s")).classes == list(CLASSES)


@pytest.mark.parametrize("name", ["photos", "frames", "train"])
def test_list_domain_keeps_a_class_that_has_subdirectories(name):
    write_images(f"s/{name}/day{{half}}/{{n}}.png"), write_images("s/drawings/{n}.png")
    assert set(list_with_keys("s").table["label"]) == {name, "drawings"}


def test_infer_domain_config_rejects_domain_directories_as_classes():
    write_images("s/camera{half}/images/{c}/{n}.png")
    with pytest.raises(AmbiguousInputError, match="'ring' .class_level: 3"):
        infer_domain_config(Path("s"))


def test_list_domain_warns_about_a_broken_table_among_the_images():
    write_images("s/day{half}/{n}.png")
    write_table("s/metadata.csv", "file_name,label", 'day{half}/{n}.png,"{c}')
    with pytest.warns(UserWarning, match="metadata.csv: a stray quote"):
        list_domain(Path("s"), Domain(path="s"))


def test_list_domain_selects_a_split_and_allows_unlabelled_splits():
    files = write_images("s/train/{c}/{n}.png")
    write_images("s/test/{n}.png")
    assert get_labels(list_with_keys("s", where={"split": "train"}), files) == LABELS
    assert infer_domain_config(Path("s")).table["label"].count("") == 12


def test_two_class_levels_raise_in_inference_and_warn_in_list_domain():
    files = write_images("s/camera{half}/{c}/{n}.png")
    with pytest.raises(AmbiguousInputError, match="'camera0'.*class_level: 1.*'bar'.*class_level: 2"):
        infer_domain_config(Path("s"))
    with pytest.warns(UserWarning, match="class_level: 2"):
        list_domain(Path("s"), Domain(path="s"))
    source = infer_domain_config(Path("s"), class_level=-1)
    assert (
        get_labels(source.listing, files)
        == get_labels(infer_domain_config(Path("s"), [source]).listing, files)
        == LABELS
    )


# The images; the table's name, header and rows; and the labels.
TABLES = {
    "list": ("Real World/{c}/a {n}.jpg", "l.txt", "", "Real World/{c}/a {n}.jpg {k}", CODES),
    "list with tabs": ("a b/{n}.jpg", "l.txt", "", "a b/{n}.jpg\t{c}\t7", LABELS),
    "list with more columns": ("a/{n}.jpg", "l.txt", "", "a/{n}.jpg {k} {half} 0.5", CODES),
    "list with commas": ("a/{n}.jpg", "l.txt", "", "a/{n}.jpg, {k}, 0", CODES),
    "list with a header": ("a b/{n}.jpg", "l.txt", "path label", "a b/{n}.jpg {c}", LABELS),
    "list with a split": ("a/{n}.jpg", "l.txt", "", "a/{n}.jpg {split} {c}", LABELS),
    "list, label first": ("a/{n}.jpg", "l.csv", "", "{c},a/{n}.jpg", LABELS),
    "list, label first, spaces": ("a b/{n}.jpg", "l.txt", "", "{k} a b/{n}.jpg", CODES),
    "list, one-hot": ("a/{n}.jpg", "l.txt", "", "a/{n}.jpg,{hot}", CODES),
    "names with a #": ("#{n}.jpg", "l.csv", "", "#{n}.jpg,{c}", LABELS),
    "paths alone": ("a b/{n} c.jpg", "l.txt", "", "a b/{n} c.jpg", [""] * 12),
    "uploads": ("a/x{n}.jpg", "l.csv", "image,choice", "/data/upload/1/0a1b2c3d-x{n}.jpg,{c}", LABELS),
    "list of ids": ("l/x{n}.jpg", "l.csv", "", "x{n},{c}", LABELS),
    "list of ids, spaces": ("l/x{n}.jpg", "l.txt", "", "x{n} {k}", CODES),
    "list without suffixes": ("a/x{n}", "l.txt", "", "a/x{n} {k}", CODES),
    "list in a directory of lists": ("art/{n}.jpg", "lists/l.txt", "", "art/{n}.jpg {k}", CODES),
    "root beside": ("images/art/{n}.jpg", "lists/l.txt", "", "art/{n}.jpg {k}", CODES),
    "root below": ("data/office/art/{n}.jpg", "l.txt", "", "art/{n}.jpg {k}", CODES),
    "ids": ("train/00{n}.jpg", "train.csv", "id,label", "00{n},{c}", LABELS),
    "other names": ("train_images/x{n}.png", "t.csv", "id_code,diagnosis", "x{n},{k}", CODES),
    "ids in several directories": (
        "part{half}/x{n}.jpg",
        "t.csv",
        "image_id,dx,age",
        "x{n},{c},4{n}",
        LABELS,
    ),
    "labelling tool": (
        "images/{n}.png",
        "e.csv",
        "annotation_id,annotator,choice,created_at,id,image,lead_time",
        "{n},{half},{c},2024-01-0{half}T10:00,{pair}{n},images/{n}.png,2.{n}",
        LABELS,
    ),
    "another machine": (
        "images/{n}.png",
        "e.csv",
        "image,label",
        "C:\\Users\\me\\images\\{n}.png,{c}",
        LABELS,
    ),
    "a server's paths": (
        "images/{n}.png",
        "e.csv",
        "image,label",
        "/data/files/?d=images/{n}.png,{c}",
        LABELS,
    ),
    "two columns": (
        "S{half}/{pair}.JPG",
        "t.csv",
        "File,Place,Flag,Animal",
        "{pair}.JPG,S{half},false,{c}",
        LABELS,
    ),
    "two columns below": (
        "x/S{half}/{pair}.JPG",
        "t.csv",
        "File,Dir,Species",
        "{pair}.JPG,S{half},{c}",
        LABELS,
    ),
    "class as directory": ("{c}/{n}.png", "t.csv", "name,class", "{n}.png,{c}", LABELS),
    "one-hot": ("{n}.png", "t.csv", "filename, bar, cross, ring", "{n}.png,{hot}", LABELS),
    "one-hot and more": (
        "{n}.png",
        "t.csv",
        "image,age,label_bar,label_cross,label_ring",
        "{n},3{n},{hot}",
        LABELS,
    ),
    "two lines in a note": ("{n}.png", "t.csv", "path,label,note", '{n}.png,{c},"seen,\nonce"', LABELS),
    "JSON lines": ("{n}.png", "t.jsonl", "", '{{"file_name": "{n}.png", "label": {k}}}', CODES),
}


@pytest.mark.parametrize(("template", "name", "header", "row", "labels"), TABLES.values(), ids=TABLES)
def test_list_domain_reads_manifests(template, name, header, row, labels):
    files, path = write_images(template), write_table(name, header, row)
    inferred = infer_domain_config(path)
    assert get_labels(list_with_keys(**inferred.keys), files) == labels and not inferred.remarks
    # Without keys, a run finds the same files, and takes the right labels or none.
    assert get_labels(list_with_keys(path), files) in (labels, [""] * 12)
    with warnings.catch_warnings(action="ignore"):
        assert get_labels(list_prediction_inputs(path, Domain(path="")), files) == [""] * 12


def test_list_domain_reads_class_names_with_spaces_in_a_list():
    Path("l.txt").write_text("a.jpg alarm clock\nb, c.jpg bed\nd.jpg desk lamp\n")
    listing = list_with_keys("l.txt")
    assert listing.table == {
        "path": ["a.jpg", "b, c.jpg", "d.jpg"],
        "label": ["alarm clock", "bed", "desk lamp"],
    }
    Path("l.txt").write_text("a.jpg red apple\nb.jpg red onion\n")
    with pytest.raises(AmbiguousInputError, match="label_variable"):
        list_with_keys("l.txt")
    assert list_with_keys("l.txt", label_variable="{2} {3}").table["label"] == ["red apple", "red onion"]


@pytest.mark.parametrize(
    ("header", "row"), [("label,u,v", "{c},{n},{k}{half}"), ("id,label,u", "{n},{c},0.{n}1")]
)
def test_infer_domain_config_reads_features_beside_numbered_images(header, row):
    write_images("images/{n}.png")
    assert infer_domain_config(write_table("t.csv", header, row)).listing is None


def test_list_domain_needs_the_table_name_or_root_if_ids_match_two_directories():
    train, _ = write_images("train/{n}.png"), write_images("test/{n}.png")
    assert get_labels(list_with_keys(write_table("train.csv", "id,label", "{n},{c}")), train) == LABELS
    with pytest.raises(AmbiguousInputError, match="Set root to one of: 'test', 'train'"):
        list_with_keys(write_table("t.csv", "id,label", "{n},{c}"))


def test_infer_domain_config_does_not_substitute_files_of_the_same_name():
    write_images("train/{n}.png")
    with pytest.raises(AmbiguousInputError, match="no such file: test/0.png.*Set root"):
        infer_domain_config(write_table("t.csv", "path,label", "test/{n}.png,{c}"))


def test_infer_domain_config_chooses_between_label_columns_by_key_or_source():
    files, path = write_images("{n}.png"), write_table("t.csv", "path,shape,colour", "{n}.png,{c},tone{half}")
    with pytest.raises(AmbiguousInputError, match="'shape', 'colour'"):
        infer_domain_config(path)
    source = infer_domain_config(path, label_variable="shape")
    assert get_labels(infer_domain_config(path, [source]).listing, files) == LABELS
    assert not infer_domain_config(
        write_table("u.csv", "path,colour", "{n}.png,tone{half}"), [source]
    ).classes


@pytest.mark.parametrize(
    ("template", "tables"),
    [
        ("s/batch{half}/{n}.png", [("s/metadata.csv", "file_name,label", "batch{half}/{n}.png,{c}")]),
        ("s/day{half}/{n}.png", [("s/metadata.csv", "file_name,label", "day{half}/{n}.png,{c}")]),
        ("s/day{half}/{n}.png", [("s/labels.csv", "image,class", "{n}.png,{c}")]),
        ("s/{n}.png", [("s/_classes.csv", "filename,bar,cross,ring", "{n}.png,{hot}")]),
        ("s/{n}.png", [("s/about.csv", "name,animal", "{n}.png,{c}")]),
        ("s/{n}.png", [("s_labels.csv", "id,label", "{n},{c}")]),
        ("s/{n}.png", [("s.csv", "id,animal", "{n},{c}")]),
        ("s/day{k}/{n}.png", [("s/metadata.csv", "file_name,label", "day{k}/{n}.png,{c}")]),
        ("s/{c}/{n}.png", [("s/pairs.csv", "", "{c}/{n}.png,../t/{n}.png")]),
        ("s/{c}/{n}.png", [("s/codes.csv", "path,label", "{c}/{n}.png,{k}")]),
        ("s/{c}/{n}.png", [("s/out.csv", "path,label,confidence", "{c}/{n}.png,bar,0.5")]),
    ],
)
def test_infer_domain_config_finds_a_label_table_among_or_beside_the_images(template, tables):
    files = write_images(template)
    for arguments in tables:
        write_table(*arguments)
    assert get_labels(list_with_inferred_keys("s"), files) == LABELS
    assert get_labels(list_with_keys("s"), files) in (LABELS, [""] * 12)


def test_list_domain_reads_a_label_table_for_each_split():
    files = write_images("s/train/{n}.png") + write_images("s/valid/{n}.png")
    tables = [
        write_table(f"s/{split}/metadata.csv", "file_name,label", "{n}.png,{c}")
        for split in ("train", "valid")
    ]
    listing = list_with_keys("s")
    assert get_labels(listing, files) == LABELS * 2 and listing.tables == tables and not listing.skipped_files


def test_infer_domain_config_raises_if_directories_or_a_table_may_hold_labels():
    files = write_images("s/day{half}/{n}.png")
    write_table("s/about.csv", "file,animal", "day{half}/{n}.png,{c}")
    with pytest.raises(AmbiguousInputError, match="about.csv"):
        infer_domain_config(Path("s"))
    with pytest.warns(UserWarning, match="about.csv"):
        list_domain(Path("s"), Domain(path="s"))
    assert get_labels(infer_domain_config(Path("s"), label_variable="animal").listing, files) == LABELS
    with pytest.raises(InputError, match="no table with"):
        infer_domain_config(Path("s"), label_variable="aminal")


def test_infer_domain_config_ignores_placeholder_labels():
    write_images("{n}.png")
    path = write_table("s.csv", "path,label", "{n}.png,{c}")
    path.write_text(path.read_text().replace("ring", "TBD"))
    source = infer_domain_config(path)
    assert source.classes == ["bar", "cross"] and source.keys["no_label"] == ["TBD"]
    target = infer_domain_config(write_table("submission.csv", "id,label", "{n},bar"), [source])
    assert not target.classes and "placeholder" in target.remarks[0]


def test_list_domain_keeps_a_class_named_total():
    Path("t.csv").write_text("label,path\nbar,a.png\ntotal,b.png\n")
    assert list_with_keys("t.csv").table["label"] == ["bar", "total"]


@pytest.mark.parametrize(("name", "advice"), [("a.zip", "Unpack"), ("a.tar.gz", "Unpack"), ("a.xlsx", "CSV")])
def test_infer_domain_config_advises_converting_archives_and_spreadsheets(name, advice):
    Path(name).touch()
    with pytest.raises(InputError, match=advice):
        infer_domain_config(Path(name))
