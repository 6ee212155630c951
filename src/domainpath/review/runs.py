"""Selects the completed runs that the commands ``review`` and ``export`` work on."""

import argparse
import shlex
import warnings
from pathlib import Path

from domainpath.errors import InputError
from domainpath.workflow.completed_run import CompletedRun, open_runs

SELECTORS = ("experiment", "source", "target")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that ``select_runs`` reads.

    Parameters
    ----------
    parser : ArgumentParser
        It gets ``--configfile``, and an option for each of ``SELECTORS``.
    """
    parser.add_argument("--configfile", type=Path, nargs="+", help="only runs of these config files")
    for selector in SELECTORS:
        parser.add_argument(f"--{selector}", metavar="NAME", help=f"only runs of this {selector}")


def _get_names(completed: CompletedRun) -> tuple[str, str, str]:
    return completed.experiment, *completed.run.pair


def format_title(completed: CompletedRun) -> str:
    """Format a run's name for the app's menu.

    Parameters
    ----------
    completed : CompletedRun

    Returns
    -------
    str
        ``<experiment>: <source> → <target>``.
    """
    return "{}: {} → {}".format(*_get_names(completed))


def format_run_options(runs: list[CompletedRun]) -> str:
    """Format the options that select each run, for the end of a message.

    Parameters
    ----------
    runs : list of CompletedRun

    Returns
    -------
    str
        An indented, shell-quoted line for each run, each preceded by a newline.
    """
    line = "\n  --experiment {} --source {} --target {}"
    return "".join(line.format(*map(shlex.quote, _get_names(completed))) for completed in runs)


def select_runs(arguments: argparse.Namespace) -> list[CompletedRun]:
    """Open the completed runs in the working directory that match the command's options.

    Parameters
    ----------
    arguments : Namespace
        From a parser with ``add_run_arguments``. An option that is None matches every run.

    Returns
    -------
    list of CompletedRun
        With each target's recommended source first.

    Raises
    ------
    InputError
        If none matches. The message lists the available runs.
    """
    # A fit's warnings concern the user's data, so the source line is omitted.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    runs = open_runs(arguments.configfile or [])
    requested = [getattr(arguments, selector) for selector in SELECTORS]
    selected = [
        completed
        for completed in runs
        if all(value in (None, name) for value, name in zip(requested, _get_names(completed), strict=True))
    ]
    if not selected:
        raise InputError(f"There is no such finished run. There are:{format_run_options(runs)}")
    return selected
