"""The one path from files to predictions.

    load_domain         files to samples and rows of features
    encode_labels       class names to class codes; ``draw_trial`` then selects those that a method may read
    fit_model           a fitted estimator for each trial
    assess_in_threads   a guess, a confidence and a refusal for each target row
    apply_user_labels   an outcome, whose ``build_table`` returns the predictions
    build_model         the ``Model`` that labels new samples

``domainpath.label`` calls these in one process. The workflow calls them in separate jobs, with cached
features in place of ``load_domain``; so do the review app's Learn and the export.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from domainpath.detection.inferred_domain import InferredDomain
from domainpath.domain_samples import LoadedDomain, get_view_key
from domainpath.errors import InputError
from domainpath.evaluation.splits import Trial
from domainpath.features.base import Feature, TrainableFeature
from domainpath.features.extract import extract_items
from domainpath.io.file_hashes import hash_file, hash_files
from domainpath.io.images import resolve_pixel_range
from domainpath.io.intermediates import Samples
from domainpath.io.reviewed_audit import AuditSample
from domainpath.io.samples import get_eye_coordinates
from domainpath.label_encoding import TrainingTrial, encode_labels, get_training_labels
from domainpath.methods.assessment import Assessment, assess_rows, fit_assessment_state
from domainpath.methods.base import Estimator
from domainpath.methods.staged import Reseed
from domainpath.model import Model, encode_items, hash_feature_rows
from domainpath.predictions import RunOutcome, get_content_hashes
from domainpath.utils.types import Array, Record, Records

__all__ = [
    "apply_user_labels",
    "assess_in_threads",
    "build_model",
    "encode_labels",
    "fit_model",
    "load_domain",
]


def load_domain(
    inferred: InferredDomain,
    feature: Feature | None,
    feature_state: Record | None,
    as_sets: bool,
    threads: int,
) -> LoadedDomain:
    """Read a domain's feature file, or compute the features of its images.

    Parameters
    ----------
    inferred : InferredDomain
    feature : Feature or None
        None for a feature file.
    feature_state : dict or None
        What a trainable feature has learnt. With None, it learns from these images.
    as_sets : bool
        Return each image's set of descriptors instead of a row.
    threads : int

    Returns
    -------
    LoadedDomain
    """
    domain, table = inferred.domain, inferred.table
    if inferred.file:
        X, columns = inferred.file.X, inferred.file.columns
        samples, file_hash = Samples.from_feature_file(table, X), hash_file(inferred.path) or inferred.path
    else:
        assert inferred.listing and feature
        files = [inferred.listing.root / path for path in table["path"]]
        domain = resolve_pixel_range(domain, files)
        results = list(extract_items(feature, files, threads, domain, get_eye_coordinates(table, domain)))
        problems = [item if isinstance(item, str) else "" for item in results]
        items = [item for item in results if not isinstance(item, str)]
        if files and not items:
            raise InputError(f"{inferred.name}: no image can be read (the first: {problems[0]}).")
        if feature_state is None and isinstance(feature, TrainableFeature) and not as_sets:
            feature_state = feature.fit_state([items[i] for i in feature.sample_training_indices(len(items))])
        X, columns, file_hash = encode_items(feature, items, feature_state or {}, as_sets), [], None
        samples = Samples(table, list(map(str, files)), hash_files(list(map(str, files))), problems)
    return LoadedDomain(
        name=inferred.name,
        domain=domain,
        samples=samples,
        feature=feature,
        view=get_view_key(domain, file_hash),
        labels_from_directories=inferred.get_labels().from_directories,
        declared_classes=inferred.declared_classes,
        X=X,
        columns=columns,
        feature_state=feature_state or {},
    )


def fit_model(
    method: Estimator,
    source: Array,
    target: Array,
    trials: Sequence[TrainingTrial],
    *,
    cached: Sequence[Records] = (),
    reseed: Reseed = "nothing",
    tests_drift: bool = True,
) -> Iterator[Estimator]:
    """Fit a method to each trial, with what it needs to refuse samples of no known class.

    Parameters
    ----------
    method : Estimator
    source, target : ndarray
        The readable samples' features, with their columns in the same order.
    trials : sequence of TrainingTrial
    cached, reseed
        As in ``Estimator.fit_trials``.
    tests_drift : bool
        Whether the first trial's fit gets a reference for the drift test.

    Yields
    ------
    Estimator
    """
    source, labels = source if len(source) else target[:0], list(map(get_training_labels, trials))
    for index, fitted in enumerate(method.fit_trials(source, target, labels, cached=cached, reseed=reseed)):
        fitted.trust_ = fit_assessment_state(
            fitted, source, target, labels[index], drift=tests_drift and index == 0
        )
        yield fitted


def assess_in_threads(fitted: Estimator, X: Array, threads: int) -> Assessment:
    """Assess target rows in parallel.

    Parameters
    ----------
    fitted : Estimator
        From ``fit_model``.
    X : array of shape (n_rows, n_features)
        Or an object array of descriptor sets.
    threads : int
        At least 1. Rows are independent, so it changes no result.

    Returns
    -------
    Assessment
        In the order of ``X``.
    """
    with ThreadPoolExecutor(threads) as pool:
        blocks: Iterable[Assessment] = pool.map(partial(assess_rows, fitted), np.array_split(X, threads))
        return Assessment(*map(np.concatenate, zip(*blocks, strict=True)))


def apply_user_labels(
    method: Estimator,
    samples: Samples,
    classes: Array,
    assessment: Assessment,
    trial: Trial,
    reviewed: Array,
    audited: Array,
    audit: AuditSample,
) -> RunOutcome:
    """Combine a method's assessment of the target with people's labels, which take precedence over it.

    Parameters
    ----------
    method : Estimator
    samples : Samples
        The target's, readable or not.
    classes : ndarray of str
        The name of each class code.
    assessment : Assessment
        A row for each readable sample.
    trial : Trial
        Its target labels count as given, unless the method reads none.
    reviewed, audited, audit
        As in ``EncodedLabels``.

    Returns
    -------
    RunOutcome
    """
    trained = trial["target_labels"]
    trained = trained if method.reads_target_labels() else np.full_like(trained, -1)
    return RunOutcome(samples, classes, assessment, trained, reviewed, audited, audit)


def build_model(fitted: Estimator, outcome: RunOutcome, target: LoadedDomain, min_confidence: float) -> Model:
    """Assemble the model that labels new samples as the fit labelled the target.

    Parameters
    ----------
    fitted : Estimator
    outcome : RunOutcome
    target : LoadedDomain
        With its columns in the source's order. Of a domain of images, only the width of ``X`` is read.
    min_confidence : float

    Returns
    -------
    Model
    """
    samples = target.samples
    keys = (
        get_content_hashes(samples) if target.feature else hash_feature_rows(samples.table["path"], target.X)
    )
    return Model(
        method=fitted,
        classes=outcome.classes[fitted.get_class_codes()],
        width=(target.X[0] if target.X.dtype == object else target.X).shape[1],
        columns=target.columns,
        domain=target.domain,
        feature=target.feature,
        feature_state=target.feature_state,
        min_confidence=min_confidence,
        given=outcome.index_given_labels(keys),
    )
