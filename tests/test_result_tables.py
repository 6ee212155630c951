"""The result tables, against the scores that they summarize."""

import html
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from projects import read_csv_rows, run_inline
from report_projects import SPECIAL_NAME, TITLE, read_page_text
from scipy import stats

from domainpath.report.render import escape_markdown
from domainpath.workflow.config import merge_settings


def test_comparison_csv_matches_statistics_of_scores_csv(benchmark_project):
    trials = {}
    for row in read_csv_rows(benchmark_project[0] / "paper/scores.csv"):
        trials.setdefault(row["method"], []).append(100 * float(row["accuracy"]))
    ours, baseline = (np.reshape(trials[name], (2, 4)).mean(axis=0) for name in (SPECIAL_NAME, "source_knn"))
    cells = read_csv_rows(benchmark_project[0] / "comparison.csv")
    first = "table,experiment,source,target,method,ours,deviation,trials,published,difference,remark,"
    assert ",".join(cells[0]).startswith(first)
    cell = next(row for row in cells if (row["method"], row["source"]) == (SPECIAL_NAME, "mean"))
    low, high = stats.ttest_rel(ours, baseline).confidence_interval()
    expected = {
        "ours": ours.mean(),
        "deviation": ours.std(ddof=1),
        "published": 60,
        "gain_low": low,
        "gain_high": high,
    }
    assert {name: float(cell[name]) for name in expected} == pytest.approx(expected, abs=0.006)
    assert (cell["baseline"], cell["interval_over"], cell["scored"]) == ("source_knn", "trials", "120")


def test_table_md_has_methods_as_rows_and_quoted_figures_apart(benchmark_project):
    text = (benchmark_project[0] / "paper/table.md").read_text()
    assert text == (benchmark_project[0] / "comparison.md").read_text()
    rendered = MarkdownIt("commonmark").enable("table").render(text)
    ours, quoted = (
        [re.findall(r"<t[dh][^>]*>(.*)</t[dh]>", row) for row in table.split("<tr>")[1:]]
        for table in rendered.split("<table>")[1:]
    )
    assert f"<h3>{html.escape(TITLE)}</h3>" in rendered
    assert [row[0] for row in ours[1:]] == [
        html.escape(SPECIAL_NAME),
        "source_knn",
        "samples scored",
        "left out",
    ]
    assert ours[0][1:] == ["a → b", "a → c", "mean", "gain over source_knn"]
    assert [row[1:3] for row in quoted[1:]] == [
        ["<strong>80.0</strong>", "40.0"],
        ["50.0", "<strong>60.0</strong>"],
    ]
    assert "a → missing: data not available (quoted: source_knn 70.0" in rendered.split("</table>")[-1]


@pytest.mark.parametrize("text", [TITLE, "_a_ __b__ a_b", "![x](y) <http://z> &amp; \\*"])
def test_escape_markdown_renders_as_the_literal_text(text):
    assert MarkdownIt().enable("strikethrough").renderInline(escape_markdown(text)) == html.escape(text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_table_tex_compiles_without_overfull_boxes(benchmark_project, reviewed_project, tmp_path):
    tables = "".join(
        file.read_text()
        for results in (benchmark_project[0], reviewed_project[0])
        for file in results.glob("*/table.tex")
    )
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{tables}\\end{{document}}")
    process = subprocess.run(
        ["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0 and "Overfull" not in process.stdout, process.stdout
    assert tables.count(r"\begin{table}") == 6


def test_open_set_table_has_h_score_and_interval_over_samples(benchmark_project):
    cells = read_csv_rows(benchmark_project[0] / "open set/table.csv")
    for row in read_csv_rows(benchmark_project[0] / "open set/scores.csv"):
        ours = {cell["measure"]: float(cell["ours"]) for cell in cells if cell["method"] == row["method"]}
        assert ours == pytest.approx(
            {name: 100 * float(row[name]) for name in ("accuracy", "h_score")}, abs=0.006
        )
    assert {(cell["measure"], cell["interval_over"]) for cell in cells if cell["gain"]} == {
        ("accuracy", "samples"),
        ("h_score", ""),
    }
    page = read_page_text(benchmark_project[0] / "open set/index.html")
    assert all(
        text in page
        for text in ("H-score", "AUROC", "on 80 withheld labels; 0 samples left out", "By camera")
    )


def test_sweep_csv_marks_the_label_free_choice_and_impossible_variants(benchmark_project, reviewed_project):
    table = read_csv_rows(benchmark_project[0] / "open set/sweep.csv")
    variants = [row for row in table if row["label_free_score"]]
    chosen, best = (
        max(variants, key=lambda row: float(row["label_free_score"])),
        max(float(v["accuracy"]) for v in variants),
    )
    assert len(variants) == 2 and [row for row in table if row["chosen"]] == [chosen]
    assert float(chosen["loss"]) == pytest.approx(best - float(chosen["accuracy"]))
    assert table[-1]["variant"] == "source_knn@n_neighbors=0"
    assert (
        "n_neighbors"
        in table[-1]["impossible"]
        in read_page_text(benchmark_project[0] / "open set/index.html")
    )
    (unlabelled,) = read_csv_rows(next(reviewed_project[0].glob("*/sweep.csv")))
    assert float(unlabelled["label_free_score"]) > 0.5 and unlabelled["chosen"] and not unlabelled["loss"]


def test_scenario_table_has_the_means_of_scores_csv(benchmark_project):
    trials = pd.read_csv(benchmark_project[0] / "scenarios/scores.csv")
    assert list(trials)[-3:] == ["claim_error", "confident_errors", "scenario"] and len(trials) == 10
    table = (benchmark_project[0] / "scenarios/table.md").read_text()
    (cell,) = read_csv_rows(benchmark_project[0] / "scenarios/table.csv")
    assert "| Claim error | closed | few unknown | many unknown | partial | long tail | all |" in table
    for measure in ("open_accuracy", "claim_error"):
        means = [*trials.groupby("scenario", sort=False)[measure].mean(), trials[measure].mean()]
        assert f"| source_svm | {' | '.join(f'{100 * mean:.1f}' for mean in means)} |" in table
        assert float(cell[measure]) == pytest.approx(100 * means[-1], abs=0.006)


def test_changing_the_baseline_reruns_only_the_requested_tables(benchmark_project, tmp_path):
    shutil.copytree(benchmark_project[0].parent, tmp_path, dirs_exist_ok=True)
    changed = merge_settings(
        benchmark_project[1],
        {"experiments": {"paper": {"baseline": SPECIAL_NAME, "measure_shift": True, "qds": True}}},
    )
    rules = run_inline(tmp_path, changed, "results/paper/table.csv", "results/paper/scores.csv")
    assert set(rules) <= {"write_table", "write_manifest"} and rules.count("write_table") == 2
    assert {cell["baseline"] for cell in read_csv_rows(tmp_path / "results/paper/table.csv")} == {
        SPECIAL_NAME
    }
