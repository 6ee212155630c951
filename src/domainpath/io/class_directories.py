"""Labels images by the name of a directory above them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from domainpath.io.domain import AmbiguousInputError
from domainpath.io.listing import Listing

SPLIT_NAME = re.compile(
    r"(?:.*[\W_])?(train|val|test|dev|eval|pred|hold_?out|unlabell?ed)"
    r"(?:ing|id|idation|uation)?(?:[\W_]?(?:set|data|images|\d+))?",
    re.IGNORECASE,
)

# The components of a directory's relative path.
Directory = tuple[str, ...]


def parse_split_name(name: str) -> str:
    """Parse the name of a split of a data set.

    Parameters
    ----------
    name : str
        A directory's name or a table's cell.

    Returns
    -------
    str
        The split in lower case, such as "val" for "Validation" and "seg_val"; "" if ``name`` is not one.
    """
    match = SPLIT_NAME.fullmatch(name)
    return match[1].lower() if match else ""


def get_image_directories(listing: Listing) -> list[Directory]:
    """Return the directory of each image.

    Parameters
    ----------
    listing : Listing

    Returns
    -------
    list of tuple of str
        The components of its path below ``listing.root``; empty for an image in the root.
    """
    parents = [path.rpartition("/")[0] for path in listing.table["path"]]
    components = {parent: tuple(filter(None, parent.split("/"))) for parent in set(parents)}
    return [components[parent] for parent in parents]


def label_by_components(listing: Listing, class_indices: Mapping[Directory, int]) -> Listing:
    """Label each image by one component of its directory's path.

    Parameters
    ----------
    listing : Listing
    class_indices : mapping of tuple to int
        For each directory, the index of the component that is the class. An index past the last
        component gives no label.

    Returns
    -------
    Listing
        With a column "split" if a directory above a class has a split's name.
    """
    labels, splits = {}, {}
    for directory, index in class_indices.items():
        labels[directory] = unicodedata.normalize("NFC", "".join(directory[index : index + 1]).strip())
        splits[directory] = next(filter(parse_split_name, directory[:index]), "")
    directories = get_image_directories(listing)
    table = listing.table | {"label": [labels[directory] for directory in directories]}
    if any(splits.values()) and "split" not in table:
        table["split"] = [splits[directory] for directory in directories]
    return replace(listing, table=table)


def label_by_level(listing: Listing, class_level: int) -> Listing:
    """Label each image by the directory at one depth.

    Parameters
    ----------
    listing : Listing
    class_level : int
        From 1, or back from -1, which is the image's own directory.

    Returns
    -------
    Listing
    """
    depths = {directory: len(directory) for directory in get_image_directories(listing)}
    if depths and (max_depth := max(depths.values())) < abs(class_level):
        raise AmbiguousInputError(
            f"{listing.root}: class_level is {class_level}, but the images are at most {max_depth} "
            "directories deep.",
            *["class_level"] * bool(max_depth),
        )
    if class_level > 0:
        return label_by_components(listing, dict.fromkeys(depths, class_level - 1))
    indices = {
        each: depth + class_level if depth >= -class_level else depth for each, depth in depths.items()
    }
    return label_by_components(listing, indices)
