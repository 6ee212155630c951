"""Runs the workflow and reads how long its jobs duration. As a script, prints a directory's time by rule."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from timing import print_table


def run_workflow(directory: Path, config: dict, *options: str, cores: int = 2) -> float:
    """Run a config in ``directory``, and return the wall-clock seconds."""
    (directory / "domainpath.yaml").write_text(json.dumps(config))
    command = [Path(sys.executable).with_name("domainpath"), "run", *options, "--cores", str(cores)]
    start = time.perf_counter()
    completed = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if completed.returncode:
        raise SystemExit(completed.stderr)
    return time.perf_counter() - start


def read_job_durations(directory: Path) -> dict[str, list[float]]:
    """Return each job's seconds by rule, from Snakemake's metadata, which has a record for each output."""
    jobs = {}
    for path in (directory / ".snakemake" / "metadata").rglob("*"):
        if path.is_file():
            record = json.loads(path.read_text())
            rule = record["rule"]
            jobs[rule, record["job_hash"]] = max(
                record["endtime"] - record["starttime"], jobs.get((rule, record["job_hash"]), 0)
            )
    seconds = defaultdict(list)
    for (rule, _), duration in jobs.items():
        seconds[rule].append(duration)
    return seconds


if __name__ == "__main__":
    by_rule = sorted(read_job_durations(Path(sys.argv[1])).items(), key=lambda entry: -sum(entry[1]))
    print_table(
        "Time by rule",
        [{"rule": r, "jobs": len(s), "total, s": sum(s), "slowest, s": max(s)} for r, s in by_rule],
    )
