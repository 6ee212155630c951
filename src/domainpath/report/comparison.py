"""Collects each method's mean score on each pair, with its gain and the published figure."""

from dataclasses import dataclass, field

import numpy as np

from domainpath.evaluation.comparison import Interval, average_over_pairs, compute_gain
from domainpath.evaluation.scores import average_measures, compute_trial_deviation
from domainpath.report.results import Results, ScoredRun
from domainpath.report.sources import read_qds
from domainpath.study import Pair, Published, Study

OPEN_SET_MEASURES = ("open_accuracy", "claim_error", "confident_errors")
HEADER = (
    *("table", "experiment", "source", "target", "method", "ours", "deviation", "trials", "published"),
    *("difference", "remark", "measure", "scored", "left_out", "baseline", "gain", "gain_low", "gain_high"),
    *("interval_over", *OPEN_SET_MEASURES),
)
MEAN_PAIR = ("mean", "mean")
MISSING_DATA = "data not available"
QDS = "QDS"
# The default baseline is the first of these that an experiment has, or else its first method.
DEFAULT_BASELINES = ("pooled_svm", "source_svm", "source_knn")


@dataclass(kw_only=True)
class Cell:
    """One method's score on one pair, or on ``MEAN_PAIR``: a row of ``table.csv``.

    Scores are in percent. ``table`` is "" if nothing is quoted. ``means`` has the mean of every measure,
    and ``scenario_means`` has them for each scenario, if the experiment has scenarios.
    """

    table: str
    experiment: str
    pair: Pair
    method: str
    measure: str
    ours: float | None = None
    deviation: float | None = None
    trials: int | None = None
    published: float | None = None
    remark: str = ""
    scored: int | None = None
    left_out: int | None = None
    baseline: str = ""
    gain: float | None = None
    interval: Interval | None = None
    means: dict[str, float] = field(default_factory=dict)
    scenario_means: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def difference(self) -> float | None:
        if self.ours is None or self.published is None or self.measure == QDS:
            return None
        return self.ours - self.published

    def to_csv_row(self) -> list[object]:
        """Return the rounded values of the columns in ``HEADER``."""
        low, high, over = self.interval or (None, None, "")
        values = vars(self) | {"source": self.pair[0], "target": self.pair[1], "difference": self.difference}
        values |= {"gain_low": low, "gain_high": high, "interval_over": over}
        values |= {name: self.means.get(name) for name in OPEN_SET_MEASURES}
        digits = 3 if self.measure == QDS else 2
        return [
            round(value, digits) if isinstance(value := values[name], float) else value for name in HEADER
        ]


def _select_measures(results: Results) -> list[str]:
    """Return the quoted measure; else open accuracy for scenarios; else accuracy, and any H-score."""
    published, scored = results.study.published, results.list_scores()

    def is_defined(measure: str) -> bool:
        return any(np.isfinite(scores["trials"][measure]).all() for _, scores in scored)

    is_quoted = published and (published.accuracy or published.measure != "accuracy")
    if published and is_quoted and (is_defined(published.measure) or not scored):
        return [published.measure]
    if scored and results.read_scenarios(scored[0][0]):
        return ["open_accuracy"]
    return ["accuracy", "h_score"] if is_defined("h_score") else ["accuracy"]


def _select_baseline(study: Study) -> str:
    """Return the baseline's name; for a swept method, that of its first variant."""
    families = [study.baseline, *DEFAULT_BASELINES]
    runs = [run for family in families for run in study.runs if run.family == family] or study.runs
    return runs[0].name if runs else ""


def _select_averaged_pairs(results: Results) -> list[Pair]:
    """Return the scored pairs; if only some have a published figure, those, so that means are comparable."""
    study, scored_pairs = results.study, results.get_scored_pairs()
    quoted = study.published.accuracy.values() if study.published else ()
    by_pair = [figures for figures in quoted if isinstance(figures, list)]
    return [
        pair
        for index, pair in enumerate(study.pairs)
        if pair in scored_pairs and (not by_pair or any(figures[index] is not None for figures in by_pair))
    ]


def _fill_scores(
    cell: Cell, runs: list[ScoredRun | None], baselines: list[ScoredRun | None], scenarios: list[str]
) -> None:
    """Set the cell's scores to the mean over ``runs``, one for each pair."""
    scores, baseline_scores = ([each and each.scores for each in side] for side in (runs, baselines))
    if (values := average_over_pairs(scores, cell.measure)) is None:
        return
    cell.ours, cell.trials = float(100 * values.mean()), len(values)
    cell.deviation = compute_trial_deviation(100 * values)
    defined = [each for each in scores if each]
    means = average_measures(defined)
    cell.scored, cell.left_out = (round(len(runs) * means.pop(name)) for name in ("scored", "left_out"))
    cell.means = {name: 100 * mean for name, mean in means.items()}
    for scenario in dict.fromkeys(scenarios):
        means = average_measures(defined, np.array(scenarios) == scenario)
        cell.scenario_means[scenario] = {
            name: 100 * means[name] for name in OPEN_SET_MEASURES if name in means
        }
    targets = [
        one.run.target.samples
        if one and other and one.run.target.samples == other.run.target.samples
        else None
        for one, other in zip(runs, baselines, strict=True)
    ]
    if cell.method != cell.baseline and (
        gain := compute_gain(scores, baseline_scores, targets, cell.measure)
    ):
        cell.gain, interval = 100 * gain.difference, gain.interval
        cell.interval = interval and Interval(100 * interval.low, 100 * interval.high, interval.over)


def _get_quoted_figure(study: Study, method: str, pairs: list[Pair]) -> float | None:
    """Return the published mean over exactly these pairs. A method's figure applies to all its variants."""
    quoted = study.published.accuracy if study.published else {}
    figures = quoted.get(method, quoted.get(method.partition("@")[0]))
    if not isinstance(figures, list):
        return figures if pairs == study.pairs else None
    known = [figure for pair in pairs if (figure := figures[study.pairs.index(pair)]) is not None]
    return float(np.mean(known)) if len(known) == len(pairs) else None


def _build_cells(results: Results, measure: str) -> list[Cell]:
    """Return a cell for each method and pair that has a score or lacks its data, and each method's mean."""
    study, quoted = results.study, results.study.published or Published(table="")
    runs = {(each.run.pair, each.run.name): each for each in results.scored_runs}
    planned_pairs, columns = {pair for pair, _ in runs}, {pair: [pair] for pair in study.pairs}
    if (averaged_pairs := _select_averaged_pairs(results)) and len(results.get_scored_pairs()) > 1:
        columns[MEAN_PAIR] = averaged_pairs
    cells, baseline = [], _select_baseline(study)
    scenarios = results.read_scenarios(study.runs[0]) if study.runs else []
    for method in study.methods:
        for column, pairs in columns.items():
            cell = Cell(
                table=quoted.table, experiment=study.name, pair=column, method=method, measure=measure
            )
            cell.published = _get_quoted_figure(study, method, pairs) if measure == quoted.measure else None
            cell.baseline, cell.remark = baseline, "" if pairs[0] in planned_pairs else MISSING_DATA
            method_runs, baseline_runs = (
                [runs.get((pair, name)) for pair in pairs] for name in (method, baseline)
            )
            _fill_scores(cell, method_runs, baseline_runs, scenarios)
            if cell.ours is not None or cell.remark:
                cells.append(cell)
    return cells


def _build_qds_cells(study: Study) -> list[Cell]:
    if not ((quoted := study.published) and quoted.qds):
        return []
    estimates = read_qds(study)
    return [
        Cell(
            table=quoted.table,
            experiment=study.name,
            pair=pair,
            method=QDS,
            measure=QDS,
            ours=estimates[pair].value if pair in estimates else None,
            deviation=estimates[pair].standard_error if pair in estimates else None,
            published=figure,
            remark="the published figure is on another scale",
        )
        for pair, figure in zip(study.pairs, quoted.qds, strict=True)
    ]


@dataclass
class Comparison:
    """All cells of an experiment.

    Attributes
    ----------
    study : Study
    cells : dict of str to list of Cell
        By measure, with the primary measure first.
    qds : list of Cell
        Empty unless QDS is quoted.
    averaged_pairs : list of Pair
        The pairs of the mean; empty if they are all the scored pairs.
    """

    study: Study
    cells: dict[str, list[Cell]]
    qds: list[Cell]
    averaged_pairs: list[Pair]

    @classmethod
    def from_results(cls, results: Results) -> Comparison:
        """Build the cells of an experiment.

        Parameters
        ----------
        results : Results

        Returns
        -------
        Comparison
            Of the quoted measure; else of open accuracy, for scenarios; else of accuracy and any H-score.
        """
        cells = {measure: _build_cells(results, measure) for measure in _select_measures(results)}
        pairs = _select_averaged_pairs(results)
        is_subset = set(pairs) != results.get_scored_pairs()
        return cls(results.study, cells, _build_qds_cells(results.study), pairs if is_subset else [])

    @property
    def primary_measure(self) -> str:
        return next(iter(self.cells))

    @property
    def primary_cells(self) -> list[Cell]:
        return self.cells[self.primary_measure]

    def get_overall_cells(self, measure: str) -> list[Cell]:
        """Return one cell for each method: its mean, or its score if there is only one pair.

        Parameters
        ----------
        measure : str
            A key of ``cells``.

        Returns
        -------
        list of Cell
            Without the methods that have no such score.
        """
        scored = [cell for cell in self.cells[measure] if cell.ours is not None]
        pairs = {cell.pair for cell in scored}
        return [cell for cell in scored if cell.pair == MEAN_PAIR or len(pairs) == 1]
