"""Downloading, locating and pinning the files of a network."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from networks import (  # noqa: F401
    add_snapshot,
    clear_network_caches,
    extract_rows,
    hub,
    make_photos,
    needs_torch,
    save_dinov2,
    save_siglip,
)
from safetensors.numpy import load_file, save_file

from domainpath.errors import InputError
from domainpath.features import torch_network, weights
from domainpath.features.deep import Deep, Dinov2, Siglip2
from domainpath.features.joined import Joined
from domainpath.features.pixels import Pixels
from domainpath.utils.settings import build_validated

both_runtimes = pytest.mark.parametrize("feature", [pytest.param(Deep, marks=needs_torch), Dinov2])


@pytest.fixture
def directory(tmp_path):
    return save_dinov2(tmp_path / "model")


def embed_photos(feature):
    return extract_rows(feature, make_photos(2))


def update_json(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def simulate_torch(monkeypatch, device, precisions):
    monkeypatch.setattr(torch_network, "is_installed", lambda: True)
    monkeypatch.setattr(torch_network, "get_device", lambda: device)
    monkeypatch.setattr(torch_network, "list_native_precisions", lambda: precisions)


@both_runtimes
def test_pinned_feature_keeps_its_revision(feature, hub):  # noqa: F811
    first_snapshot = save_dinov2(add_snapshot(hub, "some/model", "a" * 40))
    settings = asdict(feature(model="some/model").pin_settings())
    assert settings["revision"] == "a" * 40 and settings["precision"] != "auto"
    expected = embed_photos(feature(**settings))
    save_dinov2(add_snapshot(hub, "some/model", "b" * 40), seed=1)
    clear_network_caches()
    np.testing.assert_array_equal(embed_photos(feature(**settings)), expected)
    assert feature(model="some/model").pin_settings().digest != settings["digest"]
    shutil.rmtree(first_snapshot)
    with pytest.raises(InputError, match="Cannot download .* at revision a{40}"):
        embed_photos(feature(**settings))


@both_runtimes
def test_pinned_feature_refuses_other_weights_of_the_same_size_and_mtime(feature, directory):
    pinned, file = feature(model=str(directory)).pin_settings(), directory / "model.safetensors"
    expected, status, original = embed_photos(pinned), file.stat(), file.read_bytes()
    file.write_bytes(original[:-4] + bytes(4))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match="have changed"):
        embed_photos(pinned)
    assert not np.array_equal(embed_photos(replace(pinned, digest="")), expected)
    file.write_bytes(original)
    np.testing.assert_array_equal(embed_photos(pinned), expected)


def test_pinned_feature_refuses_other_preprocessing(directory):
    pinned = Dinov2(model=str(directory)).pin_settings()
    update_json(directory / "preprocessor_config.json", image_mean=[0, 0, 0])
    with pytest.raises(InputError, match="have changed"):
        pinned.pin_settings()


@both_runtimes
def test_processor_config_takes_precedence(feature, directory):
    feature, file = feature(model=str(directory)), directory / "preprocessor_config.json"
    expected = embed_photos(feature)
    nested = {"image_processor": json.loads(file.read_text())}
    (directory / "processor_config.json").write_text(json.dumps(nested))
    update_json(file, image_mean=[0, 0, 0])
    np.testing.assert_array_equal(embed_photos(feature), expected)
    file.unlink()
    np.testing.assert_array_equal(embed_photos(feature), expected)


def test_is_fetched_writes_nothing_and_fetch_converts_once(directory, hub, monkeypatch):  # noqa: F811
    feature = Dinov2(model=str(directory), precision="int8")
    assert not feature.is_fetched() and not Dinov2().is_fetched() and not hub.exists()
    feature.fetch_files()
    assert feature.is_fetched()
    expected = embed_photos(feature)
    clear_network_caches()
    monkeypatch.delattr("domainpath.features.dinov2_graph.build_image_encoder")
    monkeypatch.delattr(weights, "compute_digest")
    np.testing.assert_array_equal(embed_photos(feature), expected)


def test_fp16_variant_beside_the_weights_is_ignored(directory):
    pinned = Dinov2(model=str(directory)).pin_settings()
    (directory / "model.fp16.safetensors").write_bytes(b"other weights")
    assert pinned.pin_settings() == pinned


def test_shards_are_complete_only_with_their_index(directory):
    feature = Dinov2(model=str(directory))
    expected, tensors = embed_photos(feature), load_file(directory / "model.safetensors")
    (directory / "model.safetensors").unlink()
    shards = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in tensors if shards[name] == shard}, directory / shard)
    assert weights.find_model(str(directory), "") is None
    (directory / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": shards, "metadata": {}})
    )
    np.testing.assert_array_equal(embed_photos(feature), expected)
    (directory / "model-00002-of-00002.safetensors").unlink()
    assert weights.find_model(str(directory), "") is None


def test_download_is_announced_with_its_size_and_has_a_valid_timeout(hub, monkeypatch, capsys):  # noqa: F811
    from huggingface_hub import constants

    def download(model, dry_run=False, **_):
        assert constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31
        if dry_run:
            return [SimpleNamespace(file_size=size, will_download=size > 5e6) for size in (5e6, 12e8, 3e8)]
        assert "Downloading some/model (1,500 MB)" in capsys.readouterr().err
        return save_dinov2(add_snapshot(hub, model))

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert weights.fetch_model("some/model", "").name == "a" * 40


def test_concurrent_fetches_leave_one_conversion(directory, hub):  # noqa: F811
    feature = Dinov2(model=str(directory), precision="int8")
    command = [
        sys.executable,
        "-c",
        f"from domainpath.features.deep import Dinov2; {feature!r}.fetch_files()",
    ]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(3)]] == [0, 0, 0]
    assert feature.is_fetched()
    assert sorted(file.suffix for file in (hub / "assets" / "domainpath").iterdir()) == [".json", ".onnx"]


@pytest.mark.parametrize("make_read_only", [Path.touch, lambda path: path.mkdir(0o555)])
def test_read_only_cache_gives_the_same_rows(make_read_only, tmp_path, hub):  # noqa: F811
    feature = Siglip2(model=str(save_siglip(tmp_path / "model")), precision="int8")
    expected_images, expected_texts = embed_photos(feature), feature.embed_texts(["mug"])
    clear_network_caches()
    shutil.rmtree(hub)
    make_read_only(hub)
    np.testing.assert_array_equal(embed_photos(feature), expected_images)
    np.testing.assert_array_equal(feature.embed_texts(["mug"]), expected_texts)
    assert feature.is_fetched() and not (hub / "assets").exists()
    with pytest.raises(InputError, match="Set HF_HOME"):
        Dinov2().fetch_files()


def test_gpu_node_pins_the_precision_of_the_login_node(directory, hub, monkeypatch):  # noqa: F811
    simulate_torch(monkeypatch, "cpu", ["float32"])
    on_login_node = Dinov2(model=str(directory)).pin_settings()
    simulate_torch(monkeypatch, "cuda", ["float16", "float32"])
    assert Dinov2(model=str(directory)).pin_settings() == on_login_node
    assert on_login_node.precision == "int8" and not on_login_node.get_resource_requirements().gpu
    shutil.rmtree(hub)
    on_workstation = Dinov2(model=str(directory)).pin_settings()
    assert on_workstation.precision == "float16" and on_workstation.get_resource_requirements().gpu


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_without_torch_float32_is_pinned_and_no_gpu_is_reserved(precision, directory, monkeypatch):
    monkeypatch.setattr(torch_network, "is_installed", lambda: False)
    pinned = Dinov2(model=str(directory), precision=precision).pin_settings()
    assert pinned.precision == "float32" and not pinned.get_resource_requirements().gpu


def test_check_hardware_refuses_a_precision_that_the_machine_lacks(directory, monkeypatch):
    simulate_torch(monkeypatch, "cpu", ["float32"])
    Joined(parts=[{"kind": "dinov2", "model": str(directory), "precision": "float32"}]).check_hardware()
    with pytest.raises(InputError, match="cannot compute float16"):
        Joined(parts=[{"kind": "dinov2", "model": str(directory), "precision": "float16"}]).check_hardware()


def test_check_hardware_refuses_float16_on_a_node_without_torch(directory, monkeypatch):
    simulate_torch(monkeypatch, "cpu", ["float32"])
    pinned = Dinov2(model=str(directory), precision="float16").pin_settings()
    monkeypatch.setattr(torch_network, "is_installed", lambda: False)
    with pytest.raises(InputError, match="cannot compute float16"):
        pinned.check_hardware()


@pytest.mark.parametrize("is_joined", [False, True])
def test_relocate_model_reads_a_directory_with_the_pinned_digest(is_joined, hub, tmp_path):  # noqa: F811
    snapshot = save_dinov2(add_snapshot(hub, Dinov2.model))
    pinned = (Joined(parts=["colour", "dinov2"]) if is_joined else Dinov2()).pin_settings()
    expected = embed_photos(pinned)
    shutil.move(snapshot, tmp_path / "copy")
    clear_network_caches()
    np.testing.assert_array_equal(embed_photos(pinned.relocate_model(tmp_path / "copy")), expected)
    with pytest.raises(InputError, match="digest"):
        pinned.relocate_model(save_dinov2(tmp_path / "other", seed=1))
    with pytest.raises(InputError, match="no directory"):
        pinned.relocate_model("nowhere")


def test_relocate_model_refuses_a_feature_without_a_model(directory):
    with pytest.raises(InputError, match="no pretrained model"):
        Pixels().relocate_model(directory)


@both_runtimes
@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "preprocessor_config.json"])
def test_fetch_names_a_damaged_model(feature, directory, name):
    (directory / name).write_text("{")
    with pytest.raises(InputError, match="Cannot load the image model .*model"):
        feature(model=str(directory)).fetch_files()


def test_damaged_conversion_is_rebuilt(directory, hub):  # noqa: F811
    feature = Dinov2(model=str(directory), precision="int8")
    expected = embed_photos(feature)
    clear_network_caches()
    for file in (hub / "assets" / "domainpath").iterdir():
        file.write_text("{")
    np.testing.assert_array_equal(embed_photos(feature), expected)


@both_runtimes
def test_fetch_refuses_missing_weights(feature, directory):
    update_json(directory / "config.json", num_hidden_layers=5)
    with pytest.raises(InputError, match="lack weights"):
        feature(model=str(directory)).fetch_files()


@pytest.mark.parametrize(("model", "message"), [("", "give a"), ("./nowhere", "no directory")])
def test_check_refuses_a_missing_model(model, message):
    with pytest.raises(InputError, match=message):
        build_validated(Dinov2, {"model": model})


def test_int8_is_refused_for_other_architectures(directory, monkeypatch):
    simulate_torch(monkeypatch, "cpu", ["float32"])
    update_json(directory / "config.json", use_swiglu_ffn=True)
    with pytest.raises(InputError, match="int8 is for DINOv2"):
        Dinov2(model=str(directory), precision="int8").fetch_files()


def test_siglip2_refuses_other_architectures(directory):
    with pytest.raises(InputError, match="not a fixed-resolution SigLIP"):
        Siglip2(model=str(directory)).fetch_files()
