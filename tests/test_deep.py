"""Embeddings of pretrained networks, against transformers. On a machine with a GPU, these tests use it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

import numpy as np
import pytest
from networks import extract_rows, hub, make_photos, needs_torch, save_dinov2, save_siglip  # noqa: F401
from PIL import Image

from domainpath.errors import InputError
from domainpath.features import torch_network
from domainpath.features.deep import Deep, Dinov2, Siglip2
from domainpath.features.graph import Graph, Linear, quantize_weights
from domainpath.features.onnx_network import create_session
from domainpath.features.preprocessing import Preprocessing, read_preprocessing
from domainpath.utils.settings import build_validated

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = {**TINY, "image_size": 32, "patch_size": 8}
# For each architecture: its constructor, which takes the transformers module, and its embedding.
ARCHITECTURES = {
    "dinov2": (
        lambda t: t.Dinov2Model(t.Dinov2Config(**VISION | {"image_size": 56, "patch_size": 4})),
        lambda model, pixels: model(pixels).pooler_output,
    ),
    "dinov2_swiglu": (
        lambda t: t.Dinov2Model(t.Dinov2Config(**VISION, use_swiglu_ffn=True)),
        lambda model, pixels: model(pixels).pooler_output,
    ),
    "vit_without_pooler": (
        lambda t: t.ViTForImageClassification(t.ViTConfig(**VISION, intermediate_size=32)),
        lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0],
    ),
    "resnet": (
        lambda t: t.ResNetForImageClassification(t.ResNetConfig(hidden_sizes=[16, 32], depths=[1, 1])),
        lambda model, pixels: model.resnet(pixels).last_hidden_state.mean((2, 3)),
    ),
    "clip": (
        lambda t: t.CLIPModel(t.CLIPConfig(text_config=TINY, vision_config=VISION, projection_dim=16)),
        lambda model, pixels: model.visual_projection(model.vision_model(pixels).pooler_output),
    ),
    "clip_vision": (
        lambda t: t.CLIPVisionModelWithProjection(t.CLIPVisionConfig(**VISION, projection_dim=16)),
        lambda model, pixels: model(pixels).image_embeds,
    ),
}
onnx_features = pytest.mark.parametrize(("feature", "save"), [(Dinov2, save_dinov2), (Siglip2, save_siglip)])


def save_with_transformers(architecture, directory):
    import torch
    import transformers

    torch.manual_seed(0)
    model = ARCHITECTURES[architecture][0](transformers).eval().requires_grad_(False)
    for values in model.parameters():  # gains of exactly 1 and biases of 0 would hide their misuse
        values += (0.3 if values.ndim == 1 else 0.05) * torch.randn_like(values)
    model.save_pretrained(directory)
    transformers.BitImageProcessorPil(size={"shortest_edge": 36}, crop_size=32).save_pretrained(directory)
    return model


def preprocess_with_transformers(directory, images):
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(directory, backend="pil")(
        images, return_tensors="pt"
    ).pixel_values


def embed_with_transformers(directory, images):
    from transformers import AutoModel

    model = AutoModel.from_pretrained(directory).requires_grad_(False)
    forward = getattr(model, "get_image_features", model.forward)
    return forward(preprocess_with_transformers(directory, images)).pooler_output.numpy()


def assert_close(actual, expected, tolerance):
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@needs_torch
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_huggingface_rows_match_transformers(architecture, tmp_path):
    model, images = save_with_transformers(architecture, tmp_path), make_photos(6)
    expected = ARCHITECTURES[architecture][1](model, preprocess_with_transformers(tmp_path, images)).numpy()
    for precision, tolerance in ("float32", 2e-5), ("auto", 3e-2), ("float16", 1e-2), ("bfloat16", 3e-2):
        assert_close(
            extract_rows(Deep(model=str(tmp_path), precision=precision), images), expected, tolerance
        )


@needs_torch
@pytest.mark.parametrize("architecture", ["dinov2", "dinov2_swiglu"])
def test_dinov2_reads_checkpoints_of_transformers(architecture, tmp_path):
    save_with_transformers(architecture, tmp_path)
    actual = extract_rows(Dinov2(model=str(tmp_path), precision="float32"), make_photos(6))
    assert_close(actual, embed_with_transformers(tmp_path, make_photos(6)), 1e-3)


@needs_torch
@onnx_features
def test_float32_rows_match_transformers_on_both_runtimes(feature, save, tmp_path):
    images, expected = make_photos(6), embed_with_transformers(save(tmp_path), make_photos(6))
    assert_close(extract_rows(feature(model=str(tmp_path), precision="float32"), images), expected, 1e-3)
    network = torch_network.TorchNetwork(tmp_path, "float32", True, read_preprocessing(tmp_path))
    assert_close(
        np.array(network.compute_rows([network.prepare_image(image) for image in images])), expected, 1e-3
    )


@needs_torch
@pytest.mark.parametrize("feature", [Deep, Siglip2])
def test_float32_matches_transformers_on_large_jpegs_and_panoramas(feature, tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8))
    paths = [tmp_path / "large.jpg", tmp_path / "panorama.jpg"]
    noise.resize((2100, 2100), Image.Resampling.NEAREST).save(paths[0])
    noise.resize((800, 40)).save(paths[1])
    expected = embed_with_transformers(save_siglip(tmp_path), [Image.open(path) for path in paths])
    assert_close(extract_rows(feature(model=str(tmp_path), precision="float32"), paths), expected, 2e-5)


@needs_torch
@onnx_features
@pytest.mark.parametrize(("precision", "tolerance"), [("float16", 1e-2), ("bfloat16", 3e-2)])
def test_half_precision_rows_match_transformers(feature, save, precision, tolerance, tmp_path):
    images = make_photos(70)  # more than one batch on every device
    expected = embed_with_transformers(save(tmp_path), images)
    assert_close(extract_rows(feature(model=str(tmp_path), precision=precision), images), expected, tolerance)


@needs_torch
@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
@pytest.mark.parametrize("shortest_edge", [None, 36])
def test_resize_with_torch_matches_pillow(resample, shortest_edge):
    preprocessing = Preprocessing(32, shortest_edge, resample, mean=0, std=1)
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8))
    # The last size exceeds one of Pillow's memory blocks.
    for size in (1, 1), (20, 32), (32, 32), (500, 375), (3, 6000), (4000, 4000), (4200, 4200):
        image = noise.resize(size, Image.Resampling.NEAREST)
        actual = preprocessing.resize_with_torch(image)
        assert actual.dtype == np.uint8
        np.testing.assert_allclose(actual.astype(int), preprocessing.resize_image(image), atol=2)


@onnx_features
def test_int8_error_is_far_below_the_differences_between_images(feature, save, tmp_path):
    expected, actual = (
        extract_rows(feature(model=str(save(tmp_path / precision)), precision=precision), make_photos(12))
        for precision in ("float32", "int8")
    )
    assert 1e-3 < np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean(axis=0)) < 0.1


def test_quantize_weights_keeps_pairs_of_products_within_int16():
    weights = np.random.default_rng(0).normal(size=(64, 500))
    weights[:, 0] = 0
    integers, scale = quantize_weights(weights)
    pairs = integers.astype(int).reshape(32, 2, 500)
    assert 255 * max(pairs.clip(0).sum(axis=1).max(), (-pairs).clip(0).sum(axis=1).max()) < 2**15
    assert (np.abs(integers * scale - weights) <= scale / 2 + 1e-12).all()
    assert np.median(np.abs(integers).max(axis=0)) > 80  # finer than 7 bits


def test_sparse_gelu_layer_adds_no_error_for_zero_inputs():
    from onnx import TensorProto, helper

    x = np.diag(np.geomspace(3, 1000, 2048)).astype(np.float32)[::100]
    layer, graph = Linear(np.ones((2048, 4)), np.full(4, 2.0)), Graph()
    x_info, y_info = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    model = graph.build_model([x_info], [(graph.add_sparse_gelu_int8_linear("x", layer), y_info)])
    [actual] = create_session(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(actual, x @ layer.weights + layer.bias, rtol=0.01)


def test_merging_duplicate_tokens_does_not_change_the_other_blocks(tmp_path):
    from onnx import TensorProto

    from domainpath.features import siglip_graph, weights
    from domainpath.features.transformer_graph import TransformerBuilder

    tokens = np.random.default_rng(0).normal(size=(12, 32)).astype(np.float32)
    tokens[[0, 6, 10]] = tokens[[3, 3, 7]]
    # Two tokens of large norm and equal direction, which must not be merged.
    tokens[2], tokens[9] = 100 * tokens[2], 50 * tokens[2]
    checkpoint = weights.Checkpoint(save_siglip(tmp_path), "vision_model.")
    config, embeddings = weights.read_siglip_config(tmp_path, "vision"), []
    for merges in False, True:
        builder = TransformerBuilder(checkpoint, config, siglip_graph.LAYOUT, int8=False)
        x, log_sizes = builder.add_token_merging("x", 12, 3) if merges else ("x", None)
        x = builder.add_blocks(builder.blocks, x, log_sizes)
        pooled = siglip_graph._add_attention_pooling(builder, x, log_sizes)
        model = builder.build_model("x", TensorProto.FLOAT, [12, 32], pooled)
        embeddings += create_session(model.SerializeToString()).run(None, {"x": tokens})
    assert_close(*embeddings, 1e-5)


@pytest.mark.parametrize(
    ("feature", "save"),
    [
        (Dinov2, save_dinov2),
        (Siglip2, save_siglip),
        pytest.param(Deep, save_dinov2, marks=needs_torch),
        pytest.param(Deep, lambda directory: save_dinov2(directory, crop=False), marks=needs_torch),
    ],
)
def test_row_is_the_same_alone_and_in_a_batch(feature, save, tmp_path):
    feature, images = feature(model=str(save(tmp_path))), make_photos(35)
    expected = np.concatenate([extract_rows(feature, [image]) for image in images])
    np.testing.assert_allclose(extract_rows(feature, images, threads=3), expected, atol=1e-5)


def test_concurrent_extractions_do_not_mix_their_rows(tmp_path):
    feature, images = Siglip2(model=str(save_siglip(tmp_path))), make_photos(64)
    expected = extract_rows(feature, images)
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda image: extract_rows(feature, [image]), images))
    np.testing.assert_array_equal(np.concatenate(rows), expected)


@pytest.mark.parametrize(
    ("feature", "save"),
    [(Dinov2, save_dinov2), (Siglip2, save_siglip), pytest.param(Deep, save_dinov2, marks=needs_torch)],
)
def test_uniform_images_of_any_size_and_mode_have_one_row(feature, save, tmp_path):
    feature = feature(model=str(save(tmp_path))).pin_settings()
    sizes = [(1, 1), (3, 3), (8, 1), (1, 60000), (60000, 3)]
    images = [Image.new(mode, size, "gray") for size in sizes for mode in ("L", "RGB")]
    rows = np.concatenate(feature.compute_items([feature.prepare_image(image) for image in images]))
    np.testing.assert_allclose(rows, np.broadcast_to(rows[0], (10, 32)), atol=1e-5)


@needs_torch
def test_tf32_is_disabled_during_the_forward_pass_and_then_restored(tmp_path):
    import torch

    save_with_transformers("resnet", tmp_path)
    backends, observed = (torch.backends.cuda.matmul, torch.backends.cudnn.conv), set()
    original = [backend.fp32_precision for backend in backends]
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda *_: observed.update(backend.fp32_precision for backend in backends)
    ):
        extract_rows(Deep(model=str(tmp_path), precision="float32"), make_photos(1))
    assert observed == {"ieee"}
    assert [backend.fp32_precision for backend in backends] == original != ["ieee"] * 2


@needs_torch
def test_projection_false_gives_the_pooled_output_of_clip(tmp_path):
    model, images = save_with_transformers("clip_vision", tmp_path), make_photos(2)
    expected = model.vision_model(preprocess_with_transformers(tmp_path, images)).pooler_output.numpy()
    actual = extract_rows(Deep(model=str(tmp_path), projection=False, precision="float32"), images)
    assert_close(actual, expected, 2e-5)


@needs_torch
@pytest.mark.parametrize("has_text_model", [True, False])
def test_huggingface_passes_the_patch_grid_to_naflex_siglip(has_text_model, tmp_path):
    import transformers as t

    vision = {**TINY, "patch_size": 8, "num_patches": 16, "intermediate_size": 32}
    config = t.Siglip2Config(text_config={**TINY, "intermediate_size": 32}, vision_config=vision)
    model = (t.Siglip2Model(config) if has_text_model else t.Siglip2VisionModel(config.vision_config)).eval()
    processor = t.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    forward = model.get_image_features if has_text_model else model
    expected = forward(**processor(make_photos(5), return_tensors="pt")).pooler_output.detach().numpy()
    assert_close(extract_rows(Deep(model=str(tmp_path), precision="float32"), make_photos(5)), expected, 2e-5)


@needs_torch
def test_dinov3_matches_transformers_or_names_torchvision(tmp_path):
    import transformers as t

    t.DINOv3ViTModel(t.DINOv3ViTConfig(**VISION, intermediate_size=32)).save_pretrained(tmp_path)
    settings = {"image_processor_type": "DINOv3ViTImageProcessorFast", "size": {"height": 32, "width": 32}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    feature = Deep(model=str(tmp_path), precision="float32")
    if find_spec("torchvision"):
        assert_close(
            extract_rows(feature, make_photos(3)), embed_with_transformers(tmp_path, make_photos(3)), 2e-5
        )
    else:
        with pytest.raises(InputError, match="pip install torchvision"):
            feature.fetch_files()


@needs_torch
def test_timm_model_loads_or_names_timm(tmp_path):
    if find_spec("timm"):
        import timm

        model = timm.create_model("test_resnet")
        timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
        assert extract_rows(Deep(model=str(tmp_path)), make_photos(3)).shape == (3, model.num_features)
    else:
        (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": {}}))
        (tmp_path / "model.safetensors").touch()
        with pytest.raises(InputError, match="pip install timm"):
            Deep(model=str(tmp_path)).fetch_files()


def test_siglip2_runs_without_torch_and_disables_telemetry(tmp_path):
    program = f"""
import os, sys
sys.modules.update(torch=None, transformers=None)
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from PIL import Image
from domainpath.features.deep import Siglip2
feature = Siglip2(model={str(save_siglip(tmp_path / "model"))!r})
feature.check_settings()
[item] = feature.compute_items([feature.prepare_image(Image.new("RGB", (50, 40), "red"))])
print(feature.pin_settings().precision, item.shape, feature.embed_texts(["red"]).shape)
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "int8 (1, 32) (1, 32)\n1\n"


def test_huggingface_without_torch_names_the_install_command(monkeypatch):
    monkeypatch.setattr(torch_network, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[deep\]"'):
        build_validated(Deep, {"model": "microsoft/resnet-50"})


@pytest.mark.parametrize(
    ("suffix", "expected"), [(EXTENSION_SUFFIXES[0], True), (".cpython-312-x86_64-linux-gnu.so", False)]
)
def test_is_installed_ignores_torch_for_another_python(suffix, expected, tmp_path, monkeypatch):
    os.makedirs(tmp_path / "torch" / "_C")  # torch keeps its type stubs in this directory
    for name in "torch/__init__.py", f"torch/_C{suffix}", "transformers.py":
        (tmp_path / name).touch()
    for name in "torch", "transformers":
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    assert torch_network.is_installed() is expected
