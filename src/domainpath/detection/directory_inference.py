"""Infers ``class_level``: which of the directories above an image names its class."""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import replace

from domainpath.io.class_directories import (
    Directory,
    get_image_directories,
    label_by_components,
    label_by_level,
    parse_split_name,
)
from domainpath.io.class_names import format_truncated_list, sort_class_names
from domainpath.io.listing import Listing

BATCH_NAME = re.compile(r"(batch|fold|split|shard|chunk)[\W_]?\d+", re.IGNORECASE)
WRAPPER_NAME = re.compile(r"images?|imgs?|photos|pictures|frames|data", re.IGNORECASE)

# Maps a directory's name to its subdirectories.
type Tree = dict[str, Tree]


class AmbiguousClassLevelWarning(UserWarning):
    """The classes were taken from one level of directories, but may be at a deeper one."""


def _are_splits(tree: Tree) -> bool:
    """Return whether the directories are splits. One name is not enough, since "train" is also a class."""
    splits = [split for name in tree if (split := parse_split_name(name))]
    are_majority = len(splits) > len(tree) / 2 and any(tree.values())
    return len(set(splits)) > 1 and (are_majority or len(splits) == len(tree))


def _is_wrapper(tree: Tree) -> bool:
    """Return whether one directory holds the classes: the only one, or "images" beside a flat one."""
    parents = [name for name, children in tree.items() if children]
    if len(tree) == 1:
        return bool(parents or WRAPPER_NAME.fullmatch(next(iter(tree))))
    return (
        len(tree) == 2 and len(parents) == 1 and parents[0].lower() == "images" and len(tree[parents[0]]) > 1
    )


def _find_class_directories(tree: Tree, parent: Directory = ()) -> dict[Directory, Tree]:
    """Return the first directories that are not splits, batches or wrappers, with their subtrees."""
    if not (_is_wrapper(tree) or _are_splits(tree) or all(map(BATCH_NAME.fullmatch, tree))):
        return {(*parent, name): children for name, children in tree.items()}
    return {
        directory: subtree
        for name, children in tree.items()
        for directory, subtree in _find_class_directories(children, (*parent, name)).items()
    }


def _find_recurring_names(classes: dict[Directory, Tree]) -> dict[str, int]:
    """Return the level of each name that recurs under several classes, as classes do under cameras."""
    parents, levels = defaultdict(set), {}
    for directory, subtree in classes.items():
        for inner in _find_class_directories(subtree, directory):
            parents[inner[-1]].add(directory[-1])
            levels[inner[-1]] = len(inner)
    recurring = {name: levels[name] for name in sort_class_names(parents) if len(parents[name]) > 1}
    return recurring if len(recurring) > 1 else {}


def infer_directory_labels(listing: Listing) -> Listing:
    """Label images by the first directories that can be classes.

    Parameters
    ----------
    listing : Listing

    Returns
    -------
    Listing
        ``inferred_keys`` has ``class_level``, unless the classes lie at different depths.
    """
    directories = set(get_image_directories(listing))
    tree: Tree = {}
    for directory in sorted(directories):
        node = tree
        for name in directory:
            node = node.setdefault(name, {})
    classes = _find_class_directories(tree)
    levels = Counter(map(len, classes))
    if recurring := _find_recurring_names(classes):
        names = sort_class_names(directory[-1] for directory in classes)
        warnings.warn(
            f"{listing.root}: the classes may be {format_truncated_list(names, 3)} (class_level: "
            f"{levels.most_common(1)[0][0]}, the default) or {format_truncated_list(list(recurring), 3)} "
            f"(class_level: {max(recurring.values())}). Set class_level.",
            AmbiguousClassLevelWarning,
            stacklevel=2,
        )
    indices = {
        directory: next((i for i in range(len(directory)) if directory[: i + 1] in classes), len(directory))
        for directory in directories
    }
    labelled = label_by_components(listing, indices)
    if len(levels) == 1 and label_by_level(listing, *levels).table["label"] == labelled.table["label"]:
        return replace(labelled, inferred_keys=listing.inferred_keys | {"class_level": next(iter(levels))})
    return labelled
