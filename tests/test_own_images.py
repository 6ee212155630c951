"""From a user's directories to labels, a page and a model."""

import shutil

import numpy as np
import pytest
import yaml
from PIL import Image
from projects import create_shop_project, read_csv_rows, run_command, run_inline, run_jobs, write_digits

from domainpath import load_model
from domainpath.cli.init import build_starter_config
from domainpath.errors import InputError
from domainpath.methods import METHODS, get_method_class
from domainpath.workflow.config import merge_settings

SURF = {"kind": "surf", "width": 64, "threshold": 100, "n_words": 20}


def snapshot_files(directory):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()
    }


def test_run_skips_unreadable_images_and_escapes_names(tmp_path, capsys):
    catalog, frames = tmp_path / "my catalog, é", tmp_path / "007"
    write_digits(catalog, names=["<b>x<b>", "=1+1", "a $b$_{"])
    write_digits(frames, start=40, shift=3, names=["monday", "tuesday/am", "tuesday/pm"])
    whole = next(frames.rglob("*.png"))
    (frames / "cut.png").write_bytes(whole.read_bytes()[:200])
    (frames / "empty.JPG").touch()
    (frames / "notes.txt").touch()
    Image.open(whole).resize((6000, 4000)).save(frames / "huge.jpg")
    Image.open(whole).resize((8, 1)).save(frames / "tiny.bmp")
    before = snapshot_files(catalog) | snapshot_files(frames)

    text, _ = build_starter_config([catalog], [frames], "pixels")
    run_inline(tmp_path, yaml.safe_load(text), skip=())

    written = {
        row["path"]: row
        for row in read_csv_rows(tmp_path / "results/labels/predictions/my catalog, é/007/auto.csv")
    }
    assert len(written) == 40
    assert {path for path, row in written.items() if row["status"] == "unreadable"} == {
        "cut.png",
        "empty.JPG",
    }
    assert {row["label"] for row in written.values()} == {"", "<b>x<b>", "'=1+1", "a $b$_{"}
    page, terminal = (tmp_path / "results/index.html").read_text(), capsys.readouterr().err
    assert "<b>x" not in page and "&lt;b&gt;x" in page and "notes.txt" in page
    assert all(name in text for name in ("cut.png", "empty.JPG") for text in (page, terminal))
    assert read_csv_rows(tmp_path / "results/labels/scores.csv") == []
    assert snapshot_files(catalog) | snapshot_files(frames) == before


def test_init_keeps_an_existing_config(tmp_path):
    create_shop_project(tmp_path)
    arguments = ("init", "--source", "catalog", "--target", "frames", "--features", "pixels")
    assert run_command(tmp_path, *arguments).returncode == 0
    (tmp_path / "domainpath.yaml").write_text("mine")
    assert "already exists" in run_command(tmp_path, *arguments).stderr
    assert (tmp_path / "domainpath.yaml").read_text() == "mine"


def test_init_trains_on_a_partly_labelled_manifest(tmp_path):
    create_shop_project(tmp_path)
    paths = sorted(tmp_path.glob("frames/*/*.png"))
    lines = [
        f"{path.relative_to(tmp_path)}\t{'' if n % 6 else path.parent.name.upper()}"
        for n, path in enumerate(paths)
    ]
    (tmp_path / "frames.tsv").write_text("\n".join(["path\tlabel", *lines]))
    text, remarks = build_starter_config([tmp_path / "catalog"], [tmp_path / "frames.tsv"], "pixels")
    assert "target_labels: all" in text and any("trained on" in remark for remark in remarks)
    run_jobs(tmp_path, yaml.safe_load(text))
    written = read_csv_rows(tmp_path / "results/labels/predictions/catalog/frames/auto.csv")
    assert np.mean([row["label"] == path.parent.name for row, path in zip(written, paths, strict=True)]) > 0.8


@pytest.mark.parametrize(
    ("features", "methods"),
    [
        (SURF, [name for name in METHODS if get_method_class(name).storable and name != "zero_shot"]),
        ({"kind": "rootsift", "width": 64, "n_words": 9}, ["ksvd"]),
        ("lpq", ["gfk"]),
        ("albedo", ["sidl"]),
    ],
)
def test_saved_model_reproduces_run_predictions(tmp_path, features, methods):
    config = create_shop_project(
        tmp_path, features=features, methods=methods, target_labels=3, min_confidence=0.5
    )
    run_jobs(
        tmp_path,
        merge_settings(config, {"datasets": {"shop": {"frames": {"path": "frames", "blur": {"sigma": 1}}}}}),
    )
    shutil.rmtree(tmp_path / "results/cache")
    for method in methods:
        model = load_model(tmp_path / f"results/e/models/catalog/frames/{method}.h5")
        written = read_csv_rows(tmp_path / f"results/e/predictions/catalog/frames/{method}.csv")
        expected = [(row["label"], float(row["confidence"])) for row in written]
        assert [row[1:3] for row in model.label(tmp_path / "frames")] == expected
        assert [model.label(tmp_path / "frames" / row["path"])[0][1:3] for row in written[::5]] == expected[
            ::5
        ]
        assert all(confidence >= 0.5 for label, confidence in expected if label)


def test_saved_model_matches_feature_columns_by_name(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    X[:, 0] += 8 * y
    (tmp_path / "a.csv").write_text(
        "u,v,w,label\n" + "".join(f"{u},{v},{w},c{c}\n" for (u, v, w), c in zip(X, y, strict=True))
    )
    (tmp_path / "b.csv").write_text("w,v,u\n" + "".join(f"{w},{v},{u}\n" for u, v, w in X))
    run_inline(
        tmp_path,
        yaml.safe_load(build_starter_config([tmp_path / "a.csv"], [tmp_path / "b.csv"], None)[0]),
        skip=(),
    )
    model, truth = load_model(tmp_path / "results/labels/models/a/b/auto.h5"), [f"c{c}" for c in y]
    assert [
        row["label"] for row in read_csv_rows(tmp_path / "results/labels/predictions/a/b/auto.csv")
    ] == truth
    assert [row.label for row in model.label(tmp_path / "b.csv")] == model.predict(X).tolist() == truth
    with pytest.raises(InputError, match="not a model"):
        load_model(next(tmp_path.glob("results/cache/**/*.h5")))


@pytest.mark.parametrize("count", [1, 4])
def test_run_labels_a_tiny_target(tmp_path, count):
    write_digits(tmp_path / "catalog")
    write_digits(tmp_path / "frames", per_class=count, classes=1, start=50)
    text, _ = build_starter_config([tmp_path / "catalog"], [tmp_path / "frames"], "pixels")
    run_inline(tmp_path, yaml.safe_load(text), skip=())
    assert read_csv_rows(tmp_path / "results/labels/scores.csv")[0]["accuracy"] == "1.0"


def test_run_fits_estimators_given_by_import_path(tmp_path):
    source = (
        "from sklearn.dummy import DummyClassifier\n"
        "def make(): return DummyClassifier(strategy='constant', constant={})\n"
    )
    (tmp_path / "my_lab_module.py").write_text(source.format(0))
    config = create_shop_project(tmp_path, methods=["mine", "coral", "tree"])
    config["methods"] = {
        "mine": {"class": "my_lab_module.make"},
        "coral": {
            "class": "skada.CORAL",
            "base_estimator": {"class": "sklearn.linear_model.LogisticRegression"},
        },
        "tree": {"class": "sklearn.tree.DecisionTreeClassifier", "max_depth": 3, "normalize": "zscore"},
    }
    run_inline(tmp_path, config, skip=())
    scores = {
        row["method"]: float(row["accuracy"]) for row in read_csv_rows(tmp_path / "results/e/scores.csv")
    }
    assert scores["mine"] == pytest.approx(1 / 3) and scores["coral"] > 0.6 and "tree" in scores
    (tmp_path / "my_lab_module.py").write_text(source.format(1))
    assert run_jobs(tmp_path, config).count("fit_classifier") == 1


def test_run_excludes_nested_target_and_results_from_source(tmp_path):
    config = create_shop_project(tmp_path)
    (tmp_path / "frames").rename(tmp_path / "catalog/frames")
    config["datasets"]["shop"] = {"catalog": "..", "frames": "."}
    here = tmp_path / "catalog/frames"
    run_inline(here, config, skip=())
    assert {
        row["guess"] for row in read_csv_rows(here / "results/e/predictions/catalog/frames/source_svm.csv")
    } == {f"class_{n}" for n in range(3)}
    assert run_inline(here, config, skip=()) == []


def test_saved_model_reads_samples_in_columns(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(3, 30)), np.arange(30) % 2
    for name in "ab":
        np.savez(tmp_path / f"{name}.npz", X=X + 8 * y, y=y)
    run_jobs(
        tmp_path, yaml.safe_load(build_starter_config([tmp_path / "a.npz"], [tmp_path / "b.npz"], None)[0])
    )
    model = load_model(tmp_path / "results/labels/models/a/b/auto.h5")
    np.save(tmp_path / "one.npy", X[:, 1] + 8)
    assert [int(row.label) for row in model.label(tmp_path / "b.npz")] == y.tolist()
    assert model.label(tmp_path / "one.npy")[0].label == "1"
