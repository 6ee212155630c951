"""Manifests, feature files and class names."""

import io

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from domainpath.detection.loading import list_domain, read_features
from domainpath.errors import InputError
from domainpath.io.class_names import DomainLabels, match_classes
from domainpath.io.columns import order_columns
from domainpath.io.domain import Domain
from domainpath.io.tables import write_rows


def list_images(path):
    return list_domain(path, Domain(path=""))


MANIFEST = "path,label,pose\na.png,007,x\nb é.png,NA,y\nc.png,-1,x\nd.png,,y\n"
FEATURES = "label,u,v,w\n007,1.5,2,-3\nNA,4,5.25,6\n-1,7,8,9\n,1,1,1\n"
X = np.array([[1.5, 2, -3], [4, 5.25, 6], [7, 8, 9], [1, 1, 1]])
SAVE_FUNCTIONS = {
    "clean": lambda text: text.encode(),
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";").replace(".5", ",5").replace(".25", ",25").encode()
    ),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Excel": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "title": lambda text: f"My export\n\n{text}".encode(),
    "padded title": lambda text: f"My export,,\n,,\n{text}".encode(),
    "empty rows": lambda text: text.replace("\nNA", "\n\n,,\nNA").replace("\nc.", "\n\n,,\nc.").encode(),
    "header case": lambda text: text.replace("path,", "File Name, ").replace("label,", "Label ,").encode(),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "comments": lambda text: f"# made on Monday\n{text}# the end\n".encode(),
    "total": lambda text: f"{text}Total,4\n".encode(),
    "trailing separator": lambda text: text.replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("encode", SAVE_FUNCTIONS.values(), ids=SAVE_FUNCTIONS)
def test_readers_accept_tables_as_spreadsheets_save_them(tmp_path, encode):
    path = tmp_path / "t.CSV"
    path.write_bytes(encode(MANIFEST))
    table = list_images(path).table
    assert table == {
        "path": ["a.png", "b é.png", "c.png", "d.png"],
        "label": ["007", "NA", "-1", ""],
        "pose": list("xyxy"),
    }
    path.write_bytes(encode(FEATURES))
    file = read_features(path, Domain(path=""))
    assert (file.X == X).all() and file.table["label"] == table["label"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"path,label\n", "no rows"),
        (b"PK\3\4\0\0\1", "not text"),
        (b'path,label\na.png,"x\nb.png,y\nc.png,z"\nd.png,x\n', "stray quote in row 1"),
        (b'path,label,note\na.png,x,ok\nb.png,y,"6 inch\nc.png,z,ok\n', "stray quote in row 2"),
        (b"file,cat,dog\na.png,1,0\nb.png,1,1\n", "row 2 .* one class"),
        (b"picture,kind\na,x\n", "Set path_column to one of: 'picture', 'kind'"),
        (b"path,label\na.png,x\na.png,y\n", "two labels"),
        (b"path,label\na,b.png,x\nc.png,y\nd.png,y\n", "more cells"),
        (b"path,label\na,b,c.png,x\nc.png,y\nd.png,y\n", "more cells|Expected"),
        (b"path,label,Label\na.png,x,y\n", "two columns"),
    ],
)
def test_list_domain_names_the_fault_of_a_manifest(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"m.csv.*({message})"):
        list_images(tmp_path / "m.csv")


def test_write_rows_escapes_formulas_and_readers_restore_them(tmp_path):
    labels = ["=1+1", "@x", "-1", "+a", "'=b", "it's"]
    text = io.StringIO()
    write_rows(text, ["path", "label"], [(f"{n}.png", label) for n, label in enumerate(labels)])
    assert [line.split(",")[1] for line in text.getvalue().split()[1:]] == [
        "'=1+1",
        "'@x",
        "-1",
        "'+a",
        "''=b",
        "it's",
    ]
    (tmp_path / "m.csv").write_text(text.getvalue())
    assert list_images(tmp_path / "m.csv").table["label"] == labels


def write_h5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_mat73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=np.atleast_2d(values).T.astype(float)).attrs["MATLAB_class"] = (
                np.bytes_("double")
            )
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_mat(path, **arrays):
    scipy.io.savemat(path, arrays)


Y = np.array([1, 2, 2, 10])


@pytest.mark.parametrize(
    ("name", "write", "arrays", "keys"),
    [
        ("f.npz", np.savez, {"X": X, "y": Y}, {}),
        ("f.npz", np.savez, {"anything": X, "names": Y.astype(str)}, {}),
        ("f.h5", write_h5, {"features": X, "labels": Y.astype(str).astype(object)}, {}),
        ("f.mat", write_mat, {"fts": X, "labels": Y[:, None].astype(float)}, {}),
        ("f.mat", write_mat, {"X": scipy.sparse.csc_matrix(X.T), "y": Y.astype(str).astype(object)}, {}),
        (
            "f.mat",
            write_mat,
            {"A": X + 1, "B": X, "a": Y + 1, "b": Y},
            {"variable": "B", "label_variable": "b"},
        ),
        ("f.MAT", write_mat73, {"X": X.T, "y": Y}, {}),
    ],
)
def test_read_features_reads_array_files(tmp_path, name, write, arrays, keys):
    write(tmp_path / name, **arrays)
    file = read_features(tmp_path / name, Domain(path="", **keys))
    assert (file.X == X).all() and file.table["label"] == ["1", "2", "2", "10"]


@pytest.mark.parametrize("header", ["", "0,1,2\n", "400,410,420\n"])
def test_read_features_reads_a_table_with_a_numeric_header_or_none(tmp_path, header):
    (tmp_path / "f.csv").write_text(header + "\n".join(",".join(map(str, row)) for row in X))
    assert (read_features(tmp_path / "f.csv", Domain(path="")).X == X).all()


@pytest.mark.filterwarnings("ignore:.*count as unlabelled")
@pytest.mark.parametrize(
    ("y", "labels"), [([0, 1, -1, np.nan], ["0", "1", "", ""]), ([1, -1, 1, -1], ["1", "-1", "1", "-1"])]
)
def test_read_features_takes_minus_one_for_unlabelled_unless_binary(tmp_path, y, labels):
    np.savez(tmp_path / "f.npz", X=X, y=y)
    assert read_features(tmp_path / "f.npz", Domain(path="")).table["label"] == labels


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": X, "B": X}, "Set variable .*'A', 'B'"),
        ({"X": X, "y": Y[:2]}, "4 samples but 2 labels"),
        ({"X": np.where(X == 8, np.nan, X)}, "sample 3 is NaN"),
        ({"X": np.empty((0, 3))}, "no features"),
        ({"X": X, "y": Y.astype(object)}, "cannot be read"),
    ],
)
def test_read_features_names_the_fault_of_a_feature_file(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=f"f.npz.*{message}"):
        read_features(tmp_path / "f.npz", Domain(path=""))


@pytest.mark.filterwarnings("ignore:.*coded copy")
def test_read_features_drops_a_second_label_column(tmp_path):
    (tmp_path / "f.csv").write_text("u,class_name,y,split\n5,cat,0,a\n6,dog,1,b\n")
    file = read_features(tmp_path / "f.csv", Domain(path="", other_columns=["split"]))
    assert (
        file.columns == ["u"] and file.table["label"] == ["cat", "dog"] and file.table["split"] == ["a", "b"]
    )


@pytest.mark.filterwarnings("ignore:.*is learnt as a class")
def test_match_classes_clears_placeholders_that_the_source_lacks():
    with pytest.warns(UserWarning, match="count as unlabelled"):
        assert match_classes(
            DomainLabels("s", ["a", "?"]), DomainLabels("t", ["a", "Unsorted", "-1", "?"])
        ) == [
            "a",
            "",
            "",
            "?",
        ]


def test_order_columns_matches_by_name():
    assert (order_columns(X[:, ::-1], ["w", "v", "u"], ["u", "v", "w"], "f") == X).all()
    with pytest.raises(InputError, match="lacks the source's column 'w'"):
        order_columns(X, ["u", "v", "z"], ["u", "v", "w"], "f")


def test_match_classes_ignores_case_spaces_and_underscores():
    with pytest.warns(UserWarning, match="'Back Pack' as 'back_pack'"):
        labels = match_classes(
            DomainLabels("s", ["back_pack", "mug"]), DomainLabels("t", ["Back Pack", "", "mug"])
        )
    assert labels == ["back_pack", "", "mug"]


def test_match_classes_rejects_two_spellings_unless_exact():
    with pytest.raises(InputError, match="'A' and 'a' differ only"):
        match_classes(DomainLabels("s", ["a", "A"]), DomainLabels("t", ["a"]))
    assert match_classes(DomainLabels("s", ["a", "A"], exact=True), DomainLabels("t", ["A", "a"])) == [
        "A",
        "a",
    ]


def test_match_classes_rejects_disjoint_classes_unless_they_are_directories():
    with pytest.raises(InputError, match="shares no class"):
        match_classes(DomainLabels("s", ["a", "b"]), DomainLabels("t", ["c"]))
    with pytest.warns(UserWarning, match="subdirectories are not classes"):
        assert match_classes(
            DomainLabels("s", ["a", "b"]), DomainLabels("t", ["monday"], from_directories=True)
        ) == [""]
