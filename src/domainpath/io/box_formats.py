"""Parsers of box annotation files (COCO, MegaDetector, Pascal VOC, YOLO)."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from domainpath.errors import InputError
from domainpath.io.boxes import Annotation, convert_to_corners, parse_size

# Each image that a file mentions, with its annotations, which may be none.
AnnotatedImages = dict[str, list[Annotation]]


@contextmanager
def _report_invalid(location: str | Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{location} is not valid {format_name}: {error} is missing.") from None
    except (ValueError, TypeError, AttributeError, ElementTree.ParseError, OSError) as error:
        raise InputError(f"{location} is not valid {format_name}: {error}.") from None


def _parse_coco(document: dict[str, Any]) -> AnnotatedImages:
    names = {category["id"]: str(category["name"]) for category in document.get("categories", ())}
    images = {image["id"]: image for image in document["images"]}
    result: AnnotatedImages = {str(image["file_name"]): [] for image in images.values()}
    for entry in document["annotations"]:
        if (image := images.get(entry["image_id"])) is None:
            raise ValueError(f"no image has the id {entry['image_id']!r}")
        category = entry.get("category_id")
        annotation = Annotation(
            str(image["file_name"]),
            convert_to_corners(entry["bbox"], "xywh") if entry.get("bbox") else None,
            "" if category is None else names.get(category, str(category)),
            declared_size=parse_size(image.get("width"), image.get("height")),
        )
        result[annotation.image].append(annotation)
    return result


def _parse_megadetector(document: dict[str, Any], min_confidence: float) -> AnnotatedImages:
    """A detector's category is a prediction, so it becomes a column and not the label."""
    names = document.get("detection_categories", {})
    return {
        image["file"]: [
            Annotation(
                image["file"],
                convert_to_corners(detection["bbox"], "xywh"),
                is_normalized=True,
                columns={
                    "detection_category": str(names.get(str(detection["category"]), detection["category"])),
                    "detection_confidence": str(detection["conf"]),
                },
            )
            for detection in image.get("detections") or ()  # none if the detector failed on the image
            if detection["conf"] >= min_confidence
        ]
        for image in document["images"]
    }


def read_json_boxes(path: Path, min_confidence: float) -> AnnotatedImages:
    """Read a COCO file or MegaDetector's batch output.

    Parameters
    ----------
    path : Path
    min_confidence : float
        MegaDetector's detections below this are left out.

    Returns
    -------
    AnnotatedImages
        By the image paths as the file writes them.
    """
    with _report_invalid(path, "COCO or MegaDetector JSON"):
        document = json.loads(path.read_bytes())
        if "annotations" in document:
            return _parse_coco(document)
        return _parse_megadetector(document, min_confidence)


def read_voc_boxes(path: Path, image: str) -> list[Annotation]:
    """Read one image's Pascal VOC file.

    Parameters
    ----------
    path : Path
    image : str
        The image's path, which the annotations get. The name in the file is ignored.

    Returns
    -------
    list of Annotation
        One for each object, in pixels. The parts of an object are not samples.

    Raises
    ------
    InputError
        If the file is not valid.
    """
    with _report_invalid(path, "Pascal VOC XML"):
        root = ElementTree.parse(path).getroot()
        size = parse_size(root.findtext("size/width"), root.findtext("size/height"))
        tags = ("xmin", "ymin", "xmax", "ymax")
        return [
            Annotation(
                image,
                convert_to_corners((entry.findtext(f"bndbox/{tag}", "") for tag in tags), "xyxy"),
                entry.findtext("name", "").strip(),
                declared_size=size,
            )
            for entry in root.findall("object")
        ]


def read_yolo_class_names(path: Path) -> dict[int, str]:
    """Read YOLO's class names.

    Parameters
    ----------
    path : Path
        A YAML file with the key ``names``, or a text file of one name per line.

    Returns
    -------
    dict of int to str
        By class index.

    Raises
    ------
    InputError
        If the file is not valid.
    """
    import yaml

    with _report_invalid(path, "as a list of YOLO class names"):
        text = path.read_text("utf-8-sig")
        try:
            # BaseLoader keeps names such as "no" and "007" as text.
            is_yaml = path.suffix.lower() in (".yaml", ".yml")
            names = yaml.load(text, yaml.BaseLoader)["names"] if is_yaml else text.rstrip().splitlines()
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(index): name.strip() for index, name in pairs}


def read_yolo_boxes(path: Path, image: str, class_names: Mapping[int, str]) -> list[Annotation]:
    """Read one image's YOLO file.

    Parameters
    ----------
    path : Path
        Each line has a class index, a normalized box in "cxcywh" and optionally a confidence, which is
        ignored.
    image : str
        The image's path, which the annotations get.
    class_names : mapping of int to str
        If it is empty, the labels are the class indices.

    Returns
    -------
    list of Annotation

    Raises
    ------
    InputError
        If a line is not valid, or its index is not in ``class_names``.
    """
    annotations = []
    for line_number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (fields := line.split()):
            continue
        with _report_invalid(f"{path}, line {line_number},", "YOLO"):
            if len(fields) not in (5, 6):  # predictions end in a confidence
                raise ValueError(f"expected a class and four coordinates, found {len(fields)} values")
            index, corners = int(float(fields[0])), convert_to_corners(fields[1:5], "cxcywh")
            if max(map(float, fields[1:5])) > 1.5:
                raise ValueError("coordinates must be fractions of the image size")
            if class_names and index not in class_names:
                raise ValueError(f"class {index} is not among the {len(class_names)} class names")
        annotations.append(Annotation(image, corners, class_names.get(index, str(index)), is_normalized=True))
    return annotations
