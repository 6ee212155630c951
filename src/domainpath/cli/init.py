"""``domainpath init``: infers how to read a user's data, and writes a first config for it."""

import argparse
import json
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from domainpath.cli.key_flags import FLAGS, add_key_flags, get_flag_name, get_given_keys
from domainpath.detection.domain_inference import MIXED_KINDS_MESSAGE, infer_domain_config, is_partly_labelled
from domainpath.detection.inferred_domain import InferredDomain
from domainpath.errors import InputError
from domainpath.features.choice import choose_feature
from domainpath.io.class_names import check_class_spellings, match_classes
from domainpath.io.domain import MAX_FPS, AmbiguousInputError, Keys
from domainpath.io.reviewed import HEADER
from domainpath.label_encoding import check_declared_classes
from domainpath.utils.types import Side
from domainpath.workflow.home import DEFAULT_CONFIG_PATH
from domainpath.workflow.variants import make_feature

TEMPLATE = """\
# Run with: domainpath run --cores all
# In the domainpath repository, docs/data.md explains a domain's keys, and config/README.md the rest.
datasets:
  data:  # a name for each domain: a directory, a manifest or a feature file
{domains}
experiments:
  {name}:  # the results go to results/{name}
    dataset: data
    sources: {sources}
{pooling}\
    targets: {targets}
{features}\
    methods: [auto]  # add source_svm to see what adaptation changes
    target_labels: {target_labels}  # none: any target labels are only scored. all: they are trained on
    min_confidence: 0  # from 0 to 1; samples with a lower confidence get no label
"""
POOLING_COMMENT = (
    "    # pool_sources: true  # learn from all the sources together, and not from each in turn\n"
)
REVIEWED_COMMENT = "  # your corrections; they are trained on"


class StarterConfig(NamedTuple):
    """A config's text, and what to tell the user about the choices in it."""

    text: str
    remarks: list[str]


@contextmanager
def _suggest_flags(side: Side) -> Iterator[None]:
    """Append the flags that set an ``AmbiguousInputError``'s keys, since there is no config to edit yet."""
    try:
        yield
    except AmbiguousInputError as error:
        flags = [get_flag_name(key, side) for key in error.keys if key in FLAGS]
        raise InputError(f"{error} With init: {' or '.join(flags)}." if flags else str(error)) from None


def _infer_domain(
    path: Path | None, sources: Sequence[InferredDomain], images: bool, given: Keys
) -> InferredDomain:
    keys = dict(given)
    # On the command line these are relative to the working directory; in a config, to the domain's.
    for key in keys.keys() & {"root", "label_file", "join_file"}:
        if path and os.path.exists(keys[key]) and not os.path.isabs(keys[key]):
            directory = path if path.is_dir() else path.parent
            keys[key] = os.path.relpath(Path(keys[key]).resolve(), directory.resolve())
    with _suggest_flags("target" if sources else "source"):
        return infer_domain_config(path, sources, images, **keys)


def _check_source(source: InferredDomain) -> None:
    """Require two classes, and advise only the flags that apply to this kind of source."""
    with _suggest_flags("source"), warnings.catch_warnings(action="ignore"):
        check_class_spellings(source.get_labels())
    if len(source.classes) > 1:
        return
    other_columns = [name for name in source.table if name not in ("path", "label")]
    advice = {
        "--label-column (a column or array)": source.file
        or (other_columns and source.listing and source.listing.tables),
        "--label-file (a second file)": source.domain.path,
        "--class-level (a level of directories)": source.listing
        and any("/" in path for path in source.table["path"]),
        "--pattern (a part of the file names)": source.listing and source.table["path"],
        "--classes (names without images)": source.listing,
    }
    flags = [flag for flag, applies in advice.items() if applies]
    raise InputError(
        f"{source.name}: {source.format_summary()}. A source needs two classes or more. Give them with "
        f"{' or '.join(flags)}."
    )


def _name_domains(paths: list[Path]) -> list[str]:
    """Name each domain after its file or, where those names are equal, after its parent directory."""
    stems = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    parents = [path.resolve().parent.name for path in paths]
    names: list[str] = []
    for stem, parent in zip(stems, parents, strict=True):
        name = parent if stems.count(stem) > 1 and parents.count(parent) == 1 else stem
        name = re.sub("[<>{}\\\\\n\udc80-\udcff]", "_", name).strip(". ") or "domain"
        while name in (*names, "defaults"):
            name += "_2"
        names.append(name)
    return names


def _read_other_configs(output: Path) -> str:
    """Return the text of the YAML files beside ``output`` and in the working directory, without comments."""
    files = {
        file for directory in (Path(), output.parent) for file in directory.glob("*.y*ml") if file.is_file()
    }
    lines = (line for file in files for line in file.read_text("utf-8", "replace").splitlines())
    return "\n".join(line.partition(" #")[0] for line in lines if not line.startswith("#"))


def _choose_unused_name(
    names: Iterable[str], path_format: str, configs: str, taken: Sequence[str] = ()
) -> str:
    """Return the first of ``names`` that ``configs`` does not mention, and whose path does not exist."""
    return next(
        name
        for name in names
        if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w/-])", configs, re.IGNORECASE)
        and not os.path.lexists(path_format.format(name))
        and name not in taken
    )


def _iter_names(preferred: Sequence[str], name_format: str) -> Iterator[str]:
    yield from preferred
    yield from (name_format.format(number) for number in count(2))


def _slugify_name(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _format_value(value: object) -> str:
    """Format a value as JSON, which is YAML that keeps a name such as 007 as text."""
    text = json.dumps(value, ensure_ascii=False)
    return text.encode("utf-8", "backslashreplace").decode()  # a path's bytes may not be UTF-8


def _format_domain(name: str, domain: InferredDomain) -> str:
    lines = [
        f"      {key}: {_format_value(value)}{REVIEWED_COMMENT * (key == 'reviewed')}"
        for key, value in domain.keys.items()
    ]
    return "\n".join([f"    {_format_value(name)}:", *lines])


def _choose_target_labels(
    sources: list[InferredDomain], targets: list[InferredDomain]
) -> tuple[str, list[str]]:
    """Return the value of ``target_labels``, and remarks on the targets' labels."""
    with _suggest_flags("target"), warnings.catch_warnings(record=True, action="always") as caught:
        pairs = [(t, match_classes(s.get_labels(), t.get_labels())) for s in sources for t in targets]
    remarks = [str(warning.message) for warning in caught]
    if all(any(labels) for _, labels in pairs) and any(is_partly_labelled(*pair) for pair in pairs):
        return "all", [
            *remarks,
            "Some target rows have labels, so target_labels is all: they will be trained on.",
        ]
    if any(any(labels) for _, labels in pairs):
        remarks.append("The target has labels. They will only be scored; set target_labels to train on them.")
    return "none", remarks


def _choose_feature(
    kind: str | None, sources: list[InferredDomain], targets: list[InferredDomain]
) -> tuple[str | None, list[str]]:
    """Return the value of ``features``, which is None for feature files, and remarks on it."""
    settings, remarks = {"kind": kind} if kind else None, []
    if not kind and sources[0].listing:
        source_listings, target_listings = (
            [d.listing for d in side if d.listing] for side in (sources, targets)
        )
        needs_text = any(source.declared_classes.keys() - source.table["label"] for source in sources)
        choice = choose_feature(source_listings, target_listings, needs_text)
        settings, remarks = choice.settings, [choice.explanation]
    for source in sources:
        check_declared_classes(
            source.name, source.declared_classes, source.table["label"], make_feature(settings)
        )
    if not settings:
        return None, remarks
    return settings["kind"] if len(settings) == 1 else _format_value(settings), remarks


def build_starter_config(
    source_paths: list[Path],
    target_paths: list[Path],
    features: str | None,
    output: Path = DEFAULT_CONFIG_PATH,
    given: tuple[Keys, Keys] = ({}, {}),
) -> StarterConfig:
    """Build a config that labels the targets.

    Parameters
    ----------
    source_paths, target_paths : list of Path
        Without sources, the given ``classes`` file is the source.
    features : str or None
        The feature's name; by default chosen to suit the images.
    output : Path
        Where the config will be written. Names that other configs there use are avoided.
    given : (dict, dict)
        Keys that the user has set for the sources and for the targets.

    Returns
    -------
    StarterConfig
    """
    make_feature({"kind": features} if features else None)  # rejects an unknown name before any file is read
    paths: Sequence[Path | None] = source_paths or [None]
    sources = [_infer_domain(path, [], bool(features), given[0]) for path in paths]
    if len({source.listing is None for source in sources}) > 1:
        raise InputError(MIXED_KINDS_MESSAGE)
    for source in sources:
        _check_source(source)
    targets = [_infer_domain(path, sources, bool(features), given[1]) for path in target_paths]
    domains = sources + targets
    target_labels, label_remarks = _choose_target_labels(sources, targets)
    feature, feature_remarks = _choose_feature(features, sources, targets)
    remarks = [text for each in domains for text in (f"{each.name}: {each.format_summary()}.", *each.remarks)]

    names, configs = _name_domains([Path(each.name) for each in domains]), _read_other_configs(output)
    fallback = f"labels_{_slugify_name(names[-1] if output == DEFAULT_CONFIG_PATH else output.stem)}"
    experiment = _choose_unused_name(
        _iter_names(["labels", fallback], f"{fallback}_{{}}"), "results/{}", configs
    )
    reviewed_files: list[str] = []
    for name, target in zip(names[len(sources) :], targets, strict=True):
        stem = f"reviewed_{_slugify_name(name)}"
        candidates = _iter_names(["reviewed.csv"] * (len(targets) == 1) + [f"{stem}.csv"], f"{stem}_{{}}.csv")
        reviewed_files.append(_choose_unused_name(candidates, "{}", configs, reviewed_files))
        target.keys["reviewed"] = reviewed_files[-1]
    text = TEMPLATE.format(
        domains="\n".join(map(_format_domain, names, domains, strict=True)),
        name=experiment,
        sources=_format_value(names[: len(sources)]),
        pooling=POOLING_COMMENT * (len(sources) > 1),
        targets=_format_value(names[len(sources) :]),
        features=f"    features: {feature}  # docs/features.md has the others\n" if feature else "",
        target_labels=target_labels,
    )
    return StarterConfig(text, list(dict.fromkeys([*remarks, *label_remarks, *feature_remarks])))


def _create_files(contents: dict[Path, str]) -> None:
    """Create all the files or, if one cannot be written, none: a partial config would block a retry."""
    created = []
    try:
        for path, content in contents.items():
            with path.open("x", encoding="utf-8") as file:
                created.append(path)
                file.write(content)
    except OSError as error:
        for each in created:
            each.unlink()
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _parse_fps(text: str) -> float:
    if not 0 < float(text) <= MAX_FPS:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most {MAX_FPS}")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Define the arguments of ``domainpath init``.

    Parameters
    ----------
    parser : ArgumentParser
        The subcommand's parser.
    """
    paths: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "PATH"}
    parser.add_argument("--source", help="labelled samples; one or more", **paths)
    parser.add_argument("--target", help="the samples to label; one or more", required=True, **paths)
    parser.add_argument(
        "--classes", metavar="FILE", help="one class name per line, or a CSV of name,description"
    )
    parser.add_argument("--fps", type=_parse_fps, help="frames sampled per second of video; default: 1")
    parser.add_argument("--features", help="by default, chosen to suit the images")
    parser.add_argument(
        "--output", type=Path, default=DEFAULT_CONFIG_PATH, help="default: %(default)s; never overwritten"
    )
    add_key_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    """Write the config, and an empty reviewed table for each target.

    Parameters
    ----------
    arguments : Namespace
        As ``add_arguments`` defines them.

    Returns
    -------
    int
        The exit status, 0.

    Raises
    ------
    InputError
        If the output exists, or a domain is unreadable or ambiguous. No file is written then.
    """
    output = arguments.output
    if os.path.lexists(output):
        raise InputError(f"{output} already exists. Edit it, or name another file with --output.")
    if not (arguments.source or arguments.classes):
        raise InputError("Give labelled samples with --source, class names with --classes, or both.")
    shared = {"fps": arguments.fps} if arguments.fps else {}
    classes = {"classes": arguments.classes} if arguments.classes else {}
    given = (
        get_given_keys(arguments, "source") | shared | classes,
        get_given_keys(arguments, "target") | shared,
    )
    text, remarks = build_starter_config(
        arguments.source or [], arguments.target, arguments.features, output, given
    )
    domains = yaml.safe_load(text)["datasets"]["data"].values()
    reviewed_files = {Path(keys["reviewed"]): HEADER for keys in domains if "reviewed" in keys}
    _create_files({output: text, **reviewed_files})
    config_flag = "" if output == DEFAULT_CONFIG_PATH else f" --configfile {shlex.quote(str(output))}"
    summary = f"Wrote {output}, and {', '.join(map(str, reviewed_files))} for your corrections."
    message = "\n".join([*remarks, f"{summary} Next: domainpath run --cores all{config_flag}"])
    encoding = sys.stdout.encoding or "utf-8"  # a terminal may lack a class name's letters
    print(message.encode(encoding, "backslashreplace").decode(encoding))
    return 0
