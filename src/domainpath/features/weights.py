"""Locating, downloading, hashing and reading the files of a pretrained model."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from domainpath.errors import InputError
from domainpath.io.file_hashes import FileSignature, get_file_signature
from domainpath.utils.types import Array

CONFIG_FILES = ("config.json", "preprocessor_config.json", "processor_config.json")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
# In the order of transformers, which reads pickled weights only if there are no others.
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# A SigLIP config.json omits the values that equal these defaults of transformers.
SIGLIP_DEFAULTS = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "patch_size": 16,
    "max_position_embeddings": 64,
}
# Seconds. The HTTP client converts a timeout to milliseconds in a C int, which overflows at 25 days.
MAX_HUB_TIMEOUT = 86_400

FileSignatures = tuple[tuple[Path, FileSignature], ...]


def is_local_path(model: str) -> bool:
    """Test whether a model's identifier is a directory path, without accessing the file system.

    Parameters
    ----------
    model : str
        A path, or a name on the hub.

    Returns
    -------
    bool
        True if it is absolute, or starts with a dot or a tilde.
    """
    return model.startswith((".", "~")) or os.path.isabs(model)


def make_load_error(model: str | Path, error: Exception) -> InputError:
    """Return the error for a model whose files cannot be loaded.

    Parameters
    ----------
    model : str or Path
        The directory or file to name.
    error : Exception
        The cause; its type and first line are quoted.

    Returns
    -------
    InputError
    """
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"Cannot load the image model '{model}': {type(error).__name__}: {cause}")


def make_missing_weights_error(directory: Path, name: str) -> InputError:
    """Return the error for an incomplete checkpoint.

    Parameters
    ----------
    directory : Path
        The model's files.
    name : str
        One of the missing tensors.

    Returns
    -------
    InputError
    """
    return InputError(f"The files of the image model '{directory}' lack weights, such as {name}.")


def read_config(directory: Path, name: str = "config.json") -> dict[str, Any]:
    """Read one JSON file of a model.

    Parameters
    ----------
    directory : Path
    name : str
        The file's name.

    Returns
    -------
    dict
        Empty if the file does not exist.

    Raises
    ------
    InputError
        If it is not a JSON object.
    """
    try:
        return dict(json.loads((directory / name).read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError) as error:
        raise make_load_error(directory / name, error) from error


def read_siglip_config(directory: Path, encoder: str) -> dict[str, Any]:
    """Read the configuration of one of SigLIP's encoders.

    Parameters
    ----------
    directory : Path
        The model's files.
    encoder : {"vision", "text"}

    Returns
    -------
    dict
        With ``SIGLIP_DEFAULTS`` for the omitted keys.
    """
    return SIGLIP_DEFAULTS | read_config(directory).get(f"{encoder}_config", {})


def read_processor_config(directory: Path) -> dict[str, Any]:
    """Read the image processor's settings. As in transformers, processor_config.json takes precedence.

    Parameters
    ----------
    directory : Path
        The model's files.

    Returns
    -------
    dict
        Empty if the model has none.
    """
    nested = read_config(directory, "processor_config.json").get("image_processor")
    return nested or read_config(directory, "preprocessor_config.json")


def list_weight_files(directory: Path) -> list[Path]:
    """List the weight files that transformers would load.

    Parameters
    ----------
    directory : Path
        The model's files.

    Returns
    -------
    list of Path
        One file, or all shards; empty if any is missing.
    """
    for name in WEIGHT_FILES:
        if (directory / name).is_file():
            return [directory / name]
        if shard_names := read_config(directory, f"{name}.index.json").get("weight_map"):
            shards = sorted({directory / shard_name for shard_name in shard_names.values()})
            return shards if all(shard.is_file() for shard in shards) else []
    return []


def _is_complete(directory: Path) -> bool:
    """Return False for a download that was interrupted, or that another process has not finished."""
    if not (directory / "config.json").is_file() or not list_weight_files(directory):
        return False
    # timm's models describe their preprocessing in config.json.
    return bool(read_processor_config(directory)) or "pretrained_cfg" in read_config(directory)


def find_model(model: str, revision: str, extra_files: Sequence[str] = ()) -> Path | None:
    """Locate a model on this machine.

    Parameters
    ----------
    model : str
        A name on the Hugging Face hub, or a directory.
    revision : str
        A commit, branch or tag; "" for the main branch.
    extra_files : sequence of str
        JSON files that are required besides those of the image encoder.

    Returns
    -------
    Path or None
        The directory, if it has all the files. That of a hub model is named after its commit.
    """
    from huggingface_hub import constants

    directory = Path(model)
    if not is_local_path(model):
        # The documented layout of the cache. The hub client would import its whole HTTP stack.
        repository = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
        reference = repository / "refs" / (revision or "main")
        commit = reference.read_text().strip() if reference.is_file() else revision or "main"
        directory = repository / "snapshots" / commit
    has_extra_files = all((directory / name).is_file() for name in extra_files)
    return directory if has_extra_files and _is_complete(directory) else None


def fetch_model(model: str, revision: str, extra_files: Sequence[str] = ()) -> Path:
    """Locate a model, after downloading it if necessary.

    Parameters
    ----------
    model, revision, extra_files
        As in ``find_model``.

    Returns
    -------
    Path
        Its directory.

    Raises
    ------
    InputError
        If the download fails, or a required file is missing.
    """
    for name in () if is_local_path(model) else WEIGHT_FILES:
        if not find_model(model, revision, extra_files):
            _download_files(model, revision, ["*.json", name, name.replace(".", "-?????-of-?????.")])
    if not (directory := find_model(model, revision, extra_files)):
        required = ", ".join(["config.json", "preprocessor_config.json", *extra_files])
        raise InputError(
            f"Cannot load the image model '{model}': it needs {required} and model.safetensors or "
            "pytorch_model.bin (or all their shards and the index)."
        )
    return directory


def _download_files(model: str, revision: str, patterns: list[str]) -> None:
    from huggingface_hub import constants, snapshot_download, utils

    if not is_writable(Path(constants.HF_HUB_CACHE)):
        raise InputError(
            f"Cannot download the image model '{model}' into {constants.HF_HUB_CACHE}, which is read-only. "
            "Set HF_HOME to a directory that you can write to."
        )
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_TIMEOUT)
    try:
        with utils.disable_progress_bars():
            files = snapshot_download(model, revision=revision or None, allow_patterns=patterns, dry_run=True)
        megabytes = sum(file.file_size or 0 for file in files if file.will_download) / 1e6
        print(f"Downloading {model} ({megabytes:,.0f} MB) into {constants.HF_HUB_CACHE}", file=sys.stderr)
        snapshot_download(model, revision=revision or None, allow_patterns=patterns)
    except Exception as error:  # the hub client and its HTTP library share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot download the image model '{model}'{revision and f' at revision {revision}'}. Check its "
            "name and the network, or give a directory with its files: the feature's `model` in a config, "
            f"--weights for predict, or weights= for load_model. Cause: {cause}"
        ) from error


def get_file_signatures(directory: Path, names: Sequence[str] = ()) -> FileSignatures:
    """Return a key that changes when a model's files do, without reading the weights.

    Parameters
    ----------
    directory : Path
    names : sequence of str, optional
        By default the files that determine image embeddings.

    Returns
    -------
    tuple of (Path, FileSignature)
        For the files that exist.
    """
    names = names or [*CONFIG_FILES, *(file.name for file in list_weight_files(directory))]
    files = [directory / name for name in names]
    return tuple((file, get_file_signature(file)) for file in files if file.is_file())


@cache
def compute_digest(files: FileSignatures) -> str:
    """Hash the names and contents of files.

    Parameters
    ----------
    files : tuple of (Path, FileSignature)
        From ``get_file_signatures``. The signatures are the key under which the result is memoized.

    Returns
    -------
    str
        A hexadecimal SHA-256, which does not depend on the directory.
    """
    hashes = {}
    for file, _ in files:
        with file.open("rb") as stream:
            hashes[file.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def get_asset_path(suffix: str, *key: object) -> Path:
    """Return the path of a derived file in Hugging Face's assets cache.

    Parameters
    ----------
    suffix : str
        With its dot.
    *key
        All that the file depends on. The name is a hash of its ``repr``.

    Returns
    -------
    Path
        Neither it nor its directory need exist.
    """
    from huggingface_hub import constants

    name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    return Path(constants.HF_ASSETS_CACHE, "domainpath", name + suffix)


def is_writable(directory: Path) -> bool:
    """Test whether a file could be created in a directory.

    Parameters
    ----------
    directory : Path
        If it does not exist, its nearest existing ancestor is tested.

    Returns
    -------
    bool
    """
    nearest = next(path for path in (directory, *directory.absolute().parents) if os.path.exists(path))
    # For root, os.access accepts every directory on a writable file system, and /proc too.
    return nearest.is_dir() and os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & 0o222)


class Checkpoint:
    """Reads single float32 tensors from a model's safetensors files.

    Parameters
    ----------
    directory : Path
        The model's files.
    prefix : str
        Removed from the tensor names that start with it.
    """

    def __init__(self, directory: Path, prefix: str) -> None:
        from safetensors import safe_open

        self.directory = directory
        self.locations: dict[str, tuple[Path, str]] = {}
        for file in list_weight_files(directory):
            with safe_open(file, "np") as tensors:
                self.locations |= {key.removeprefix(prefix): (file, key) for key in tensors.keys()}  # noqa: SIM118

    def read_tensor(self, name: str, rows: Sequence[int] | None = None) -> Array:
        """Read one tensor.

        Parameters
        ----------
        name : str
            Without the prefix.
        rows : sequence of int, optional
            Indices along the first axis. No other row is read.

        Returns
        -------
        float32 array

        Raises
        ------
        InputError
            If the checkpoint lacks it.
        """
        from safetensors import safe_open

        if name not in self.locations:
            raise make_missing_weights_error(self.directory, name)
        file, key = self.locations[name]
        # The file is mapped for each tensor, so that the pages that were read do not stay resident.
        with safe_open(file, "np") as tensors:
            if rows is None:
                return tensors.get_tensor(key).astype(np.float32, copy=False)
            table = tensors.get_slice(key)
            return np.concatenate([table[row : row + 1] for row in rows], dtype=np.float32)
