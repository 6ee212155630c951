"""Tiny pretrained models with random weights, and images for them. Writing a model needs no torch."""

import json
import string

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from domainpath.features import deep, torch_network
from domainpath.features.extract import extract_items

needs_torch = pytest.mark.skipif(not torch_network.is_installed(), reason="the deep extra is not installed")
WIDTH, HIDDEN_WIDTH, BLOCK_COUNT, TEXT_LENGTH = 32, 128, 4, 64
ENCODER_CONFIG = {"hidden_size": WIDTH, "num_hidden_layers": BLOCK_COUNT, "num_attention_heads": 2}
PROCESSOR_CONFIG = {"do_resize": True, "do_rescale": True, "do_normalize": True, "rescale_factor": 1 / 255}


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """An empty Hugging Face cache in offline mode, for this process and its children."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "hf" / "assets"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    clear_network_caches()
    return tmp_path / "hf"


@pytest.fixture
def tiny_siglip(hub):
    """Makes the feature ``siglip2``, with its default settings, load a tiny model of 32 columns."""
    return save_siglip(add_snapshot(hub, deep.Siglip2.model))


def clear_network_caches():
    deep._NETWORK_CACHE.clear()
    deep._get_text_encoder.cache_clear()


def add_snapshot(hub_directory, model, commit="a" * 40):
    """Point the main branch of a cached model at ``commit``, and return the snapshot's directory."""
    repository = hub_directory / "hub" / f"models--{model.replace('/', '--')}"
    (repository / "refs").mkdir(parents=True, exist_ok=True)
    (repository / "refs" / "main").write_text(commit)
    return repository / "snapshots" / commit


def make_photos(count):
    random = np.random.default_rng(0)
    coarse = (Image.fromarray(random.integers(256, size=(3, 3, 3), dtype=np.uint8)) for _ in range(count))
    return [image.resize((40 + 9 * (index % 3), 45)) for index, image in enumerate(coarse)]


def extract_rows(feature, images, threads=1):
    return feature.encode_items(list(extract_items(feature, images, threads)), {})


def _get_layer_shapes(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _get_block_shapes(block, attention_layers, norms):
    shapes = _get_layer_shapes(f"{block}.mlp.fc1", HIDDEN_WIDTH, WIDTH)
    shapes |= _get_layer_shapes(f"{block}.mlp.fc2", WIDTH, HIDDEN_WIDTH)
    for name in attention_layers:
        shapes |= _get_layer_shapes(f"{block}.{name}", WIDTH, WIDTH)
    for name in norms:
        shapes |= _get_layer_shapes(f"{block}.{name}", WIDTH)
    return shapes


def _save_model(directory, shapes, json_files, seed):
    random, tensors = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        # Gains of exactly 1 and biases of 0 would hide their misuse.
        is_gain = len(shape) == 1 and not name.endswith("bias")
        deviation = 0.2 if len(shape) == 1 else 0.5 / np.sqrt(np.prod(shape[1:]))
        tensors[name] = random.normal(is_gain, deviation, shape).astype(np.float32)
    directory.mkdir(parents=True, exist_ok=True)
    save_file(tensors, directory / "model.safetensors", metadata={"format": "pt"})
    for name, content in json_files.items():
        (directory / name).write_text(json.dumps(content))
    return directory


def save_dinov2(directory, seed=0, crop=True):
    """Write a DINOv2 model for 32 x 32 pixels, and return ``directory``."""
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, 197, WIDTH)}
    shapes |= _get_layer_shapes("embeddings.patch_embeddings.projection", WIDTH, 3, 4, 4)
    shapes |= _get_layer_shapes("layernorm", WIDTH)
    attention = [f"attention.attention.{name}" for name in ("query", "key", "value")]
    for block in (f"encoder.layer.{index}" for index in range(BLOCK_COUNT)):
        shapes |= _get_block_shapes(block, [*attention, "attention.output.dense"], ["norm1", "norm2"])
        shapes |= {f"{block}.layer_scale{index}.lambda1": (WIDTH,) for index in (1, 2)}
    config = ENCODER_CONFIG | {
        "model_type": "dinov2",
        "image_size": 56,
        "patch_size": 4,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-6,
        "qkv_bias": True,
        "use_swiglu_ffn": False,
    }
    processor = PROCESSOR_CONFIG | {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 36},
        "crop_size": {"height": 32, "width": 32},
        "do_center_crop": crop,
        "resample": 3,
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    return _save_model(
        directory, shapes, {"config.json": config, "preprocessor_config.json": processor}, seed
    )


def _make_character_tokenizer():
    from tokenizers import Tokenizer, models, processors

    tokens = ["<pad>", "<eos>", "<unk>", *string.ascii_lowercase, *string.digits, " ", "."]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, [], unk_token="<unk>"))
    tokenizer.post_processor = processors.TemplateProcessing(single="$A <eos>", special_tokens=[("<eos>", 1)])
    return tokenizer


def save_siglip(directory, seed=0):
    """Write a SigLIP model for 32 x 32 pixels, with a token for each character, and return ``directory``."""
    tokenizer, head = _make_character_tokenizer(), "vision_model.head"
    shapes = {
        "logit_scale": (1,),
        "logit_bias": (1,),
        "text_model.embeddings.token_embedding.weight": (tokenizer.get_vocab_size(), WIDTH),
        "text_model.embeddings.position_embedding.weight": (TEXT_LENGTH, WIDTH),
        **_get_layer_shapes("text_model.final_layer_norm", WIDTH),
        **_get_layer_shapes("text_model.head", WIDTH, WIDTH),
        "vision_model.embeddings.position_embedding.weight": (16, WIDTH),
        **_get_layer_shapes("vision_model.embeddings.patch_embedding", WIDTH, 3, 8, 8),
        **_get_layer_shapes("vision_model.post_layernorm", WIDTH),
        f"{head}.probe": (1, 1, WIDTH),
        f"{head}.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        f"{head}.attention.in_proj_bias": (3 * WIDTH,),
        **_get_block_shapes(head, ["attention.out_proj"], ["layernorm"]),
    }
    attention = [f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
    for encoder in "text_model", "vision_model":
        for block in (f"{encoder}.encoder.layers.{index}" for index in range(BLOCK_COUNT)):
            shapes |= _get_block_shapes(block, attention, ["layer_norm1", "layer_norm2"])
    encoder_config = ENCODER_CONFIG | {"intermediate_size": HIDDEN_WIDTH}
    json_files = {
        "config.json": {
            "model_type": "siglip",
            "text_config": encoder_config | {"vocab_size": tokenizer.get_vocab_size()},
            "vision_config": encoder_config | {"image_size": 32, "patch_size": 8},
        },
        "preprocessor_config.json": PROCESSOR_CONFIG
        | {
            "image_processor_type": "SiglipImageProcessor",
            "size": {"height": 32, "width": 32},
            "resample": 2,
            "image_mean": [0.5] * 3,
            "image_std": [0.5] * 3,
        },
        "tokenizer.json": json.loads(tokenizer.to_str()),
        "tokenizer_config.json": {"pad_token": "<pad>"},
    }
    return _save_model(directory, shapes, json_files, seed)
