"""The exported ONNX file, run by ONNX Runtime alone, against the model that it was exported from."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from networks import extract_rows, hub, save_dinov2, save_siglip  # noqa: F401
from PIL import Image

from domainpath import make_method
from domainpath.errors import InputError
from domainpath.features.colour import Colour
from domainpath.features.deep import Dinov2, Siglip2
from domainpath.features.onnx_network import create_session
from domainpath.features.pixels import Pixels
from domainpath.io.domain import Blur, Domain
from domainpath.model import Model
from domainpath.serialization import onnx_export
from domainpath.serialization.onnx_export import build_onnx_model, export_onnx
from domainpath.utils.labels import NO_CLASS, make_training_labels

CLASSES = np.array(["cup", "mug", "pen", "säge"])


def make_images(labels, seed, noise=40):
    """Return a noisy copy of each label's own pattern, as a uint8 array of shape (n, 45, 60, 3)."""
    patterns = np.random.default_rng(0).uniform(0, 255, (9, 3, 4, 3))[labels]
    coarse = np.random.default_rng(seed).normal(patterns, noise).clip(0, 255).astype(np.uint8)
    return np.array([Image.fromarray(each).resize((60, 45)) for each in coarse])


def fit_model(feature, source_classes=3, reviewed=(), class_embeddings=None, **settings):
    """Fit ``auto`` on a target of 5 patterns. ``reviewed`` has the labels of its first images."""
    feature, source_labels = feature.pin_settings(), np.tile(np.arange(source_classes), 12)
    target = extract_rows(feature, make_images(np.arange(60) % 5, seed=2))
    source = extract_rows(feature, make_images(source_labels, seed=1)) if source_classes else target[:0]
    target_labels = np.array([*reviewed, *[-1] * (60 - len(reviewed))])
    labels = make_training_labels(source_labels, target_labels)._replace(class_embeddings=class_embeddings)
    method = make_method("auto", **settings).fit_trial(source, target, labels)
    method.trust_ = {}
    return Model(method, CLASSES[method.get_class_codes()], target.shape[1], feature=feature)


def assert_onnx_matches_model(model):
    images = make_images(np.arange(45) % 9, seed=3, noise=50)
    onnx_model = build_onnx_model(model)
    onnx.checker.check_model(onnx_model)
    session = create_session(onnx_model.SerializeToString(), threads=2)
    outputs = session.run(["probabilities", "confidence", "unknown"], {"image": images})
    expected = model.label(list(images))
    np.testing.assert_allclose(outputs[0], model.predict_proba(list(images)), atol=2e-3)
    np.testing.assert_allclose(outputs[1], [row.confidence for row in expected], atol=2e-3)
    assert outputs[2].tolist() == [row.status == "unknown" for row in expected]
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert [classes[column] for column in outputs[0].argmax(axis=1)] == [row.guess for row in expected]
    return outputs[2]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"turn": True},
        {"unknowns": "none"},
        {"source_classes": 1},
        {"reviewed": [0, 1, 2, 3, NO_CLASS] * 2},
        {"reviewed": [0], "unknowns": "none"},
    ],
)
def test_onnx_matches_auto_on_pixels(options):
    assert_onnx_matches_model(fit_model(Pixels(size=8), **options))


def test_onnx_refuses_some_images_and_accepts_others():
    is_refused = assert_onnx_matches_model(fit_model(Pixels(size=4), unknowns="some"))
    assert is_refused.any() and not is_refused.all()


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_onnx_matches_auto_on_dinov2(precision, tmp_path):
    assert_onnx_matches_model(fit_model(Dinov2(model=str(save_dinov2(tmp_path)), precision=precision)))


@pytest.mark.parametrize("source_classes", [0, 3])
def test_onnx_matches_auto_on_siglip2_with_class_embeddings(source_classes, tmp_path):
    feature = Siglip2(model=str(save_siglip(tmp_path)), precision="int8")
    # The random text encoder knows nothing, so the classes' patterns stand in for their names.
    embeddings = extract_rows(feature, make_images(np.arange(4), seed=0, noise=0))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert_onnx_matches_model(fit_model(feature, source_classes, class_embeddings=embeddings))


def test_onnx_reports_blank_frames_as_unknown():
    session = create_session(build_onnx_model(fit_model(Pixels(size=8), unknowns="none")).SerializeToString())
    images = make_images(np.arange(3), seed=3)
    images[1] = 0
    probabilities, confidence, unknown = session.run(None, {"image": images})
    assert unknown.tolist() == (confidence == 0).tolist() == [False, True, False]
    np.testing.assert_allclose(probabilities[1], 1 / 3)


def test_export_onnx_checks_the_readable_images(tmp_path):
    images = [*make_images(np.arange(9), seed=3), np.zeros((9, 9, 3), np.uint8), tmp_path / "missing.png"]
    assert export_onnx(fit_model(Pixels(size=8)), tmp_path / "model.onnx", images) == (10, 1.0)
    assert [output.name for output in create_session(tmp_path / "model.onnx").get_inputs()] == ["image"]


def test_export_onnx_writes_nothing_if_the_file_disagrees(tmp_path, monkeypatch):
    other = build_onnx_model(fit_model(Pixels(size=8), source_classes=1))
    monkeypatch.setattr(onnx_export, "build_onnx_model", lambda model: other)
    with pytest.raises(InputError, match="agrees with the model on only"):
        export_onnx(fit_model(Pixels(size=8)), tmp_path / "out" / "model.onnx", make_images(np.arange(9), 3))
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {"feature": Colour()},
        {"feature": None},
        {"method": make_method("source_svm")},
        {"method": make_method("auto", normalize="zscore")},
        {"domain": Domain(blur=Blur(sigma=1))},
    ],
)
def test_build_onnx_model_names_what_is_supported(changes):
    model = Model(make_method("auto"), CLASSES, 64, feature=Pixels(size=8))
    with pytest.raises(InputError, match="supports the methods auto .* siglip2, dinov2"):
        build_onnx_model(replace(model, **changes))


def test_onnx_matches_the_model_on_a_1080p_jpeg(tmp_path):
    model = fit_model(Dinov2(model=str(save_dinov2(tmp_path)), precision="int8"))
    Image.fromarray(make_images([0], seed=3)[0]).resize((1920, 1080)).save(tmp_path / "frame.jpg")
    pixels = np.asarray(Image.open(tmp_path / "frame.jpg"))[None]
    actual = create_session(build_onnx_model(model).SerializeToString()).run(None, {"image": pixels})[0]
    np.testing.assert_allclose(np.log(actual), np.log(model.predict_proba(tmp_path / "frame.jpg")), atol=1e-3)
