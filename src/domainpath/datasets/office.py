"""The Office sets' object instances, and their published splits and correspondences."""

import csv
from pathlib import Path

import numpy as np

from domainpath.errors import InputError
from domainpath.io.domain import Domain, Table
from domainpath.utils.types import Array

INSTANCES_FILE = Path(__file__).with_name("office31_objects.csv")
# The classes that Office shares with Caltech-256. Open-set splits take them first.
SHARED_CLASSES = (
    *("back_pack", "bike", "calculator", "headphones", "keyboard"),
    *("laptop_computer", "monitor", "mouse", "mug", "projector"),
)
SPLITS_PATTERN = "SameCategory_*_20RandomTrials_10Categories.mat"
CORRESPONDENCES_FILE = "matlab_input_data.mat"


def _read_instances(camera: str) -> dict[str, str]:
    """Map each image path to the number of the object that it shows, in the order of the paths."""
    rows = csv.DictReader(
        line for line in INSTANCES_FILE.read_text().splitlines() if not line.startswith("#")
    )
    return {
        f"{row['class']}/frame_{number:04}.jpg": digit
        for row in sorted(rows, key=lambda row: f"{row['class']}/")
        if row["domain"] == camera
        for number, digit in enumerate(row["objects"], 1)
    }


def add_image_instances(table: Table, domain: Domain) -> Table:
    """Add the column ``instance``: the number, within its class, of the object that an image shows.

    Parameters
    ----------
    table : Table
    domain : Domain
        Its ``path`` ends in ``<camera>/images``.

    Returns
    -------
    Table
        A new table for dslr and webcam; ``table`` itself for amazon.
    """
    objects = _read_instances(Path(domain.path).parent.name)
    return table | {"instance": [objects.get(path, "") for path in table["path"]]} if objects else table


def add_histogram_instances(table: Table, domain: Domain) -> Table:
    """Add the columns ``path`` and ``instance`` of the images that the histograms were computed from.

    Parameters
    ----------
    table : Table
        All rows of the matrix, which are in the images' order.
    domain : Domain
        ``variable`` is "XA" for webcam, and "XB" for dslr.

    Returns
    -------
    Table
        A new table.
    """
    objects = _read_instances("webcam" if domain.variable == "XA" else "dslr")
    return table | {"path": list(objects), "instance": list(objects.values())}


def get_splits_file(
    dataset: str | None, pair: tuple[str, str], trials: int, source_labels: object, target_labels: object
) -> tuple[str, str]:
    """Locate the file that ``splits: public`` reads. Its splits index the rows of Gong et al.'s files.

    Parameters
    ----------
    dataset : str or None
        None if the config redefines the set or splits its classes.
    pair : (str, str)
        The source's and the target's name.
    trials, source_labels, target_labels
        The experiment's settings.

    Returns
    -------
    benchmark, file : str
        A key of ``BENCHMARKS``, and a path in that set's directory.

    Raises
    ------
    InputError
        If the published splits do not cover these arguments.
    """
    if dataset != "office_caltech_surf" or pair[0] == pair[1]:
        raise InputError("splits: public is for two different domains of office_caltech_surf")
    if trials > 20 or target_labels not in ("none", 3) or source_labels != "all":
        raise InputError("splits: public has 20 trials, its own source_labels, and target_labels none or 3")
    return "office_caltech_splits", SPLITS_PATTERN.replace("*", "-".join(pair))


def get_correspondences_file(dataset: str, pair: tuple[str, str]) -> tuple[str, str]:
    """Locate the file that ``correspondences: public`` reads.

    Parameters
    ----------
    dataset : str
    pair : (str, str)
        The source's and the target's name.

    Returns
    -------
    benchmark, file : str
        A key of ``BENCHMARKS``, and a path in that set's directory.

    Raises
    ------
    InputError
        Unless the domains are webcam and dslr of Office-31.
    """
    if not dataset.startswith("office31_") or set(pair) != {"webcam", "dslr"}:
        raise InputError("correspondences: public is for webcam and dslr of Office-31")
    return "office31_surf", CORRESPONDENCES_FILE


def read_public_splits(path: str | Path) -> list[tuple[Array, Array]]:
    """Read Hoffman et al.'s splits.

    Parameters
    ----------
    path : str or Path
        The file that ``get_splits_file`` names.

    Returns
    -------
    list of (array, array)
        For each trial, the indices from 0 of the labelled source rows and target rows.
    """
    from pymatreader import read_mat

    train = read_mat(path, variable_names=["train"])["train"]
    return [
        (source_rows.astype(np.int64) - 1, target_rows.astype(np.int64) - 1)
        for source_rows, target_rows in zip(train["source"], train["target"], strict=True)
    ]


def read_public_correspondences(path: str | Path, source: str = "webcam") -> Array:
    """Read Saenko et al.'s pairs of images that show one object from one viewpoint.

    Parameters
    ----------
    path : str or Path
        The file that ``get_correspondences_file`` names.
    source : {"webcam", "dslr"}

    Returns
    -------
    integer array of shape (n_pairs, 2)
        (source row, target row), from 0.
    """
    from pymatreader import read_mat

    pairs = read_mat(path, variable_names=["in_param"])["in_param"]["Matches"].astype(np.int64) - 1
    return pairs if source == "webcam" else pairs[:, ::-1]
