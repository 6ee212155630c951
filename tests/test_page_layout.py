"""The pages' layout in a browser."""

import shutil

import pytest

from domainpath.evaluation.comparison import (
    Interval,
)
from domainpath.report.comparison import MEAN_PAIR, Cell, Comparison
from domainpath.report.index import QuotedTable
from domainpath.report.render import render_template
from domainpath.report.score_tables import build_score_table
from domainpath.study import Study

ANY_OVERFLOWS = "elements => elements.some(element => element.scrollWidth > element.clientWidth)"
# A word that is split over two lines has two client rectangles.
LIST_SPLIT_WORDS = """cells => cells.flatMap(cell => [...cell.childNodes])
    .filter(node => node.nodeType === Node.TEXT_NODE)
    .flatMap(node => [...node.data.matchAll(/\\w+/g)].filter(match => {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        return range.getClientRects().length > 1;
    }).map(match => match[0]))"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_pages_fit_1300_pixels_and_tables_scroll_at_400(benchmark_project, reviewed_project):
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    pairs = [("a_long_source_name" * 2, f"a_long_target_name_{n}") for n in range(17)]
    study = Study(
        name="e",
        pairs=pairs,
        methods=[],
        baseline=None,
        published=None,
        breakdown=[],
        keep_models=False,
        impossible={},
    )
    widest = {
        "ours": 100.0,
        "deviation": 44.4,
        "trials": 9,
        "scored": 100_000,
        "left_out": 100_000,
        "gain": -44.4,
    }
    widest |= {
        "baseline": "b" * 60,
        "interval": Interval(-100, 100, "trials"),
        "table": "",
        "experiment": "e",
    }
    cells = [
        Cell(pair=pair, method=m * 80, measure="accuracy", **widest)
        for pair in (*pairs, MEAN_PAIR)
        for m in "xy"
    ]
    wide = QuotedTable([], build_score_table([Comparison(study, {"accuracy": cells}, [], [])]))
    pages = [render_template("index.html", simulated=False, plot="", summaries={}, bodies={}, tables=[wide])]
    assert pages[0].count("100.0 <small>") == len(cells)
    pages += [
        page.read_text()
        for page in (benchmark_project[0] / "open set/index.html", reviewed_project[0] / "index.html")
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser_page = browser.new_page(viewport={"width": 1300, "height": 800})
        for page in pages:
            browser_page.set_content(page.replace("<details>", "<details open>"))
            assert not browser_page.eval_on_selector_all("html, section, table", ANY_OVERFLOWS)
        browser_page.set_viewport_size({"width": 400, "height": 800})
        for page in pages:
            browser_page.set_content(page.replace("<details>", "<details open>"))
            assert not browser_page.eval_on_selector_all("html, section", ANY_OVERFLOWS)
            assert browser_page.eval_on_selector_all("table", ANY_OVERFLOWS)
            assert browser_page.eval_on_selector_all("th, td", LIST_SPLIT_WORDS) == []
