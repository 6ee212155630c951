"""Creates review.png: the app on the demo, after an audit and a few labels taken from directory names."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

SCREENSHOT_FILE = Path(__file__).with_name("review.png")


def label_images(page: Page, paths: list[str], count: int) -> None:
    page.wait_for_selector(".card")
    page.wait_for_selector("#busy", state="hidden")
    for _ in range(count):
        page.keyboard.type(paths[int(page.locator(".card.focus").get_attribute("data-row"))].split("/")[0])
        page.keyboard.press("Enter")


with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    subprocess.run(["domainpath", "run", "predictions"], cwd=directory, check=True)
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_default_timeout(120_000)
    page.set_viewport_size({"width": 1340, "height": 780})
    command = ["domainpath", "review", "--no-browser"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(url := server.stdout.readline().strip())
            paths = page.request.get(f"{url}0/state").json()["path"]
            page.click("#views >> text=Audit")
            page.click("#draw-submit")
            label_images(page, paths, 50)
            page.click("#views >> text=Suggestions")
            page.wait_for_selector("#audit", state="hidden")
            label_images(page, paths, 7)
            page.wait_for_selector("text=57 decisions")
            page.wait_for_timeout(2500)  # until the toast has faded
            page.screenshot(path=SCREENSHOT_FILE)
        finally:
            server.kill()
