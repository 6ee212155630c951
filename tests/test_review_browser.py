"""Drives the review app in headless Chromium. The tests share one browser and one completed run."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import call_cli
from projects import read_csv_rows, run_inline
from reviewing import (
    MARKUP,
    PREDICTIONS,
    create_completed_project,
    get_true_label,
    launch_chromium,
    read_decisions,
    serve_in_process,
    serve_in_thread,
)

from domainpath.io.reviewed import NONE
from domainpath.review.search import SearchIndex

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def feature_project(tmp_path_factory):
    directory, rng, numbers = tmp_path_factory.mktemp("features"), np.random.default_rng(0), np.arange(10, 40)
    for name in ("lab", "field"):
        table = pd.DataFrame(rng.normal(0, 1, (30, 3)) + 20 * np.eye(3)[numbers % 3], columns=[*"uvw"])
        table["path"], table["camera"] = [f"r{n}" for n in numbers], ["north", "south"] * 15
        table["label"] = ["abc"[n % 3] for n in numbers]
        table.loc[0, "label"] = "b" if name == "field" else "c"  # a wrong source label
        table.to_csv(directory / f"{name}.csv", index=False)
    domains = {name: {"path": f"{name}.csv", "other_columns": ["camera"]} for name in ("lab", "field")}
    domains["field"]["reviewed"] = "reviewed.csv"
    experiment = {"dataset": "d", "pairs": [["lab", "field"]], "methods": ["auto"], "measure_shift": False}
    run_inline(directory, {"datasets": {"d": domains}, "experiments": {"e": experiment}})
    return directory


@pytest.fixture(scope="module")
def browser(tmp_path_factory, feature_project):
    # Snakemake cannot run once Playwright's event loop does
    create_completed_project(tmp_path_factory.getbasetemp())
    with launch_chromium() as launched:
        yield launched


@pytest.fixture
def project(tmp_path_factory, tmp_path):
    with chdir(
        shutil.copytree(create_completed_project(tmp_path_factory.getbasetemp())[0], tmp_path / "project")
    ):
        yield


@pytest.fixture
def open_tab(browser):
    """Fails the test if a page throws, opens an alert, or requests anything but the app."""
    errors = []
    with browser.new_context(viewport={"width": 1024, "height": 700}) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or errors.append(r.url))

        def open_url(url):
            page = context.new_page()
            page.goto(url)
            expect(page.locator("#title")).not_to_be_empty()
            wait_until_idle(page)
            return page

        yield open_url
    assert not errors


@pytest.fixture
def page(open_tab, project):
    with serve_in_thread() as url:
        yield open_tab(url)


def wait_until_idle(page):
    """Wait until every queued request has been answered."""
    page.evaluate("import('./queue.js').then(({ enqueue }) => new Promise(enqueue))")
    expect(page.locator("#busy")).to_be_hidden()


def get_shown_paths(page):
    paths = [row["path"] for row in read_csv_rows(PREDICTIONS)]
    return [paths[int(row)] for row in page.locator(".card").evaluate_all("c => c.map(x => x.dataset.row)")]


def get_saved_decisions(page):
    wait_until_idle(page)
    return read_decisions()


def get_facet_counts(page):
    pairs = page.locator("#values button").evaluate_all("b => b.map(x => [x.title, x.lastChild.textContent])")
    return {name: int(count) for name, count in pairs}


def open_link(page, name):
    page.locator("nav button", has_text=name).click()
    wait_until_idle(page)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_labels(page, labels):
    for label in labels:
        page.keyboard.type(label[:4])  # a prefix is enough for an existing class
        page.keyboard.press("Enter")
    wait_until_idle(page)


def draw_audit(page, count):
    open_link(page, "Audit")
    page.fill("#count", str(count))
    page.dblclick("#draw-submit")
    wait_until_idle(page)


def test_enter_saves_typed_name_unless_it_is_a_prefix(page):
    paths = get_shown_paths(page)
    for text in ("phone", "head", "-20C", "-", "none", "_"):
        page.keyboard.type(text)
        page.keyboard.press("Enter")
    expected = ["phone", "headphones", "'-20C", NONE, NONE, "_"]
    # "-" completes to no class, although one starts with it.
    assert get_saved_decisions(page) == dict(zip(paths, expected, strict=False))


def test_editing_keys_and_menus_decide_nothing(page):
    open_link(page, "All images")
    press_keys(page, "x", "Backspace", "Delete", "Escape")
    for menu in ("#order", "#facet"):
        page.focus(menu)
        page.keyboard.press("ArrowDown")
        wait_until_idle(page)
        expect(page.locator(menu)).to_be_focused()
    page.locator(".card").nth(1).click()
    press_keys(page, "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowLeft")
    expect(page.locator(".card[aria-selected=true]")).to_have_count(2)
    assert get_saved_decisions(page) == {}


def test_double_click_makes_one_decision(page):
    open_link(page, "007")
    paths = get_shown_paths(page)
    expect(page.locator("#choices")).to_contain_text("likely")
    page.locator("#choices button").last.hover()
    order = page.locator("#choices .name").all_inner_texts()
    page.locator("#choices button").last.dblclick(delay=100)
    press_keys(page, "ArrowRight", "ArrowLeft")
    expect(page.locator("#choices")).to_contain_text("likely")
    assert page.locator("#choices .name").all_inner_texts() == order
    page.dblclick("#confirm")
    page.dblclick("#none")
    assert get_saved_decisions(page) == dict(zip(paths, [order[-1], "007", NONE], strict=False))


def test_errors_stay_until_retried_or_dismissed(page):
    first, second = get_shown_paths(page)[:2]
    page.route("**/decide", lambda route: route.fulfill(status=500, body="No space left"), times=1)
    type_labels(page, ["hat", "cap"])
    expect(page.locator("#error")).to_contain_text(f"not saved (hat: {first})")
    page.click("#error >> text=Try again")
    assert get_saved_decisions(page) == {first: "hat", second: "cap"}
    Path("reviewed.csv").write_text(Path("reviewed.csv").read_text().replace("hat", "pen"))
    page.click("#undo")
    expect(page.locator("#toast")).to_have_text("Nothing was changed")
    page.click("#undo")
    assert get_saved_decisions(page) == {first: "pen"}
    expect(page.locator("#error")).to_contain_text("another tab")
    page.click("#error >> text=Dismiss")
    expect(page.locator("#error")).to_be_empty()


def test_audit_counts_only_first_blind_answers(page):
    open_link(page, "All images")
    page.click("#confirm-all")
    draw_audit(page, 8)
    expect(page.locator("[data-status=blind]")).to_have_count(8)
    expect(page.locator("#figure")).to_contain_text("None of the 8")
    assert not re.search("%|class_|likely", page.inner_text("#summary") + page.inner_text("#choices"))
    page.keyboard.press("Enter")  # there is nothing to confirm
    type_labels(page, [*map(get_true_label, get_shown_paths(page)[:7]), "bag"])
    figure = page.inner_text("#figure p")
    assert f"({page.locator('.note.right').count()} of 8; 95% interval" in figure
    type_labels(page, ["007"])
    expect(page.locator(".note.changed")).to_have_count(1)
    expect(page.locator("#figure p")).to_contain_text(f"{figure} Changed after")
    assert page.locator("#figure p").bounding_box()["width"] > 300
    assert page.evaluate(
        "document.querySelector('main').scrollWidth <= document.querySelector('main').clientWidth"
    )


def test_none_answers_are_asked_again_after_class_is_taught(page):
    draw_audit(page, 3)
    press_keys(page, "Delete", "Delete", "Delete")
    expect(page.locator("#figure")).to_contain_text("of 3; 95%")
    open_link(page, "Suggestions")
    type_labels(page, ["hat"])
    open_link(page, "3 to answer")
    expect(page.locator("[data-status=blind]")).to_have_count(3)


def test_large_draw_needs_confirmation_and_can_be_undone(page):
    draw_audit(page, 10)
    sample = get_shown_paths(page)
    page.fill("#count", "400")
    page.click("#draw-submit")
    expect(page.locator("#question")).to_contain_text("80 of the 80")
    page.keyboard.press("Enter")  # Cancel has the focus
    page.click("#draw-submit")
    page.click("#accept")
    expect(page.locator("#figure")).to_contain_text("None of the 80")
    page.reload()
    page.click("#undo-draw")
    page.click("#accept")
    expect(page.locator("#figure")).to_contain_text("None of the 10")
    assert get_shown_paths(page) == sample


def test_facets_combine_and_agree_across_tabs_history_and_export(page, open_tab):
    open_link(page, "007")
    page.select_option("#facet", "folder")
    open_link(page, "class_0/")
    expected = {
        r["path"] for r in read_csv_rows(PREDICTIONS) if r["label"] == "007" and "class_0/" in r["path"]
    }
    assert set(get_shown_paths(page)) == expected and get_facet_counts(page)["class_0/"] == len(expected)
    other_tab = open_tab(page.url)
    type_labels(page, ["hat"])
    for tab in (page, other_tab):
        expect(tab.locator("#description")).to_have_text(f"{len(expected) - 1} images")
        assert get_facet_counts(tab)["class_0/"] == len(expected) - 1
    page.go_back()
    expect(page.locator("#title")).to_have_text("007")
    draw_audit(page, 10)
    page.select_option("#facet", "class")
    wait_until_idle(page)
    assert call_cli("export", "out") == 0
    exported = pd.read_csv("out/labels.csv", dtype=str)["label"].value_counts().to_dict()
    assert exported == {name: count for name, count in get_facet_counts(page).items() if count}


def test_selection_rename_and_undo(page):
    open_link(page, "007")
    expect(page.locator("#reference img")).to_have_count(8)
    page.wait_for_function("() => document.querySelector('.card img').naturalWidth === 40")
    paths = get_shown_paths(page)
    page.locator(".card").nth(1).click()
    page.locator(".card").nth(3).click(modifiers=["Shift"])
    type_labels(page, ["hta"])
    page.click("#confirm-all")
    expected = dict.fromkeys(paths, "007") | dict.fromkeys(paths[1:4], "hta")
    assert get_saved_decisions(page) == expected
    page.click("#select-all")
    expect(page.locator("#summary")).to_contain_text(f"{len(paths) - 3} images selected")
    open_link(page, "hta")
    page.click("#rename")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text(MARKUP)
    assert get_saved_decisions(page) == expected | dict.fromkeys(paths[1:4], MARKUP)
    page.click("#undo")
    assert get_saved_decisions(page) == expected
    page.select_option("#facet", "status")
    page.click("#filters button")
    open_link(page, "blank")
    expect(page.locator(".card .name")).to_have_text("Blank frame")


def test_text_search_and_suggested_names(open_tab, project, monkeypatch):
    def embed_texts(index, texts):
        """A text encoder for which every text with "hat" matches the last image, and no other text does."""
        return np.array([index._unit_rows[-1] * bool(re.search(r"\bhat\b", text)) for text in texts])

    monkeypatch.setattr(SearchIndex, "_embed_texts", embed_texts)
    monkeypatch.setattr("domainpath.features.pixels.Pixels.has_text_encoder", lambda _: True)
    monkeypatch.setattr("domainpath.review.session.Session._get_unknown_mask", lambda _: np.arange(80) >= 60)
    with serve_in_thread() as url:
        page = open_tab(f"{url}#view=all&filter.unknown+group=")
        paths = get_shown_paths(page)
        page.locator("#reference button").first.click()
        page.keyboard.press("Enter")
        assert get_saved_decisions(page) == dict.fromkeys(paths, "hat")
        page.fill("#query", "a hat on a desk")
        page.keyboard.press("Enter")
        expect(page.locator("#title")).to_have_text("“a hat on a desk”")
        assert get_shown_paths(page)[0] == read_csv_rows(PREDICTIONS)[80]["path"]


def test_kill_loses_neither_decisions_nor_learnt_labels(open_tab, project):
    with serve_in_process() as (server, url):
        page = open_tab(url)
        paths = get_shown_paths(page)[:12]
        type_labels(page, map(get_true_label, paths))
        page.keyboard.press("Control+Enter")
        expect(page.locator("#title")).to_have_text(re.compile("[1-9].* changed"))
        counts = get_facet_counts(page)
        server.kill()
        server.wait()
        page.keyboard.press("Delete")
        expect(page.locator("#error")).to_contain_text("not saved")
    assert read_decisions() == {path: get_true_label(path) for path in paths}
    with serve_in_thread() as url:
        page = open_tab(url)
        assert get_facet_counts(page) == counts
        expect(page.locator("#learn")).to_be_disabled()


def test_feature_file_has_column_facets_and_doubtful_source_labels(open_tab, feature_project):
    with chdir(feature_project), serve_in_thread() as url:
        page = open_tab(f"{url}#view=doubtful")
        expect(page.locator("#reference figcaption")).to_have_text("r10: c, or b?")
        page.select_option("#facet", "column camera")
        open_link(page, "south")
        expected = {f"r{n}": "abc"[n % 3] for n in range(11, 40, 2)}
        assert sorted(page.locator(".card .no-image").all_inner_texts()) == list(expected)
        page.click("#confirm-all")
        decisions = get_saved_decisions(page)
    assert decisions.items() <= expected.items() and len(decisions) > 10
