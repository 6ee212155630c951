"""What ``domainpath init`` writes and prints, and that following the advice of its errors succeeds."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from layouts import (
    CLASSES,
    LABELS,
    fill_template,
    working_directory,  # noqa: F401
    write_file,
    write_images,
    write_table,
)
from PIL import Image

from domainpath.cli import main
from domainpath.detection.loading import list_domain, read_domain
from domainpath.workflow.config import Config, validate_settings


@pytest.fixture
def run_init(monkeypatch, capsys):
    """Return a function that runs the command, and returns its output or, if it fails, its error."""
    write_images("catalog/{c}/{n}.png"), write_images("frames/f{n}.png")

    def run_init(arguments="--source catalog --target frames"):
        monkeypatch.setattr("sys.argv", ["domainpath", "init", *shlex.split(arguments)])
        status, printed = main(), capsys.readouterr()
        return printed.err if status else printed.out

    return run_init


def read_config(name="domainpath.yaml"):
    return validate_settings(Config, yaml.safe_load(Path(name).read_text()))


def test_init_gives_each_config_its_own_results_and_reviewed_table(run_init):
    run_init()
    assert Path("reviewed.csv").read_text().startswith("path,label")
    Path("reviewed.csv").unlink()  # the first config still names it
    for name in ("second", "third"):
        run_init(f"--source catalog --target frames --output {name}.yaml")
    configs = [read_config(f"{name}.yaml") for name in ("domainpath", "second", "third")]
    assert [list(each.experiments) for each in configs] == [["labels"], ["labels_second"], ["labels_third"]]
    assert len({each.datasets["data"]["frames"].reviewed for each in configs}) == 3


def test_init_leaves_existing_results_and_reviewed_tables_alone(run_init):
    Path("results/labels").mkdir(parents=True)
    Path("reviewed.csv").write_text("mine")
    run_init()
    assert list(read_config().experiments) == ["labels_frames"] and Path("reviewed.csv").read_text() == "mine"
    assert Path(read_config().datasets["data"]["frames"].reviewed).read_text().startswith("path,label")


def test_init_removes_its_config_if_a_file_cannot_be_written(run_init, monkeypatch):
    open_path = Path.open

    def fail_for_reviewed(path, *arguments, **options):
        if path.name == "reviewed.csv":
            raise OSError(28, "No space left on device")
        return open_path(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", fail_for_reviewed)
    assert "reviewed.csv cannot be written: No space left" in run_init()
    assert not Path("domainpath.yaml").exists()


def test_init_suggests_pooling_several_sources(run_init):
    run_init("--source catalog catalog --target frames")
    assert "# pool_sources: true" in Path("domainpath.yaml").read_text()


def test_init_writes_the_inferred_keys(run_init):
    write_table("t.csv", "name,kind", "f{n},{c}")
    assert "12 images, labels from the column `kind`" in run_init("--source t.csv --target frames")
    keys = yaml.safe_load(Path("domainpath.yaml").read_text())["datasets"]["data"]["t"]
    assert keys == dict(path="t.csv", label_variable="kind", header=True, path_column="name", root="frames")


def test_init_accepts_class_names_without_a_source(run_init):
    write_file("names.txt", "mug\ndesk lamp\n")
    assert "2 classes (desk lamp, mug)" in run_init("--classes names.txt --target frames --fps 2")
    domains = read_config().datasets["data"]
    assert (domains["names"].path, domains["names"].classes, domains["frames"].fps) == ("", "names.txt", 2)
    assert "features: siglip2" in Path("domainpath.yaml").read_text()


def test_init_rejects_a_class_without_images_for_a_feature_without_text(run_init):
    Path("catalog/star").mkdir()
    assert "no samples of 'star'" in run_init("--source catalog --target frames --features pixels")
    assert "Wrote" in run_init("--source catalog --target frames --features siglip2")


def test_init_requires_a_source_or_classes(run_init):
    assert "--source" in run_init("--target frames")


def write_sidecars(image_template, sidecar_template, content_template):
    write_images(image_template)
    for name, content in zip(*map(fill_template, (sidecar_template, content_template)), strict=True):
        write_file(name, content)


def write_pages():
    for name in fill_template("s/{c}/{n}.tif"):
        page = Image.linear_gradient("L").resize((4, 4))
        page.save(write_file(name, b""), save_all=True, append_images=[page.rotate(90)])


def build_table(header, row, images="s/{n}.png", name="s.csv"):
    return lambda: (images and write_images(images), write_table(name, header, row))


def build_join(*tables):
    return lambda: (write_images("s/{n}.png"), [write_table(*table) for table in tables])


X = np.random.default_rng(0).normal(size=(12, 3))
VECTOR = "{n}.5 {k}.5 {half} 3 4"
# How to build the source, its path, and the flags that follow its error's advice.
ADVICE_CASES = {
    "two levels": (lambda: write_images("s/cam{half}/{c}/{n}.png"), "s", "--class-level 2"),
    "labels in file names": (lambda: write_images("s/{c}.{n}.png"), "s", "--pattern '{label}.{n}.png'"),
    "one class": (
        lambda: (write_images("s/bar/{n}.png"), write_file("c.txt", "cross\nring")),
        "s",
        "--classes c.txt",
    ),
    "several pages": (write_pages, "s", "--page 1"),
    "table elsewhere": (
        build_table("file,label", "{n}.png,{c}", name="a/b.csv"),
        "s",
        "--label-file a/b.csv",
    ),
    "table or directories": (
        build_table("file,animal", "d{half}/{n}.png,{c}", "s/d{half}/{n}.png", "s/t.csv"),
        "s",
        "--label-column animal",
    ),
    "directories or table": (
        build_table("file,site", "{c}/{n}.png,x{half}", "s/{c}/{n}.png", "s/t.csv"),
        "s",
        "--class-level 1",
    ),
    "broken table": (
        build_table("file,x", '{c}/{n}.png,"a', "s/{c}/{n}.png", "s/t.csv"),
        "s",
        "--class-level 1",
    ),
    "conflicting tables": (
        build_join(("s/a.csv", "file,label", "{n}.png,{c}"), ("s/b.csv", "file,label", "{n}.png,x{half}")),
        "s",
        "--label-file a.csv",
    ),
    "shards with JSON": (
        lambda: write_sidecars("s/0000{half}/{n}.png", "s/0000{half}/{n}.json", '{{"kind": "{c}"}}'),
        "s",
        "--label-file '*.json' --label-column kind",
    ),
    "sidecars or directories": (
        lambda: write_sidecars("s/d{half}/{n}.png", "s/d{half}/{n}.txt", "{c}"),
        "s",
        "--label-file '*.txt'",
    ),
    "two label columns": (
        build_table("file,shape,tone", "s/{n}.png,{c},t{half}"),
        "s.csv",
        "--label-column shape",
    ),
    "two roots": (
        lambda: (write_images("p/{n}.png"), build_table("file,label", "{n}.png,{c}", "q/{n}.png")()),
        "s.csv",
        "--root p",
    ),
    "distant root": (build_table("file,label", "x{n}.png,{c}", "../far/x{n}.png"), "s.csv", "--root ../far"),
    "distant root, foreign paths": (
        build_table("file,label", "C:/me/x{n}.png,{c}", "../far/a/x{n}.png"),
        "s.csv",
        "--root ../far",
    ),
    "two image columns": (
        lambda: (write_images("m/{n}.png"), build_table("rgb,mask,label", "s/{n}.png,m/{n}.png,{c}")()),
        "s.csv",
        "--path-column rgb",
    ),
    "two suffixes": (
        lambda: (write_images("s/x{n}.jpg"), build_table("id,label", "x{n},{c}", "s/x{n}.png")()),
        "s.csv",
        "--path-column '{id}.jpg'",
    ),
    "two tables of labels": (
        build_join(
            ("s.csv", "image_id,file", "i{n},s/{n}.png"),
            ("a.csv", "image_id,label", "i{n},{c}"),
            ("b.csv", "image_id,label", "i{n},x{half}"),
        ),
        "s.csv",
        "--join-file a.csv",
    ),
    "directories or a joined table": (
        lambda: (
            build_table("image_id,file", "i{n},d{half}/{n}.png", "s/d{half}/{n}.png", "s/images.csv")(),
            write_table("s/notes.csv", "image_id,animal", "i{n},{c}"),
        ),
        "s",
        "--label-column animal",
    ),
    "unusual ids": (
        build_join(("s.csv", "serial,file", "i{n},s/{n}.png"), ("a.csv", "item,label", "i{n},{c}")),
        "s.csv --label-file a.csv",
        "--join-on serial item",
    ),
    "missing class": (
        lambda: write_file(
            "s.csv", build_table("file,label", "s/{n}.png,{c}")()[1].read_text() + "gone.png,star"
        ),
        "s.csv",
        "--no-label star",
    ),
    "box format": (
        build_table("file,label,bbox", "s/{n}.png,{c},1 1 2 2"),
        "s.csv",
        "--box-format xyxy",
    ),
    "not a number": (build_table("label,u,v", "{c},0.{n}1,{n}%", None), "s.csv", "--other-columns v"),
    "two vectors": (build_table("label,u,v", f"{{c}},{VECTOR},{VECTOR}", None), "s.csv", "--variable v"),
    "two matrices": (lambda: np.savez("s.npz", A=X, B=X, y=LABELS), "s.npz", "--variable B"),
    "two label arrays": (lambda: np.savez("s.npz", X=X, a=LABELS, b=LABELS), "s.npz", "--label-column a"),
    "matrix without labels": (
        lambda: (np.save("s.npy", X), np.save("a.npy", LABELS)),
        "s.npy",
        "--label-file a.npy",
    ),
}


@pytest.mark.parametrize(("build", "source", "flags"), ADVICE_CASES.values(), ids=ADVICE_CASES)
def test_init_succeeds_with_the_flags_that_its_error_advises(run_init, build, source, flags):
    build()
    has_features = bool(re.search("--(variable|other-columns)", flags)) or ".np" in source
    np.save("new.npy", np.ones((2, 3 if ".np" in source else 5 if "variable" in flags else 1)))
    command = f"--source {source} --target {'new.npy' if has_features else 'frames'}"
    error = run_init(command)
    assert not Path("domainpath.yaml").exists()
    assert all(flag in error for flag in re.findall(r"--[\w-]+", flags)), error
    assert f"3 classes ({', '.join(CLASSES)})" in run_init(f"{command} {flags}")
    domain = read_config().datasets["data"]["s"]
    content = (read_domain if has_features else list_domain)(Path(domain.path), domain)
    assert set(content.table["label"]) - {""} == ({"bar"} if "--classes" in flags else set(CLASSES))


@pytest.mark.parametrize(
    ("source", "target", "flags"),
    [
        ("label,u\na,0.5\nA,1.5", "u\n0.1", "--exact-labels yes"),
        ("label,u\na,0.5\nb,1.5", "label,u\nx,0.1\ny,0.2", "--target-labelled no"),
        ("a,0.5,0.7\nb,1.5,0.1", "0.3,0.1,0.5\n0.7,0.2,0.1", "--target-other-columns 3"),
        ("a,0.5,0.7,2\nb,1.5,0.1,1", "400,410,420\n900.5,30.5,1.5\n80.5,20.5,90.5", "--target-header yes"),
    ],
)
def test_init_succeeds_with_the_flags_advised_for_a_pair_of_tables(run_init, source, target, flags):
    write_file("s.csv", source), write_file("t.csv", target)
    command = "--source s.csv --target t.csv" + " --label-column 1" * source.startswith("a")
    assert flags.split()[0] in run_init(command)
    assert "Wrote domainpath.yaml" in run_init(f"{command} {flags}")
