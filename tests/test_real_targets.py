"""Unknown classes, reviewed labels, copies and drift, through the workflow and the saved model."""

import shutil

import numpy as np
import pytest
from PIL import Image
from projects import create_shop_project, read_csv_rows, run_command, run_inline, write_digits
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from domainpath import load_model
from domainpath.evaluation.scores import compute_measures
from domainpath.methods.assessment import Assessment
from domainpath.workflow.completed_run import open_runs
from domainpath.workflow.config import merge_settings

PREDICTIONS, MODEL = (
    "results/e/predictions/catalog/frames/auto.csv",
    "results/e/models/catalog/frames/auto.h5",
)


def test_compute_measures_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth, novelty = rng.integers(0, 5, 300), rng.integers(0, 9, 300)
    guess, refused, known = np.where(rng.random(300) < 0.7, truth % 3, 0), novelty > 6, truth < 3
    measures = compute_measures(truth, Assessment(guess, rng.random(300), refused, novelty), np.arange(3))
    with pytest.warns(UserWarning, match="classes not in y_true"):
        shared = balanced_accuracy_score(truth[known], np.where(refused, -1, guess)[known])
    assert measures["class_accuracy"] == pytest.approx(shared)
    assert measures["h_score"] == pytest.approx(2 / (1 / shared + 1 / refused[~known].mean()))
    assert measures["auroc"] == pytest.approx(roc_auc_score(~known, novelty))


def write_blobs(directory, **experiment):
    """Simulated: six far-apart classes in two feature files."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(6), 30)
    centres = rng.normal(size=(6, 48))
    for name in ("a", "b", "c"):
        np.savez(directory / f"{name}.npz", X=centres[y] + 0.4 * rng.normal(size=(180, 48)), y=y)
    base = {"dataset": "d", "sources": ["a"], "targets": ["b"], "measure_shift": False}
    return {
        "datasets": {"d": {name: f"{name}.npz" for name in "abc"}},
        "experiments": {"e": base | experiment},
    }


def test_run_refuses_and_scores_target_only_classes(tmp_path):
    run_inline(tmp_path, write_blobs(tmp_path, class_split="3/1/2"))
    written = read_csv_rows(tmp_path / "results/e/predictions/a/b/auto.csv")
    assert [int(row["path"]) for row in written] == [*range(1, 91), *range(121, 181)]
    assert {row["guess"] for row in written} <= set("0123")
    assert all((row["label"] == "") == (row["status"] == "unknown") for row in written)
    (scores,) = read_csv_rows(tmp_path / "results/e/scores.csv")
    assert float(scores["h_score"]) > 0.9 and float(scores["accuracy"]) == 0.6
    assert (scores["scored"], scores["left_out"]) == ("150", "0")


def test_reviewed_label_follows_its_row_when_a_feature_file_is_reordered(tmp_path, monkeypatch):
    config = merge_settings(
        write_blobs(tmp_path), {"datasets": {"d": {"b": {"path": "b.npz", "reviewed": "r.csv"}}}}
    )
    run_inline(tmp_path, config)
    monkeypatch.chdir(tmp_path)
    open_runs(["domainpath.yaml"])[0].reviewed.save_decisions({0: "5"})
    np.savez("b.npz", **{name: values[::-1] for name, values in np.load("b.npz").items()})
    run_inline(tmp_path, config)
    written = read_csv_rows(tmp_path / "results/e/predictions/a/b/auto.csv")
    assert [(row["path"], row["label"]) for row in written if row["status"] == "given"] == [("180", "5")]


def test_pool_sources_unites_the_classes(tmp_path):
    config = write_blobs(tmp_path, sources=["a", "c"], pool_sources=True)
    halves = {
        name: {"path": f"{name}.npz", "where": {"label": w}} for name, w in (("a", "0..2"), ("c", "3..5"))
    }
    run_inline(tmp_path, merge_settings(config, {"datasets": {"d": halves}}), skip=())
    assert [(row["source"], row["accuracy"]) for row in read_csv_rows(tmp_path / "results/e/scores.csv")] == [
        ("a+c", "1.0")
    ]


def test_learning_curve_lists_label_counts(tmp_path):
    run_inline(tmp_path, write_blobs(tmp_path, active={"budget": 6, "rounds": 2}))
    points = [(row["strategy"], row["labels"]) for row in read_csv_rows(tmp_path / "results/e/curves.csv")]
    assert sorted(points) == [(strategy, n) for strategy in ("random", "suggest") for n in "036"]


def test_trials_reseed_a_method_unless_its_seed_is_fixed(tmp_path):
    config = write_blobs(tmp_path, methods=["free", "fixed"], trials=4)
    stump = {"class": "sklearn.tree.ExtraTreeClassifier", "max_depth": 2}
    run_inline(tmp_path, config | {"methods": {"free": stump, "fixed": stump | {"random_state": 5}}})
    scores = read_csv_rows(tmp_path / "results/e/scores.csv")
    free, fixed = ({row["accuracy"] for row in scores if row["method"] == name} for name in ("free", "fixed"))
    assert len(free) > 1 and len(fixed) == 1


def test_run_reports_an_invalid_variant_and_continues(tmp_path, capsys):
    config = write_blobs(tmp_path, methods=["gfk"], sweep={"n_components": [-1, 4, 900]})
    run_inline(tmp_path, config, skip=())
    assert [row["method"] for row in read_csv_rows(tmp_path / "results/e/scores.csv")] == [
        "gfk@n_components=4"
    ]
    assert "gfk@n_components=900: impossible" in capsys.readouterr().err
    page = (tmp_path / "results/e/index.html").read_text()
    assert "greater than 0" in page and "n_components is 900" in page
    with pytest.raises(ValueError, match="could not be fitted: n_components is 900"):
        load_model(tmp_path / "results/e/models/a/b/gfk@n_components=900.h5")


def test_reviewed_label_is_final_and_survives_a_rename(tmp_path):
    config = create_shop_project(tmp_path, methods=["source_svm", "auto"])
    config["datasets"]["shop"]["frames"] = {"path": "frames", "reviewed": "reviewed.csv"}
    run_inline(tmp_path, config)
    files = sorted((tmp_path / "frames").glob("class_0/*"))[:3]
    labels = ["class_2", "novel", "(none of these)"]
    text = "path,label\n" + "".join(
        f"class_0/{f.name},{label}\n" for f, label in zip(files, labels, strict=True)
    )
    (tmp_path / "reviewed.csv").write_text(text)
    assert "extract_items" not in run_inline(tmp_path, config)
    files[0].rename(files[0].with_name("0.png"))
    run_inline(tmp_path, config)
    for method in ("source_svm", "auto"):
        written = read_csv_rows(tmp_path / PREDICTIONS.replace("auto", method))
        assert [row["label"] for row in written if row["status"] == "given"] == ["class_2", "novel", ""]
    assert {(row["scored"], row["left_out"]) for row in read_csv_rows(tmp_path / "results/e/scores.csv")} == {
        ("33", "3")
    }
    assert "novel" in load_model(tmp_path / MODEL).classes
    assert run_command(tmp_path, "predict", MODEL, "frames").stdout == (tmp_path / PREDICTIONS).read_text()
    # The run adds each row's digest, by which it follows the rename, and changes no decision.
    decisions = [f"{row['path']},{row['label']}" for row in read_csv_rows(tmp_path / "reviewed.csv")]
    assert decisions == text.splitlines()[1:]


@pytest.mark.parametrize("duplicate", [shutil.copy, lambda old, new: new.symlink_to(old)])
def test_image_in_both_domains_is_not_trained_on_and_scored(tmp_path, duplicate):
    config = create_shop_project(tmp_path, methods=["source_knn"])
    # A wrong label in both: only a method that was trained on it would get it right.
    write_digits(tmp_path / "spare", per_class=1, start=100)
    image = next(tmp_path.glob("spare/class_1/*"))
    for domain in ("catalog", "frames"):
        duplicate(image, tmp_path / domain / "class_0" / f"{domain}.png")
    run_inline(tmp_path, config)
    written = read_csv_rows(tmp_path / PREDICTIONS.replace("auto", "source_knn"))
    assert {row["path"]: row["guess"] for row in written}["class_0/frames.png"] != "class_0"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    config = create_shop_project(directory, methods=["auto"])
    write_digits(directory / "frames", per_class=35, start=40, shift=4)
    write_digits(directory / "fresh", per_class=14, start=80, shift=4)
    run_inline(directory, config)
    return directory


def test_model_label_accepts_paths_images_and_arrays(trained):
    model, files = load_model(trained / MODEL), sorted(trained.glob("fresh/*/*.png"))[::9]
    images = [Image.open(file) for file in files]
    expected = [row[1:] for row in model.label(files)]
    for samples in (map(str, files), images, [*map(np.asarray, images)], np.stack(images)):
        assert [row[1:] for row in model.label(samples)] == expected
    for sample in (files[0], images[0], np.asarray(images[0]), np.asarray(images[0].convert("RGB"))):
        assert [row[1:] for row in model.label(sample)] == expected[:1]


def test_predict_reports_drift(trained):
    (trained / "inverted").mkdir()
    for file in trained.glob("fresh/*/*.png"):
        Image.open(file).point(lambda grey: 255 - grey).save(trained / "inverted" / file.name)
    unshifted, shifted = (
        run_command(trained, "predict", MODEL, name, "--fail-on-drift") for name in ("fresh", "inverted")
    )
    assert unshifted.returncode == 0 and "drift" not in unshifted.stderr.lower()
    assert shifted.returncode == 3 and "drift" in shifted.stderr.lower()
    assert len(shifted.stdout.splitlines()) == 43
    assert run_command(trained, "predict", MODEL, "inverted").returncode == 0


def test_predict_names_skipped_files_and_fails_if_none_is_read(trained):
    (trained / "bad").mkdir()
    for name in ("raw.dng", "cut.jpg"):
        (trained / "bad" / name).write_text("no image")
    done = run_command(trained, "predict", MODEL, "bad")
    assert done.returncode == 1 and "raw.dng" in done.stderr and "cut.jpg" in done.stderr
    assert "cut.jpg,,,unreadable," in done.stdout
