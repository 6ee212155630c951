"""Environments outside the checkout, with the package installed as a user would."""

import subprocess
import sys

from domainpath.workflow.home import HOME

UV = (sys.executable, "-m", "uv", "--quiet")


def create_environment(directory, *requirements):
    """A new virtual environment; returns its bin directory."""
    subprocess.run([*UV, "venv", "--python", sys.executable, directory], check=True)
    pins = HOME / "envs" / "requirements.txt"
    subprocess.run(
        [*UV, "pip", "install", "--compile-bytecode", "--python", directory, "-c", pins, *requirements],
        check=True,
    )
    return directory / "bin"


def build_wheel(directory):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", directory, HOME], check=True)
    return next(directory.glob("domainpath-*.whl"))


def run_checked(directory, *arguments, **options):
    directory.mkdir(exist_ok=True)
    completed = subprocess.run(
        [*map(str, arguments)], cwd=directory, capture_output=True, text=True, **options
    )
    assert completed.returncode == 0, (completed.stdout + completed.stderr)[-4000:]
    return completed
