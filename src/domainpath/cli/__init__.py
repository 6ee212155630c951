"""The commands. Each is a module here with ``add_arguments`` and ``main``, imported only when called."""

import argparse
import os
import sys
from importlib import import_module

from domainpath import __version__
from domainpath.errors import InputError

COMMANDS = {
    "init": "write a config for your own directories, manifests or feature files",
    "run": "run the workflow on domainpath.yaml, or else the demo",
    "review": "check, correct and audit a finished run's labels in the browser",
    "export": "write the labels as class directories, for Label Studio or as COCO, or the model as ONNX",
    "predict": "label new samples with a saved model",
}


def _run_command(argv: list[str]) -> int:
    if argv[:1] == ["run"]:  # its arguments are Snakemake's
        return import_module("domainpath.cli.run").main(argv[1:])
    parser = argparse.ArgumentParser(
        prog="domainpath", description="Label one domain's images with another's labels."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, description in COMMANDS.items():
        command = commands.add_parser(
            name, help=description, description=f"{description[0].upper()}{description[1:]}."
        )
        if argv[:1] == [name]:
            module = import_module(f"domainpath.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(command=module.main)
    arguments = parser.parse_args(argv)
    return arguments.command(arguments)


def main() -> int:
    try:
        return _run_command(sys.argv[1:])
    except BrokenPipeError:  # the reader, such as head, closed the pipe
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        return 0
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
