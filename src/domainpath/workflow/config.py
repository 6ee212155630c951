"""The workflow's config: its keys, defaults and checks. config/README.md is the manual."""

import re
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal

import yaml
from annotated_types import Ge, Gt, Le, Lt, MinLen
from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError

from domainpath.errors import InputError
from domainpath.io.domain import Align, Blur, Domain, Strict, Where
from domainpath.study import Published
from domainpath.utils.settings import NULLS, make_unknown_name_error
from domainpath.utils.types import Count, Seed
from domainpath.workflow.home import HOME

Settings = dict[str, Any]
RESERVED_NAMES = {"cache", "logs", "demo_images", "index.html", "comparison.csv", "comparison.md"}


def _check_file_name(name: str) -> str:
    if not name.strip() or name.startswith(".") or set(name) & set("/\\{}<>\0\n"):
        raise ValueError(f"'{name}' becomes a file name, so it has no leading dot, nor / \\ {{ }} < >")
    return name


def _convert_date_to_text(value: Any) -> Any:
    return str(value) if isinstance(value, date) else value  # YAML reads 2024-05-01 as a date


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _apply_domain_defaults(domains: Any) -> Any:
    """Expand ``name: path``, and merge the data set's ``defaults`` into each of its domains."""
    if not isinstance(domains, dict):
        return domains
    expanded = {
        name: domain if isinstance(domain, dict) else {"path": _convert_date_to_text(domain)}
        for name, domain in domains.items()
    }
    defaults = expanded.pop("defaults", {})
    return {name: merge_settings(defaults, domain) for name, domain in expanded.items()}


def _index_methods_by_name(methods: Any) -> Any:
    """Convert ``[a, {b: settings}]`` to ``{a: {}, b: settings}``."""
    by_name = {}
    for entry in _wrap_in_list(methods):
        for name, settings in entry.items() if isinstance(entry, dict) else [(str(entry), None)]:
            if name in by_name:
                raise ValueError(f"'{name}' is listed twice; use a sweep, or a named variant")
            by_name[name] = settings or {}
    return by_name


def _normalize_amount(value: Any) -> Any:
    """Prevent pydantic from reading 1.0 or true as a count of one label."""
    if isinstance(value, bool):
        return "all" if value else "none"
    return {"1.0": "all", "0": "none", "0.0": "none"}.get(str(value), value)


def _drop_null_values(experiment: Any) -> Any:
    """Give null keys their defaults, except ``split_by``. ``--config`` delivers null as a string."""
    if not isinstance(experiment, dict):
        return experiment
    given = {key: None if value in NULLS else value for key, value in experiment.items()}
    return {key: value for key, value in given.items() if value is not None or key == "split_by"}


def _expand_feature(value: Any) -> Any:
    if isinstance(value, list):
        return {"kind": "joined", "parts": value}
    return {"kind": value} if isinstance(value, str) else value


def _expand_class_split(value: Any) -> Any:
    """Expand ``10/10/11`` and ``[10, 10, 11]``."""
    counts = value.split("/") if isinstance(value, str) else value
    if isinstance(counts, list) and len(counts) == 3:
        return dict(zip(("shared", "source_only", "target_only"), counts, strict=True))
    return value


Name = Annotated[str, BeforeValidator(_convert_date_to_text), AfterValidator(_check_file_name)]
Names = Annotated[list[Name], BeforeValidator(_wrap_in_list)]
Methods = Annotated[dict[Name, Settings], BeforeValidator(_index_methods_by_name)]
FeatureSettings = Annotated[Settings | None, BeforeValidator(_expand_feature)]
Share = Annotated[float, Gt(0), Lt(1)]
SourceAmount = Annotated[Literal["all"] | Count | Share, BeforeValidator(_normalize_amount)]
TargetAmount = Annotated[Literal["none", "all"] | Count | Share, BeforeValidator(_normalize_amount)]


@dataclass(kw_only=True)
class ClassSplit(Strict):
    """An open-set protocol. Classes are taken in ``order``: by default the benchmark's, else by name."""

    shared: Count
    source_only: Annotated[int, Ge(0)] = 0
    target_only: Annotated[int, Ge(0)] = 0
    order: list[str] | None = None


@dataclass(kw_only=True)
class ActiveLearningConfig(Strict):
    """Learning curves: a ``budget`` of labels, as a count or a fraction, is queried in equal ``rounds``."""

    budget: Count | Share = 0.05
    rounds: Annotated[int, Gt(0), Le(100)] = 5
    strategies: Annotated[list[Literal["suggest", "random"]], MinLen(1)] = field(
        default_factory=lambda: ["suggest", "random"]
    )


@dataclass(kw_only=True)
class Experiment(Strict):
    """The keys of an experiment."""

    dataset: str
    sources: Names = field(default_factory=list)
    targets: Names = field(default_factory=list)
    pairs: list[tuple[Name, Name]] = field(default_factory=list)
    pool_sources: bool = False
    features: FeatureSettings = None
    target_features: FeatureSettings = None
    methods: Annotated[Methods, MinLen(1)] = field(default_factory=lambda: {"auto": {}})
    settings: Settings = field(default_factory=dict)
    sweep: dict[str, Annotated[list[Any], MinLen(1)]] = field(default_factory=dict)
    # The protocol
    trials: Annotated[int, Gt(0), Le(1000)] = 1
    seed: Seed = 0
    share_stages: bool = False
    source_labels: SourceAmount | dict[str, SourceAmount] = "all"
    target_labels: TargetAmount = "none"
    splits: Literal["random", "public"] = "random"
    source_labels_where: Where = field(default_factory=dict)
    target_labels_where: Where = field(default_factory=dict)
    test_where: Where = field(default_factory=dict)
    split_by: str | None = "instance"
    learn_classes: Count | list[str] | None = None
    correspondences: str | None = None
    class_split: Annotated[ClassSplit | None, BeforeValidator(_expand_class_split)] = None
    active: ActiveLearningConfig | None = None
    scenarios: bool = False
    # What is reported
    min_confidence: Annotated[float, Ge(0), Le(1)] = 0.0
    measure_shift: bool = True
    qds: bool = False
    keep_models: bool = True
    baseline: str | None = None
    breakdown: Annotated[list[str], BeforeValidator(_wrap_in_list)] = field(default_factory=list)
    published: Published | None = None

    def __post_init__(self) -> None:
        if bool(self.pairs) == bool(self.sources or self.targets) or bool(self.sources) != bool(self.targets):
            raise InputError("give either sources and targets, or pairs")
        if self.pool_sources and self.pairs:
            raise InputError("pool_sources needs sources and targets, not pairs")
        for key in ("class_split", "learn_classes", "correspondences", "active") if self.scenarios else ():
            if getattr(self, key):
                raise InputError(f"scenarios cannot be combined with {key}")
        if not self.list_pairs():
            raise InputError("the source is also the target; to mean that, list it under pairs")

    def list_pairs(self) -> list[tuple[str, str]]:
        """Return the distinct (source, target) pairs, before pooling."""
        crossed = [(source, target) for target in self.targets for source in self.sources if source != target]
        return list(dict.fromkeys(self.pairs or crossed))

    def list_pooled_pairs(self) -> list[tuple[tuple[str, ...], str]]:
        """Return each run's sources and target. There is one source unless they are pooled."""
        pairs = self.list_pairs()
        if not self.pool_sources:
            return [((source,), target) for source, target in pairs]
        return list(dict.fromkeys((tuple(s for s, t in pairs if t == target), target) for _, target in pairs))

    def check_names(self) -> None:
        """Check the method names in ``published`` and ``baseline``, and the number of quoted figures."""
        quoted, n_pairs = self.published or Published(table=""), len(self.list_pooled_pairs())
        for key, names in (("published", [*quoted.accuracy, quoted.method]), ("baseline", [self.baseline])):
            for name in set(filter(None, names)) - set(self.methods):
                raise InputError(f"{key}: {make_unknown_name_error('method', name, self.methods)}")
        for name, values in [*quoted.accuracy.items(), ("qds", quoted.qds)]:
            if isinstance(values, list) and len(values) != n_pairs:
                raise InputError(f"published: {name} has {len(values)} values for {n_pairs} pairs")


@dataclass(kw_only=True)
class Config(Strict):
    """The top-level keys."""

    data_dir: str = "data"
    download_from: str = "https://github.com"
    request_gpu: bool = True
    gpu_model: str = ""
    keep_intermediates: bool = True
    datasets: dict[Name, Annotated[dict[Name, Domain], BeforeValidator(_apply_domain_defaults)]] = field(
        default_factory=dict
    )
    experiments: dict[Name, Annotated[Experiment, BeforeValidator(_drop_null_values)]] = field(
        default_factory=dict
    )
    methods: Methods = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in RESERVED_NAMES & set(map(str.lower, self.experiments)):
            raise InputError(f"an experiment cannot be called '{name}': the workflow uses results/{name}")
        if not re.fullmatch(r"[A-Za-z0-9_.]*", self.gpu_model):
            raise InputError(
                f"gpu_model: Snakemake's SLURM executor accepts only letters, digits, '_' and '.', not "
                f"'{self.gpu_model}'. Select that GPU by its partition or node feature instead, as in "
                "--set-resources extract_items:constraint=a100"
            )


def merge_settings(base: Settings, overlay: Settings) -> Settings:
    """Merge nested dicts recursively.

    Parameters
    ----------
    base, overlay : dict
        Neither is modified. ``overlay`` takes precedence, and its lists replace those of ``base``.

    Returns
    -------
    dict
        It shares the unmerged values with the arguments.
    """
    merged = dict(base)
    for key, value in overlay.items():
        are_dicts = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_settings(base[key], value) if are_dicts else value
    return merged


def _format_validation_error(error: ValidationError) -> str:
    problems = error.errors()
    # A misspelt key is also reported as missing; the misspelling is the more useful error.
    problem = next((p for p in problems if p["type"] == "unexpected_keyword_argument"), problems[0])
    # pydantic adds the member of a union that it tried.
    location = [
        str(part)
        for part in problem["loc"]
        if not str(part).startswith(("literal[", "list[", "dict[", "constrained-", "function-", "["))
    ]
    if problem["type"] == "unexpected_keyword_argument":
        key = location.pop()
        nested: dict[str, Any] = {"published": Published, "blur": Blur, "align": Align}
        nested |= {"class_split": ClassSplit, "active": ActiveLearningConfig}
        outer: dict[int, Any] = {0: Config, 2: Experiment, 3: Domain}
        keys = nested.get(
            location[-1] if len(location) > 2 else "", outer.get(len(location), Config)
        ).__dataclass_fields__
        return f"{'.'.join(location) or 'config'}: {make_unknown_name_error('key', key, keys)}"
    options = [p["msg"].removeprefix("Value error, ") for p in problems if p["input"] == problem["input"]]
    given = "" if isinstance(problem["input"], dict) else f" (given: {problem['input']!r})"
    return f"{'.'.join(location) or 'config'}: {'; or '.join(dict.fromkeys(options[:3]))}{given}"


_get_adapter = cache(TypeAdapter)


def validate_settings(kind: Any, values: Any) -> Any:
    """Convert config values to a typed object.

    Parameters
    ----------
    kind : type
        ``Config``, or the type of a part of it.
    values : dict
        As read from YAML.

    Returns
    -------
    instance of ``kind``

    Raises
    ------
    InputError
        With the dotted path of one invalid key.
    """
    try:
        return _get_adapter(kind).validate_python(values)
    except ValidationError as error:
        raise InputError(_format_validation_error(error)) from None


def _convert_to_json_types(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_json_types, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def select_experiment(values: Settings, name: str) -> Settings:
    """Reduce a config to one experiment, for its manifest.

    Parameters
    ----------
    values : dict
        The merged config, before validation.
    name : str
        A key of its ``experiments``.

    Returns
    -------
    dict
        A JSON-serializable copy. The other top-level keys are kept.
    """
    values = _convert_to_json_types(values)
    return values | {"experiments": {name: values["experiments"][name]}}


def apply_demo_defaults(values: Settings) -> Settings:
    """Merge a config over the demo's, unless it defines an experiment of its own.

    Parameters
    ----------
    values : dict
        The user's merged config, before validation.

    Returns
    -------
    dict
        Without null top-level keys, and those that start with ``x-``.

    Raises
    ------
    InputError
        If it has data sets but no experiment.
    """
    # Keys that start with "x-" only hold YAML anchors.
    values = {
        key: value for key, value in values.items() if not str(key).startswith("x-") and value is not None
    }
    demo = yaml.safe_load((HOME / "config" / "demo.yaml").read_bytes())
    experiments = values.get("experiments") or {}
    adjusts_demo = isinstance(experiments, dict) and all(
        name in demo["experiments"] and isinstance(experiment, dict) and "dataset" not in experiment
        for name, experiment in experiments.items()
    )
    if adjusts_demo and values.get("datasets"):
        validate_settings(Config, values)
        raise InputError("config: there are datasets, but no experiments that use them")
    return merge_settings(demo, values) if adjusts_demo else values
