"""Measures the review app's response times in headless Chromium.

The images are simulated: noisy patterns of 31 classes, which give rows of 400 numbers. The source has 2,790.
With --keep, each project is created once and reused.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright
from timing import print_table
from workflow_runs import run_workflow

CLASS_COUNT, IMAGE_SIDE = 31, 20
CONFIG = {
    "datasets": {"d": {"a": "a", "b": {"path": "b", "labelled": False, "reviewed": "reviewed.csv"}}},
    "experiments": {
        "e": {
            "dataset": "d",
            "pairs": [["a", "b"]],
            "features": {"kind": "pixels", "size": IMAGE_SIDE},
            "methods": ["auto"],
            "measure_shift": False,
        }
    },
}
# Labels the image by its directory, and times from Enter to the frame in which the header is updated.
TIME_DECISION = """() => new Promise((resolve) => {
  const search = document.getElementById("search");
  search.value = document.querySelector("#summary [title]").title.split("/")[0];
  search.dispatchEvent(new Event("input"));
  const start = performance.now();
  const onUpdate = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  new MutationObserver(onUpdate).observe(document.getElementById("saved"), { childList: true });
  search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
})"""
HAS_FIRST_IMAGES = "() => [...document.querySelectorAll('.card img')].filter((i) => i.naturalWidth)[14]"


def create_project(directory: Path, target_size: int) -> None:
    rng = np.random.default_rng(0)
    patterns, shift = (rng.normal(0, scale, (CLASS_COUNT, IMAGE_SIDE, IMAGE_SIDE)) for scale in (11, 8))
    for domain, size, means in (("a", 90 * CLASS_COUNT, patterns), ("b", target_size, patterns + shift)):
        for index in range(size):
            file = directory / domain / f"class_{index % CLASS_COUNT}" / f"{index}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            pixels = rng.normal(128 + means[index % CLASS_COUNT], 35).clip(0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(file)
    run_workflow(directory, CONFIG, "predictions")


def time_decisions(page: Page) -> str:
    page.locator(".card").first.click()
    milliseconds = [page.evaluate(TIME_DECISION) for _ in range(20)]
    return f"{np.median(milliseconds):.0f} ({max(milliseconds):.0f})"


def time_click(page: Page, selector: str, expected_text: str) -> float:
    start = time.perf_counter()
    page.click(selector)
    page.wait_for_function("(text) => document.body.textContent.includes(text)", arg=expected_text)
    return round(time.perf_counter() - start, 2)


def measure_app(browser: Browser, directory: Path, target_size: int) -> dict[str, object]:
    (directory / "reviewed.csv").write_text("")
    shutil.rmtree(directory / "results/cache/review", ignore_errors=True)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(300_000)
    page.set_content("<button>The user's browser is running already.</button>")
    page.screenshot()
    page.wait_for_timeout(3000)
    command = [Path(sys.executable).with_name("domainpath"), "review", "--no-browser"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server, page:
        try:
            page.goto(server.stdout.readline().strip())
            page.wait_for_function(HAS_FIRST_IMAGES)
            row: dict[str, object] = {"first screen, s": round(time.perf_counter() - start, 2)}
            row["open all images, s"] = time_click(
                page, "#views >> text=All images", f"{target_size:,} images"
            )
            row["decision, ms (slowest)"] = time_decisions(page)
            row["learn, s"] = time_click(page, "#learn", "Nothing new to learn")
            page.click("#views >> text=All images")
            page.wait_for_selector("#order")
            page.click("#select-undecided")
            row["decide all at once, s"] = time_click(page, "#none", "Select 0")
            row["decision in a full table, ms"] = time_decisions(page)
            return row
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        browser, rows = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for size in arguments.sizes:
            directory = Path(arguments.keep or temporary, str(size))
            if not directory.exists():
                create_project(directory, size)
            rows.append({"images": f"{size:,}", **measure_app(browser, directory, size)})
    print_table("The review app", rows)


if __name__ == "__main__":
    main()
