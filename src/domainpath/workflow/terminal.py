"""Reduces Snakemake's terminal output to a progress bar and failures. Its log file stays complete."""

import logging
import sys

from tqdm import tqdm


class ProgressFilter(logging.Filter):
    def __init__(self, is_remote: bool) -> None:
        super().__init__()
        self.is_remote = is_remote
        # In a redirected stream, each update adds a line.
        interval = 0.2 if sys.stderr.isatty() else 30
        self.bar = tqdm(desc="jobs", unit="job", mininterval=interval, delay=1, leave=False, miniters=1)

    def filter(self, record: logging.LogRecord) -> bool:
        event = str(getattr(record, "event", ""))
        if event == "progress":
            self.bar.total = record.__dict__["total"]
            self.bar.update(record.__dict__["done"] - self.bar.n)
        elif event == "job_error" and not self.is_remote:  # a local job prints its own error
            logs = ", ".join(record.__dict__.get("log", ()))
            self.bar.write(f"A job of the rule {record.__dict__['rule_name']} failed. {logs}", sys.stderr)
            return False
        repeats_failure = "CalledProcessError" in str(record.msg) and not self.is_remote
        return record.levelno >= logging.WARNING and not repeats_failure


def show_progress(logger: logging.Logger, is_remote: bool) -> None:
    """Install a ``ProgressFilter`` on the terminal handler, unless the run is verbose.

    Parameters
    ----------
    logger : Logger
        Snakemake's.
    is_remote : bool
        Whether jobs run on a cluster. They then cannot print their own errors, so Snakemake's are kept.
    """
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler" and not logger.isEnabledFor(logging.DEBUG):
            handler.addFilter(ProgressFilter(is_remote))


def print_summary(logger: logging.Logger, lines: list[str]) -> None:
    """Close the progress bar, and print to stdout.

    Parameters
    ----------
    logger : Logger
        As given to ``show_progress``.
    lines : list of str
    """
    for handler in logger.handlers:
        for progress in handler.filters:
            if isinstance(progress, ProgressFilter):
                progress.bar.close()
    print(*lines, sep="\n")
