"""Writes an experiment's tables as CSV, Markdown and LaTeX."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from domainpath.evaluation.scores import Measures, compute_trial_deviation
from domainpath.io import hdf5
from domainpath.io.tables import write_rows
from domainpath.report.comparison import HEADER, Comparison
from domainpath.report.render import render_template, write_text
from domainpath.report.results import Results
from domainpath.report.score_tables import build_score_table
from domainpath.report.sources import read_expected_accuracies, read_qds, read_shifts
from domainpath.study import Run, Study
from domainpath.utils.types import Record

Table = tuple[Sequence[str], Iterable[Sequence[object]]]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically.

    Parameters
    ----------
    path : Path
    header : sequence of str
    rows : iterable of sequences
    """
    with (
        hdf5.write_atomically(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        write_rows(file, header, rows)


def read_curves(study: Study) -> Iterator[tuple[Run, str, dict[str, Record]]]:
    """Read an experiment's learning curves, without those of impossible variants.

    Parameters
    ----------
    study : Study

    Yields
    ------
    run : Run
    strategy : {"suggest", "random"}
    trials : dict of str to dict
        By trial index, the fields of a ``Curve``.
    """
    for run in study.runs:
        if run.curve and not hdf5.read_metadata(run.curve).get("impossible"):
            for strategy, trials in hdf5.read_tree(run.curve).items():
                yield run, strategy, trials


def _tabulate_comparison(study: Study) -> Table:
    comparison = Comparison.from_results(Results(study))
    return HEADER, [
        cell.to_csv_row() for cells in (*comparison.cells.values(), comparison.qds) for cell in cells
    ]


def _tabulate_scores(study: Study) -> Table:
    results, names, rows = Results(study), list(Measures.__annotations__), []
    for run, scores in results.list_scores():
        scenarios = results.read_scenarios(run)
        for trial, values in enumerate(
            zip(*(scores["trials"][name].tolist() for name in names), strict=True)
        ):
            cells = [None if np.isnan(value) else value for value in values]
            rows.append((*run.pair, run.name, trial, *cells, scenarios[trial] if scenarios else ""))
    return ("source", "target", "method", "trial", *names, "scenario"), rows


def _tabulate_shifts(study: Study) -> Table:
    shifts, estimates, expected = read_shifts(study), read_qds(study), read_expected_accuracies(study)
    rows = []
    for pair in study.list_available_pairs():
        if pair[0] != pair[1]:
            qds, standard_error = estimates.get(pair, (None, None))
            rows.append((*pair, qds, *shifts.get(pair, (None, None)), standard_error, expected.get(pair)))
    return (
        "source",
        "target",
        "qds",
        "distance",
        "source_score",
        "qds_standard_error",
        "expected_accuracy",
    ), rows


def _tabulate_sweep(study: Study) -> Table:
    results, settings = Results(study), list(dict.fromkeys(key for run in study.runs for key in run.swept))
    losses = {
        (selected.run.pair, selected.run.name): loss for selected, _, loss in results.list_sweep_selections()
    }
    rows: list[dict[str, object]] = [
        {
            "source": each.run.source.name,
            "target": each.run.target.name,
            "method": each.run.family,
            **each.run.swept,
            "accuracy": each.accuracy,
            "deviation": each.scores and compute_trial_deviation(each.scores["trials"]["accuracy"]),
            "label_free_score": each.label_free_score,
            "chosen": "yes" if (each.run.pair, each.run.name) in losses else "",
            "loss": losses.get((each.run.pair, each.run.name)),
            "variant": each.run.name,
            "impossible": each.skip_reason,
        }
        for each in results.scored_runs
    ]
    rows += [{"variant": name, "impossible": reason} for name, reason in study.impossible.items()]
    header = ("source", "target", "method", *settings, "accuracy", "deviation", "label_free_score", "chosen")
    header += ("loss", "variant", "impossible")
    return header, [[row.get(column) for column in header] for row in rows]


def _tabulate_curves(study: Study) -> Table:
    rows = [
        (*run.pair, run.name, strategy, int(trial), *point)
        for run, strategy, trials in read_curves(study)
        for trial in sorted(trials, key=int)
        for point in zip(trials[trial]["n_labels"].tolist(), trials[trial]["accuracy"].tolist(), strict=True)
    ]
    return ("source", "target", "method", "strategy", "trial", "labels", "accuracy"), rows


CSV_BUILDERS = {
    "table.csv": _tabulate_comparison,
    "scores.csv": _tabulate_scores,
    "qds.csv": _tabulate_shifts,
    "sweep.csv": _tabulate_sweep,
    "curves.csv": _tabulate_curves,
}


def write_table(study: Study, path: str | Path) -> None:
    """Write one of an experiment's tables.

    Parameters
    ----------
    study : Study
    path : str or Path
        Its name selects the table: ``table.md``, ``table.tex`` or a key of ``CSV_BUILDERS``.
    """
    path = Path(path)
    if path.name in CSV_BUILDERS:
        write_csv(path, *CSV_BUILDERS[path.name](study))
    else:
        table = build_score_table([Comparison.from_results(Results(study))])
        write_text(path, render_template(f"tables{path.suffix}", tables=[table]))
