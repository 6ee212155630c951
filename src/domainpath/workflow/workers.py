"""Runs the rules' scripts in reusable worker processes.

Snakemake starts an interpreter for each ``script:`` job, and most jobs here take less time than
importing scikit-learn and numba does. A worker imports them once and then runs one job after another.
Each job keeps its own output, log and exit status, so reruns are as exact as without workers.
"""

import atexit
import gc
import os
import runpy
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from domainpath.workflow.home import HOME

# The variables that Snakemake sets to a job's thread count.
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")]
WORKER_ENVIRONMENT = {
    **dict.fromkeys([*THREAD_VARIABLES, "VECLIB_MAXIMUM_THREADS"], "1"),
    # Lets glibc reuse the memory of numpy's temporaries instead of mapping new pages for each.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_idle_workers: list[subprocess.Popen[str]] = []


def run_script(path: str) -> int:
    """Run a script in this process, as ``__main__``.

    Parameters
    ----------
    path : str
        A script with Snakemake's preamble.

    Returns
    -------
    int
        0 for success, or 1 for an exception or a nonzero exit status.
    """
    search_path = list(sys.path)  # Snakemake's preamble extends it
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as exit_request:
        return 1 if exit_request.code else 0
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.path[:] = search_path
    return 0


def serve_requests() -> None:
    """Run each script that a line of stdin names and write its exit status to stdout, until end of file."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a job prints must not reach the reply pipe
    # The garbage collector would otherwise traverse the objects of all imported libraries repeatedly.
    gc.set_threshold(200_000)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for line in sys.stdin:
            status = run_script(line.rstrip("\n"))
            sys.stdout.flush()
            print(status, file=replies)
            gc.collect()
            gc.freeze()


def run_in_worker(path: str) -> int:
    """Run a script in an idle worker or a new one, and wait for it. It is thread-safe.

    Parameters
    ----------
    path : str
        As in ``run_script``.

    Returns
    -------
    int
        The script's exit status; nonzero too if the worker died.
    """
    try:
        worker = _idle_workers.pop()
    except IndexError:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        worker = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=os.environ | WORKER_ENVIRONMENT
        )
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        print(os.path.relpath(path), file=worker.stdin, flush=True)
    if reply := worker.stdout.readline():
        _idle_workers.append(worker)
        return int(reply)
    print(f"A job's process ended with status {worker.wait()}; it may be out of memory.", file=sys.stderr)
    return worker.returncode or 1


@atexit.register
def stop_workers() -> None:
    """Close the idle workers' input, and wait until they exit."""
    while _idle_workers:
        _idle_workers.pop().communicate()


def enable_workers() -> None:
    """Route this workflow's single-threaded scripts to workers, unless they need an environment or a GPU."""
    from snakemake.script import PythonScript

    default = PythonScript.execute_script
    if default.__module__ == __name__:
        return

    def execute_script(script: Any, path: str, edit: bool = False) -> None:
        is_own = script.is_local and Path(script.local_path).resolve().parent == (HOME / "scripts").resolve()
        needs_process = script.conda_env or script.container_img or script.env_modules or script.bench_record
        if not is_own or needs_process or script.threads > 1 or script.resources.get("gpu"):
            default(script, path, edit)
        elif status := run_in_worker(path):
            raise subprocess.CalledProcessError(status, script.local_path)

    PythonScript.execute_script = execute_script


if __name__ == "__main__":
    serve_requests()
