"""A model on new samples, from Python and through ``domainpath predict``."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from commands import call_cli
from PIL import Image
from projects import write_digits

import domainpath
from domainpath.errors import InputError
from domainpath.serialization.schema import convert_keys


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A model for which one frame is reviewed and another reviewed frame has been emptied since."""
    directory = tmp_path_factory.mktemp("model")
    write_digits(directory / "catalog")
    write_digits(directory / "frames", start=40, shift=2)
    first, second = sorted(directory.glob("frames/class_0/*"))[:2]
    (directory / "reviewed.csv").write_text(
        f"path,label\nclass_0/{first.name},class_2\nclass_0/{second.name},hat\n"
    )
    second.write_bytes(b"")
    with pytest.warns(UserWarning):
        result = domainpath.label(
            directory / "catalog",
            directory / "frames",
            features="pixels",
            reviewed=directory / "reviewed.csv",
        )
    result.model.save(directory / "model.h5")
    second.unlink()
    return directory


@pytest.fixture
def model(directory):
    return domainpath.load_model(directory / "model.h5")


def write_black_frames(directory, count):
    rng = np.random.default_rng(0)
    for index in range(count):
        Image.fromarray(rng.integers(0, 4, (40, 40), np.uint8)).save(directory / f"{index}.png")


def test_label_gives_bytes_and_file_objects_the_result_of_their_file(directory, model):
    files = sorted(directory.glob("frames/class_0/*"))[:3]
    expected = [row[1:] for row in model.label(files)]
    assert expected[0][:3] == ("class_2", 1.0, "given")
    assert [row[1:] for row in model.label([file.read_bytes() for file in files])] == expected
    assert [row[1:] for row in model.label(io.BytesIO(files[1].read_bytes()))] == expected[1:2]


def test_label_gives_an_empty_file_no_reviewed_label(model, tmp_path):
    (tmp_path / "empty.png").touch()
    assert [(row.label, row.status) for row in model.label(tmp_path)] == [("", "unreadable")]


def test_predict_proba_ranks_the_guess_first_and_is_nan_for_a_blank_frame(directory, model, tmp_path):
    write_black_frames(tmp_path, 1)
    files = [*sorted(directory.glob("frames/class_[12]/*")), tmp_path / "0.png"]
    probabilities, rows = model.predict_proba(files), model.label(files)
    np.testing.assert_allclose(probabilities[:-1].sum(axis=1), 1)
    assert model.classes[probabilities[:-1].argmax(axis=1)].tolist() == [row.guess for row in rows[:-1]]
    assert np.isnan(probabilities[-1]).all() and rows[-1][1:4] == ("", None, "blank")


def test_drift_takes_paths_and_rows_alike(directory, model):
    (batch,) = model.read_batches(directory / "frames")
    assert model.drift(directory / "frames") == model.drift(batch.X)
    assert not model.drift(batch.X).alarm and model.drift(batch.X[:, ::-1] ** 2).alarm


def test_predict_fails_on_drift_for_a_covered_camera(directory, tmp_path, capfd):
    write_black_frames(tmp_path, 12)
    assert call_cli("predict", directory / "model.h5", tmp_path, "--fail-on-drift") == 3
    assert set(pd.read_csv(io.StringIO(capfd.readouterr().out))["status"]) == {"blank"}


def test_predict_top_k_lists_the_largest_probabilities(directory, model, capfd):
    assert call_cli("predict", directory / "model.h5", directory / "frames", "--top-k", "2") == 0
    table, probabilities = (
        pd.read_csv(io.StringIO(capfd.readouterr().out)),
        model.predict_proba(directory / "frames"),
    )
    np.testing.assert_allclose(
        table[["probability_1", "probability_2"]], -np.sort(-probabilities)[:, :2], atol=1e-4
    )
    assert table["class_1"].tolist() == model.classes[probabilities.argmax(axis=1)].tolist()


def test_save_rejects_a_key_that_the_schema_lacks(model, tmp_path):
    model.method.classifier_["renamed"] = model.method.classifier_["classes"]
    with pytest.raises(KeyError, match="'renamed' is not in the model file's schema"):
        model.save(tmp_path / "model.h5")


def test_convert_keys_maps_a_renamed_key_to_its_stored_name_and_back():
    schema, tree = {"stage": {"slope": "inverse_temperature"}}, {"stage": {"inverse_temperature": 2}}
    stored = convert_keys(tree, schema, to_stored=True)
    assert stored == {"stage": {"slope": 2}} and convert_keys(stored, schema, to_stored=False) == tree


def test_load_model_names_a_damaged_file(directory, tmp_path):
    path = Path(tmp_path, "model.h5")
    path.write_bytes((directory / "model.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file["records/classifier/classes"][0] = 7
    with pytest.raises(InputError, match="model.h5 is damaged"):
        domainpath.load_model(path)
