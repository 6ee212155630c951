"""The demo through a real slurmctld and slurmd. See with_slurm.sh for what that needs."""

from pathlib import Path

import pytest
from installs import build_wheel, create_environment, run_checked
from projects import read_result_tables, run_command

from domainpath.workflow.home import HOME

pytestmark = pytest.mark.cluster

# This SLURM keeps no accounts for sacct to ask, and its jobs take seconds.
FAST_POLLING_OPTIONS = [
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
]


@pytest.fixture(scope="module")
def local_tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("local")
    assert run_command(directory, "run", "--cores", 2).returncode == 0
    return read_result_tables(directory)


@pytest.mark.parametrize("origin", ["checkout", "wheel"])
def test_demo_on_slurm_matches_local_run(tmp_path, local_tables, origin):
    # The executor calls scontrol on every Snakemake command, so it gets an environment of its own.
    if origin == "checkout":
        arguments = [
            create_environment(tmp_path / "env", "-e", f"{HOME}[slurm]") / "snakemake",
            "-s",
            HOME / "Snakefile",
        ]
    else:
        arguments = [
            create_environment(tmp_path / "env", f"{build_wheel(tmp_path)}[slurm]") / "domainpath",
            "run",
        ]
    script = Path(__file__).with_name("with_slurm.sh")
    run_checked(
        tmp_path / "run",
        script,
        *arguments,
        "--workflow-profile",
        "slurm",
        *FAST_POLLING_OPTIONS,
        timeout=1500,
    )
    assert (tmp_path / "run/slurm_jobs.txt").read_text().count("JobState=COMPLETED") > 20
    assert read_result_tables(tmp_path / "run") == local_tables
