"""Lists the given and source labels that the model strongly disagrees with."""

from typing import NamedTuple

from domainpath.diagnostics.label_issues import find_label_issues, predict_held_out
from domainpath.io.intermediates import read_rows
from domainpath.io.reviewed import NONE
from domainpath.report.gallery import encode_thumbnail
from domainpath.report.prediction_summary import RunPredictions
from domainpath.report.results import Results
from domainpath.study import DomainFiles
from domainpath.utils.types import Array

MAX_SHOWN = 24


class DoubtfulLabel(NamedTuple):
    """A sample's ``label``, and the class that the model ``suggested`` with this ``confidence``."""

    path: str
    image: str
    label: str
    suggested: str
    confidence: float


class DoubtfulLabels(NamedTuple):
    """The most doubtful labels of a domain, and the ``total`` number of doubtful ones."""

    domain: str
    shown: list[DoubtfulLabel]
    total: int


def _describe_issues(
    results: Results, domain: DomainFiles, classes: list[str], labels: Array, guess: Array, confidence: Array
) -> DoubtfulLabels:
    issues, shown = find_label_issues(labels, guess, confidence), []
    paths, sample_indices = results.read_samples(domain).table["path"], results.get_sample_indices(domain)
    for row, suggested, probability in zip(*(field[:MAX_SHOWN].tolist() for field in issues), strict=True):
        index, label = sample_indices[row], classes[labels[row]] if labels[row] >= 0 else NONE
        image = encode_thumbnail(results, domain, index)
        shown.append(DoubtfulLabel(paths[index], image, label, classes[suggested], probability))
    return DoubtfulLabels(domain.name, shown, len(issues.rows))


def find_doubtful_labels(results: Results, predictions: RunPredictions) -> list[DoubtfulLabels]:
    """Check the target labels against the fitted model, and the source labels by cross-validation.

    Parameters
    ----------
    results : Results
    predictions : RunPredictions

    Returns
    -------
    list of DoubtfulLabels
        For the target and then the source, if it has any.
    """
    run, outcome = predictions.run, predictions.outcome
    classes, assessment = outcome.classes.tolist(), outcome.assessment
    lists = [
        _describe_issues(
            results, run.target, classes, outcome.trained, assessment.guess, assessment.confidence
        )
    ]
    labels = results.read_tree(run.splits, "trials/0/source_labels")
    if "descriptor_sets" not in run.method.needs:
        held_out = predict_held_out(read_rows(run.source.features)[0], labels)
        lists.append(_describe_issues(results, run.source, classes, labels, *held_out))
    return [each for each in lists if each.total]
