"""Which labels a trial reveals, and that the others stay hidden."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import list_planned_jobs, read_csv_rows, run_inline, run_jobs
from scipy.stats import spearmanr

from domainpath import make_method
from domainpath.evaluation.scenarios import SCENARIOS, draw_scenario
from domainpath.evaluation.scores import compute_rank_correlation, compute_reliability, pool_reliability
from domainpath.evaluation.splits import LabelPool, draw_trial
from domainpath.io import hdf5
from domainpath.methods import METHODS, get_method_class
from domainpath.utils.labels import NO_PAIRS

LABELS = np.repeat([0, 1, 2, 3], [20, 20, 20, 2])
ALL_ROWS = np.ones(len(LABELS), bool)
OBJECTS = np.arange(len(LABELS)) % 5
seeds = st.tuples(st.integers(0, 99), st.integers(0, 99))


@given(seeds)
def test_draw_trial_meets_counts_and_excludes_trained_rows(seed):
    trial = draw_trial(
        LabelPool(LABELS, ALL_ROWS, 0.8), LabelPool(LABELS, ALL_ROWS, 3), ALL_ROWS, NO_PAIRS, seed
    )
    for side, counts in (("source_labels", [16, 16, 16, 2]), ("target_labels", [3, 3, 3, 2])):
        is_revealed = trial[side] >= 0
        assert np.bincount(trial[side][is_revealed]).tolist() == counts
        assert (trial[side][is_revealed] == LABELS[is_revealed]).all()
    assert (trial["test"] == (trial["target_labels"] < 0)).all()


@given(seeds)
def test_draw_trial_separates_objects(seed):
    trial = draw_trial(
        LabelPool(LABELS, ALL_ROWS, "all", OBJECTS),
        LabelPool(LABELS, ALL_ROWS, 3, OBJECTS),
        ALL_ROWS,
        NO_PAIRS,
        seed,
    )
    object_ids = LABELS * 10 + OBJECTS
    trained = (trial["source_labels"] >= 0) | (trial["target_labels"] >= 0)
    assert trial["test"].any() and not set(object_ids[trained]) & set(object_ids[trial["test"]])


def test_draw_trial_excludes_training_rows_within_one_domain():
    source, target = (
        LabelPool(LABELS, ALL_ROWS, amount, sample_ids=np.arange(len(LABELS))) for amount in (5, "none")
    )
    trial = draw_trial(source, target, ALL_ROWS, NO_PAIRS, (0, 0))
    assert (trial["test"] == (trial["source_labels"] < 0)).all()


def test_draw_trial_excludes_new_categories_from_supervision():
    pairs = np.array([[0, 1], [45, 46]])
    trial = draw_trial(
        LabelPool(LABELS, ALL_ROWS, "all"),
        LabelPool(LABELS, ALL_ROWS, 4),
        ALL_ROWS,
        pairs,
        (0, 0),
        learn_classes=np.array([0, 1]),
    )
    assert set(trial["supervision_source"]) == set(trial["supervision_target"]) == {-1, 0, 1}
    assert set(trial["source_labels"]) == {-1, 2, 3} and set(trial["target_labels"]) == {-1}
    assert trial["pairs"].tolist() == [[0, 1]] and set(LABELS[trial["test"]]) == {2, 3}


def write_features(path, labels, seed, width=6):
    X = np.random.default_rng(seed).normal(size=(len(LABELS), width)) + 2 * np.eye(width)[LABELS]
    np.savez(path, X=X, y=labels)


def make_config(**experiment):
    base = {"dataset": "d", "pairs": [["a", "b"]], "measure_shift": False}
    return {"datasets": {"d": {"a": "a.npz", "b": "b.npz"}}, "experiments": {"e": base | experiment}}


def test_shuffling_withheld_labels_changes_no_prediction(tmp_path):
    methods = [name for name in METHODS if get_method_class(name).needs == {"equal_widths"}]
    methods.remove("zero_shot")  # feature files have no class embeddings
    write_features(tmp_path / "a.npz", LABELS, 0)
    outputs = []
    for labels in (LABELS, np.random.default_rng(0).permutation(LABELS)):
        write_features(tmp_path / "b.npz", labels, 1)
        run_jobs(tmp_path, make_config(methods=methods))
        results = tmp_path / "results/e"
        outputs.append(
            (
                [(results / f"predictions/a/b/{m}.csv").read_text() for m in methods],
                read_csv_rows(results / "scores.csv"),
            )
        )
    assert outputs[0][0] == outputs[1][0]
    assert outputs[0][1] != outputs[1][1]


def test_accuracy_counts_only_the_withheld_rows(tmp_path):
    write_features(tmp_path / "a.npz", LABELS, 0)
    write_features(tmp_path / "b.npz", LABELS, 1)
    settings = make_config(methods=["target_knn"], target_labels=2)
    run_jobs(tmp_path, settings)
    splits = list_planned_jobs(tmp_path, settings, "splits")[0].output
    withheld = hdf5.read_tree(tmp_path / splits, "trials/0/target_labels") < 0
    predicted = np.array(
        [int(row["guess"]) for row in read_csv_rows(tmp_path / "results/e/predictions/a/b/target_knn.csv")]
    )
    assert withheld.sum() == len(LABELS) - 8
    assert (
        float(read_csv_rows(tmp_path / "results/e/scores.csv")[0]["accuracy"])
        == (predicted == LABELS)[withheld].mean()
    )


def test_symm_learns_from_correspondences_alone(tmp_path):
    write_features(tmp_path / "a.npz", LABELS, 0)
    write_features(tmp_path / "b.npz", LABELS, 1)
    (tmp_path / "pairs.csv").write_text(
        "source;target\n" + "".join(f"{row};{row}\n" for row in range(1, 62, 3))
    )
    run_jobs(tmp_path, make_config(methods=["symm"], correspondences="pairs.csv"))
    assert float(read_csv_rows(tmp_path / "results/e/scores.csv")[0]["accuracy"]) > 0.5


def test_only_asymm_accepts_unequal_widths(tmp_path, capsys):
    write_features(tmp_path / "a.npz", LABELS, 0)
    write_features(tmp_path / "b.npz", LABELS, 1, width=5)
    run_inline(tmp_path, make_config(methods=["asymm"], target_labels=5, measure_shift=True), skip=())
    assert float(read_csv_rows(tmp_path / "results/e/scores.csv")[0]["accuracy"]) > 0.5
    with pytest.raises(SystemExit):
        run_jobs(tmp_path, make_config(methods=["source_svm"]))
    assert "The source has 6 features and the target 5" in capsys.readouterr().err


def test_public_splits_reveal_the_published_counts(data_dir, tmp_path):
    experiment = {
        "dataset": "office_caltech_surf",
        "pairs": [["amazon", "dslr"]],
        "splits": "public",
        "trials": 2,
    }
    settings = {
        "data_dir": str(data_dir),
        "experiments": {
            "e": experiment | {"target_labels": 3, "methods": ["pooled_svm"], "measure_shift": False}
        },
    }
    run_jobs(tmp_path, settings)
    trials = hdf5.read_tree(next(tmp_path.glob("results/cache/splits/**/*.h5")), "trials")
    for side, count in (("source_labels", 20), ("target_labels", 3)):
        assert np.bincount(trials["0"][side] + 1)[1:].tolist() == [count] * 10
        assert (trials["0"][side] != trials["1"][side]).any()


def test_pool_reliability_computes_calibration_error():
    confidence, correct = np.array([0.95] * 4 + [0.55] * 4), np.array([1, 1, 1, 0, 1, 1, 0, 0])
    assert pool_reliability([compute_reliability(confidence, correct)])["error"] == pytest.approx(
        (0.2 + 0.05) / 2
    )


def test_rank_correlation_matches_scipy():
    a, b = np.random.default_rng(0).integers(0, 5, (2, 20))
    assert compute_rank_correlation(a, b) == pytest.approx(spearmanr(a, b).statistic)


def test_scenarios_fit_and_score_only_the_rows_of_each_task(tmp_path):
    labels = np.arange(120) % 6
    for seed, name in enumerate("ab"):
        np.savez(
            tmp_path / f"{name}.npz",
            X=np.random.default_rng(seed).normal(size=(120, 6)) + 2 * np.eye(6)[labels],
            y=labels,
        )
    config = make_config(methods=[{"source_knn": {"normalize": "zscore"}}], scenarios=True, trials=2, seed=3)
    run_jobs(tmp_path, config)
    scores = read_csv_rows(tmp_path / "results/e/scores.csv")
    source, target = (np.load(tmp_path / f"{name}.npz")["X"] for name in "ab")
    assert len(scores) == 10
    for row, (seed, scenario) in zip(scores, product((3, 4), SCENARIOS.values()), strict=True):
        _, source_mask, target_mask = draw_scenario(scenario, labels, labels, seed)
        method = make_method("source_knn", normalize="zscore")
        method.fit_domains(source[source_mask], labels[source_mask], target[target_mask])
        assert int(row["scored"]) == target_mask.sum()
        assert float(row["accuracy"]) == np.mean(method.predict(target[target_mask]) == labels[target_mask])
