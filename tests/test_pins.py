"""The lists of dependencies agree, and the package works where nothing can be written."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import domainpath
from domainpath.workflow.home import HOME


def parse_requirements(lines):
    requirements = (Requirement(line) for line in lines if not line.startswith("#"))
    return {canonicalize_name(each.name): each.specifier for each in requirements}


def test_every_dependency_has_a_lower_bound_and_one_pin():
    declared = parse_requirements(
        tomllib.loads((HOME / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    pins = parse_requirements((HOME / "envs/requirements.txt").read_text().splitlines())
    for name, specifier in declared.items():
        assert ">=" in str(specifier) and str(pins[name]).removeprefix("==") in specifier, name
    for_jobs = parse_requirements(
        yaml.safe_load((HOME / "envs/domainpath.yaml").read_text())["dependencies"][-1]["pip"]
    )
    assert for_jobs == {name: pins[name] for name in declared.keys() - {"snakemake", "flask", "waitress"}}


def test_snakemake_starts_without_a_home(tmp_path):
    (tmp_path / "home").touch()
    (tmp_path / "Snakefile").write_text("rule a:\n    output: touch('made')\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    program = (
        "from domainpath.cli.caches import ensure_cache_directory; ensure_cache_directory()\n"
        "from snakemake.cli import main; main(['--cores', '1'])"
    )
    env |= {"HOME": str(tmp_path / "home")}
    completed = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (tmp_path / "made").exists(), completed.stderr


def test_jit_compiles_in_a_read_only_install_without_a_home(tmp_path):
    package = tmp_path / "domainpath"
    shutil.copytree(Path(domainpath.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Files at the paths of the directories, since permissions do not restrict root.
    for directory in (package, *filter(Path.is_dir, list(package.rglob("*")))):
        (directory / "__pycache__").touch()
    (tmp_path / "home").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    compiled = [
        ".".join(path.relative_to(tmp_path).with_suffix("").parts)
        for path in package.rglob("*.py")
        if "jit" in path.read_text()
    ]
    program = (
        f"import {', '.join(compiled)}\n"
        "from domainpath.utils import jit\n"
        "print(jit.__file__, jit.jit()(lambda x: x + 1)(2))"
    )
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    completed = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert completed.stdout.split() == [str(package / "utils/jit.py"), "3"], completed.stderr
