"""Helpers for all benchmarks: timing, the data directory, environments for peers, and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(os.environ.get("DOMAINPATH_DATA", "data")).resolve()
PEERS_DIRECTORY = Path(__file__).resolve().parent.parent / ".peers"


def measure_min_time(function: Callable[[], object], repeats: int = 5) -> float:
    """Return the minimum wall-clock seconds of ``repeats`` calls, after one warm-up call."""
    function()
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def get_peer_interpreter(name: str, requirements: list[str], python: str | None = None) -> Path:
    """Return the interpreter of a peer's own environment, which is created on first use.

    ``python`` is a version for micromamba to install; by default the environment uses this interpreter.
    """
    directory = PEERS_DIRECTORY / name
    interpreter, marker = directory / "bin" / "python", directory / "installed"
    if not marker.exists():
        venv_command = [sys.executable, "-m", "venv", directory]
        conda_command = [
            "micromamba",
            "create",
            "-qyp",
            directory,
            "-c",
            "conda-forge",
            f"python={python}",
            "pip",
        ]
        subprocess.run(conda_command if python else venv_command, check=True)
        subprocess.run([interpreter, "-m", "pip", "install", "-q", *requirements], check=True)
        marker.touch()
    return interpreter


def print_table(title: str, rows: list[dict[str, object]]) -> None:
    """Print a Markdown table whose columns are the keys of the first row."""
    print(f"\n### {title}\n\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
    for row in rows:
        cells = (f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
