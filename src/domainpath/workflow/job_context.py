"""The context of every script: it logs warnings and errors, and writes the job's output."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from domainpath.errors import InputError, RetryableError
from domainpath.io import hdf5
from domainpath.io.file_hashes import hash_files
from domainpath.workflow.integrity import reset_verification

# The environment variable that holds sys.prefix of the Snakemake process.
HOST_PREFIX_VARIABLE = "DOMAINPATH_HOST_PREFIX"


def check_unchanged(planned_hashes: Mapping[str, str]) -> None:
    """Check that files still have the contents that the output's digest covers.

    Parameters
    ----------
    planned_hashes : mapping of str to str
        By path, the hash at planning time.

    Raises
    ------
    RetryableError
        If a file has changed or is missing.
    """
    for path, file_hash in zip(planned_hashes, hash_files(list(planned_hashes)), strict=True):
        if file_hash != planned_hashes[path]:
            raise RetryableError(f"{path} changed during the run. Run again.")


def remove_host_packages() -> None:
    """In a conda job, remove the site-packages of Snakemake's interpreter, which Snakemake appends.

    Otherwise ``find_spec`` finds optional packages, such as torch, that were built for another interpreter.
    """
    if os.environ.get(HOST_PREFIX_VARIABLE, sys.prefix) != sys.prefix:
        sys.path[:] = [
            entry
            for entry in sys.path
            if not entry.endswith(("site-packages", "dist-packages"))
            or Path(entry).is_relative_to(sys.prefix)
        ]


class JobContext:
    """A running job. Its ``warnings`` are stored with its output, from where the page shows them."""

    def __init__(self, snakemake: Any) -> None:
        self.job, self.log_path, self.output = snakemake.params.get("job"), snakemake.log[0], snakemake.output
        self.title = f"{snakemake.rule} {self.job.title if self.job else ''}".strip()
        self.warnings: list[str] = []

    def print_message(self, text: str) -> None:
        """Print to stderr and, unless the disk is full, to the job's log.

        Parameters
        ----------
        text : str
            Without the final newline.
        """
        print(text, file=sys.stderr)
        with suppress(OSError), open(self.log_path, "a", encoding="utf-8", errors="replace") as log:
            print(text, file=log)

    def add_warning(self, message: Warning | str, *_: Any) -> None:
        """Print and record a warning, unless it is a repeat.

        Parameters
        ----------
        message : Warning or str
            It is prefixed with the job's title.
        *_
            The other arguments of ``warnings.showwarning``, which are ignored.
        """
        if (text := f"{self.title}: {message}") not in self.warnings:
            self.warnings.append(text)
            self.print_message(f"Warning in {text}")

    def write_output(self, tree: Mapping[str, Any], **metadata: Any) -> None:
        """Write the job's cache file atomically, with its settings and warnings.

        Parameters
        ----------
        tree : mapping
            Nested dicts of arrays.
        **metadata
            JSON-serializable values for ``hdf5.read_metadata``.

        Raises
        ------
        RetryableError
            If one of the user's files changed since planning.
        """
        check_unchanged(self.job.user_files)
        hdf5.write_tree(self.output[0], tree, settings=self.job.settings, notes=self.warnings, **metadata)


@contextmanager
def open_job(snakemake: Any) -> Iterator[JobContext]:
    """Run a script's body, and log its warnings and errors.

    Parameters
    ----------
    snakemake : Snakemake
        The object that Snakemake defines for a script.

    Yields
    ------
    JobContext

    Raises
    ------
    SystemExit
        With status 1, for an exception in the body. An ``InputError`` of an optional job is recorded in its
        output instead.
    """
    remove_host_packages()
    context = JobContext(snakemake)
    with warnings.catch_warnings():
        warnings.showwarning = context.add_warning  # type: ignore[assignment]
        try:
            # This line also reserves a disk block for the error message of a full disk.
            Path(context.log_path).write_text(f"{context.title}\n", encoding="utf-8", errors="replace")
            yield context
        except (InputError, OSError) as error:
            if isinstance(error, RetryableError):
                reset_verification()
            elif isinstance(error, InputError) and context.job and context.job.optional:
                context.add_warning(f"impossible, and left out of the sweep: {error}")
                context.write_output({}, impossible=str(error))
                return
            context.print_message(f"Error in {context.title}: {error}")
            raise SystemExit(1) from None
        except Exception:
            context.print_message(traceback.format_exc())
            raise SystemExit(1) from None
