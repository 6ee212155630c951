"""Listing and hashing the files of a directory."""

import os

import numpy as np
import pytest
from images import GREY, IMAGE

from domainpath.detection.loading import list_domain, list_prediction_inputs
from domainpath.io.domain import Domain
from domainpath.io.file_hashes import hash_files
from domainpath.io.images import (
    UnreadableImageError,
    open_image,
)


def test_list_prediction_inputs_identifies_images_without_a_suffix(tmp_path):
    for name, kind in (("scan", "PNG"), ("frame.001", "JPEG"), ("raw.dng", "TIFF")):
        IMAGE.save(tmp_path / name, kind)
    (tmp_path / "README").write_text("words")
    listing = list_prediction_inputs(tmp_path, Domain(path=""))
    assert listing.table["path"] == ["frame.001", "scan"] and listing.skipped_files == ["README", "raw.dng"]
    assert list_prediction_inputs(tmp_path / "scan", Domain(path="")).table["path"] == ["scan"]


def test_list_domain_skips_system_files_and_link_cycles(tmp_path):
    for name in (
        "mug/a, é.PNG",
        "mug/deep/b.jpg",
        "mug/._a.png",
        "mug/Thumbs.db",
        ".DS_Store",
        "notes.txt",
        "loose.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    os.symlink(tmp_path / "mug/deep", tmp_path / "pen")
    os.symlink(tmp_path, tmp_path / "mug/loop")
    listing = list_domain(tmp_path, Domain(path=""))
    assert listing.table == {
        "path": ["loose.png", "mug/a, é.PNG", "mug/deep/b.jpg", "pen/b.jpg"],
        "label": ["", "mug", "mug", "pen"],
    }
    assert listing.skipped_files == ["notes.txt"]


def test_list_domain_selects_by_the_columns_of_a_pattern(tmp_path):
    for name in ("7/c05_02.png", "7/c27_02.png", "7/c27_11.png", "8/c27_03.PNG", "8/portrait.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    where = {"pose": "c27", "light": "2..5"}
    listing = list_domain(tmp_path, Domain(path="", pattern="{label}/{pose}_{light}.png", where=where))
    table = listing.table
    assert table["path"] == ["7/c27_02.png", "8/c27_03.PNG"] and table["label"] == ["7", "8"]
    assert listing.skipped_files == ["8/portrait.png"]
    assert set(list_domain(tmp_path, Domain(path="", pattern="{day}/{name}.png")).table["label"]) == {""}


def test_list_domain_continues_past_a_link_to_itself(tmp_path):
    IMAGE.save(tmp_path / "a.png")
    for name in ("loop", "loop.png"):
        os.symlink(name, tmp_path / name)
    listing = list_domain(tmp_path, Domain(path=""))
    assert listing.table["path"] == ["a.png", "loop.png"] and listing.skipped_files == ["loop"]
    with pytest.raises(UnreadableImageError, match="no such file"):
        open_image(tmp_path / "loop.png")


def test_list_domain_escapes_names_that_are_not_utf8(tmp_path):
    directory = tmp_path / os.fsdecode(b"caf\xe9")
    directory.mkdir()
    IMAGE.save(directory / os.fsdecode(b"100%20\xff.png"))
    table = list_domain(tmp_path, Domain(path="")).table
    assert table == {"path": ["caf%E9/100%20%FF.png"], "label": ["caf%E9"]}
    path = tmp_path / table["path"][0]
    assert np.array_equal(open_image(path), GREY) and hash_files([str(path)]) != [""]


def test_hash_files_gives_empty_files_different_hashes(tmp_path):
    for name, content in (("a", b""), ("b", b""), ("c", b"x"), ("d", b"x")):
        (tmp_path / name).write_bytes(content)
    a, b, c, d, missing = hash_files([str(tmp_path / name) for name in "abcde"])
    assert a != b and c == d and missing == ""
