"""Features as numpy, pandas, R, MATLAB and networks write them."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from layouts import working_directory  # noqa: F401

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.detection.loading import read_domain, read_features
from domainpath.errors import InputError
from domainpath.io.columns import order_columns
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.feature_files import list_input_files

X = np.random.default_rng(0).normal(size=(18, 4)).round(3)
Y = np.arange(18) // 6
CODES, NAMES = Y.astype(str).tolist(), np.array(["bar", "cross", "ring"])[Y].tolist()
ONE_HOT = np.eye(3)[Y]
FRAME = pd.DataFrame(X, columns=list("abcd"))


def read_with_keys(path, **keys):
    with warnings.catch_warnings(action="ignore"):
        return read_domain(Path(path), Domain(path=str(path), **keys))


def write_csv(frame=FRAME, name="f.csv", **options):
    frame.to_csv(name, **{"index": False} | options)
    return Path(name)


def write_with_label_file(write):
    np.save("f_features.npy", X)
    write()


FILE_CASES = {
    "savetxt": ("f.txt", lambda f: np.savetxt(f, np.c_[X, Y]), CODES),
    "one-hot last": ("f.txt", lambda f: np.savetxt(f, np.c_[X, ONE_HOT]), CODES),
    "label first": ("f.txt", lambda f: np.savetxt(f, np.c_[Y, X], "%10.3f"), CODES),
    "# header": ("f.txt", lambda f: np.savetxt(f, np.c_[X, Y], header="made today\na b c d label"), CODES),
    "# with commas": (
        "f.csv",
        lambda f: np.savetxt(f, np.c_[Y, X], delimiter=",", header="y,a,b,c,d"),
        CODES,
    ),
    "# prose": ("f.txt", lambda f: np.savetxt(f, np.c_[X, Y], header="my features", footer="end"), CODES),
    "words last": ("f.data", lambda f: write_csv(FRAME.assign(s=NAMES), f, header=False), NAMES),
    "pandas": ("f.csv", lambda f: write_csv(pd.DataFrame(np.c_[X, Y]), index=True), CODES),
    "another name": ("f.csv", lambda f: write_csv(FRAME.assign(kind=NAMES)), NAMES),
    "another name, numbers": ("f.csv", lambda f: write_csv(FRAME.assign(grade=Y)), CODES),
    "one-hot columns": ("f.csv", lambda f: write_csv(FRAME.join(pd.get_dummies(NAMES))), NAMES),
    "R": (
        "f.txt",
        lambda f: write_csv(FRAME.assign(label=NAMES), sep=" ", name=f, index=True, index_label=False),
        NAMES,
    ),
    "tabs, decimal commas": (
        "f.tsv",
        lambda f: write_csv(FRAME.assign(label=Y), f, sep="\t", decimal=","),
        CODES,
    ),
    "one-hot": ("f.npz", lambda f: np.savez(f, X, ONE_HOT), CODES),
    "folds beside": ("f.npz", lambda f: np.savez(f, X=X, kinds=Y, fold=np.arange(18) % 2), CODES),
    "axes of 1": ("f.npz", lambda f: np.savez(f, feats=X[:, :, None, None], y=Y[:, None]), CODES),
    "a batch of 1": ("f.npz", lambda f: np.savez(f, X=X[None], y=Y[None]), CODES),
    "label in the matrix": ("f.npy", lambda f: np.save(f, np.c_[X, Y]), CODES),
    "struct": ("f.mat", lambda f: scipy.io.savemat(f, {"s": {"fea": X, "gnd": Y}}), CODES),
    "one-hot in columns": ("f.mat", lambda f: scipy.io.savemat(f, {"x": X.T, "t": ONE_HOT.T}), CODES),
    "sparse labels": (
        "f.mat",
        lambda f: scipy.io.savemat(f, {"X": X, "Y": scipy.sparse.csc_array(Y[:, None])}),
        CODES,
    ),
    "sparse one-hot": (
        "f.mat",
        lambda f: scipy.io.savemat(f, {"A": X, "B": scipy.sparse.csc_array(ONE_HOT)}),
        CODES,
    ),
    "second .npy": (
        "f_features.npy",
        lambda f: write_with_label_file(lambda: np.save("f_labels.npy", ONE_HOT)),
        CODES,
    ),
    "second .txt": (
        "f_features.npy",
        lambda f: write_with_label_file(lambda: np.savetxt("f_y.txt", NAMES, "%s")),
        NAMES,
    ),
    "second .csv": (
        "f_features.npy",
        lambda f: write_with_label_file(lambda: pd.Series(Y).to_csv("f_y.csv", index=False)),
        CODES,
    ),
}


@pytest.mark.parametrize(("name", "write", "labels"), FILE_CASES.values(), ids=FILE_CASES)
def test_read_domain_finds_features_and_labels(name, write, labels):
    write(name)
    source = infer_domain_config(Path(name))
    for inferred in (source, infer_domain_config(Path(name), [source])):
        file = read_with_keys(**inferred.keys)
        assert (file.X == X).all() and file.table["label"] == labels
    saved_domain = Domain.for_new_samples(source.domain.get_reading_settings())
    np.savetxt("new.txt", X)
    for new in (name, "new.txt"):
        assert (read_features(Path(new), saved_domain, 4, source.file.columns).X == X).all()


def test_read_domain_matches_a_label_table_by_id():
    write_csv(FRAME.assign(id=[f"s{n}" for n in range(18)]))
    write_csv(pd.DataFrame({"id": [f"s{n}" for n in range(18)], "kind": NAMES})[::-1], "l.csv")
    assert read_with_keys("f.csv", label_file="l.csv").table["label"] == NAMES
    assert list_input_files(Path("f.csv"), Domain(path="", label_file="l.csv")) == [
        Path("f.csv"),
        Path("l.csv"),
    ]


def test_read_domain_takes_the_labels_named_like_the_matrix():
    np.savez("f.npz", X_train=X, y_train=Y, X_test=X + 1, y_test=Y[::-1])
    with pytest.raises(AmbiguousInputError, match="'X_train', 'X_test'"):
        read_with_keys("f.npz")
    assert read_with_keys("f.npz", variable="X_test").table["label"] == CODES[::-1]


@pytest.mark.parametrize(
    "extra",
    [
        {"label_id": Y},
        {"target": 2 - Y},
        {"old_label": np.where(np.arange(18) == 3, 1, Y)},
        {"code": Y * 0.5 + 7},
        {"is_bar": ONE_HOT[:, 0], "is_ring": ONE_HOT[:, 2]},
        {"n": np.arange(18) + 1},
        {"serial": 1000 + np.arange(18) ** 2},
        {"t": np.arange(18) * 0.25},
        {"timestamp": np.sqrt(np.arange(18) + 2)},
        {"empty": np.nan},
        {"patient_id": np.arange(18) // 2},
        {"site": ["north", "south"] * 9},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_read_domain_drops_a_column_that_leaks_the_label(extra):
    path = write_csv(FRAME.assign(label=NAMES, **extra))
    with pytest.warns(UserWarning) as caught:
        file = read_domain(path, Domain(path=""))
    assert (file.X == X).all() and all(name in str([w.message for w in caught]) for name in extra)
    source = infer_domain_config(path)
    assert source.keys["other_columns"] == list(extra)
    # A target may have the column, and no labels to show what it is.
    target = read_with_keys(write_csv(FRAME.assign(**extra)[:3], "t.csv"))
    with warnings.catch_warnings(action="ignore"):
        assert (order_columns(target.X, target.columns, file.columns, "t") == X[:3]).all()


def test_read_domain_keeps_all_columns_if_all_are_monotonic():
    np.savez("f.npz", X=np.arange(90).reshape(18, 5), y=Y)
    assert read_with_keys("f.npz").X.shape == (18, 5)


def test_read_domain_drops_leaking_columns_unless_listed_in_keep_columns():
    np.savez("f.npz", X=np.c_[np.arange(18), X, Y], y=Y)
    assert (read_with_keys("f.npz").X == X).all() and (
        read_with_keys(**infer_domain_config(Path("f.npz")).keys).X == X
    ).all()
    assert (
        read_with_keys(write_csv(FRAME.assign(label=NAMES, legs=2 * Y)), keep_columns=["legs"]).columns[-1]
        == "legs"
    )


@pytest.mark.parametrize("name", ["Y", "class", "category", "target"])
@pytest.mark.parametrize("values", [np.cos(np.arange(18)).round(2), np.arange(18) % 3])
def test_read_domain_keeps_a_feature_that_is_named_like_a_label(name, values):
    source = infer_domain_config(write_csv(FRAME.assign(label=NAMES, **{name: values})))
    path = write_csv(FRAME.assign(**{name: values}), "t.csv")
    new = read_features(path, Domain(path="", labelled=False), 5, source.file.columns)
    for file in (source.file, read_with_keys("f.csv"), infer_domain_config(path, [source]).file, new):
        assert (np.c_[X, values] == file.X).all()


@pytest.mark.parametrize("first", ["0.10,0.40,5.50", "1,2,3", "-3,0,7"])
def test_read_domain_takes_an_increasing_first_row_for_a_sample(first):
    below = "5.49,0.42,0.88\n0.09,5.71,0.79\n" if "." in first else "5,0,1\n0,5,1\n"
    Path("f.csv").write_text(f"{first}\n{below}")
    assert read_with_keys("f.csv").X[0].tolist() == [float(cell) for cell in first.split(",")]


def test_read_domain_requires_header_if_the_first_row_may_be_wavelengths():
    Path("f.csv").write_text("400,410,420\n900.5,300.5,10.5\n800.5,20.5,90.5\n")
    with pytest.raises(AmbiguousInputError, match="Set header"):
        read_with_keys("f.csv")
    assert [len(read_with_keys("f.csv", header=header).X) for header in (True, False)] == [2, 3]


@pytest.mark.parametrize(("last", "rows"), [("total,7,1", 3), ("Total,4,6", 2), ("Total,4,", 2)])
def test_read_domain_drops_a_total_row_only_if_it_is_a_sum(last, rows):
    Path("f.csv").write_text(f"label,u,v\nnet,1,2\ngross,3,4\n{last}\n")
    assert len(read_with_keys("f.csv").X) == rows


@pytest.mark.parametrize("cell", ["NA", "12%", "(12)"])
def test_read_domain_names_a_cell_that_is_not_a_number(cell):
    Path("f.csv").write_text(f"label,u,v\na,1.5,2\nb,3.5,{cell}\nb,1.5,4\n")
    with pytest.raises(InputError, match="column 'v' holds .* in sample 2"):
        read_with_keys("f.csv")


@pytest.mark.parametrize(
    ("arrays", "keys", "message"),
    [
        ({"X": np.zeros((5, 3, 3)), "y": Y[:5]}, {}, r"no matrix.*'X' is \(5, 3, 3\)"),
        ({"X": X}, {"label_variable": "y"}, r"no fitting variable 'y'\.$"),
        ({"X": X, "y": ONE_HOT / 2}, {}, "not one label per sample"),
        ({"X": X}, {"label_file": "gone.npy"}, "gone.npy does not exist"),
    ],
)
def test_read_domain_names_the_fault_of_an_array_file(arrays, keys, message):
    np.savez("f.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_with_keys("f.npz", **keys)
