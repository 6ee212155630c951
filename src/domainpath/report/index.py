"""Writes the index page and the comparison tables, which cover all experiments."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from domainpath.report.comparison import HEADER, MEAN_PAIR, Cell, Comparison
from domainpath.report.render import render_template, to_data_url, write_text
from domainpath.report.results import Results
from domainpath.report.score_tables import ScoreTable, build_score_table, format_signed
from domainpath.report.sources import describe_rank_correlations
from domainpath.report.tables import write_csv
from domainpath.study import Study

MAX_EMBEDDED_PAGES = 2


class QuotedTable(NamedTuple):
    """A published table: the experiments that name it, and their scores beside its figures."""

    comparisons: list[Comparison]
    score_table: ScoreTable

    def get_paper_methods(self) -> set[str]:
        """Return the paper's own methods; if it names none, all quoted methods."""
        tables = [each.study.published for each in self.comparisons if each.study.published]
        named = {table.method for table in tables if table.method}
        return named or {method for table in tables for method in table.accuracy}

    def get_headline_cell(self) -> Cell | None:
        """Return the overall score of the paper's own method, if it has a quoted figure."""
        methods = self.get_paper_methods()
        cells = (cell for each in self.comparisons for cell in each.get_overall_cells(each.primary_measure))
        return next((cell for cell in cells if cell.method in methods and cell.difference is not None), None)

    def get_plotted_cells(self) -> list[Cell]:
        """Return the cells with a quoted figure; a method's mean only if no single pair has one."""
        cells = [
            cell for each in self.comparisons for cell in each.primary_cells if cell.difference is not None
        ]
        with_pairs = {(cell.experiment, cell.method) for cell in cells if cell.pair != MEAN_PAIR}
        return [
            cell
            for cell in cells
            if cell.pair != MEAN_PAIR or (cell.experiment, cell.method) not in with_pairs
        ]


def _build_quoted_tables(experiments: list[Results], comparisons: list[Comparison]) -> list[QuotedTable]:
    groups, notes = defaultdict(list), defaultdict(list)
    for results, comparison in zip(experiments, comparisons, strict=True):
        if published := results.study.published:
            groups[published.table].append(comparison)
            notes[published.table].append(describe_rank_correlations(results))
    return [QuotedTable(group, build_score_table(group, notes[title])) for title, group in groups.items()]


def _plot_against_quoted(tables: list[QuotedTable]) -> str:
    """Return the plot as a data URL, or "" if no figure is quoted."""
    points = {}
    for table in tables:
        if cells := table.get_plotted_cells():
            quoted, ours = np.array([(cell.published, cell.ours) for cell in cells]).T
            is_paper_method = np.isin([cell.method for cell in cells], [*table.get_paper_methods()])
            points[table.score_table.title] = quoted, ours, is_paper_method
    if not points:
        return ""
    # Most runs quote nothing, and importing matplotlib would double this job's time.
    from domainpath.report.plots.canvas import encode_png
    from domainpath.report.plots.scores import plot_against_quoted

    return to_data_url(encode_png(plot_against_quoted(points)), "png")


def _extract_section(page: str, marker: str, study: Study) -> str:
    """Return the HTML between two marker comments of an experiment's page, with its links rebased.

    User text is escaped, so it can contain neither a marker nor a link.
    """
    return page.split(f"<!-- {marker} -->")[1].replace('href="./', f'href="./{quote(study.name)}/')


def _render_index(
    studies: Sequence[Study], page_paths: Sequence[str | Path], tables: list[QuotedTable]
) -> str:
    summaries, bodies = {}, {}
    for study, path in zip(studies, page_paths, strict=True):
        page = Path(path).read_text(encoding="utf-8")
        summaries[study.name] = _extract_section(page, "summary", study)
        if len(studies) <= MAX_EMBEDDED_PAGES:
            bodies[study.name] = _extract_section(page, "body", study)
    return render_template(
        "index.html",
        simulated=any(study.simulated for study in studies),
        summaries=summaries,
        bodies=bodies,
        tables=tables,
        plot=_plot_against_quoted(tables),
        format_signed=format_signed,
    )


def write_index(
    studies: Sequence[Study],
    page_paths: Sequence[str | Path],
    html_path: str | Path,
    csv_path: str | Path,
    markdown_path: str | Path,
) -> None:
    """Write the index page, and all scores beside the published figures as CSV and Markdown.

    Parameters
    ----------
    studies : sequence of Study
    page_paths : sequence of paths
        The finished page of each study.
    html_path, csv_path, markdown_path : paths
        The files to write.
    """
    experiments = [Results(study) for study in studies]
    comparisons = [Comparison.from_results(results) for results in experiments]
    tables = _build_quoted_tables(experiments, comparisons)
    rows = [cell.to_csv_row() for each in comparisons for cell in each.primary_cells + each.qds]
    write_csv(Path(csv_path), HEADER, rows)
    write_text(markdown_path, render_template("tables.md", tables=[table.score_table for table in tables]))
    write_text(html_path, _render_index(studies, page_paths, tables))
