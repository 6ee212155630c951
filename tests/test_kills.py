"""A run that is killed at any moment recovers as docs/cluster.md says."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from projects import create_shop_project, read_result_tables, run_command, run_snakemake

from domainpath.io import hdf5


@pytest.mark.slow
def test_killed_run_recovers_with_identical_results(tmp_path):
    surf = {"kind": "surf", "width": 64, "threshold": 100, "n_words": 20}
    config = create_shop_project(tmp_path, features=surf, methods=["sidl", "symm"], target_labels=2, trials=2)

    def read_results():
        models = {str(path): hdf5.read_tree(path) for path in tmp_path.glob("results/e/models/**/*.h5")}
        return (
            read_result_tables(tmp_path),
            repr(sorted(models.items())),
            (tmp_path / "results/index.html").read_text(),
        )

    def clear_project():
        for directory in ("results", ".snakemake"):
            shutil.rmtree(tmp_path / directory)

    run_snakemake(tmp_path, config)  # compiles
    clear_project()
    start = time.monotonic()
    run_snakemake(tmp_path, config)
    duration, expected, rng = time.monotonic() - start, read_results(), random.Random(0)
    for _ in range(20):
        clear_project()
        arguments = [Path(sys.executable).with_name("domainpath"), "run", "--cores", "2"]
        with subprocess.Popen(
            arguments, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True
        ) as run:
            time.sleep(rng.uniform(0.1, 0.95) * duration)
            os.killpg(run.pid, signal.SIGKILL)
        assert run_command(tmp_path, "run", "--unlock").returncode == 0
        run_snakemake(tmp_path, config)
        assert read_results() == expected
