"""A completed run to review, its server, and a browser."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from PIL import Image
from projects import create_shop_project, read_csv_rows, run_inline, write_digits
from werkzeug.serving import make_server

from domainpath.review.server import make_app
from domainpath.workflow.completed_run import open_runs

MARKUP = "<img src=x onerror=alert(1)>"
CLASSES = ["007", "headphones", MARKUP]
PREDICTIONS = "results/e/predictions/catalog/frames/auto.csv"


@cache
def create_completed_project(base_directory):
    """Run once for all tests, and return the directory and the config.

    The target has an unreadable file (row 0), 20 images each of the three classes and of "hat", in
    directories that are not labels, and a blank frame (row 81).
    """
    directory = base_directory / "completed_project"
    config = create_shop_project(directory, methods=["auto"])
    for name in ("catalog", "frames"):
        shutil.rmtree(directory / name)
    write_digits(directory / "catalog", names=CLASSES)
    write_digits(directory / "frames", per_class=20, classes=4, start=40, shift=2)
    (directory / "frames/broken.png").write_text("no image")
    Image.new("L", (40, 40)).save(directory / "frames/covered.png")
    config["datasets"]["shop"]["frames"] = {"path": "frames", "labelled": False, "reviewed": "reviewed.csv"}
    run_inline(directory, config)
    return directory, config


def get_true_label(path):
    return [*CLASSES, "hat"][int(path.removeprefix("class_")[0])]


def read_decisions():
    table = Path("reviewed.csv")
    return (
        {row["path"]: row["label"] for row in read_csv_rows(table) if row["label"]} if table.exists() else {}
    )


@contextmanager
def serve_in_thread():
    """Serve the working directory's runs, without a process's start-up time. Yields the URL."""
    server = make_server("127.0.0.1", 0, make_app(open_runs(), "token"), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield f"http://127.0.0.1:{server.port}/token/"
    finally:
        server.shutdown()


@contextmanager
def serve_in_process():
    """Yield the process of ``domainpath review``, and the URL that it prints."""
    command = [Path(sys.executable).with_name("domainpath"), "review", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()


@contextmanager
def launch_chromium():
    """Launch Chromium. If there is none, skip the test unless DOMAINPATH_BROWSER_REQUIRED is set."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        installed = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
        executable = next(filter(None, installed), playwright.chromium.executable_path)
        if not (os.path.exists(executable) or os.environ.get("DOMAINPATH_BROWSER_REQUIRED")):
            pytest.skip("No Chromium. Install it, or run: playwright install chromium")
        yield playwright.chromium.launch(executable_path=executable)
