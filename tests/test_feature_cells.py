"""Vectors in table cells, thousands separators, and the limit on an array's size."""

import json
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from layouts import working_directory  # noqa: F401

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.detection.loading import read_domain, read_features
from domainpath.errors import InputError
from domainpath.io import array_files
from domainpath.io.domain import Domain

X = np.random.default_rng(0).normal(size=(12, 40)).round(3)
LABELS = ["bar", "cross", "ring"] * 4
METADATA = {"width": np.arange(12) % 5 + 100, "score": np.linspace(0, 1, 12) ** 2}

VECTOR_FORMATS = {
    "JSON": lambda row: json.dumps(row.tolist()),
    "NumPy str": str,
    "NumPy repr": lambda row: repr(row.astype(np.float32)),
    "NumPy scalars": lambda row: str(list(row)),
    "nested": lambda row: str(row[None]),
    "PyTorch": lambda row: f"tensor({row.tolist()}, device='cuda:0')",
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
    "spaces": lambda row: " ".join(map(str, row)),
    "semicolons": lambda row: ";".join(map(str, row)),
}


def check_features(path, expected=X):
    """Read the file as a source, without keys, as a target, and as input to a saved model."""
    source = infer_domain_config(Path(path))
    saved = Domain.for_new_samples(source.domain.get_reading_settings())
    with warnings.catch_warnings(action="ignore"):
        files = [
            source.file,
            read_domain(Path(path), Domain()),
            infer_domain_config(Path(path), [source]).file,
        ]
        np.testing.assert_allclose(
            read_features(Path(path), saved, 40, source.file.columns).X, expected, 1e-6
        )
    for file in files:
        np.testing.assert_allclose(file.X, expected, 1e-6)
        assert file.table["label"] == LABELS
    return source


@pytest.mark.parametrize("format_vector", VECTOR_FORMATS.values(), ids=VECTOR_FORMATS)
def test_read_domain_reads_a_vector_from_each_cell(format_vector):
    frame = pd.DataFrame({"path": [f"{n}.png" for n in range(12)], "label": LABELS, **METADATA})
    frame.assign(output=list(map(format_vector, X))).to_csv("f.csv", index=False)
    source = check_features("f.csv")
    assert source.keys["variable"] == "output" and "'width', 'score' is not used" in source.remarks[0]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("f.parquet", pd.DataFrame.to_parquet),
        ("f.jsonl", lambda frame, name: frame.to_json(name, orient="records", lines=True)),
        ("f.json", lambda frame, name: frame.to_json(name, orient="records")),
    ],
)
@pytest.mark.parametrize(
    "columns",
    [
        {"embedding": list(X), "bbox": [[0, 0, 4, 4]] * 12},
        {"batch": X[:, None].tolist()},
        dict(enumerate(X.T)),
    ],
)
def test_read_domain_reads_record_files(name, write, columns):
    write(pd.DataFrame({"label": LABELS} | {str(key): value for key, value in columns.items()}), name)
    check_features(name)


def test_read_domain_reads_pixels_that_resemble_grouped_thousands():
    pixels = np.random.default_rng(0).integers(100, 256, X.shape)
    pd.DataFrame({"label": LABELS, "pixels": [" ".join(map(str, row)) for row in pixels]}).to_csv("f.csv")
    check_features("f.csv", pixels)


def test_read_domain_keeps_numeric_columns_beside_a_box_or_on_request():
    pd.DataFrame({"label": LABELS, "bbox": "[0, 0, 4, 4]", **METADATA}).to_csv("f.csv", index=False)
    assert infer_domain_config(Path("f.csv")).file.columns == list(METADATA)
    pd.DataFrame({"label": LABELS, "emb": X.tolist(), **METADATA}).to_csv("g.csv", index=False)
    file = infer_domain_config(Path("g.csv"), keep_columns=["score"]).file
    np.testing.assert_allclose(file.X, np.c_[METADATA["score"], X])


@pytest.mark.parametrize(
    ("cell", "message"),
    [("[0.1, 0.2]", "has 2 numbers"), ("", "is not a list"), (str(np.arange(2000.0)), "was abbreviated")],
)
def test_read_domain_names_an_invalid_vector(cell, message):
    cells = [*map(str, X[:-1].tolist()), cell]
    pd.DataFrame({"label": LABELS, "embedding": cells}).to_csv("f.csv", index=False)
    with pytest.raises(InputError, match=f"column 'embedding' .* in sample 12, which {message}"):
        read_domain(Path("f.csv"), Domain())


@pytest.mark.parametrize(
    "text",
    [
        'label,u,v\na,"1,234.5",2000\nb,0.5,"12,000"',
        "label;u;v\na;1.234,5;2.000\nb;0,5;12.000",
        "label;u;v\na;1\u202f234,5;2 000\nb;0,5;12\xa0000",
        "label;u;v\na;1'234.5;2'000\nb;0.5;12’000",
    ],
)
def test_read_domain_reads_thousands_separators(text):
    Path("f.csv").write_text(text, encoding="utf-8")
    assert read_domain(Path("f.csv"), Domain()).X.tolist() == [[1234.5, 2000], [0.5, 12000]]


@pytest.mark.parametrize(
    "text", ["label\tu\tv\na\t1,234\t7\nb\t12\t8", "label,u,v\na,1,234.5,7\nb,12.5,8\nb,1.5,9"]
)
def test_read_domain_names_ambiguous_thousands_separators(text):
    Path("f.csv").write_text(text)
    with pytest.raises(InputError, match="thousands separator"):
        read_domain(Path("f.csv"), Domain())


def test_read_domain_reads_class_columns_of_marks():
    marks = pd.get_dummies(LABELS).map(lambda is_marked: "x" * is_marked)
    pd.DataFrame(X).add_prefix("f").join(marks).to_csv("f.csv", index=False)
    check_features("f.csv")


def test_read_domain_joins_a_label_table_by_a_shared_id():
    frame = pd.DataFrame(X).add_prefix("f").assign(sample_id=np.arange(12) + 100)
    frame.to_csv("f.csv", index=False)
    frame[["sample_id"]].assign(kind=LABELS)[::-1].to_csv("l.csv", index=False)
    file = infer_domain_config(Path("f.csv"), label_file="l.csv").file
    assert file.table["label"] == LABELS and (file.X == X).all()


HUGE_SHAPE = (1_100_000, 1000)


def write_npy_header(file):
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": HUGE_SHAPE})


def write_huge_file(path):
    """Write only the shape, so that any attempt to load the values fails or allocates 4.4 GB."""
    if path.suffix == ".npy":
        with path.open("wb") as file:
            write_npy_header(file)
    elif path.suffix == ".npz":
        with zipfile.ZipFile(path, "w") as archive, archive.open("X.npy", "w") as file:
            write_npy_header(file)
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("X", HUGE_SHAPE[:: -1 if path.suffix == ".mat" else 1], "f4", chunks=True)


@pytest.mark.parametrize("name", ["f.npy", "f.npz", "f.h5", "f.mat"])
def test_read_domain_rejects_an_oversized_array_without_loading_it(name):
    write_huge_file(Path(name))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="1100000 x 1000 features are past the limit"):
            read_domain(Path(name), Domain())
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_read_domain_skips_an_oversized_array_beside_the_features(monkeypatch):
    monkeypatch.setattr(array_files, "MAX_VALUE_COUNT", 1000)
    np.savez("f.npz", images=np.ones((12, 32, 32)), features=X, labels=LABELS)
    check_features("f.npz")
