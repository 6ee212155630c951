"""``domainpath.label``: from files to a table of labels and a model, in this process."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from domainpath import pipeline
from domainpath.detection.domain_inference import infer_domain_config, is_partly_labelled
from domainpath.detection.inferred_domain import InferredDomain
from domainpath.domain_samples import LoadedDomain, open_reviewed_table
from domainpath.errors import InputError
from domainpath.evaluation.splits import draw_trial
from domainpath.features import FEATURES, feature_class
from domainpath.features.base import Feature
from domainpath.features.choice import choose_feature
from domainpath.io.blank_frames import BLANK
from domainpath.io.class_names import format_truncated_list, match_classes
from domainpath.io.columns import get_ordered_column_names, order_columns
from domainpath.io.domain import Domain
from domainpath.io.segments import SEGMENT_HEADER, build_segments
from domainpath.label_encoding import attach_class_embeddings, check_declared_classes, embed_class_names
from domainpath.methods import METHODS, get_method_class
from domainpath.methods.base import Estimator, UnsupervisedEstimator
from domainpath.model import Model, count_usable_cores
from domainpath.predictions import HEADER
from domainpath.source_pooling import pool_sources
from domainpath.utils.labels import NO_PAIRS
from domainpath.utils.settings import build_validated, make_unknown_name_error, parse_component
from domainpath.utils.types import Record, Side

type PathLike = str | os.PathLike[str]
# A path, or a domain's config keys.
type DomainSpec = PathLike | Mapping[str, Any]
# A registered name, or {"kind": name, **parameters}.
type ComponentSpec = str | Mapping[str, Any]


@dataclass(repr=False)
class Result:
    """The result of ``label``.

    Attributes
    ----------
    table : DataFrame
        A row for each target sample: path, label (missing where there is none), confidence, status, guess.
    model : Model
        Labels new samples, and can be saved.
    """

    table: pd.DataFrame
    model: Model

    @property
    def segments(self) -> pd.DataFrame:
        """For a video, a row for each run of frames with one label and status."""
        rows = self.table.fillna({"label": ""}).itertuples()
        return pd.DataFrame(build_segments(rows), columns=list(SEGMENT_HEADER))

    def __repr__(self) -> str:
        counts = self.table["status"].value_counts().items()
        return f"Result({', '.join(f'{count} {status}' for status, count in counts)})"


def _infer_domain(
    spec: DomainSpec | None, sources: list[InferredDomain], has_images: bool, **overrides: Any
) -> InferredDomain:
    keys = dict(spec) if isinstance(spec, Mapping) else {} if spec is None else {"path": spec}
    keys |= {key: value for key, value in overrides.items() if value is not None}
    if invalid := sorted(keys.keys() - (valid := [key.name for key in fields(Domain)])):
        raise make_unknown_name_error("key of a domain", invalid[0], valid)
    paths = {key: os.fspath(value) for key, value in keys.items() if isinstance(value, os.PathLike)}
    try:
        domain = TypeAdapter(Domain).validate_python(keys | paths)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if domain.reviewed and not Path(domain.reviewed).expanduser().is_file():
        raise InputError(f"{domain.reviewed}: no such reviewed table.")
    given = {key: getattr(domain, key) for key in keys.keys() - {"path"}}
    inferred = infer_domain_config(
        Path(domain.path).expanduser() if domain.path else None, sources, has_images, **given
    )
    for remark in inferred.remarks:
        warnings.warn(remark, stacklevel=3)
    return inferred


def _build_method(spec: ComponentSpec) -> Estimator:
    kind, parameters = parse_component(spec, "method", METHODS)
    if issubclass(get_method_class(kind), UnsupervisedEstimator):
        parameters.setdefault("use_target_labels", True)  # only labels meant for training reach it
    return build_validated(get_method_class(kind), parameters)


def _build_feature(
    spec: ComponentSpec | list[ComponentSpec] | None, sources: list[InferredDomain], target: InferredDomain
) -> Feature | None:
    if not target.listing:
        return None
    declared = {name for source in sources for name in source.declared_classes}
    labels = {label for source in sources for label in source.table["label"]}
    listings = [source.listing for source in sources if source.listing]
    spec = spec or choose_feature(listings, [target.listing], bool(declared - labels)).settings
    spec = {"kind": "joined", "parts": spec} if isinstance(spec, list) else spec
    kind, parameters = parse_component(spec, "feature", FEATURES)
    feature = build_validated(feature_class(kind), parameters)
    check_declared_classes(sources[0].name, declared, labels, feature)  # before any download
    return feature.pin_settings()


def _has_training_labels(target: InferredDomain, source: InferredDomain) -> bool:
    """Return whether the target's labels are to be trained on, as ``init`` decides it: on all listed samples.

    This also rejects classes that do not match before any feature is extracted.
    """
    with warnings.catch_warnings(action="ignore"):  # encode_labels repeats these warnings
        return is_partly_labelled(target, match_classes(source.get_labels(), target.get_labels()))


def _warn_skipped_samples(domain: LoadedDomain, side: Side) -> None:
    ignored = ("", BLANK) if side == "target" else ("",)  # the result lists blank target frames
    rows = zip(domain.samples.table["path"], domain.samples.problems, strict=True)
    if skipped := [f"{path}: {problem}" for path, problem in rows if problem not in ignored]:
        warnings.warn(f"{domain.name}: skipped {format_truncated_list(skipped, 3)}.", stacklevel=4)


def label(
    source: DomainSpec | list[DomainSpec] | None,
    target: DomainSpec,
    *,
    classes: Sequence[str] | Mapping[str, str] | PathLike | None = None,
    features: ComponentSpec | list[ComponentSpec] | None = None,
    method: ComponentSpec = "auto",
    reviewed: PathLike | None = None,
    min_confidence: float = 0.0,
    fps: float | None = None,
    threads: int | None = None,
) -> Result:
    """Label the target with the source's classes, as ``domainpath init`` and ``domainpath run`` would.

    No image features are cached. The only write adds content digests to rows of ``reviewed`` that lack one.
    As with ``init``, a target's own labels are trained on only if it is a table in which some rows lack one.

    Parameters
    ----------
    source, target : path or mapping
        A directory, a manifest, a video or a feature file; or a domain's config keys, as in
        ``{"path": ..., "root": ...}``. A list of sources is pooled. With ``classes``, the
        source may be None.
    classes : list, mapping or path, optional
        Class names, a description for each, or a file of them. They may add classes without images.
    features, method : str or mapping
        A name, or ``{"kind": name, **parameters}``. A list of features joins them. By default the
        feature is chosen to suit the images.
    reviewed : path, optional
        A table of ``path,label`` for the target. Those labels are final, and are trained on.
    min_confidence : float
        From 0 to 1; samples with a lower confidence get no label.
    fps : float, optional
        Frames to sample per second of video; by default 1.
    threads : int, optional
        Threads for feature extraction; by default one per core.

    Returns
    -------
    Result
    """
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence: {min_confidence} is not between 0 and 1.")
    if source is None and classes is None:
        raise InputError("Give a source of labelled samples, or class names in classes.")
    estimator, threads = _build_method(method), threads or count_usable_cores()
    specs = source if isinstance(source, list | tuple) else [source]
    sources = [_infer_domain(spec, [], bool(features), classes=classes, fps=fps) for spec in specs]
    if len({each.listing is None for each in sources}) != 1:
        raise InputError("source: give one source or more, either all images or all feature files.")
    target_files = _infer_domain(target, sources, bool(features), reviewed=reviewed, fps=fps)
    trains_on_target = _has_training_labels(target_files, sources[0])
    feature, as_sets = _build_feature(features, sources, target_files), "descriptor_sets" in estimator.needs

    def load_side(files: InferredDomain, side: Side, feature_state: Record | None) -> LoadedDomain:
        side_feature = feature and feature.configure_for_side(side)
        loaded = pipeline.load_domain(files, side_feature, feature_state, as_sets, threads)
        _warn_skipped_samples(loaded, side)
        if table := open_reviewed_table(loaded.domain, loaded.samples, sources[0].classes):
            table.write_missing_hashes()
        return loaded

    source_data = load_side(sources[0], "source", None)
    if other_sources := [load_side(each, "source", source_data.feature_state) for each in sources[1:]]:
        source_data = pool_sources([source_data, *other_sources])
    target_data = load_side(target_files, "target", source_data.feature_state)
    target_data.X = order_columns(target_data.X, target_data.columns, source_data.columns, target_data.name)
    target_data.columns = get_ordered_column_names(target_data.columns, source_data.columns)

    labels = pipeline.encode_labels(source_data, target_data)
    target_pool = replace(labels.target, amount="all" if trains_on_target else "none")
    trial = draw_trial(
        labels.source, target_pool, target_pool.eligible, NO_PAIRS, (0, 0), None, labels.declared_codes
    )
    embeddings = embed_class_names(labels, source_data, target_data)
    trials = [attach_class_embeddings(trial, labels, embeddings)]
    fitted = next(pipeline.fit_model(estimator, source_data.X, target_data.X, trials))
    assessment = pipeline.assess_in_threads(fitted, target_data.X, 1)
    outcome = pipeline.apply_user_labels(
        fitted,
        target_data.samples,
        np.array(labels.classes),
        assessment,
        trial,
        labels.reviewed,
        labels.audited,
        labels.audit,
    )

    table = pd.DataFrame(
        [row[: len(HEADER)] for row in outcome.build_table(min_confidence)], columns=list(HEADER)
    )
    table[["label", "guess"]] = table[["label", "guess"]].mask(table[["label", "guess"]] == "")
    return Result(table, pipeline.build_model(fitted, outcome, target_data, min_confidence))
