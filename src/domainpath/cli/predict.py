"""Labels new samples with a saved model."""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from domainpath.errors import InputError
from domainpath.io.tables import write_rows
from domainpath.model import Batch, DriftSampler, Model, load_model
from domainpath.predictions import HEADER

DRIFT_EXIT_STATUS = 3


def _list_top_classes(model: Model, batch: Batch, count: int) -> list[list[object]]:
    """Return, for each sample, its ``count`` most probable classes, each followed by its probability."""
    rows: list[list[object]] = []
    for probabilities in model.compute_batch_probabilities(batch):
        columns = np.argsort(-probabilities, kind="stable")[:count]
        pairs = zip(model.classes[columns].tolist(), probabilities[columns].round(4).tolist(), strict=True)
        has_features = not np.isnan(probabilities[0])
        rows.append([cell if has_features else "" for pair in pairs for cell in pair])
    return rows


def main(arguments: argparse.Namespace) -> int:
    """Write a CSV table of predictions to stdout, and skipped samples and drift to stderr.

    Parameters
    ----------
    arguments : Namespace
        As ``add_arguments`` defines them.

    Returns
    -------
    int
        The exit status: ``DRIFT_EXIT_STATUS`` for a drift alarm under ``--fail-on-drift``, or else 0.

    Raises
    ------
    InputError
        If the model or an input is invalid, or no sample can be read.
    """
    warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)  # type: ignore[assignment]
    model = load_model(arguments.model, weights=arguments.weights, fps=arguments.fps)
    inputs = arguments.inputs if arguments.inputs[1:] else arguments.inputs[0]
    top_k, sampler = min(arguments.top_k, len(model.classes)), DriftSampler()
    rows: list[tuple[object, ...]] = []
    counts = Counter[str]()
    for batch in model.read_batches(inputs, arguments.threads and max(arguments.threads, 1)):
        sampler.add_batch(batch)
        top_classes = _list_top_classes(model, batch, top_k) if top_k else [[]] * len(batch.paths)
        for row, cells in zip(model.label_batch(batch, arguments.min_confidence), top_classes, strict=True):
            rows.append((*row[: len(HEADER)], *cells))
            counts[row.status] += 1
            if row.status == "unreadable":
                print(f"Skipped {row.path}: {row.problem}", file=sys.stderr)

    top_header = [f"{name}_{rank}" for rank in range(1, top_k + 1) for name in ("class", "probability")]
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    write_rows(sys.stdout, (*HEADER, *top_header), rows)
    if counts["unreadable"] == len(rows):
        raise InputError(f"None of the {len(rows)} images could be read.")
    for status, reason in (("unknown", "fit no class"), ("blank", "are blank")):
        if counts[status]:
            print(f"{counts[status]} of {len(rows)} samples {reason}, and have no label.", file=sys.stderr)
    drift = sampler.check_drift(model)
    if drift.alarm or (arguments.fail_on_drift and not drift.tested):
        print(drift.message, file=sys.stderr)
    return DRIFT_EXIT_STATUS if drift.alarm and arguments.fail_on_drift else 0


def _parse_fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Define the arguments of ``domainpath predict``.

    Parameters
    ----------
    parser : ArgumentParser
        The subcommand's parser.
    """
    parser.add_argument("model", type=Path, help="a file from results/<experiment>/models")
    parser.add_argument(
        "inputs", type=Path, nargs="+", help="images, videos, directories, manifests or feature files"
    )
    parser.add_argument("--min-confidence", type=_parse_fraction, help="give no label below this confidence")
    parser.add_argument(
        "--top-k",
        type=_parse_count,
        default=0,
        metavar="K",
        help="add the K most probable classes and their probabilities",
    )
    parser.add_argument(
        "--fps", type=float, help="frames sampled per second of video; by default the target's rate"
    )
    parser.add_argument(
        "--weights", type=Path, metavar="DIRECTORY", help="the network's files, for use without a download"
    )
    parser.add_argument("--threads", type=int, help="for feature extraction; by default one per core")
    parser.add_argument(
        "--fail-on-drift",
        action="store_true",
        help=f"after printing the labels, exit with {DRIFT_EXIT_STATUS} if the samples are unlike the target",
    )
