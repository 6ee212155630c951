"""A change of code or of a library renames only the cache files that depend on it."""

import shutil

import pytest
from projects import (
    SURF,
    create_shop_project,
    list_planned_jobs,
)

from domainpath.workflow import digests


@pytest.fixture
def find_renamed_directories(tmp_path_factory, monkeypatch):
    """Return a function that patches ``digests`` and lists the cache directories with renamed outputs."""
    directory = tmp_path_factory.mktemp("project")
    config = create_shop_project(directory, features=SURF, methods=["sidl"], trials=2, source_labels=6)

    def list_outputs():
        digests.hash_code.cache_clear()
        digests._read_source_file.cache_clear()
        return {job.output for job in list_planned_jobs(directory, config)}

    def list_renamed_directories(name, value):
        before = list_outputs()
        with monkeypatch.context() as changed:
            changed.setattr(digests, name, value)
            after = list_outputs()
        list_outputs()
        return {path.split("/")[2] for path in after - before} - {"figures", "scores", "qds"}

    return list_renamed_directories


FITS = {"dictionaries", "paths", "classifiers"}


@pytest.mark.parametrize(
    ("module", "renamed", "unchanged"),
    [
        ("solvers/sparse/path.py", {"paths", "classifiers"}, {"samples", "extracts", "features", "splits"}),
        ("solvers/sparse/ksvd.py", FITS, {"samples", "extracts", "features", "splits"}),
        ("features/kmeans.py", FITS | {"codebooks", "features", "splits"}, {"samples"}),
        ("io/images.py", FITS | {"extracts"}, set()),
        ("methods/sgf.py", set(), FITS | {"extracts", "splits"}),
        ("report/page.py", set(), FITS | {"extracts", "splits"}),
        ("io/hdf5.py", set(), FITS | {"extracts", "splits"}),
    ],
)
def test_code_edit_renames_only_dependent_outputs(
    tmp_path, find_renamed_directories, module, renamed, unchanged
):
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(digests.SOURCE_DIRECTORY / "domainpath", tmp_path / "domainpath", ignore=ignore)
    (copy / module).write_text((copy / module).read_text() + "EDITED = 1\n")
    directories = find_renamed_directories("SOURCE_DIRECTORY", tmp_path)
    assert renamed <= directories and not unchanged & directories


@pytest.mark.parametrize(("library", "reruns"), [("numba", True), ("pillow", True), ("matplotlib", False)])
def test_library_upgrade_renames_only_dependent_outputs(find_renamed_directories, library, reruns):
    real = digests.get_version
    directories = find_renamed_directories(
        "get_version", lambda name: "new" if name == library else real(name)
    )
    assert ({"extracts", "classifiers"} <= directories) if reruns else not directories


def test_code_digest_covers_string_literals_and_named_data_files(tmp_path):
    def hash_version(name, source, weights):
        (tmp_path / name).mkdir()
        (tmp_path / name / "module.py").write_text(source)
        (tmp_path / name / "weights.json").write_text(weights)
        return digests.hash_code(tmp_path / name / "module.py")

    source = 'f("mean of rows", "weights.json")'
    original = hash_version("original", source, "[1]")
    assert original == hash_version("copy", source, "[1]")
    assert original != hash_version("literal", source.replace("mean", "max"), "[1]")
    assert original != hash_version("data", source, "[2]")
