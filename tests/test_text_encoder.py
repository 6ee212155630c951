"""Embeddings of texts and class names."""

import json
from dataclasses import replace

import numpy as np
import pytest
from networks import (  # noqa: F401
    TEXT_LENGTH,
    clear_network_caches,
    extract_rows,
    hub,
    make_photos,
    needs_torch,
    save_siglip,
)

from domainpath.errors import InputError
from domainpath.features import onnx_network, prompts
from domainpath.features.deep import Dinov2, Siglip2
from domainpath.features.joined import Joined
from domainpath.features.pixels import Pixels
from domainpath.utils.arrays import normalize_rows


@pytest.fixture
def feature(tmp_path):
    return Siglip2(model=str(save_siglip(tmp_path / "model")), precision="float32")


@needs_torch
def test_embed_texts_matches_transformers(feature):
    import transformers

    texts = ["a mug", "desk lamp 2.", "", "x" * 200]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(feature.model)
    ids = tokenizer(texts, padding="max_length", max_length=TEXT_LENGTH, truncation=True, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(feature.model).requires_grad_(False)
    expected = normalize_rows(model.get_text_features(ids.input_ids).pooler_output.numpy())
    np.testing.assert_allclose(feature.embed_texts(texts), expected, atol=1e-5)
    np.testing.assert_allclose(replace(feature, precision="int8").embed_texts(texts), expected, atol=0.01)


def test_embed_classes_averages_the_prompts_of_names_and_descriptions(feature):
    actual = feature.embed_classes({"Desk_lamp": "", "sku_17": "A red mug."})
    expected = feature.embed_texts(["desk lamp", "red mug"])
    expected += feature.embed_texts(["a photo of a desk lamp.", "a photo of a red mug."])
    assert actual.dtype == np.float32 and not np.allclose(actual[0], actual[1], atol=1e-3)
    np.testing.assert_allclose(actual, normalize_rows(expected), atol=1e-6)
    assert feature.embed_classes({}).shape == (0, 32)


def test_embed_classes_uses_one_prompt_for_long_class_lists(feature, monkeypatch):
    monkeypatch.setattr(prompts, "MAX_CLASSES_FOR_ALL_TEMPLATES", 1)
    actual = feature.embed_classes({"mug": "", "pen": ""})
    np.testing.assert_allclose(actual, feature.embed_texts(["mug", "pen"]), atol=1e-6)


def test_embed_texts_ignores_case_duplicates_and_undecodable_bytes(feature):
    rows = feature.embed_texts(["Mug", "caf\udce9", "mug", "caf?"])
    np.testing.assert_array_equal(rows[:2], rows[2:])


def test_cached_texts_load_no_network(feature, monkeypatch):
    expected = feature.embed_texts(["mug", "pen"])
    clear_network_caches()
    monkeypatch.delattr(onnx_network, "load_encoder")
    np.testing.assert_array_equal(feature.embed_texts(["pen", "mug"]), expected[::-1])


def test_damaged_cache_entry_is_recomputed(feature, hub):  # noqa: F811
    expected = feature.embed_texts(["mug"])
    [entry] = hub.rglob("*.npy")
    entry.write_bytes(entry.read_bytes()[:-8])
    np.testing.assert_array_equal(feature.embed_texts(["mug"]), expected)


def test_cache_is_not_reused_for_other_weights_or_another_tokenizer(feature, tmp_path):
    original = feature.embed_texts(["ab", "ba"])
    file = tmp_path / "model" / "tokenizer.json"
    tokenizer = json.loads(file.read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    file.write_text(json.dumps(tokenizer))
    clear_network_caches()
    np.testing.assert_array_equal(feature.embed_texts(["ab", "ba"]), original[::-1])
    save_siglip(tmp_path / "model", seed=1)
    assert not np.allclose(feature.embed_texts(["ab", "ba"]), original, atol=0.01)


def test_only_texts_need_the_tokenizer(feature, tmp_path):
    expected = extract_rows(feature, make_photos(1))
    (tmp_path / "model" / "tokenizer.json").unlink()
    clear_network_caches()
    np.testing.assert_array_equal(extract_rows(feature, make_photos(1)), expected)
    with pytest.raises(InputError, match="needs .*tokenizer.json"):
        feature.embed_texts(["mug"])


def test_joined_text_rows_fill_the_columns_of_the_text_encoder(feature):
    part = {"kind": "siglip2", "model": feature.model, "precision": "float32"}
    joined = Joined(parts=[{"kind": "pixels", "size": 2}, part, "colour"], weights=[1, 3, 1])
    expected = np.zeros((1, extract_rows(joined, make_photos(1)).shape[1]))
    expected[:, 4:36] = feature.embed_classes({"mug": ""})
    assert joined.has_text_encoder()
    np.testing.assert_allclose(joined.embed_classes({"mug": ""}), expected, atol=1e-6)


@pytest.mark.parametrize("other", [Pixels(), Dinov2(), Joined(parts=["pixels", "colour"])])
def test_embed_classes_without_a_text_encoder_names_siglip2(other):
    assert not other.has_text_encoder()
    with pytest.raises(InputError, match="siglip2"):
        other.embed_classes({"mug": ""})
