"""A change of the config reruns only the jobs that depend on it, and gives the results of a fresh run."""

import shutil
from dataclasses import fields

import numpy as np
import pytest
from projects import (
    FILE_TARGETS,
    SURF,
    create_shop_project,
    override_target,
    read_result_tables,
    run_inline,
    run_jobs,
    run_snakemake,
    write_digits,
)

from domainpath.features.surf import Surf
from domainpath.io.domain import Domain
from domainpath.methods.path import SIDL
from domainpath.workflow.config import Config, Experiment, merge_settings

RESULTS = {"write_manifest", "write_predictions", "save_model", "write_table"}
CLASSIFIER = RESULTS | {"fit_classifier", "score_predictions"}
PATH = CLASSIFIER | {"interpolate_path"}
DICTIONARY = PATH | {"learn_dictionary"}
SPLITS = CLASSIFIER | {"draw_splits"}
LISTED = SPLITS | {"list_samples"}
FEATURES = DICTIONARY | SPLITS | {"encode_features"}
CODEBOOK = FEATURES | {"learn_codebook"}
IMAGES = CODEBOOK | LISTED | {"extract_items"}
TARGET = IMAGES - {"learn_codebook", "learn_dictionary"}


def override_experiment(**changes):
    return {"experiments": {"e": changes}}


def override_method(**changes):
    return {"methods": {"sidl": changes}}


# Each change, and the rules that it may run.
CHANGES = [
    ({"data_dir": "elsewhere"}, set()),
    ({"download_from": "http://127.0.0.1:9"}, set()),
    ({"request_gpu": False}, set()),
    (override_experiment(dataset="twin"), IMAGES),
    (override_experiment(sources=["catalog", "more"]), IMAGES),
    (override_experiment(targets=["frames", "more"]), TARGET),
    (override_experiment(sources=[], targets=[], pairs=[["catalog", "frames"]]), set()),
    (override_experiment(methods=["sidl", "ksvd"]), CLASSIFIER),
    (override_experiment(settings={"power": 0.5}), DICTIONARY),
    (override_experiment(sweep={"C": [1.0, 5.0]}), CLASSIFIER),
    (override_experiment(trials=3), SPLITS | DICTIONARY),
    (override_experiment(share_stages=True), DICTIONARY),
    (override_experiment(class_split="1/1/1"), CODEBOOK | LISTED),
    (override_experiment(sources=["catalog", "more"], pool_sources=True), IMAGES | {"pool_sources"}),
    (
        override_experiment(active={"budget": 2, "rounds": 1}),
        {"compute_learning_curves", "score_predictions", "write_table"},
    ),
    (override_experiment(qds=True), {"compute_qds_matrix", "write_table"}),
    (override_experiment(keep_models=False), {"write_table"}),
    (override_experiment(baseline="sidl", breakdown="label"), {"write_table"}),
    ({"gpu_model": "a100"}, set()),
    (override_experiment(seed=1), SPLITS),
    (override_experiment(scenarios=False), set()),
    (override_target(apply_icc=False), TARGET),
    (override_target(fps=2, boxes=False, min_box_confidence=0.5), RESULTS),
    (override_target(classes=["class_0"]), SPLITS),
    (override_experiment(source_labels=4), SPLITS),
    (override_experiment(target_labels=2), SPLITS),
    (override_experiment(source_labels_where={"label": ["class_0", "class_1"]}), SPLITS),
    (override_experiment(target_labels_where={"label": "class_0"}), SPLITS),
    (override_experiment(test_where={"label": "class_1"}), SPLITS),
    (override_experiment(split_by=None), SPLITS),
    (override_experiment(learn_classes=1), SPLITS),
    (override_experiment(correspondences="pairs.csv"), SPLITS),
    (override_experiment(min_confidence=0.7), RESULTS),
    (override_experiment(measure_shift=True), {"measure_shift", "write_table"}),
    (override_experiment(published={"table": "T", "accuracy": {"sidl": 50}}), {"write_table"}),
    (override_experiment(target_features={**SURF, "threshold": 200}), IMAGES - {"learn_dictionary"}),
    (override_experiment(features={"width": 80}), IMAGES),
    (override_experiment(features={"threshold": 200}), IMAGES),
    (override_experiment(features={"n_words": 9}), CODEBOOK),
    (override_experiment(features={"n_images": 9}), CODEBOOK),
    (override_experiment(features={"random_state": 1}), CODEBOOK),
    (override_experiment(features={"learn_from": "frames"}), CODEBOOK),
    (override_method(normalize="unit"), DICTIONARY),
    (override_method(power=0.5), DICTIONARY),
    (override_method(random_state=1), DICTIONARY),
    (override_method(n_atoms=7), DICTIONARY),
    (override_method(n_nonzero=2), DICTIONARY),
    (override_method(max_iter=2), DICTIONARY),
    (override_method(ridge=3), PATH),
    (override_method(threshold=0.01), PATH),
    (override_method(max_steps=1), PATH),
    (override_method(energy=0.8), CLASSIFIER),
    (override_method(max_share=1), CLASSIFIER),
    (override_method(kernel="linear"), CLASSIFIER),
    (override_method(width=1), CLASSIFIER),
    (override_method(unknowns="some"), CLASSIFIER),
    (override_method(C=10), CLASSIFIER),
    (override_method(use_target_labels=False), CLASSIFIER),
    (override_target(path="more"), TARGET),
    (override_target(optional=True), set()),
    (override_target(pattern="{label}/{number}.png"), LISTED),
    (override_target(where={"label": ["class_0", "class_2"]}), TARGET),
    (override_target(reviewed="reviewed.csv"), SPLITS),
    (override_target(no_label=["class_0"]), LISTED),
    (override_target(class_level=-1), set()),
    (override_target(pixel_range={"integer": [0, 100]}), TARGET),
    (override_target(page=1), TARGET),
    (override_target(labelled=False), LISTED),
    (override_target(exact_labels=True), LISTED),
    (override_target(blur={"sigma": 1}), TARGET - {"list_samples"}),
    (override_target(path="eyes.csv", align={"size": 32}), TARGET),
]
# These need a table, a feature file or a benchmark set, and are changed in tests of their own.
KEYS_TESTED_ELSEWHERE = {
    "keep_intermediates",
    "label_file",
    "header",
    "path_column",
    "root",
    "keep_columns",
    "variable",
    "label_variable",
    "samples_in",
    "histogram",
    "other_columns",
    "benchmark",
    "splits",
    "join_file",
    "join_on",
    "box_columns",
    "box_format",
}


def collect_keys(change):
    return {
        name
        for key, value in change.items()
        for name in (key, *(collect_keys(value) if isinstance(value, dict) else ()))
    }


def test_changes_cover_every_config_key():
    keys = {
        field.name for cls in (Config, Experiment, Domain, Surf, SIDL) for field in fields(cls) if field.init
    }
    assert (
        keys - KEYS_TESTED_ELSEWHERE - {key for change, _ in CHANGES for key in collect_keys(change)} == set()
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reruns")
    config = create_shop_project(directory, features=SURF, methods=["sidl"], trials=2, source_labels=6)
    write_digits(directory / "more", start=80, shift=-3)
    config["datasets"]["shop"]["more"] = "more"
    config["datasets"]["twin"] = {"catalog": "more", "frames": "frames"}
    first, frames = next(directory.glob("catalog/*/*.png")), sorted(directory.glob("frames/*/*.png"))
    (directory / "pairs.csv").write_text(f"{first},{frames[0]}\n")
    (directory / "reviewed.csv").write_text(
        f"path,label\n{frames[0].relative_to(directory / 'frames')},class_2\n"
    )
    lines = [f"{path},{path.parent.name},10,12,30,12" for path in frames]
    (directory / "eyes.csv").write_text(
        "\n".join(["path,label,left_eye_x,left_eye_y,right_eye_x,right_eye_y", *lines])
    )
    return directory, config


@pytest.fixture(scope="module")
def base_results(project, tmp_path_factory):
    run_jobs(*project)
    return (project[0] / "results").rename(tmp_path_factory.mktemp("base") / "results")


@pytest.mark.parametrize("uses_snakemake", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("change", "allowed"), CHANGES, ids=["-".join(sorted(collect_keys(c))) for c, _ in CHANGES]
)
def test_changed_key_reruns_only_dependent_jobs(project, base_results, uses_snakemake, change, allowed):
    directory, config = project
    changed = merge_settings(config, change)
    shutil.rmtree(directory / "results", ignore_errors=True)
    shutil.copytree(base_results, directory / "results")
    if uses_snakemake:
        run_inline(directory, config)
    rules = (
        run_snakemake(directory, changed, *FILE_TARGETS) if uses_snakemake else run_jobs(directory, changed)
    )
    assert set(rules) <= {*allowed, "write_manifest"}
    rerun = read_result_tables(directory)
    shutil.rmtree(directory / "results")
    run_jobs(directory, changed)
    fresh = read_result_tables(directory)
    shutil.rmtree(directory / "results")
    assert fresh and fresh == {name: rerun[name] for name in fresh}


@pytest.mark.parametrize(
    "change",
    [
        {"variable": "B"},
        {"label_variable": "z"},
        {"samples_in": "columns"},
        {"histogram": True},
        {"other_columns": ["z"], "where": {"z": 1}},
    ],
)
def test_changed_feature_file_key_gives_fresh_results(tmp_path, change):
    rng = np.random.default_rng(0)
    np.savez(
        tmp_path / "f.npz",
        X=rng.random((12, 12)),
        B=rng.random((12, 12)),
        y=np.arange(12) % 2,
        z=np.arange(12) // 6,
    )
    config = {
        "datasets": {"d": {"a": "f.npz", "b": {"path": "f.npz"}}},
        "experiments": {
            "e": {"dataset": "d", "pairs": [["a", "b"]], "methods": ["ksvd"], "measure_shift": False}
        },
    }
    run_jobs(tmp_path, config)
    before, changed = read_result_tables(tmp_path), merge_settings(config, {"datasets": {"d": {"b": change}}})
    assert "learn_dictionary" not in run_jobs(tmp_path, changed)
    rerun = read_result_tables(tmp_path)
    shutil.rmtree(tmp_path / "results")
    run_jobs(tmp_path, changed)
    assert before != rerun == read_result_tables(tmp_path)


def test_keep_intermediates_false_deletes_extracts_and_stages(tmp_path):
    config = {**create_shop_project(tmp_path, methods=["symm"], target_labels=2), "keep_intermediates": False}
    run_inline(tmp_path, config, skip=())
    assert not [
        *tmp_path.glob("results/cache/extracts/**/*.h5"),
        *tmp_path.glob("results/cache/metrics/**/*.h5"),
    ]
    assert run_inline(tmp_path, config, skip=()) == []


def test_changing_one_method_refits_only_that_method(tmp_path):
    config = create_shop_project(tmp_path, methods=["source_svm", "source_knn"])
    run_inline(tmp_path, config)
    rules = run_inline(tmp_path, merge_settings(config, {"methods": {"source_svm": {"C": 3}}}))
    assert [rules.count(rule) for rule in ("fit_classifier", "write_predictions", "save_model")] == [1, 1, 1]
