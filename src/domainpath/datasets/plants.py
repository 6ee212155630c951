"""The plants set: a deterministic sample of the classes that PlantVillage and PlantDoc share."""

import csv
import hashlib
from collections import defaultdict
from pathlib import Path, PurePosixPath

CLASSES_FILE = Path(__file__).with_name("plants_classes.csv")
IMAGES_PER_CLASS = {"lab": 20, "field": 30}


def select_plant_images(domain: str, names: list[str]) -> dict[str, str]:
    """Select each class's images that come first by the SHA-256 of their paths.

    Parameters
    ----------
    domain : {"lab", "field"}
    names : list of str
        Each ``<class directory>/<file>`` of the domain's repository.

    Returns
    -------
    dict of str to str
        The destination ``<domain>/<class>/<number>.<suffix>`` of each selected file. The original names
        are not valid on every file system.
    """
    files = defaultdict(list)
    for name in sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest()):
        files[name.partition("/")[0]].append(name)
    lines = (line for line in CLASSES_FILE.read_text().splitlines() if not line.startswith("#"))
    return {
        name: f"{domain}/{row['class']}/{number:02}{PurePosixPath(name).suffix.lower()}"
        for row in csv.DictReader(lines)
        for number, name in enumerate(files[row[domain]][: IMAGES_PER_CLASS[domain]], 1)
    }
