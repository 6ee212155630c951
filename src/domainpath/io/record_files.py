"""Reads JSON, JSON Lines and Parquet files as tables. Nested fields become columns named ``outer.inner``."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from domainpath.errors import InputError
from domainpath.io.array_files import MAX_VALUE_COUNT

if TYPE_CHECKING:
    from pandas import DataFrame

Record = dict[str, Any]


def _flatten_record(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _convert_coco(document: Record) -> list[Record]:
    """Join the images of a COCO or COCO Camera Traps file to their annotations' category names."""
    names = {category["id"]: category["name"] for category in document.get("categories", ())}
    labels = defaultdict(list)
    for annotation in document.get("annotations", ()):
        if "category_id" in annotation:
            labels[annotation["image_id"]].append(names[annotation["category_id"]])
    return [image | {"label": labels[image.get("id")]} for image in document["images"]]


def _resolve_class_indices(label: Any, classes: list[str]) -> Any:
    """Replace the indices in a FiftyOne label by the names of their ``classes``."""
    match label:
        case list():
            return [_resolve_class_indices(each, classes) for each in label]
        case {"label": inner}:
            return label | {"label": _resolve_class_indices(inner, classes)}
    return classes[label] if isinstance(label, int) and 0 <= label < len(classes) else label


def _convert_to_records(document: Any) -> list[Record]:
    match document:
        case [{"data": dict(), "annotations": list()}, *_]:  # Label Studio
            return [task["data"] | {"label": task["annotations"]} for task in document]
        case [[_, _], *_]:
            return [{"path": path, "label": label} for path, label in document]
        case list():
            return [dict(record) for record in document]
        case {"images": [dict(), *_], "categories": list()} | {"images": list(), "annotations": list()}:
            return _convert_coco(document)
        case {"labels": dict() | list() as labels}:  # FiftyOne, StyleGAN
            classes = document.get("classes") or []
            return [
                {"path": key, "label": [_resolve_class_indices(label, classes)]}
                for key, label in dict(labels).items()
            ]
    values = list(document.values())
    if tables := [
        value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)
    ]:
        return _convert_to_records(max(tables, key=len))
    if all(isinstance(value, dict) for value in values):
        return [{"id": key} | value for key, value in document.items()]
    if all(isinstance(value, list) for value in values):
        items = [item for value in values for item in value]
        if len(set(items)) == len(items) > len(values):  # no item repeats, so they are paths under classes
            return [{"path": item, "label": key} for key, value in document.items() for item in value]
    return [{"path": key, "label": label} for key, label in document.items()]


def build_frame(records: list[Record]) -> DataFrame:
    """Build a table with a row for each record.

    Parameters
    ----------
    records : list of dict
        Their keys may differ. Nested fields become columns named ``outer.inner``.

    Returns
    -------
    DataFrame
        Of dtype object, so that integers stay integers beside missing values.
    """
    import pandas as pd

    return pd.DataFrame([dict(_flatten_record(record)) for record in records], dtype=object)


def parse_json_table(path: Path, lines: list[str]) -> DataFrame:
    """Parse JSON Lines, or a JSON document of records or of labels by image.

    Parameters
    ----------
    path : Path
        The file, for messages.
    lines : list of str
        Its decoded lines.

    Returns
    -------
    DataFrame
        A row for each record.
    """
    filled = [line.strip() for line in lines if line.strip()]
    try:
        # pandas and Hugging Face also write JSON Lines under the suffix .json.
        if all(line[0] + line[-1] == "{}" for line in filled) and (filled[1:] or path.suffix != ".json"):
            return build_frame([json.loads(line) for line in filled])
        return build_frame(_convert_to_records(json.loads("\n".join(lines))))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is neither JSON nor one JSON object per line: {error}.") from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a list of records, a mapping of images to labels, or a COCO or FiftyOne export "
            f"({type(error).__name__}: {error})."
        ) from None


def read_parquet_table(path: Path) -> DataFrame:
    """Read a Parquet file, whose binary columns are left empty.

    Parameters
    ----------
    path : Path

    Returns
    -------
    DataFrame
        The cells of a list column are arrays.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
            chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
            if (value_count := sum(chunk.num_values for chunk in chunks)) > MAX_VALUE_COUNT:
                raise InputError(f"{path}: {value_count:,} values exceed the limit of {MAX_VALUE_COUNT:,}.")
            table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {str(error).rstrip('.')}.") from None
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    binary = [f.name for f in table.schema if pa.types.is_binary(f.type) or pa.types.is_large_binary(f.type)]
    frame = table.drop_columns(binary).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return frame.assign(**dict.fromkeys(binary)).rename(columns={"__index_level_0__": "index"})
