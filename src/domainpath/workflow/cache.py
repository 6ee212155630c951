"""The paths of the cache files. Each contains a digest of its job's settings, code and inputs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from domainpath.errors import InputError
from domainpath.io.file_hashes import hash_files
from domainpath.io.hdf5 import FORMAT_VERSION
from domainpath.workflow.digests import get_module_path, hash_code, hash_value
from domainpath.workflow.home import CACHE_DIRECTORY, HOME, STATE_DIRECTORY
from domainpath.workflow.jobs import Job

# The script that writes each subdirectory of the cache.
SCRIPTS = {
    "samples": "list_samples",
    "extracts": "extract_items",
    "codebooks": "learn_codebook",
    "features": "encode_features",
    "features_imported": "read_features",
    "features_pooled": "pool_sources",
    "splits": "draw_splits",
    "dictionaries": "fit_stage",
    "paths": "fit_stage",
    "metrics": "fit_stage",
    "classifiers": "fit_classifier",
    "scores": "score_predictions",
    "curves": "compute_learning_curves",
    "shifts": "measure_shift",
    "qds": "compute_qds_matrix",
    "figures": "draw_figures",
}


def _make_slug(name: str) -> str:
    """Return a form of ``name`` that is safe as a wildcard on a cluster; distinct names stay distinct."""
    slug = re.sub(r"[^A-Za-z0-9_]", "_", name)[:40]
    return slug if slug == name else f"{slug}_{hash_value(name)[:4]}"


def hash_script(script: str, modules: Iterable[str] = ()) -> str:
    """Hash the code that a rule's job runs, and the HDF5 format version.

    Parameters
    ----------
    script : str
        A file name in ``scripts/``, without its suffix. Its imports are followed.
    modules : iterable of str
        The dotted names of the modules that it reaches only through its job's objects.

    Returns
    -------
    str
    """
    paths = HOME / "scripts" / f"{script}.py", *map(get_module_path, sorted(set(modules)))
    return hash_value([hash_code(*paths), FORMAT_VERSION])


def get_memo_path(group: str | Path) -> Path:
    """Return the file that memoizes the hashes of a group of files.

    Parameters
    ----------
    group : str or Path
        Identifies the group, such as the root directory of a domain's images.

    Returns
    -------
    Path
        Below ``STATE_DIRECTORY``.
    """
    return STATE_DIRECTORY / "contents" / hash_value(str(group))


def hash_user_files(paths: Iterable[str | Path]) -> dict[str, str]:
    """Hash the contents of files that the config names, through their memos.

    Parameters
    ----------
    paths : iterable of str or Path

    Returns
    -------
    dict of str to str
        The hash by path, as in ``Job.user_files``.

    Raises
    ------
    InputError
        If a file is missing or cannot be opened.
    """
    hashes = {path: hash_files([path], get_memo_path(path))[0] for path in map(str, paths)}
    for path in (path for path, file_hash in hashes.items() if not file_hash):
        raise InputError(f"{path} {'cannot be opened' if Path(path).exists() else 'does not exist'}")
    return hashes


class Cache:
    """The planned jobs that write cache files, by the digest in their output's name."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}

    def add_job(
        self, directory: str, names: Iterable[str], job: Job, key: Any = None, modules: Iterable[str] = ()
    ) -> str:
        """Name a job's output, and register the job unless an identical one is registered.

        Parameters
        ----------
        directory : str
            A key of ``SCRIPTS``.
        names : iterable of str
            The components of the output's path below ``directory``.
        job : Job
            The digest covers its ``settings`` and the hashes of its ``user_files``.
        key : JSON-serializable, optional
            All other data that the result depends on; by default the job's ``inputs``.
        modules : iterable of str, optional
            The modules that the job runs and its script does not import.

        Returns
        -------
        str
            The output's path.
        """
        names, code = list(names), hash_script(SCRIPTS[directory], modules)
        data = [job.settings, list(job.user_files.values()), job.inputs if key is None else key]
        job.digest = hash_value([directory, names, code, data])
        suffix = "" if directory == "figures" else ".h5"
        job.output = f"{CACHE_DIRECTORY}/{directory}/{'/'.join(map(_make_slug, names))}-{job.digest}{suffix}"
        job.title = job.title or "/".join(names)
        self.jobs.setdefault(job.digest, job).optional &= job.optional
        return job.output

    def get_job(self, output: str) -> Any:
        """Return the job that writes a cache file.

        Parameters
        ----------
        output : str
            A path from ``add_job``. Only the digest in its name is read.

        Returns
        -------
        Job
            Of several identical jobs, the first that was added.
        """
        return self.jobs[Path(output).stem.rpartition("-")[2]]

    def list_outputs(self, *directories: str) -> list[str]:
        """List the planned cache files.

        Parameters
        ----------
        *directories : str
            Keys of ``SCRIPTS``, to list only those subdirectories; by default all.

        Returns
        -------
        list of str
        """
        outputs = (job.output for job in self.jobs.values())
        return [output for output in outputs if not directories or output.split("/")[2] in directories]
