"""Writes labelled boxes as COCO JSON."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from domainpath.io.boxes import read_image_geometry
from domainpath.io.class_names import sort_class_names
from domainpath.io.fragments import parse_fragment, remove_box


def write_coco(path: Path, samples: Iterable[tuple[str, str]], root: Path) -> int:
    """Write the labelled boxes among ``samples`` to a COCO file, in pixels of the upright images.

    Parameters
    ----------
    path : Path
        The file to write.
    samples : iterable of (str, str)
        Each sample's path and label. Samples without a box, a label or a readable image are left out.
    root : Path
        The directory that the sample paths are relative to.

    Returns
    -------
    int
        The number of boxes written.
    """
    boxes = [(remove_box(sample), parse_fragment(sample).box, label) for sample, label in samples if label]
    names = sort_class_names(label for _, box, label in boxes if box)
    category_ids = {name: number for number, name in enumerate(names, 1)}
    get_geometry = cache(lambda image: read_image_geometry(root / image))
    images: dict[str, dict[str, Any]] = {}
    annotations: list[dict[str, Any]] = []
    for image, box, label in boxes:
        if box is None or (geometry := get_geometry(image)) is None:
            continue
        width, height = geometry[0]
        box_width, box_height = min(box.width, width - box.x), min(box.height, height - box.y)
        if min(box_width, box_height) <= 0 or min(box.x, box.y) < 0:
            continue
        entry = {"id": len(images) + 1, "file_name": image, "width": width, "height": height}
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": images.setdefault(image, entry)["id"],
                "category_id": category_ids[label],
                "bbox": [box.x, box.y, box_width, box_height],
                "area": box_width * box_height,
                "iscrowd": 0,
            }
        )
    document = {
        "info": {},
        "images": list(images.values()),
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
    }
    path.write_text(json.dumps(document))
    return len(annotations)
