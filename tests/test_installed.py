"""The workflow from an installed package, and under conda. These download packages."""

import os
import shutil

import pytest
from installs import UV, build_wheel, create_environment, run_checked
from projects import create_shop_project, read_csv_rows, read_result_tables, run_command

from domainpath.workflow.home import HOME

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_runs_the_demo_and_labels_directories(tmp_path, origin):
    package = build_wheel(tmp_path) if origin == "wheel" else f"git+file://{HOME}"
    domainpath = create_environment(tmp_path / "env", package) / "domainpath"
    run_checked(tmp_path / "demo", domainpath, "run", "--cores", 2)
    assert len(read_csv_rows(tmp_path / "demo/results/no_labels/scores.csv")) == 6

    job = tmp_path / "job"
    create_shop_project(job)
    run_checked(
        job, domainpath, "init", "--source", "catalog/", "--target", "frames/", "--features", "pixels"
    )
    run_checked(job, domainpath, "run", "--cores", 2)
    printed = run_checked(
        job, domainpath, "predict", "results/labels/models/catalog/frames/auto.h5", "frames"
    ).stdout
    assert printed == (job / "results/labels/predictions/catalog/frames/auto.csv").read_text()


@pytest.mark.parametrize(
    "platform", ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin"]
)
def test_pins_have_wheels_apart_from_two_of_snakemake(tmp_path, platform):
    run_checked(
        tmp_path,
        *(*UV, "pip", "compile", HOME / "pyproject.toml", "--constraint", HOME / "envs/requirements.txt"),
        *("--python-platform", platform, "--python-version", "3.14"),
        # Both are Snakemake's: the first is pure Python, and the second needs a C compiler.
        *("--only-binary", ":all:", "--no-binary", "connection-pool", "--no-binary", "immutables"),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
    )


@pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on the PATH")
def test_demo_gives_equal_tables_under_conda(tmp_path):
    for name, arguments in (("plain", ()), ("conda", ("--sdm", "conda"))):
        (tmp_path / name).mkdir()
        completed = run_command(tmp_path / name, "run", *arguments, "--cores", 2)
        assert completed.returncode == 0, completed.stderr[-4000:]
    assert "Activating conda environment" in next(tmp_path.glob("conda/.snakemake/log/*")).read_text()
    assert read_result_tables(tmp_path / "conda") == read_result_tables(tmp_path / "plain")
