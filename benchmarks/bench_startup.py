"""CPU time of a run of many small jobs: part of one experiment of config/papers.yaml, from an empty cache.

    python benchmarks/bench_startup.py [CHECKOUT ...]

Each further checkout, such as an earlier release, runs the same experiment in the same environment.
"""

import os
import resource
import sys
import tempfile
from pathlib import Path

import yaml
from timing import DATA, print_table
from workflow_runs import read_job_durations, run_workflow

ROOT = Path(__file__).resolve().parents[1]
EXPERIMENT, PAIR_COUNT = "ni_table3_gong", 2


def get_child_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_run(checkout: Path, pair_count: int, trials: int) -> dict[str, object]:
    config = yaml.safe_load((ROOT / "config/papers.yaml").read_text())
    experiment = config["experiments"][EXPERIMENT]
    experiment |= {"pairs": experiment["pairs"][:pair_count], "trials": trials, "published": None}
    config = {
        "data_dir": str(Path(DATA).resolve()),
        "methods": config["methods"],
        "experiments": {"e": experiment},
    }
    os.environ["PYTHONPATH"] = str(checkout.resolve() / "src")
    with tempfile.TemporaryDirectory() as directory:
        start = get_child_cpu_time()
        seconds = run_workflow(Path(directory), config, cores=1)
        job_count = sum(map(len, read_job_durations(Path(directory)).values()))
    return {
        "checkout": checkout.name,
        "jobs": job_count,
        "CPU, s": get_child_cpu_time() - start,
        "wall, s": seconds,
    }


def main() -> None:
    checkouts = [ROOT, *map(Path, sys.argv[1:])]
    for checkout in checkouts:
        measure_run(checkout, pair_count=1, trials=1)  # fills numba's cache
    print_table(
        f"{EXPERIMENT}, {PAIR_COUNT} pairs", [measure_run(each, PAIR_COUNT, 20) for each in checkouts]
    )


if __name__ == "__main__":
    main()
