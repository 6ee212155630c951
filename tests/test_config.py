"""An invalid config is rejected with a message that names the key, and the shipped configs are valid."""

import pytest
import yaml
from projects import (
    create_shop_project,
    list_planned_jobs,
    make_plan,
    read_csv_rows,
    run_inline,
    run_jobs,
    write_digits,
)

from domainpath.errors import InputError
from domainpath.workflow.config import merge_settings
from domainpath.workflow.config_file import check_config_file
from domainpath.workflow.home import HOME


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("config")
    (directory / "empty").mkdir()
    write_digits(directory / "single", classes=1)
    return directory, create_shop_project(directory)


def override_experiment(**changes):
    return {"experiments": {"e": changes}}


def override_domains(**changes):
    return {"datasets": {"shop": changes}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_dri": "x"}, "unknown key 'data_dri'; did you mean 'data_dir'"),
        (override_experiment(trails=3), "experiments.e: unknown key 'trails'; did you mean 'trials'"),
        (override_experiment(trials=0), "trials: Input should be greater than 0"),
        (override_experiment(target_labels="some"), "target_labels: .*'none' or 'all'"),
        (override_experiment(dataset="shp"), "unknown dataset 'shp'"),
        (override_experiment(targets=["frame"]), "unknown domain 'frame'"),
        (override_experiment(features="sift"), "unknown feature 'sift'"),
        (override_experiment(features=None), "holds images, so name their features"),
        (override_experiment(features={"sise": 3}), "unknown setting 'sise'"),
        (override_experiment(methods=["symm"]), "symm needs target labels.*source_svm.*sidl"),
        (override_experiment(methods=["nbnn"]), "nbnn needs local descriptors"),
        (override_experiment(settings={"pwer": 2}), "settings: unknown setting 'pwer'"),
        (override_experiment(sweep={"ridg": [1]}), "sweep: unknown setting 'ridg'"),
        (override_experiment(class_split="2/1/1"), "class_split asks for 4 classes, and there are 3"),
        (override_experiment(class_split={"shard": 2}), "did you mean 'shared'"),
        (override_experiment(baseline="sidl"), "baseline: unknown method 'sidl'"),
        (override_experiment(sweep={"C": [0, -1]}), "C: Input should be greater than 0"),
        (override_experiment(sweep={"C": [1] * 40, "power": [1] * 40}), "more than 1000"),
        (override_experiment(test_where={"pose": "x"}), "no column 'pose'"),
        (override_experiment(correspondences="none.csv"), "none.csv does not exist"),
        (override_experiment(test_where={"label": "nope"}), "test_where: no sample matches"),
        (override_experiment(learn_classes=["nope"]), "no class 'nope'"),
        (override_experiment(split_by="nope"), "no column 'nope'"),
        (override_experiment(methods=["sidl", {"sidl": {"C": 2}}]), "listed twice"),
        (override_experiment(methods=[{"sidl": {"method": "gfk"}}]), "is a method's name"),
        (override_experiment(splits="public"), "office_caltech_surf"),
        (override_experiment(pairs=[["catalog", "frames"]]), "either sources and targets, or pairs"),
        ({"methods": {"sidl": {"n_atoms": 4, "n_nonzero": 5}}}, "sidl: .*n_nonzero"),
        ({"methods": {"sidl": {"ridge": "nan"}}}, "ridge"),
        ({"methods": {"sidl": {"n_atom": 4}}}, "sidl: unknown setting 'n_atom'"),
        ({"methods": {"mine": {"class": "no_such.Thing"}}}, "cannot make no_such.Thing"),
        (override_domains(frames="gone"), "domain 'frames': gone does not exist"),
        (override_domains(frames={"fps": 2}), "domain 'frames' needs a path"),
        (override_domains(frames={"classes": ["a", "b"]}), "a target needs images"),
        (override_domains(frames="frames\xa0"), r"does not exist .*frames\\xa0"),
        (override_domains(frames="empty"), "domain 'frames' is empty"),
        (override_domains(catalog="single"), "single has a single class"),
        (override_domains(frames={"path": "frames", "blur": {"sgima": 1}}), "did you mean 'sigma'"),
        (override_domains(**{"../up": "frames"}), "becomes a file name"),
        ({"gpu_model": "a100-80gb"}, "gpu_model: .*'a100-80gb'.*constraint"),
        (override_experiment(scenarios=True, class_split="1/1/1"), "cannot be combined with class_split"),
        (
            override_domains(catalog={"path": "catalog", "classes": ["mug"]}),
            "no samples of 'mug'.*text encoder",
        ),
        (override_domains(catalog={"classes": ["mug", "pen"]}), "no samples of 'mug', 'pen'"),
    ],
)
def test_plan_rejects_invalid_config_in_one_line(project, change, message):
    with pytest.raises(InputError, match=message) as caught:
        make_plan(project[0], merge_settings(project[1], change))
    assert "\n" not in str(caught.value)


def test_string_values_and_key_order_change_no_digest(project):
    directory, config = project
    typed = merge_settings(
        config,
        override_experiment(
            trials="2", source_labels="5", methods={"sidl": {"ridge": "1e3", "n_atoms": "8"}}
        ),
    )
    plain = merge_settings(
        config,
        override_experiment(trials=2, source_labels=5, methods=[{"sidl": {"n_atoms": 8, "ridge": 1000}}]),
    )
    assert make_plan(directory, typed).cache.jobs.keys() == make_plan(directory, plain).cache.jobs.keys()


def test_experiments_methods_and_sweeps_share_jobs(project):
    directory, config = project
    config = merge_settings(
        config, override_experiment(methods=["ksvd", "sidl"], sweep={"sidl.ridge": [1, 10, 100]})
    )
    config["experiments"]["again"] = {**config["experiments"]["e"], "target_labels": 2}
    ran = run_jobs(directory, config)
    assert [
        ran.count(rule)
        for rule in ("extract_items", "learn_dictionary", "interpolate_path", "fit_classifier")
    ] == [2, 1, 3, 8]
    swept = [(row["method"], row["sidl.ridge"]) for row in read_csv_rows(directory / "results/e/sweep.csv")]
    assert swept == [("ksvd", ""), ("sidl", "1"), ("sidl", "10"), ("sidl", "100")]


def test_sweep_varies_a_domain_setting(project):
    directory, config = project
    run_jobs(directory, merge_settings(config, override_experiment(sweep={"frames.blur.sigma": [0.5, 20]})))
    sharp, blurred = (float(row["accuracy"]) for row in read_csv_rows(directory / "results/e/sweep.csv"))
    assert sharp > blurred
    run_jobs(directory, config)
    assert not (directory / "results/e/sweep.csv").exists()


def test_equivalent_default_values_change_no_digest(project):
    directory, config = project
    respelled = merge_settings(
        config, override_experiment(source_labels=1.0, target_labels="null", sweep=None, settings=None)
    )
    assert make_plan(directory, respelled).cache.jobs.keys() == make_plan(directory, config).cache.jobs.keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [("a:\n  b: 1\n  b: 2", "line 3: duplicate key 'b'"), ("a: 1\n b: 2", "line 2"), ("", "has no keys")],
)
def test_check_config_file_reports_the_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        check_config_file(tmp_path / "c.yaml")


def test_default_method_is_auto(project):
    directory, config = project
    config = {
        **config,
        "experiments": {"e": {k: v for k, v in config["experiments"]["e"].items() if k != "methods"}},
    }
    assert [job.title for job in list_planned_jobs(directory, config, "classifiers")] == [
        "shop/catalog/frames/auto"
    ]


def load_shipped_config(name, *experiments):
    config = yaml.safe_load((HOME / "config" / name).read_text())
    return {
        **config,
        "experiments": {name: config["experiments"][name] for name in experiments or config["experiments"]},
    }


def test_optional_domains_run_once_their_data_exists(tmp_path):
    config = merge_settings(
        load_shipped_config("papers.yaml", "saenko_table2_instances"),
        {"experiments": {"saenko_table2_instances": {"trials": 1}}},
    )
    run_inline(tmp_path, config, skip=())
    assert {row["remark"] for row in read_csv_rows(tmp_path / "results/comparison.csv")} == {
        "data not available"
    }
    assert "data not available" in (tmp_path / "results/index.html").read_text()

    write_digits(tmp_path / "data/office_instances/amazonINS", per_class=2, classes=10)
    write_digits(tmp_path / "data/office_instances/dslrINS", per_class=4, classes=10, start=9, shift=2)
    run_inline(
        tmp_path,
        merge_settings(
            config,
            {
                "experiments": {
                    "saenko_table2_instances": {
                        "features": {"kind": "surf", "threshold": 5, "width": 80, "n_words": 30}
                    }
                }
            },
        ),
    )
    assert len(read_csv_rows(tmp_path / "results/saenko_table2_instances/scores.csv")) == 6
    predicted = read_csv_rows(
        tmp_path / "results/saenko_table2_instances/predictions/amazonINS/dslrINS/symm.csv"
    )
    assert {row["label"] for row in predicted} <= {"class_8", "class_9"}


@pytest.mark.parametrize("name", ["papers.yaml", "records.yaml"])
def test_plan_accepts_shipped_config(name, data_dir, tmp_path):
    config = {**load_shipped_config(name), "data_dir": str(data_dir)}
    plan = make_plan(tmp_path, config)
    assert {job.name for job in plan.pending.values() if job.rule != "fetch_weights"} <= {
        "pacs",
        "grocery",
        "grocery_described",
        "plants",
    }
    assert plan.studies.keys() | plan.pending.keys() == config["experiments"].keys()


def test_symm_reaches_published_accuracy_on_published_features(data_dir, tmp_path):
    name = "saenko_table1_features"
    changes = {
        "data_dir": str(data_dir),
        "experiments": {name: {"trials": 3, "methods": ["source_knn", "symm"], "published": None}},
    }
    run_jobs(tmp_path, merge_settings(load_shipped_config("papers.yaml", name), changes))
    scores = read_csv_rows(tmp_path / "results" / name / "scores.csv")

    def get_mean_accuracy(source, method):
        return sum(float(r["accuracy"]) for r in scores if (r["source"], r["method"]) == (source, method)) / 3

    for source, published in (("webcam", 0.27), ("dslr", 0.31)):
        assert get_mean_accuracy(source, "symm") >= max(
            published - 0.04, get_mean_accuracy(source, "source_knn") + 0.06
        )
