"""Summarizes a finished experiment in a few lines, for the terminal and the top of a page."""

from domainpath.evaluation.scores import average_measures
from domainpath.report.captions import MEASURE_TITLES
from domainpath.report.comparison import MISSING_DATA, Comparison
from domainpath.report.prediction_summary import RunPredictions
from domainpath.report.results import Results, format_pair
from domainpath.report.sources import rank_pairs_by_target
from domainpath.study import Run, Study

MAX_PAIRS = 3


def _summarize_run(results: Results, run: Run) -> str:
    predictions = RunPredictions(run)
    summary = predictions.summary
    parts = [", ".join(f"{count:,} {status}" for status, count in summary.counts.items())]
    if scores := results.get_scores(run):
        mean = average_measures([scores])
        parts.append(
            f"{mean['accuracy']:.1%} right of {mean['scored']:,.0f} scored ({mean['left_out']:,.0f} left out)"
        )
        parts += [f"H-score {100 * mean['h_score']:.1f}"] if "h_score" in mean else []
    if (audit := predictions.audit) and audit.answered:
        interval = f"{audit.low:.0%} to {audit.high:.0%}"
        parts.append(f"audit: {audit.accuracy:.0%} right ({interval}) from {audit.answered} answers")
    elif not scores and summary.label_confidence is not None:
        parts.append(f"an estimated {summary.label_confidence:.0%} of the predicted are right")
    return f"{format_pair(run.pair)}, {run.name}: {'; '.join(parts)}"


def _summarize_best_method(results: Results) -> str:
    comparison = Comparison.from_results(results)
    pairs, measure = results.study.list_available_pairs(), list(comparison.cells)[-1]
    line = f"{len(pairs)} pairs" if len(pairs) > 1 else format_pair(pairs[0])
    if cells := comparison.get_overall_cells(measure):
        best = max(cells, key=lambda cell: cell.ours or 0)
        line += f"; highest {MEASURE_TITLES[measure]}: {best.method}, {best.ours:.1f}"
        line += f" on {best.scored:,} scored ({best.left_out:,} left out)"
    return line


def summarize_pairs(results: Results) -> list[str]:
    """Summarize each pair in a line, the recommended source first.

    With over ``MAX_PAIRS`` pairs, only the recommended sources get a line, or else all pairs share one.

    Parameters
    ----------
    results : Results

    Returns
    -------
    list of str
    """
    study, by_target = results.study, rank_pairs_by_target(results.study).values()
    pairs = [pair for ranked in by_target for pair in ranked]
    if len(pairs) > MAX_PAIRS and not results.list_scores():
        pairs = [ranked[0] for ranked in by_target]
    if len(pairs) > MAX_PAIRS or (pairs and (study.published or results.read_scenarios(study.runs[0]))):
        return [_summarize_best_method(results)]
    return [_summarize_run(results, study.get_primary_run(pair)) for pair in pairs] or [MISSING_DATA]


def summarize_study(study: Study) -> list[str]:
    """Summarize a finished experiment for the terminal.

    Parameters
    ----------
    study : Study

    Returns
    -------
    list of str
        Each line starts with the experiment's name.
    """
    results = Results(study)
    lines, impossible_count = summarize_pairs(results), len(results.study.impossible)
    lines += [f"impossible variants: {impossible_count}; see sweep.csv"] if impossible_count else []
    if not results.list_scores() and any(run.target.domain.reviewed for run in study.runs):
        lines.append(f"check and correct the labels with: {study.review_command}")
    return [f"{study.name}: {line}" for line in lines]
