"""Builds miniature directories and tables of twelve images in three classes, in the working directory."""

import io
import json
import warnings
from pathlib import Path

import pytest
from PIL import Image

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.detection.loading import list_domain
from domainpath.io.domain import Domain

CLASSES = ("bar", "cross", "ring")
LABELS = [CLASSES[n // 4] for n in range(12)]
CODES = [str(n // 4) for n in range(12)]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")


def fill_template(template):
    """Fill in each image's number ``n``, class name ``c``, class index ``k`` and derived fields."""
    return [
        template.format(
            n=n,
            c=name,
            k=n // 4,
            quarter=n % 4,
            half=n % 2,
            pair=n // 2,
            split=("train", "val", "test", "train")[n % 4],
            hot=",".join(str(int(name == each)) for each in CLASSES),
        )
        for n, name in enumerate(LABELS)
    ]


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_images(template):
    png = io.BytesIO()
    Image.linear_gradient("L").resize((4, 4)).save(png, "PNG")
    return [str(write_file(name, png.getvalue())) for name in fill_template(template)]


def write_table(name, header, row_template):
    return write_file(name, "\n".join([header] * bool(header) + fill_template(row_template)) + "\n")


def get_labels(listing, files):
    """Return the label of each of ``files``, which must be exactly the listing's samples."""
    rows = zip(listing.table["path"], listing.table["label"], strict=True)
    label_by_file = {(listing.root / path).resolve(): label for path, label in rows}
    assert len(listing.table["path"]) == len(files)
    return [label_by_file[Path(file).resolve()] for file in files]


def list_with_keys(path, **keys):
    """List a domain as a run does from a config with these keys."""
    with warnings.catch_warnings(action="ignore"):
        return list_domain(Path(path), Domain(path=str(path), **keys))


def list_with_inferred_keys(path, **given):
    """List a domain as a run does from the config that ``init`` writes."""
    return list_with_keys(**json.loads(json.dumps(infer_domain_config(Path(path), **given).keys)))
