"""Sorts, compares and checks class names, and matches them between a source and a target."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from domainpath.errors import InputError
from domainpath.io.domain import AmbiguousInputError

# Labels that commonly mean "no label". Where the source has a class of that name, it is that class.
PLACEHOLDERS = (
    *("?", "??", "???", "n/a", "nan"),
    *("unlabeled", "unlabelled", "nolabel", "unsorted", "tbd", "todo"),
)
NO_LABEL = (*PLACEHOLDERS, "-1", "-", "unknown", "none", "null", "na")


@dataclass
class DomainLabels:
    """The label of each sample of a domain, "" for none.

    ``exact`` is the domain's ``exact_labels``. ``from_directories`` is True if the labels are directory
    names, which need not be classes. ``declared`` has classes that may have no samples.
    """

    path: str
    labels: Sequence[str]
    exact: bool = False
    from_directories: bool = False
    declared: Sequence[str] = ()


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Sort names in natural order, with 2 before 10.

    Parameters
    ----------
    names : iterable of str

    Returns
    -------
    list of str
        Without duplicates and "".
    """

    def get_sort_key(name: str) -> tuple[list[object], str]:
        parts = re.split(r"([0-9]{1,18})", name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

    return sorted(set(names) - {""}, key=get_sort_key)


def format_truncated_list(names: Sequence[str], max_count: int = 5) -> str:
    """Format a list for a message.

    Parameters
    ----------
    names : sequence of str
    max_count : int
        The number of names to show.

    Returns
    -------
    str
        Such as ``'a', 'b' and 3 more``.
    """
    shown = ", ".join(f"'{name}'" for name in names[:max_count])
    return f"{shown} and {len(names) - max_count} more" if len(names) > max_count else shown


def normalize_class_name(name: str) -> str:
    """Compute the key by which two spellings of a class name are compared.

    Parameters
    ----------
    name : str

    Returns
    -------
    str
        Case-folded NFKC, without whitespace, underscores and an integer's trailing ".0".
    """
    name = re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)  # pandas saves integers as floats if a cell is empty


def map_class_names(names: Iterable[str], classes: Iterable[str], exact: bool = False) -> dict[str, str]:
    """Find the class that each name denotes.

    Parameters
    ----------
    names, classes : iterable of str
    exact : bool, default False
        Whether the spelling must be equal. Otherwise names are compared by ``normalize_class_name``,
        and a number also matches the only class of equal value: "0" matches "00000".

    Returns
    -------
    dict of str to str
        Maps each name that matches to its class.
    """
    get_key = str if exact else normalize_class_name
    class_by_key = {get_key(name): name for name in sort_class_names(classes)}
    classes_by_digits = defaultdict(list)
    for key, name in class_by_key.items():
        if key.isdecimal() and not exact:
            classes_by_digits[key.lstrip("0")].append(name)
    matches = {}
    for name in sort_class_names(names):
        key = get_key(name)
        candidates = [class_by_key[key]] if key in class_by_key else classes_by_digits[key.lstrip("0")]
        if len(candidates) == 1:
            matches[name] = candidates[0]
    return matches


def find_placeholder_labels(labels: Iterable[str]) -> list[str]:
    """Find the labels that probably mean "no label".

    Parameters
    ----------
    labels : iterable of str

    Returns
    -------
    list of str
        The distinct ones in ``PLACEHOLDERS``, as spelled; and "-1" if the others are three or more integers.
    """
    names = sort_class_names(labels)
    are_indices = len(names) > 3 and all(name == "-1" or name.isdecimal() for name in names)
    return [
        name for name in names if normalize_class_name(name) in PLACEHOLDERS or (name == "-1" and are_indices)
    ]


def check_class_images(
    name: str, paths: Sequence[str], labels: Sequence[str], problems: Sequence[str]
) -> None:
    """Check that each class of a source has a usable image.

    Parameters
    ----------
    name : str
        The source's path, for the message.
    paths, labels, problems : sequence of str
        For each sample: its path, its label or "", and why it cannot be used or "".

    Raises
    ------
    AmbiguousInputError
        If all images of a class have a problem. The message names them.
    """
    usable = {label for label, problem in zip(labels, problems, strict=True) if not problem}
    if classes := sort_class_names(set(labels) - usable):
        rows = [row for row, label in enumerate(labels) if label == classes[0]]
        others = f" The same holds for {format_truncated_list(classes[1:])}." if classes[1:] else ""
        can_omit = len(usable - {""}) > 1
        raise AmbiguousInputError(
            f"{name}: no image of the class '{classes[0]}' can be used: "
            f"{format_truncated_list([paths[row] for row in rows])} ({problems[rows[0]]}).{others} Restore "
            f"the files or correct their paths{', or list the class in no_label to omit it' * can_omit}.",
            *["no_label"] * can_omit,
        )


def check_class_spellings(domain: DomainLabels) -> None:
    """Check that each class has one spelling, and warn about a rare name that only adds punctuation.

    Parameters
    ----------
    domain : DomainLabels
        Nothing is checked if it is ``exact``.

    Raises
    ------
    AmbiguousInputError
        If two names are equal after ``normalize_class_name``.
    """
    if domain.exact:
        return
    spellings: dict[str, str] = {}
    for name in sort_class_names([*domain.labels, *domain.declared]):
        if (first := spellings.setdefault(normalize_class_name(name), name)) != name:
            raise AmbiguousInputError(
                f"{domain.path}: the classes '{first}' and '{name}' differ only by case, spaces, underscores "
                "or character width. Spell them alike, or set exact_labels: true if they are two classes.",
                "exact_labels",
            )
    counts = Counter(domain.labels)
    for key, name in spellings.items():
        similar = spellings.get(key.strip(".,;:!?'\"。"))
        if similar and 0 < 2 * counts[name] <= counts[similar]:
            warnings.warn(
                f"{domain.path}: the classes '{name}' ({counts[name]} of the samples) and '{similar}' "
                f"({counts[similar]}) differ only by punctuation. Correct the label if it is a typo.",
                stacklevel=2,
            )


def _clear_placeholders(target: DomainLabels, classes: list[str]) -> DomainLabels:
    """Remove the target's labels that mean "no label" and are not among the source's ``classes``."""
    placeholder_keys = set(NO_LABEL) - set(map(normalize_class_name, classes))
    names = [
        name for name in sort_class_names(target.labels) if normalize_class_name(name) in placeholder_keys
    ]
    if names:
        warnings.warn(
            f"{target.path}: samples under {format_truncated_list(names)} count as unlabelled.", stacklevel=3
        )
    return replace(target, labels=["" if label in names else label for label in target.labels])


def match_classes(source: DomainLabels, target: DomainLabels) -> list[str]:
    """Translate a target's labels to the source's spelling, and warn about doubtful ones.

    Parameters
    ----------
    source, target : DomainLabels

    Returns
    -------
    list of str
        The label of each target sample, "" for none.

    Raises
    ------
    InputError
        If the source has fewer than two classes, or the target's table shares none with it.
    """
    exact = source.exact or target.exact
    check_class_spellings(replace(source, exact=exact))
    classes = sort_class_names([*source.labels, *source.declared])
    if len(classes) < 2:
        content = f"a single class, {format_truncated_list(classes)}" if classes else "no labels"
        raise InputError(
            f"{source.path} has {content}. A source needs two classes or more, as subdirectories, in a "
            "'label' column or in classes. The keys class_level, label_variable and label_file locate others."
        )
    if placeholders := find_placeholder_labels(source.labels):
        warnings.warn(
            f"{source.path}: {format_truncated_list(placeholders)} is learnt as a class; if it means no "
            "label, list it in no_label.",
            stacklevel=2,
        )
    target = _clear_placeholders(target, classes)
    names = sort_class_names(target.labels)
    if len(names) == 1 < len(target.labels) and all(target.labels) and not target.from_directories:
        warnings.warn(
            f"{target.path}: every sample has the label '{names[0]}'. If that is a placeholder, set "
            "labelled: false.",
            stacklevel=2,
        )
    matches = map_class_names(names, classes, exact)
    if names and not matches:
        problem = (
            f"{target.path} ({format_truncated_list(names)}) shares no class with {source.path} "
            f"({format_truncated_list(classes)})"
        )
        if not target.from_directories:
            raise AmbiguousInputError(
                f"{problem}. Rename the classes, or set labelled: false for the target.", "labelled"
            )
        warnings.warn(
            f"{problem}, so its subdirectories are not classes and nothing is scored.", stacklevel=2
        )
        return [""] * len(target.labels)
    check_class_spellings(replace(target, exact=exact))
    if renamed := [f"{name}' as '{match}" for name, match in matches.items() if name != match]:
        warnings.warn(
            f"{target.path}: read {format_truncated_list(renamed)}, as the source spells them.", stacklevel=2
        )
    if unmatched := [name for name in names if name not in matches]:
        warnings.warn(
            f"{target.path} has classes that {source.path} lacks: {format_truncated_list(unmatched)}.",
            stacklevel=2,
        )
    return [matches.get(label, label) for label in target.labels]
