"""Every entry point gives the same predictions: run, label, predict, Learn and export."""

import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import call_cli
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from projects import run_inline, write_digits

import domainpath
from domainpath.errors import InputError
from domainpath.predictions import HEADER
from domainpath.workflow.completed_run import open_runs

FEATURE = {"kind": "pixels", "size": 8}
CLASSES = ["class_0", "class_1", "class_2"]


def write_image_domains(overlap_count):
    """Return the paths of two sources and of a labelled target, and the target's samples."""
    write_digits("first", per_class=8)
    write_digits("second", per_class=4, start=10, shift=1)
    write_digits("frames", start=40, shift=2)
    source_files = sorted(Path("first").glob("*/*"))
    for file in source_files[:: 24 // overlap_count][:overlap_count] if overlap_count else ():
        shutil.copy(file, Path("frames", file.parent.name, f"copy_{file.name}"))
    paths = sorted(file.relative_to("frames").as_posix() for file in Path("frames").glob("*/*"))
    return ["first", "second"], "frames", paths


def write_feature_domains(rng):
    """As ``write_image_domains``, with simulated rows. The target's columns are in another order."""
    tables = {}
    for name, shift in (("first", 0), ("second", 0.3), ("frames", 1)):
        table = pd.DataFrame(
            rng.normal(shift, 1, (36, 3)) + 3 * np.eye(3)[np.arange(36) % 3], columns=[*"uvw"]
        )
        tables[name] = table.assign(label=CLASSES * 12, path=[f"{name}_{index}" for index in range(36)])
    tables["frames"] = tables["frames"].iloc[:, ::-1]
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return ["first.csv", "second.csv"], "frames.csv", tables["frames"]["path"].tolist()


def to_table(predictions):
    table = pd.DataFrame([row[: len(HEADER)] for row in predictions], columns=HEADER)
    return table.mask(table == "")


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=2)
@example(has_images=True, pools_sources=False, overlap_count=12, decision_count=0, seed=0)
@example(has_images=True, pools_sources=True, overlap_count=3, decision_count=6, seed=1)
@example(has_images=False, pools_sources=True, overlap_count=0, decision_count=5, seed=2)
@given(
    has_images=st.booleans(),
    pools_sources=st.booleans(),
    overlap_count=st.integers(0, 12),
    decision_count=st.integers(0, 8),
    seed=st.integers(0, 99),
)
def test_all_entry_points_give_equal_predictions(
    has_images, pools_sources, overlap_count, decision_count, seed
):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        sources, target, paths = (
            write_image_domains(overlap_count) if has_images else write_feature_domains(rng)
        )
        sources = sources if pools_sources else sources[:1]
        decisions = {
            "path": rng.choice(paths, decision_count, replace=False),
            "label": rng.choice([*CLASSES, "hat", "none of these"], decision_count),
            "audit": rng.choice(["", "", "yes"], decision_count),
        }
        pd.DataFrame(decisions).to_csv("reviewed.csv", index=False)
        domains = {Path(source).stem: source for source in sources}
        experiment = {
            "dataset": "shop",
            "sources": list(domains),
            "targets": ["frames"],
            "methods": ["auto"],
            "pool_sources": pools_sources,
            "measure_shift": False,
            "min_confidence": 0.5,
            **({"features": FEATURE} if has_images else {}),
        }
        domains["frames"] = {"path": target, "reviewed": "reviewed.csv"}
        run_inline(Path(directory), {"datasets": {"shop": domains}, "experiments": {"e": experiment}})
        (predictions_file,) = Path().glob("results/e/predictions/*/frames/auto.csv")
        expected = pd.read_csv(predictions_file)
        assert (expected["status"] == "given").sum() == decision_count

        result = domainpath.label(
            sources,
            target,
            features=FEATURE if has_images else None,
            reviewed="reviewed.csv",
            min_confidence=0.5,
        )
        (model_file,) = Path().glob("results/e/models/*/frames/auto.h5")
        (completed,) = open_runs(["domainpath.yaml"])
        for table in (
            result.table,
            to_table(result.model.label(target)),
            to_table(domainpath.load_model(model_file).label(target)),
            to_table(completed.refit_model()[0].build_table(0.5)),
        ):
            pd.testing.assert_frame_equal(table, expected, atol=2e-4, check_dtype=False)
        if has_images:
            assert call_cli("export", "exported") == 0
            exported = sorted(file.parent.name for file in Path("exported").glob("*/*.png"))
            assert exported == sorted(expected["label"].dropna())


@pytest.fixture
def shop_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_digits("catalog")
    write_digits("frames", start=40, shift=2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_blank", [False, True])
def test_label_rejects_a_class_without_a_usable_image(shop_directory, is_blank):
    for file in Path("catalog/class_1").iterdir():
        if is_blank:
            Image.new("L", (64, 64)).save(file)
        else:
            file.write_text("no image")
    with pytest.raises(InputError, match=r"class_1/\d+.png"):
        domainpath.label("catalog", "frames", features=FEATURE)


def test_label_rejects_a_class_without_images_if_the_feature_has_no_text_encoder(shop_directory):
    Path("catalog/desk_lamp").mkdir()
    with pytest.raises(InputError, match="no samples of 'desk_lamp'.*text encoder"):
        domainpath.label("catalog", "frames", features=FEATURE)


def write_pattern_target(names):
    """Write 12 images ``flat/<name>.<number>.png`` for each of ``names``. Returns the domain's keys."""
    write_digits("flat", start=40, shift=2, names=names)
    for file in sorted(Path("flat").glob("*/*")):
        file.rename(f"flat/{file.parent.name}.{file.name}")
    for name in names:
        Path("flat", name).rmdir()
    return {"path": "flat", "pattern": "{label}.{number}.png"}


def make_config(target):
    experiment = {"dataset": "shop", "pairs": [["catalog", "flat"]], "features": FEATURE}
    experiment |= {"methods": ["source_svm"], "measure_shift": False}
    return {"datasets": {"shop": {"catalog": "catalog", "flat": target}}, "experiments": {"e": experiment}}


def test_label_init_and_run_reject_pattern_labels_that_share_no_class(shop_directory, capfd):
    target, message = write_pattern_target(["mug", "pen", "hat"]), "shares no class with"
    with pytest.raises(InputError, match=f"{message}.*set labelled: false"):
        domainpath.label("catalog", target, features=FEATURE)

    assert call_cli("init", "--source=catalog", "--target=flat", f"--target-pattern={target['pattern']}") == 1
    assert re.search(f"{message}.*set labelled: false", capfd.readouterr().err)

    with pytest.raises(SystemExit):
        run_inline(Path.cwd(), make_config(target))
    assert re.search(f"{message}.*set labelled: false", capfd.readouterr().err)


def test_label_and_run_ignore_directory_names_that_share_no_class(shop_directory):
    write_digits("flat", start=40, shift=2, names=["mug", "pen", "hat"])
    with pytest.warns(UserWarning, match="its subdirectories are not classes"):
        result = domainpath.label("catalog", "flat", features=FEATURE, method="source_svm")
    run_inline(Path.cwd(), make_config("flat"))
    expected = pd.read_csv("results/e/predictions/catalog/flat/source_svm.csv")
    assert result.table["label"].tolist() == expected["label"].tolist()
    assert set(expected["label"]) == set(CLASSES)
