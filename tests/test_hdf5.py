"""Files are whole or absent, and damage is noticed."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

from domainpath.errors import InputError
from domainpath.io import hdf5

TREE = {
    "a": {"x": np.arange(600.0).reshape(30, 20), "flag": np.array(True)},
    "names": np.array(["é,", ""]),
    "none": {},
}


def test_read_tree_returns_what_write_tree_wrote(tmp_path):
    blocks = [np.ones((3, 2), "f4"), np.zeros((0, 2), "f4"), np.zeros((1, 2), "f4")]
    hdf5.write_tree(tmp_path / "f.h5", {**TREE, "streamed": iter(blocks)}, settings={"k": [1, None]})
    np.testing.assert_equal(hdf5.read_tree(tmp_path / "f.h5"), {**TREE, "streamed": np.concatenate(blocks)})
    assert hdf5.read_metadata(tmp_path / "f.h5")["settings"] == {"k": [1, None]}


def test_read_tree_detects_damage_or_returns_the_original(tmp_path):
    path = tmp_path / "f.h5"
    hdf5.write_tree(path, TREE)
    whole, noticed = path.read_bytes(), 0
    flips = [whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :] for at in range(0, len(whole), 61)]
    for damaged in (b"", whole[: len(whole) // 2], *flips):
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(hdf5.read_tree(path), TREE)
        except InputError as error:
            assert str(path) in str(error) and "the next run rebuilds it" in str(error)
            noticed += 1
    assert noticed > len(flips) / 2


def test_write_tree_keeps_the_old_file_on_failure(tmp_path):
    def iter_failing_blocks():
        yield np.ones((2, 2))
        raise RuntimeError

    hdf5.write_tree(tmp_path / "f.h5", TREE)
    with pytest.raises(RuntimeError):
        hdf5.write_tree(tmp_path / "f.h5", {"x": iter_failing_blocks()})
    np.testing.assert_equal(hdf5.read_tree(tmp_path / "f.h5"), TREE)
    assert [path.name for path in tmp_path.iterdir()] == ["f.h5"]


def test_write_tree_leaves_no_file_on_a_full_disk(tmp_path):
    script = (
        "import numpy, resource; from domainpath.io import hdf5;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        "hdf5.write_tree('f.h5', {'x': numpy.ones(10**6)})"
    )
    completed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == 1 and "File too large" in completed.stderr
    assert list(tmp_path.iterdir()) == []


def test_read_tree_rejects_a_later_format(tmp_path):
    hdf5.write_tree(tmp_path / "f.h5", TREE)
    with h5py.File(tmp_path / "f.h5", "r+") as file:
        file.attrs["format_version"] = hdf5.FORMAT_VERSION + 1
    with pytest.raises(InputError, match="upgrade domainpath"):
        hdf5.read_tree(tmp_path / "f.h5")


def test_write_tree_names_the_file_wherever_the_disk_fills_up(tmp_path):
    script = """
import numpy, resource
from domainpath.io import hdf5
for limit in range(0, 30_000, 1000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        hdf5.write_tree("f.h5", {**{str(n): numpy.ones(300) for n in range(9)}, "x": iter([numpy.eye(99)])})
    except OSError as error:
        print(error)
"""
    completed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert completed.stdout.splitlines() == ["[Errno 27] File too large: 'f.h5'"] * 30
    assert not completed.stderr and list(tmp_path.iterdir()) == []
