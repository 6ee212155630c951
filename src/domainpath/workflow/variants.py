"""Turns an experiment's config into checked methods and features, one variant for each swept value."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from domainpath.errors import InputError
from domainpath.features import FEATURES, feature_class
from domainpath.features.base import Feature
from domainpath.features.codebook import BagOfWords
from domainpath.methods import METHODS, get_method_class, make_missing_labels_error
from domainpath.methods.base import Estimator, UnsupervisedEstimator
from domainpath.methods.external import External
from domainpath.methods.staged import Reseed
from domainpath.utils.settings import (
    build_validated,
    list_parameter_names,
    make_unknown_name_error,
    parse_component,
)
from domainpath.workflow.config import Config, Experiment, Settings, merge_settings, validate_settings

MAX_VARIANTS = 1000
UNSWEEPABLE_KEYS = {
    *("dataset", "sources", "targets", "pairs", "pool_sources", "methods", "settings", "sweep"),
    *("published", "measure_shift", "qds", "keep_models", "baseline", "breakdown"),
}


@dataclass
class Variant:
    """One method under one combination of swept values, which are applied to ``experiment``."""

    name: str
    family: str
    swept: dict[str, Any]
    experiment: Experiment
    method: Estimator
    domain_overrides: Settings
    has_fixed_seed: bool

    def get_reseed_mode(self) -> Reseed:
        """Return which stages get a new seed in each trial."""
        if self.has_fixed_seed or self.experiment.trials == 1:
            return "nothing"
        return "labelled" if self.experiment.share_stages else "all"


@contextmanager
def prefix_errors(key: str) -> Iterator[None]:
    """Prefix the message of any ``InputError`` that is raised within the context.

    Parameters
    ----------
    key : str
        The config key that is being processed, such as ``experiments.office``.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def make_feature(settings: Settings | None) -> Feature | None:
    """Build the feature that a ``features`` entry describes.

    Parameters
    ----------
    settings : dict or None
        Its ``kind`` and settings.

    Returns
    -------
    Feature or None
        Validated but not pinned. None for None, which means that the domains are feature files.

    Raises
    ------
    InputError
        For a missing or unknown ``kind``, or an invalid setting.
    """
    if settings is None:
        return None
    if settings.get("kind") is None:
        raise InputError("features: name the feature, as in {kind: surf, n_words: 400}")
    kind, settings = parse_component(settings, "feature", FEATURES)
    with prefix_errors("features"):
        return build_validated(feature_class(kind), settings)


def _get_configured_class(name: str, settings: Settings, config: Config) -> type[Estimator]:
    kind = settings.get("method", name)
    if "class" in settings:
        return External
    if not isinstance(kind, str) or kind not in METHODS:
        raise make_unknown_name_error("method", kind, [*METHODS, *(set(config.methods) - {name, str(kind)})])
    return get_method_class(kind)


def _get_setting_names(cls: type) -> set[str]:
    return set(list_parameter_names(cls)) - {"spec"}


def make_configured_method(
    name: str, config: Config, shared_settings: Settings, overrides: Settings
) -> Estimator:
    """Build a method from three layers of settings, each overriding the one before.

    Parameters
    ----------
    name : str
        A key of ``METHODS``, or a variant that the config names.
    config : Config
        Its ``methods`` gives the first layer.
    shared_settings : dict
        The experiment's ``settings``. Keys that the method lacks are ignored.
    overrides : dict
        The method's own settings in the experiment, with the swept values.

    Returns
    -------
    Estimator
        Validated, and not fitted. ``use_target_labels`` defaults to true.

    Raises
    ------
    InputError
        For an unknown method or an invalid setting.
    """
    general = config.methods.get(name, {})
    cls = _get_configured_class(name, general | overrides, config)
    settings = (
        general
        | {key: value for key, value in shared_settings.items() if key in _get_setting_names(cls)}
        | overrides
    )
    if name in METHODS and cls not in (get_method_class(name), External):
        raise InputError(f"'{name}' is a method's name; give the variant another")
    if cls is External:
        wrapper_settings = {key: settings.pop(key) for key in _get_setting_names(cls) & set(settings)}
        settings = {**wrapper_settings, "spec": settings}
    settings.pop("method", None)
    if issubclass(cls, UnsupervisedEstimator):
        settings.setdefault("use_target_labels", True)  # the protocol decides which labels it gets
    with prefix_errors(name):
        return build_validated(cls, settings)


def _format_value(value: Any) -> str:
    text = "_".join(map(_format_value, value.values())) if isinstance(value, dict) else str(value)
    return re.sub(r"[^\w.+-]+", "_", text)


def _apply_sweep_values(
    family: str, config: Config, experiment: Experiment, combination: Settings
) -> tuple[Settings, Settings, Settings, Settings]:
    """Return a method's swept values and overrides, the experiment's values and the domain overrides."""
    overrides, changes, swept = dict(experiment.methods[family]), asdict(experiment), {}
    given, domains = config.methods.get(family, {}) | overrides, dict[str, Any]()
    settings = _get_setting_names(_get_configured_class(family, given, config)) | set(given)
    domain_names = {name for pair in experiment.list_pairs() for name in pair}
    for key, value in combination.items():
        owner, _, setting = key.rpartition(".")
        if owner in ("features", "target_features"):
            changes[owner] = (changes[owner] or {}) | {setting: value}
        elif not owner and key in _get_setting_names(Experiment) and key not in UNSWEEPABLE_KEYS:
            changes[key] = value
        elif owner == family or (not owner and key in settings):
            overrides[setting] = value
        elif owner in domain_names:
            domains = merge_settings(domains, {owner: {setting: value}})
        elif owner.endswith((".blur", ".align")) and (parts := owner.rpartition("."))[0] in domain_names:
            domains = merge_settings(domains, {parts[0]: {parts[2]: {setting: value}}})
        else:
            continue
        swept[key] = value
    return swept, overrides, changes, domains


def _check_feature_requirements(variant: Variant) -> None:
    experiment, needs = variant.experiment, variant.method.needs
    source, target = (make_feature(f or experiment.features) for f in (None, experiment.target_features))
    if (source is None) != (target is None):
        raise InputError("target_features needs features too")
    if "descriptor_sets" in needs and not (isinstance(source, BagOfWords) and isinstance(target, BagOfWords)):
        raise InputError(f"{variant.family} needs local descriptors: use the features surf or rootsift")


def _check_label_requirements(variant: Variant, config: Config) -> None:
    experiment = variant.experiment
    domains = config.datasets.get(experiment.dataset, {})
    reviewed = all(name in domains and domains[name].reviewed for _, name in experiment.list_pairs())
    has_supervision = experiment.target_labels != "none" or experiment.correspondences or reviewed
    if "target_labels" in variant.method.needs and not has_supervision:
        raise make_missing_labels_error(variant.family)


def expand_variants(config: Config, experiment: Experiment) -> tuple[list[Variant], dict[str, str]]:
    """Expand an experiment's methods and sweep.

    Parameters
    ----------
    config : Config
    experiment : Experiment

    Returns
    -------
    variants : list of Variant
        Those that can run, by method and then by combination of swept values.
    impossible : dict of str to str
        By name, the error message of each other variant.

    Raises
    ------
    InputError
        If a method has no valid variant, a setting applies to no method, or the sweep is too large.
    """
    combinations = list(itertools.islice(itertools.product(*experiment.sweep.values()), MAX_VARIANTS + 1))
    if len(combinations) > MAX_VARIANTS:
        raise InputError(f"sweep: more than {MAX_VARIANTS} combinations")
    variants: dict[str, Variant] = {}
    swept_by_name: dict[str, Settings] = {}
    impossible: dict[str, str] = {}
    for family in experiment.methods:
        previous_count = len(variants)
        for values in combinations:
            combination = dict(zip(experiment.sweep, values, strict=True))
            swept, overrides, changes, domains = _apply_sweep_values(family, config, experiment, combination)
            parts = (
                f"{key.removeprefix(f'{family}.')}={_format_value(value)}" for key, value in swept.items()
            )
            name = "@".join([family, *parts])
            if swept_by_name.setdefault(name, swept) != swept:
                raise InputError(f"sweep: two values would both be called {name}")
            has_fixed_seed = (
                "random_state" in config.methods.get(family, {}) | experiment.settings | overrides
            )
            try:
                method = make_configured_method(family, config, experiment.settings, overrides)
                changed = validate_settings(Experiment, changes) if swept else experiment
                variant = Variant(name, family, swept, changed, method, domains, has_fixed_seed)
                _check_feature_requirements(variant)
                _check_label_requirements(variant, config)
                variants[name] = variant
            except InputError as error:
                impossible[name] = str(error)
        if len(variants) == previous_count:
            raise InputError(impossible[name])
    settings = sorted(
        {key for variant in variants.values() for key in _get_setting_names(type(variant.method))}
    )
    for key in set(experiment.settings) - set(settings):
        raise InputError(f"settings: {make_unknown_name_error('setting', key, settings)}")
    for key in set(experiment.sweep) - {key for swept in swept_by_name.values() for key in swept}:
        raise InputError(f"sweep: {make_unknown_name_error('setting', key, settings)}")
    return list(variants.values()), impossible
