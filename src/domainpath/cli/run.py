"""Starts the workflow."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from domainpath.cli.caches import ensure_cache_directory
from domainpath.errors import InputError
from domainpath.workflow.config_file import check_config_file
from domainpath.workflow.home import DEFAULT_CONFIG_PATH, HOME

HELP = f"""\
usage: domainpath run [TARGET ...] [OPTION ...]

Runs the workflow on {DEFAULT_CONFIG_PATH}, or else the demo. Only what has changed is computed.

targets (by default, all that the config asks for):
  a file below results/    only what that file needs
  predictions, models, tables, pages
  samples, extracts, codebooks, features, splits, dictionaries, paths, metrics,
  classifiers, scores, qds_matrices, figures
  prune                    remove the intermediates that the config does not need

options:
  --configfile FILE ...    another config; later files override earlier ones
  --config KEY=VALUE ...   single settings, as in 'methods={{sidl: {{ridge: 1500}}}}'
  --cores N                by default all
  --workflow-profile slurm run on a cluster
  -n                       show what would run, and write nothing
  --unlock                 once, after a run was killed

Every other option goes to Snakemake too: see snakemake --help."""


def resolve_profile(name: str | None) -> str:
    """Return the absolute path of a workflow profile.

    Snakemake would take any directory called ``name`` in the working directory for the profile, and would
    silently run without one if it found none.

    Parameters
    ----------
    name : str or None
        A path, or a name below the project's or the workflow's ``profiles/``; None for the default.

    Returns
    -------
    str
        "none", which disables profiles, is returned as it is.

    Raises
    ------
    InputError
        If there is no such profile.
    """
    if name == "none":
        return name
    candidates = [Path(directory, "profiles", name or "default") for directory in (".", HOME)]
    for path in [Path(name), *candidates] if name else candidates:
        is_file = path.is_file() and path.suffix in (".yaml", ".yml")
        if is_file or any(file for stem in ("config", "profile") for file in path.glob(f"{stem}*.yaml")):
            return str(path.absolute())
    names = ", ".join(sorted(path.name for path in (HOME / "profiles").iterdir()))
    raise InputError(
        f"unknown workflow profile '{name}'; choose from {names}, or give a directory with a config.yaml"
    )


def main(arguments: list[str]) -> int:
    """Replace this process with Snakemake.

    Parameters
    ----------
    arguments : list of str
        Snakemake's arguments. Defaults are added for the profile, the cores and the config file.

    Returns
    -------
    int
        The exit status. On POSIX, the call returns only for ``--help``.

    Raises
    ------
    InputError
        If the profile is unknown, or a config file is invalid.
    """
    if {"-h", "--help"} & set(arguments):
        print(HELP)
        return 0
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+")
    parser.add_argument("--cores", "-c", "--jobs", "-j", "--profile", nargs="?", const="")
    parser.add_argument("--workflow-profile")
    options = parser.parse_known_args(arguments)[0]
    defaults = ["--workflow-profile", resolve_profile(options.workflow_profile)]
    if options.cores is None and options.workflow_profile in (None, "default", "none"):
        defaults += ["--cores", "all"]
    if not options.configfile and DEFAULT_CONFIG_PATH.exists():
        options.configfile = [str(DEFAULT_CONFIG_PATH)]
        defaults += ["--configfile", str(DEFAULT_CONFIG_PATH)]
    elif not options.configfile:
        print(f"There is no {DEFAULT_CONFIG_PATH} here, so the demo's config applies.", file=sys.stderr)
    for path in options.configfile or ():
        check_config_file(path)
    ensure_cache_directory()
    # The defaults follow the user's options: the last profile counts, and --configfile takes many values.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    command += [*arguments[:end], *defaults, *arguments[end:]]
    if os.name == "posix":
        os.execv(command[0], command)  # so that signals reach Snakemake
    return subprocess.call(command)
