"""Runs a ``domainpath`` command in this process, which saves its start-up time."""

import warnings
from unittest.mock import patch

from domainpath.cli import main


def call_cli(*arguments):
    """Return the command's exit status."""
    with patch("sys.argv", ["domainpath", *map(str, arguments)]), warnings.catch_warnings():
        return main()
