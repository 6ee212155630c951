"""``domainpath.label`` against the commands, which reach the same labels by another road."""

import numpy as np
import pandas as pd
import pytest
import yaml
from projects import run_command, run_inline, write_digits

import domainpath
from domainpath.errors import InputError


@pytest.fixture
def directory(tmp_path, monkeypatch):
    write_digits(tmp_path / "catalog")
    write_digits(tmp_path / "frames", classes=4, start=40, shift=2)
    (tmp_path / "frames/broken.png").write_text("no image")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_commands(directory, source, target, decisions="", **experiment):
    assert run_command(directory, "init", "--source", source, "--target", target).returncode == 0
    (directory / "reviewed.csv").write_text(f"path,label,audit\n{decisions}")
    config = yaml.safe_load((directory / "domainpath.yaml").read_text())
    config["experiments"]["labels"] |= experiment
    run_inline(directory, config)
    return pd.read_csv(next(directory.glob("results/labels/predictions/*/*/auto.csv")), dtype={"path": str})


@pytest.mark.filterwarnings("ignore:.*frames")
@pytest.mark.parametrize(
    "features", ["pixels", {"kind": "surf", "width": 64, "threshold": 10, "n_words": 16}]
)
def test_label_matches_init_and_run_on_images(directory, features):
    hats = sorted(path.name for path in directory.glob("frames/class_3/*"))
    decisions = f"class_3/{hats[0]},hat,\nclass_3/{hats[1]},none of these,\nclass_3/{hats[2]},cap,yes\n"
    expected = run_commands(directory, "catalog", "frames", decisions, features=features, min_confidence=0.6)
    files = sorted(directory.rglob("*"))
    with pytest.warns(UserWarning, match="skipped 'broken.png"):
        result = domainpath.label(
            "catalog/", directory / "frames", features=features, reviewed="reviewed.csv", min_confidence=0.6
        )
    assert sorted(directory.rglob("*")) == files
    pd.testing.assert_frame_equal(result.table, expected, atol=2e-4)
    assert list(result.table["status"]).count("given") == 3 and "cap" not in result.model.classes
    result.model.save("model.h5")
    again = domainpath.load_model("model.h5").label("frames")
    assert [row.label for row in again] == result.table["label"].fillna("").tolist()


def test_label_trains_on_a_partly_labelled_feature_file(directory):
    rng = np.random.default_rng(0)
    for name, shift in (("lab", 0), ("field", 1)):
        table = pd.DataFrame(
            rng.normal(shift, 1, (60, 3)) + 3 * np.eye(3)[np.arange(60) % 3], columns=[*"uvw"]
        )
        table["label"] = ["ant", "bee", "cat"] * 20 if name == "lab" else ["bee", "bee", "cat"] + [""] * 57
        table[table.columns[:: -1 if shift else 1]].to_csv(f"{name}.csv", index=False)
    result = domainpath.label("lab.csv", "field.csv")
    pd.testing.assert_frame_equal(result.table, run_commands(directory, "lab.csv", "field.csv"), atol=2e-4)
    assert result.table.loc[0, ["label", "status"]].tolist() == ["bee", "given"]


@pytest.mark.filterwarnings("ignore:.*frames")
@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"source": "nowhere"}, "nowhere"),
        ({"source": "catalog/class_0"}, "two classes"),
        ({"target": {"path": "frames", "labeled": False}}, "did you mean 'labelled'"),
        ({"method": "atuo"}, "did you mean 'auto'"),
        ({"reviewed": "absent.csv"}, "absent.csv"),
        ({"min_confidence": 80}, "between 0 and 1"),
    ],
)
def test_label_names_the_invalid_argument(directory, arguments, message):
    with pytest.raises(InputError, match=message):
        domainpath.label(**{"source": "catalog", "target": "frames", "features": "pixels", **arguments})
