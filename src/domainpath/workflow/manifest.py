"""An experiment's ``manifest.json``: the config and the files from which its results were computed."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from domainpath.errors import InputError
from domainpath.io.hdf5 import write_atomically
from domainpath.workflow.config_file import list_defined_experiments


@dataclass(kw_only=True)
class Manifest:
    """What a run records about one experiment.

    Attributes
    ----------
    config_files
        The run's config files, relative to the project directory.
    defining_file
        The one of them that defines the experiment, or "".
    config
        The effective config of this experiment, including ``--config``.
    domain_paths, reviewed_tables
        By domain name: its configured path, and its reviewed table if that existed.
    digests
        By result file: the digest of its settings, code and inputs.
    cache_files
        By prediction table: the target's samples and features, the splits, the classifier and the shift.
    """

    experiment: str
    config_files: list[str]
    defining_file: str
    config: dict[str, Any]
    domain_paths: dict[str, str]
    reviewed_tables: dict[str, str]
    digests: dict[str, str] = field(default_factory=dict)
    cache_files: dict[str, dict[str, str]] = field(default_factory=dict)

    def save(self) -> None:
        with write_atomically(get_manifest_path(self.experiment)) as temporary:
            temporary.write_text(json.dumps(asdict(self), indent=1))


def get_manifest_path(experiment: str) -> str:
    """Return the path of an experiment's manifest.

    Parameters
    ----------
    experiment : str
        Its name, or a wildcard.

    Returns
    -------
    str
        Relative to the project directory.
    """
    return f"results/{experiment}/manifest.json"


def read_stored_manifest(experiment: str) -> Manifest | None:
    """Read the manifest of an experiment's last run.

    Parameters
    ----------
    experiment : str

    Returns
    -------
    Manifest or None
        None if it is missing or unreadable.
    """
    try:
        return Manifest(**json.loads(Path(get_manifest_path(experiment)).read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def normalize_config_path(path: str | Path) -> str:
    """Return the form in which a manifest stores the path of a config file.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    str
        Relative to the working directory, with symbolic links resolved.
    """
    return os.path.relpath(os.path.realpath(path))


def _find_conflicting_config(planned: Manifest, stored: Manifest) -> str | None:
    """Return the name of the config that owns the stored results, if it is not the planned one."""
    name, shared = planned.experiment, stored.domain_paths.keys() & planned.domain_paths.keys()
    has_same_data = shared and all(stored.domain_paths[key] == planned.domain_paths[key] for key in shared)
    if stored.config_files != planned.config_files:
        if stored.defining_file != planned.defining_file and name in list_defined_experiments(
            stored.defining_file
        ):
            return stored.defining_file
        return None if has_same_data else " with ".join(stored.config_files) or "another config"
    if has_same_data:
        return None
    # The file was edited, unless it was renamed and a new config was written under its name.
    siblings = map(normalize_config_path, Path(planned.defining_file).parent.glob("*.y*ml"))
    return next(
        (
            path
            for path in siblings
            if path != planned.defining_file and name in list_defined_experiments(path)
        ),
        None,
    )


def check_ownership(planned: Manifest, stored: Manifest) -> None:
    """Check that a run would not replace the results of another config.

    Parameters
    ----------
    planned, stored : Manifest
        Of this run and of the last one, for the same experiment name.

    Raises
    ------
    InputError
        If another file still defines the stored experiment, or if both the files and the data differ.
    """
    if config := _find_conflicting_config(planned, stored):
        raise InputError(
            f"results/{planned.experiment} holds the experiment '{planned.experiment}' of {config}. Give "
            "this experiment another name, or move that directory away (or that file, if it is only a copy)."
        )


def check_reviewed_tables(configured_tables: dict[str, str], stored: Manifest) -> None:
    """Check that a run would not silently lose reviewed labels.

    Parameters
    ----------
    configured_tables : dict of str to str
        By domain name, the path that its ``reviewed`` key gives.
    stored : Manifest
        Of the last run.

    Raises
    ------
    InputError
        If a table does not exist, although the last run read one for its domain.
    """
    for domain, path in configured_tables.items():
        if domain in stored.reviewed_tables and not Path(path).expanduser().exists():
            raise InputError(
                f"{path} does not exist, but the last run used the reviewed labels of '{domain}' in "
                f"{stored.reviewed_tables[domain]}. Restore that file, or set 'reviewed' to its new path. To "
                f"discard those labels, create {path} with the single line: path,label"
            )
