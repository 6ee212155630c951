"""A model as one ONNX file: the preprocessing, the network, the classifier and the refusal."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper
from PIL import Image, ImageOps
from tqdm import tqdm

from domainpath.errors import InputError
from domainpath.features.deep import Dinov2, Siglip2
from domainpath.features.extract import extract_items
from domainpath.features.graph import Graph
from domainpath.features.onnx_network import create_session
from domainpath.features.pixels import Pixels
from domainpath.io.decoding import ImageInput
from domainpath.io.hdf5 import write_atomically
from domainpath.io.images import iter_images
from domainpath.methods.assessment import MIN_UNKNOWN_PROBABILITY, assess_rows
from domainpath.methods.selftrain import SelfTrain
from domainpath.serialization.model_file import ModelState
from domainpath.serialization.onnx_classifier import predict_probabilities
from domainpath.serialization.onnx_images import extract_rows
from domainpath.serialization.onnx_tensor import Tensor
from domainpath.utils.sampling import sample_indices

MIN_AGREEMENT = 0.99
MAX_CHECK_IMAGES = 100
SUPPORTED = (
    "The ONNX export supports the methods auto and selftrain on the features siglip2, dinov2, dinov2_base "
    "and pixels"
)


class OnnxAgreement(NamedTuple):
    """The fraction ``agreement`` of ``image_count`` images with the model's own guess and refusal."""

    image_count: int
    agreement: float


def _check_supported(model: ModelState) -> None:
    method, feature = model.method, model.feature
    if not isinstance(method, SelfTrain) or not (
        isinstance(feature, Dinov2 | Siglip2) or type(feature) is Pixels
    ):
        feature_name = type(feature).__name__ if feature else "feature files"
        raise InputError(f"{SUPPORTED}. This model is {type(method).__name__} on {feature_name}.")
    if (method.start, method.normalize, method.power) != ("features", "none", 1):
        raise InputError(f"{SUPPORTED}, with the default values of start, normalize and power.")
    if model.domain.align or model.domain.blur:
        raise InputError(f"{SUPPORTED}, for a target without align and blur.")
    if "scorers" not in method.adaptation_:
        raise InputError("This model was fitted by an earlier release. Fit it again to export it to ONNX.")


def build_onnx_model(model: ModelState) -> ModelProto:
    """Convert a model to ONNX, without checking the result.

    Parameters
    ----------
    model : ModelState

    Returns
    -------
    ModelProto
        As ``export_onnx`` describes it.

    Raises
    ------
    InputError
        If the method, the feature or one of their settings is not supported.
    """
    _check_supported(model)
    method: Any = model.method
    graph, describe = Graph("model/"), helper.make_tensor_value_info
    assert model.feature
    rows, is_blank = extract_rows(Tensor(graph, "image", np.uint8), model.feature, model.width)
    joint = predict_probabilities(method.classifier_, method.adaptation_, method.spaces_, rows)
    known, unknown = joint.split([len(model.classes), 1])
    probabilities = known.maximum(np.finfo(np.float32).tiny)
    probabilities /= probabilities.reduce("Sum", 1)
    if method.unknowns == "none":
        confidence, is_refused = probabilities.reduce("Max", 1).reshape(-1), is_blank
    else:
        confidence = known.reduce("Max", 1).reshape(-1)
        is_refused = (unknown.reshape(-1) > MIN_UNKNOWN_PROBABILITY).apply("Or", is_blank)
    has_content = is_blank.apply("Not")
    probabilities = probabilities.where(has_content.reshape(-1, 1), 1 / len(model.classes))
    onnx_model = graph.build_model(
        [describe("image", TensorProto.UINT8, ["N", "H", "W", 3])],
        [
            (probabilities.name, describe("probabilities", TensorProto.FLOAT, ["N", len(model.classes)])),
            (confidence.where(has_content, 0).name, describe("confidence", TensorProto.FLOAT, ["N"])),
            (is_refused.name, describe("unknown", TensorProto.BOOL, ["N"])),
        ],
    )
    metadata = {"classes": model.classes.tolist(), "min_confidence": model.min_confidence}
    helper.set_model_props(onnx_model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx_model.producer_name = "domainpath"
    return onnx_model


def _predict_with_model(model: ModelState, image: Image.Image) -> tuple[int, bool]:
    """Return the column of the guess and the refusal. A blank frame is refused, with column 0."""
    assert model.feature
    [item] = extract_items(model.feature, [image])
    if isinstance(item, str):
        return 0, True
    assessment = assess_rows(model.method, item)
    return model.method.get_class_codes().tolist().index(assessment.guess[0]), bool(assessment.unknown[0])


def _measure_agreement(model: ModelState, path: Path, images: Sequence[ImageInput]) -> OnnxAgreement:
    session, matches = create_session(path, threads=0), []
    sample = [
        images[i] for i in np.sort(sample_indices(len(images), MAX_CHECK_IMAGES, np.random.default_rng(0)))
    ]
    decoded = iter_images(sample, model.domain)
    for image in tqdm(decoded, total=len(sample), desc="checking", unit="image", delay=3, mininterval=1):
        if isinstance(image, Image.Image):
            image = ImageOps.mirror(image).convert("RGB")  # the model has been fitted on the original
            probabilities, _, unknown = session.run(None, {"image": np.asarray(image)[None]})
            matches.append((probabilities.argmax(), unknown[0]) == _predict_with_model(model, image))
    if not matches:
        raise InputError("None of the target's images can be read, so the ONNX file cannot be checked.")
    return OnnxAgreement(len(matches), float(np.mean(matches)))


def export_onnx(model: ModelState, path: str | Path, check_images: Sequence[ImageInput]) -> OnnxAgreement:
    """Write a model as an ONNX file that needs only ONNX Runtime, and check it against the model.

    The input ``image`` is uint8 RGB of shape (N, H, W, 3). The outputs are ``probabilities`` (as from
    ``predict_proba``), ``confidence`` and ``unknown``. A blank frame is unknown, with a confidence of 0. The
    metadata ``classes`` and ``min_confidence`` are JSON.

    Parameters
    ----------
    model : ModelState
    path : path
        It is written only if the check passes.
    check_images : sequence of ImageInput
        Up to ``MAX_CHECK_IMAGES`` of them are mirrored, and labelled by both the file and the model.

    Returns
    -------
    OnnxAgreement

    Raises
    ------
    InputError
        If the method or the feature is not supported, or the agreement is below ``MIN_AGREEMENT``.
    """
    serialized = build_onnx_model(model).SerializeToString()
    with write_atomically(path) as temporary:
        temporary.write_bytes(serialized)
        result = _measure_agreement(model, temporary, check_images)
        if result.agreement < MIN_AGREEMENT:
            raise InputError(
                f"The ONNX file agrees with the model on only {result.agreement:.1%} of {result.image_count} "
                f"images, and {MIN_AGREEMENT:.0%} is required, so it was not written. If the feature's "
                "precision is float16 or bfloat16, fit the model in int8 or float32."
            )
    return result
