"""Preserves the result files that the current config no longer produces."""

import itertools
import os
import shutil
from pathlib import Path

from domainpath.errors import InputError
from domainpath.study import Study
from domainpath.workflow.manifest import Manifest, read_stored_manifest


def check_first_run(outputs: list[str]) -> None:
    """Check that a project's first run would not replace a file of the user's.

    Parameters
    ----------
    outputs : list of str
        The planned result files.

    Raises
    ------
    InputError
        If one exists, and ``results`` has no cache, log or manifest.
    """
    results = Path("results")
    if not (
        (results / "cache").exists() or (results / "logs").exists() or any(results.glob("*/manifest.json"))
    ):
        for path in filter(os.path.lexists, outputs):
            raise InputError(
                f"A run would replace {path}, which no run wrote. Move it, or run in another directory."
            )


def _make_archive_path(path: Path, directory: Path) -> Path:
    """Return an unused path for a result file below ``directory/outdated``, and create its parent."""
    first = directory / "outdated" / path.relative_to(directory)
    first.parent.mkdir(parents=True, exist_ok=True)
    candidates = itertools.chain([first], (first.with_stem(f"{first.stem}.{n}") for n in itertools.count(2)))
    return next(candidate for candidate in candidates if not candidate.exists())


def archive_outdated_files(manifest: Manifest) -> None:
    """Move the predictions and tables that only the previous manifest lists to ``outdated/``.

    Models stay where programs load them from. Without a previous manifest, the origin of the existing
    result files is unknown, so each is copied there before the run replaces it.

    Parameters
    ----------
    manifest : Manifest
        The new one, before it is saved.
    """
    directory, previous = Path("results", manifest.experiment), read_stored_manifest(manifest.experiment)
    if previous is None:
        for path in filter(Path.is_file, map(Path, manifest.digests)):
            shutil.copy2(path, _make_archive_path(path, directory))
        return
    for path in map(Path, previous.digests.keys() - manifest.digests.keys()):
        # A manifest in a copied or renamed directory lists the files of its original.
        if path.is_relative_to(directory) and path.is_file() and path.suffix != ".h5":
            path.rename(_make_archive_path(path, directory))


def list_contents(study: Study) -> list[tuple[str, str]]:
    """List the rows of an experiment's ``contents.csv``.

    Parameters
    ----------
    study : Study

    Returns
    -------
    list of (str, str)
        Each file's path relative to the experiment's directory, and "current" or "outdated".
    """
    directory, current = Path("results", study.name), list(map(Path, study.list_result_files()))
    outdated = {*directory.glob("models/*/*/*.h5"), *directory.glob("outdated/**/*.*")} - set(current)
    states = dict.fromkeys(current, "current") | dict.fromkeys(
        sorted(filter(Path.is_file, outdated)), "outdated"
    )
    return [(path.relative_to(directory).as_posix(), state) for path, state in states.items()]
