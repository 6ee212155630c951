"""Lays out scores as papers do: a row per method, a column per pair, and quoted figures apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import ceil
from typing import Literal, NamedTuple

from domainpath.report.captions import MEASURE_TITLES
from domainpath.report.comparison import MEAN_PAIR, MISSING_DATA, OPEN_SET_MEASURES, Cell, Comparison
from domainpath.report.results import format_pair
from domainpath.study import Pair

# A table with more pairs is split into several parts, so that it fits a page.
MAX_COLUMNS = 9
INTERVAL_NOTES = {
    "trials": "A paired 95% interval over the trials follows each gain.",
    "samples": "With one trial, or trials that are all alike, a gain's paired 95% interval is over the "
    "scored samples: it does not cover other seeds or splits.",
}
CellsByPair = dict[Pair, Cell]


class Entry(NamedTuple):
    """The ``text`` of a table cell, and an ``annotation`` such as its deviation, in smaller type."""

    text: str = ""
    annotation: str = ""
    style: Literal["", "best", "muted"] = ""


class Block(NamedTuple):
    """A header and its rows."""

    header: list[str]
    rows: list[list[Entry]]


class ScoreTable(NamedTuple):
    """A table for the templates. The blocks within each of its ``parts`` have equally many columns."""

    title: str
    parts: list[list[Block]]
    notes: list[str]


def format_signed(value: float) -> str:
    """Format a difference with one decimal and a sign.

    Parameters
    ----------
    value : float

    Returns
    -------
    str
        With the minus sign U+2212. A value that rounds to zero is "+0.0".
    """
    return f"{round(value, 1) + 0:+.1f}".replace("-", "−")


def _format_gain(cell: Cell | None) -> Entry:
    if cell is None or cell.gain is None:
        return Entry()
    interval = f"({' to '.join(map(format_signed, cell.interval[:2]))})" if cell.interval else ""
    return Entry(format_signed(cell.gain), interval)


def _format_scores(
    rows: dict[str, CellsByPair], pairs: list[Pair], attribute: Literal["ours", "published"]
) -> list[list[Entry]]:
    """Format ``attribute`` of each cell, and mark the maximum of each column that has several values."""
    columns = [[Entry(name) for name in rows]]
    for pair in pairs:
        cells = {name: row[pair] for name, row in rows.items() if pair in row}
        values = {name: getattr(cell, attribute) for name, cell in cells.items()}
        values = {name: round(value, 1) for name, value in values.items() if value is not None}
        best, column = max(values.values()) if len(values) > 1 else None, dict.fromkeys(rows, Entry())
        for name, value in values.items():
            deviation = cells[name].deviation if attribute == "ours" else None
            annotation = "" if deviation is None else f"± {deviation:.1f}"
            column[name] = Entry(f"{value:.1f}", annotation, "best" if value == best else "")
        columns.append(list(column.values()))
    return [list(row) for row in zip(*columns, strict=True)]


def _format_sample_counts(cells: list[Cell], pairs: list[Pair]) -> Iterator[list[Entry]]:
    """Yield the rows of sample counts. A count that differs between methods is given as a range."""
    for title, attribute in (("samples scored", "scored"), ("left out", "left_out")):
        texts = [title]
        for pair in pairs:
            counts = [
                getattr(cell, attribute) for cell in cells if cell.pair == pair != MEAN_PAIR and cell.trials
            ]
            texts.append(
                "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)})) if counts else ""
            )
        yield [Entry(text, style="muted") for text in texts]


def _group_by_method(comparisons: list[Comparison], measure: str) -> dict[str, CellsByPair]:
    """Group the cells, the papers' own methods first. A repeated name is qualified by its experiment."""
    paper_methods = {each.study.published.method for each in comparisons if each.study.published}
    rows: dict[tuple[str, str], CellsByPair] = defaultdict(dict)
    for cell in (cell for each in comparisons for cell in each.cells.get(measure, ())):
        rows[cell.method, cell.experiment][cell.pair] = cell
    name_counts = Counter(method for method, _ in rows)
    return {
        method if name_counts[method] == 1 else f"{method} ({experiment})": rows[method, experiment]
        for method, experiment in sorted(rows, key=lambda key: key[0].partition("@")[0] not in paper_methods)
    }


def _build_blocks(
    comparisons: list[Comparison], measure: str, pairs: list[Pair], with_differences: bool
) -> Iterator[Block]:
    """Yield our block and the quoted one. The differences, if any, refer to the last of ``pairs``."""
    rows = _group_by_method(comparisons, measure)
    titles = ["mean" if pair == MEAN_PAIR else format_pair(pair) for pair in pairs]
    last_cells = {name: row[pairs[-1]] for name, row in rows.items() if with_differences and pairs[-1] in row}
    # Only the first experiment's methods share the trials of its baseline.
    gains = {name: cell for name, cell in last_cells.items() if cell.experiment == comparisons[0].study.name}
    baseline = next((cell.baseline for cell in gains.values() if cell.gain is not None), "")
    cells = [cell for row in rows.values() for cell in row.values()]
    our_rows = [[*row, _format_gain(gains.get(row[0].text))] for row in _format_scores(rows, pairs, "ours")]
    our_rows += [[*row, Entry()] for row in _format_sample_counts(cells, pairs)]
    quoted = {name: row for name, row in rows.items() if any(c.published is not None for c in row.values())}
    title = MEASURE_TITLES[measure][0].upper() + MEASURE_TITLES[measure][1:]
    yield Block(
        [f"{title}, ours" if quoted else title, *titles, baseline and f"gain over {baseline}"], our_rows
    )
    if any(cell.published is not None for cell in cells if cell.pair in pairs):
        differences = [last_cells[name].difference if name in last_cells else None for name in quoted]
        quoted_rows = [
            [*row, Entry("" if difference is None else format_signed(difference))]
            for row, difference in zip(_format_scores(quoted, pairs, "published"), differences, strict=True)
        ]
        yield Block([f"{title}, quoted", *titles, "ours − quoted" if with_differences else ""], quoted_rows)


def _build_qds_block(cells: CellsByPair, pairs: list[Pair]) -> Block:
    our_row, quoted_row = [Entry("ours, ± its standard error")], [Entry("quoted, on another scale")]
    for cell in map(cells.get, pairs):
        is_measured = cell and cell.ours is not None
        our_row.append(
            Entry(f"{cell.ours:.3f}", f"± {cell.deviation:.3f}") if cell and is_measured else Entry()
        )
        quoted_row.append(Entry(f"{cell.published:.2f}") if cell else Entry())
    header = ["QDS", *(format_pair(pair) if pair != MEAN_PAIR else "" for pair in pairs), ""]
    return Block(header, [[*our_row, Entry()], [*quoted_row, Entry()]])


def _drop_empty_last_column(blocks: list[Block]) -> list[Block]:
    if any(block.header[-1] for block in blocks):
        return blocks
    return [Block(block.header[:-1], [row[:-1] for row in block.rows]) for block in blocks]


def _build_parts(comparisons: list[Comparison]) -> Iterator[list[Block]]:
    """Yield the parts for experiments that have the same pairs."""
    qds_cells = {cell.pair: cell for each in comparisons for cell in each.qds}
    for measure in dict.fromkeys(measure for each in comparisons for measure in each.cells):
        cells = [cell for each in comparisons for cell in each.cells.get(measure, ())]
        scored_pairs = {cell.pair for cell in cells if cell.ours is not None}
        pairs = [pair for pair in (*comparisons[0].study.pairs, MEAN_PAIR) if pair in scored_pairs]
        width = ceil(len(pairs) / ceil(len(pairs) / MAX_COLUMNS)) if pairs else 1
        for start in range(0, len(pairs), width):
            columns = pairs[start : start + width]
            blocks = list(
                _build_blocks(comparisons, measure, columns, columns[-1] == MEAN_PAIR or len(pairs) == 1)
            )
            if qds_cells:
                blocks.append(_build_qds_block(qds_cells, columns))
            yield _drop_empty_last_column(blocks)


def _build_scenario_blocks(comparison: Comparison) -> Iterator[Block]:
    """Yield a block for each open-set measure, with a column for each scenario and one for all trials."""
    cells = [cell for cell in comparison.get_overall_cells(comparison.primary_measure) if cell.scenario_means]
    for measure in OPEN_SET_MEASURES if cells else ():
        rows = []
        for cell in cells:
            values = [means.get(measure) for means in (*cell.scenario_means.values(), cell.means)]
            rows.append(
                [Entry(cell.method), *(Entry("" if value is None else f"{value:.1f}") for value in values)]
            )
        scenarios = [name.replace("_", " ") for name in cells[0].scenario_means]
        yield Block([MEASURE_TITLES[measure].capitalize(), *scenarios, "all"], rows)


def _describe_missing_pairs(cells: list[Cell]) -> Iterator[str]:
    for pair in dict.fromkeys(cell.pair for cell in cells if cell.remark == MISSING_DATA):
        quoted = ", ".join(
            f"{cell.method} {cell.published:.1f}"
            for cell in cells
            if cell.pair == pair and cell.published is not None
        )
        yield f"{format_pair(pair)}: {MISSING_DATA}{f' (quoted: {quoted})' if quoted else ''}."


def _build_notes(comparisons: list[Comparison]) -> Iterator[str]:
    cells = [cell for each in comparisons for of_measure in each.cells.values() for cell in of_measure]
    trials = " or ".join(map(str, sorted({cell.trials for cell in cells if cell.trials} - {1})))
    if any(cell.trials for cell in cells):
        yield f"In percent, ± the standard deviation over {trials} trials." if trials else "In percent."
    elif not cells:
        yield "No target label was withheld, so this table is empty."
    interval_kinds = {cell.interval.over for cell in cells if cell.interval}
    yield from (note for kind, note in INTERVAL_NOTES.items() if kind in interval_kinds)
    shown_gains = [cell for cell in cells if cell.gain is not None and (cell.pair == MEAN_PAIR or not trials)]
    if not all(cell.interval for cell in shown_gains):
        yield "A gain without an interval needs several trials, with differences that vary, to get one."
    if any("accuracy" in each.cells and "h_score" in each.cells for each in comparisons):
        yield "The target has classes that the source lacks. Accuracy counts their samples as wrong."
    if any(cell.scenario_means for cell in cells):
        yield "Each scenario and seed is a trial. For claim error and confident errors, lower is better."
    for each in comparisons:
        if (published := each.study.published) and published.measure not in each.cells:
            yield f"The quoted {MEASURE_TITLES[published.measure]} does not apply to this target's classes."
        if each.averaged_pairs:
            pairs = ", ".join(map(format_pair, each.averaged_pairs))
            yield f"The mean is over the pairs with quoted figures: {pairs}."
    yield from _describe_missing_pairs([cell for each in comparisons for cell in each.primary_cells])
    if any(each.study.simulated for each in comparisons):
        yield "The images are simulated."


def build_score_table(comparisons: list[Comparison], extra_notes: Iterable[str] = ()) -> ScoreTable:
    """Lay out one table for some experiments. Only scores on the same pairs share columns.

    Parameters
    ----------
    comparisons : list of Comparison
        The first gives the title and the baseline.
    extra_notes : iterable of str
        Appended to the footnotes; empty and repeated ones are dropped.

    Returns
    -------
    ScoreTable
    """
    by_pairs = defaultdict(list)
    for each in comparisons:
        by_pairs[tuple(each.study.pairs)].append(each)
    study = comparisons[0].study
    parts = [part for group in by_pairs.values() for part in _build_parts(group)]
    parts += filter(None, (list(_build_scenario_blocks(each)) for each in comparisons))
    return ScoreTable(
        study.published.table if study.published else study.name,
        parts,
        list(filter(None, dict.fromkeys([*_build_notes(comparisons), *extra_notes]))),
    )
