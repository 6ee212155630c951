"""Draws an experiment's trials from the encoded labels of two domains."""

import warnings
from dataclasses import replace
from typing import TypedDict

import numpy as np

from domainpath import pipeline
from domainpath.datasets.office import read_public_splits
from domainpath.domain_samples import DomainSamples
from domainpath.errors import InputError
from domainpath.evaluation.scenarios import SCENARIOS
from domainpath.evaluation.splits import LabelPool, draw_trial
from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import Table, Where
from domainpath.io.intermediates import Samples, read_samples
from domainpath.io.reviewed_audit import AuditSample
from domainpath.io.samples import match_rows
from domainpath.label_encoding import EncodedLabels, TrainingTrial, attach_class_embeddings, embed_class_names
from domainpath.utils.types import Array
from domainpath.workflow.correspondences import find_corresponding_rows
from domainpath.workflow.jobs import ProtocolConfig, SplitsJob
from domainpath.workflow.scenario_trials import draw_scenario_trial


class TrialSplits(TypedDict):
    """Methods read ``trials`` alone, and scoring reads ``truth``; both index the readable samples.

    ``reviewed``, ``audited`` and ``audit`` are those of ``EncodedLabels``.
    """

    classes: Array
    trials: dict[str, TrainingTrial]
    truth: dict[str, Array]
    reviewed: Array
    audited: Array
    audit: AuditSample


def _encode_learn_classes(selection: int | list[str] | None, classes: list[str]) -> Array | None:
    if isinstance(selection, list):
        if missing := [name for name in selection if name not in classes]:
            raise InputError(f"learn_classes: there is no class {format_truncated_list(missing)}.")
        return np.array([classes.index(name) for name in selection])
    return None if selection is None else np.arange(selection)


def _get_object_ids(protocol: ProtocolConfig, tables: list[Table]) -> list[Array | None]:
    """Return each row's physical object, if the protocol draws target labels and names no test rows."""
    column = normalize_column_name(protocol.split_by or "")
    if column not in ("", "instance"):
        match_rows(tables[1], {column: []})  # raises for a missing column
    draws_from_target = protocol.same_domain or protocol.target.amount not in ("none", "all")
    if not draws_from_target or column not in tables[1] or protocol.test_where or protocol.learn_classes:
        return [None, None]
    # A row without an object id is an object by itself.
    return [
        np.array([name or path for name, path in zip(table[column], table["path"], strict=True)])
        if column in table
        else None
        for table in tables
    ]


def _select_rows(table: Table, where: Where, config_key: str) -> Array:
    mask = np.array(match_rows(table, where), bool)
    if where and not mask.any():
        raise InputError(f"{config_key}: no sample matches {where}.")
    return mask


def draw_splits(
    job: SplitsJob, samples: list[Samples] | None = None, embed_names: bool = True
) -> TrialSplits:
    """Encode the labels of a pair of domains, reviewed ones included, and draw its trials.

    Parameters
    ----------
    job : SplitsJob
    samples : list of Samples, optional
        The source's and the target's; by default they are read from the cache.
    embed_names : bool
        False skips the text encoder, for a check of the protocol before any job runs.

    Returns
    -------
    TrialSplits
    """
    protocol, files = job.protocol, (job.source, job.target)
    samples = samples or [read_samples(each.samples, each.features) for each in files]
    source, target = (
        DomainSamples(
            name=side.path,
            domain=each.domain,
            samples=domain_samples,
            feature=each.feature,
            view=side.view,
            labels_from_directories=side.labels_from_directories,
            declared_classes=each.classes,
        )
        for each, side, domain_samples in zip(files, (protocol.source, protocol.target), samples, strict=True)
    )
    uses_whole_source = protocol.source.amount == "all" and not protocol.source.where
    labels = pipeline.encode_labels(source, target, uses_whole_source)
    if protocol.target.amount != "none" and (labels.target.labels < 0).all() and not target.domain.reviewed:
        raise InputError(
            f"target_labels is {protocol.target.amount}, but {target.name} has no labels of the "
            "source's classes."
        )
    embeddings = embed_class_names(labels, source, target) if embed_names else None
    tables = [source.readable.table, target.readable.table]
    pools = _restrict_pools(protocol, labels, tables)
    testable = _select_rows(tables[1], protocol.test_where, "test_where")
    pairs = find_corresponding_rows(protocol, samples)
    learn_classes = _encode_learn_classes(protocol.learn_classes, labels.classes)
    public_splits = read_public_splits(protocol.public_splits) if protocol.public_splits else None

    trials: list[TrainingTrial] = []
    for index in range(protocol.trials):
        if public_splits:
            for pool, rows in zip(pools, public_splits[index], strict=True):
                pool.eligible = np.isin(np.arange(len(pool.labels)), rows)
        seed = protocol.seed, index
        if protocol.scenarios:
            trials += [
                draw_scenario_trial(name, pools, testable, seed, labels, embeddings) for name in SCENARIOS
            ]
        else:
            trial = draw_trial(*pools, testable, pairs, seed, learn_classes, labels.declared_codes)
            trials.append(attach_class_embeddings(trial, labels, embeddings))
    _warn_untested_classes(pools[1], trials[0]["test"], labels.classes)
    return {
        "classes": np.array(labels.classes),
        "trials": {str(index): trial for index, trial in enumerate(trials)},
        "truth": {"source": labels.source.labels, "target": labels.target.labels},
        "reviewed": labels.reviewed,
        "audited": labels.audited,
        "audit": labels.audit,
    }


def _restrict_pools(
    protocol: ProtocolConfig, labels: EncodedLabels, tables: list[Table]
) -> tuple[LabelPool, LabelPool]:
    """Return the source's and the target's pools, with the rows and amounts that the protocol may reveal."""
    source, target = (
        replace(
            pool,
            amount=side.amount,
            eligible=_select_rows(table, side.where, config_key),
            object_ids=object_ids,
        )
        for pool, side, table, config_key, object_ids in zip(
            (labels.source, labels.target),
            (protocol.source, protocol.target),
            tables,
            ("source_labels_where", "target_labels_where"),
            _get_object_ids(protocol, tables),
            strict=True,
        )
    )
    return source, target


def _warn_untested_classes(target: LabelPool, is_tested: Array, classes: list[str]) -> None:
    untested = np.setdiff1d(target.labels[target.labels >= 0], target.labels[is_tested])
    if target.object_ids is not None and len(untested):
        names = format_truncated_list([classes[code] for code in untested])
        warnings.warn(f"These classes show a single object and are not scored: {names}.", stacklevel=2)
