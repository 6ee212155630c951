"""Opens the review app on a completed run."""

import argparse
from contextlib import suppress

from domainpath.errors import InputError
from domainpath.review.runs import add_run_arguments, select_runs
from domainpath.review.server import serve_app


def _parse_port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text} is not an integer between 0 and 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Define the arguments of ``domainpath review``.

    Parameters
    ----------
    parser : ArgumentParser
        The subcommand's parser.
    """
    add_run_arguments(parser)
    parser.add_argument("--port", type=_parse_port, default=0, help="on 127.0.0.1; by default any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def main(arguments: argparse.Namespace) -> int:
    """Serve the review app for the selected runs, until interrupted.

    Parameters
    ----------
    arguments : Namespace
        As ``add_arguments`` defines them.

    Returns
    -------
    int
        The exit status, 0.

    Raises
    ------
    InputError
        If no selected run's target sets ``reviewed``, or the port cannot be opened.
    """
    runs = select_runs(arguments)
    reviewable_runs = [completed for completed in runs if completed.run.target.domain.reviewed]
    if not reviewable_runs:
        target = runs[0].run.target
        raise InputError(
            f"The domain {target.name} names no table for your decisions. Give it the key 'reviewed' in the "
            f"config, as in {{path: {target.domain.path}, reviewed: reviewed.csv}}, then: domainpath run"
        )
    with suppress(KeyboardInterrupt):
        serve_app(reviewable_runs, arguments.port, not arguments.no_browser)
    return 0
