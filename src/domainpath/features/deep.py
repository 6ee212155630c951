"""Embeddings from a pretrained Hugging Face image model."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.features import onnx_network, torch_network, weights
from domainpath.features.base import DRAFT_SIDE, Feature, ResourceRequirements
from domainpath.features.preprocessing import Preprocessing, read_preprocessing
from domainpath.features.scenes import make_scenes
from domainpath.utils.types import Array, Count, Side

if TYPE_CHECKING:
    from onnx import GraphProto
    from PIL.Image import Image

    from domainpath.features.text_encoder import TextEncoder

Precision = Literal["auto", "int8", "float16", "bfloat16", "float32"]
Network = onnx_network.OnnxNetwork | torch_network.TorchNetwork

_NETWORK_LOCK = threading.Lock()
_NETWORK_CACHE: dict[str, Network] = {}


class _ModelInfo(TypedDict):
    """Facts about a model's files that are slow to compute, and must be equal on all nodes of a cluster."""

    digest: str
    auto: str  # the precision that ``auto`` resolves to


def _average_rows(rows: Array) -> Array:
    """Return the mean row, scaled to the mean length of the rows so that it compares with single rows."""
    if len(rows) == 1:
        return rows
    mean = rows.mean(axis=0, keepdims=True)
    return mean * (np.linalg.norm(rows, axis=1).mean() / np.linalg.norm(mean))


@lru_cache(maxsize=1)
def _get_text_encoder(directory: Path, digest: str, int8: bool) -> TextEncoder:
    from domainpath.features.text_encoder import TextEncoder

    return TextEncoder(directory, digest, int8)


@dataclass(kw_only=True)
class Deep(Feature):
    """The pooled output of a frozen image model, after the model's own resizing and normalization.

    model
        A name on the Hugging Face hub, or a directory written by ``save_pretrained``.
    revision
        A commit, branch or tag on the hub. By default it is the main branch, as last downloaded.
    digest
        If given, files with another digest are refused. A saved model holds this and the commit.
    precision
        ``float32`` gives the model's own rows, to rounding, on every machine. ``float16`` is for GPUs and
        ``bfloat16`` for CPUs with AVX-512 BF16. ``int8`` is the fast form of SigLIP 2 and DINOv2, for any
        CPU. ``auto`` becomes the fastest of these on the machine that fetches the model, so set ``float16``
        on a cluster whose login node has no GPU.
    source_scenes
        For catalogues. The row of a source image on a white background is the mean of three: its own, and
        those of its object on a shelf and in a heap.
    projection
        Whether a checkpoint of CLIP's image encoder alone applies its projection.
    draft_side
        A large JPEG is decoded at a reduced size, down to this shorter side. With None, or in ``float32``,
        all pixels are decoded.
    """

    # Whether the feature runs on ONNX Runtime where the model can be converted.
    uses_onnx: ClassVar[bool] = False

    model: str = ""
    revision: str = ""
    digest: str = ""
    precision: Precision = "auto"
    source_scenes: bool = False
    projection: bool = True
    draft_side: Count | None = DRAFT_SIDE

    def __post_init__(self) -> None:
        # An absolute path lets a saved model be used from any working directory.
        if self.model and Path(self.model).expanduser().is_dir():
            self.model = str(Path(self.model).expanduser().resolve())

    def check_settings(self) -> None:
        if not self.uses_onnx:
            torch_network.require_torch()
        if not self.model:
            raise InputError("model: give a Hugging Face name such as microsoft/resnet-50, or a directory")
        if weights.is_local_path(self.model) and not Path(self.model).is_dir():
            raise InputError(f"model: there is no directory {self.model}")

    def check_hardware(self) -> None:
        precision = self.pin_settings().precision if self.precision == "auto" else self.precision
        if precision != "int8" and precision not in torch_network.list_native_precisions():
            raise InputError(
                f"precision: this machine cannot compute {precision}. Run the job on a GPU, or set the "
                f"feature's precision to float32{' or int8' * self.uses_onnx}."
            )

    def _can_convert(self, directory: Path) -> bool:
        return self.uses_onnx and onnx_network.can_convert(directory)

    def _get_info_path(self, directory: Path) -> Path:
        key = (
            weights.get_file_signatures(directory),
            self._can_convert(directory),
            torch_network.is_installed(),
        )
        return weights.get_asset_path(".json", key)

    def _get_model_info(self, directory: Path) -> _ModelInfo:
        file = self._get_info_path(directory)
        with suppress(OSError, ValueError):  # a missing or damaged file is written again
            return json.loads(file.read_bytes())
        if not (can_convert := self._can_convert(directory)):
            torch_network.require_torch()
        digest = weights.compute_digest(weights.get_file_signatures(directory))
        info = _ModelInfo(digest=digest, auto="int8" if can_convert else "float32")
        # Without a shared file, nodes could not agree on a precision that depends on their hardware.
        if weights.is_writable(file.parent):
            from domainpath.io.hdf5 import write_atomically

            if not can_convert or torch_network.get_device() != "cpu":
                info["auto"] = torch_network.list_native_precisions()[0]
            with write_atomically(file) as temporary:
                temporary.write_text(json.dumps(info))
        return info

    def pin_settings(self) -> Self:
        directory = weights.fetch_model(self.model, self.revision)
        info = self._get_model_info(directory)
        if self.digest not in ("", info["digest"]):
            raise InputError(
                f"The files of the image model '{self.model}' have changed: their digest is "
                f"{info['digest'][:12]}, not {self.digest[:12]}. Other weights would give wrong labels, so "
                f"put the original files in {directory}, or train again."
            )
        precision: Any = info["auto"] if self.precision == "auto" else self.precision
        if precision == "int8" and not self._can_convert(directory):
            raise InputError(
                "precision: int8 is for DINOv2's and SigLIP's weights under dinov2, dinov2_base or siglip2"
            )
        if precision in ("float16", "bfloat16") and not torch_network.is_installed():
            precision = "float32"
        revision = "" if weights.is_local_path(self.model) else directory.name
        return replace(self, revision=revision, digest=info["digest"], precision=precision)

    def relocate_model(self, directory: str | Path) -> Self:
        if not Path(directory).expanduser().is_dir():
            raise InputError(f"There is no directory {directory} to read the image model from.")
        return replace(self, model=str(directory), revision="").pin_settings()

    def is_fetched(self) -> bool:
        if not (directory := weights.find_model(self.model, self.revision)):
            return False
        info_file = self._get_info_path(directory)
        if not weights.is_writable(info_file.parent):
            return True  # each process converts the model for itself
        if not info_file.is_file():
            return False
        pinned = self.pin_settings()
        return (
            pinned.precision != "int8" or onnx_network.get_graph_path(pinned.digest, "image", True).is_file()
        )

    def fetch_files(self) -> None:
        self.pin_settings()._load_network()  # reports a damaged model before any job starts

    def configure_for_side(self, side: Side) -> Self:
        return self if side == "source" else replace(self, source_scenes=False)

    def get_resource_requirements(self) -> ResourceRequirements:
        if self.precision == "int8" or not torch_network.is_installed():
            return ResourceRequirements(8, 2000, 40, False, ("pillow", "onnxruntime"))
        distributions = ("pillow", "onnxruntime", "timm", "torch", "torchvision", "transformers")
        return ResourceRequirements(8, 4000, 20, True, distributions)

    def _load_network(self) -> Network:
        directory = weights.fetch_model(self.model, self.revision)
        can_convert = self._can_convert(directory)
        if self.precision == "int8" or (can_convert and torch_network.get_device() == "cpu"):
            return onnx_network.OnnxNetwork(directory, self.digest, int8=self.precision == "int8")
        preprocessing = read_preprocessing(directory) if can_convert else None
        return torch_network.TorchNetwork(directory, self.precision, self.projection, preprocessing)

    def load_onnx_graph(self) -> tuple[Preprocessing, GraphProto]:
        """Return the preprocessing and the image encoder's graph, in int8 or else in float32."""
        import onnx

        pinned = self.pin_settings()
        directory = weights.fetch_model(pinned.model, pinned.revision)
        if not self._can_convert(directory):
            raise InputError(
                f"The image model '{self.model}' runs only on transformers, not on ONNX Runtime."
            )
        model = onnx_network.convert_encoder(directory, pinned.digest, "image", pinned.precision == "int8")
        loaded = onnx.load(model) if isinstance(model, Path) else onnx.load_from_string(model)
        return read_preprocessing(directory), loaded.graph

    def _get_network(self) -> Network:
        pinned = self if self.digest and self.precision != "auto" else self.pin_settings()
        key = repr((pinned.uses_onnx, pinned.model, pinned.digest, pinned.precision, pinned.projection))
        with _NETWORK_LOCK:
            if key not in _NETWORK_CACHE:
                _NETWORK_CACHE[key] = pinned.pin_settings()._load_network()  # pinning checks the digest
            return _NETWORK_CACHE[key]

    def get_batch_size(self) -> int:
        return self._get_network().batch_size

    def get_min_side(self) -> int | None:
        # Decoding at a reduced size changes the row slightly, and float32 promises the model's own row.
        return None if self.precision == "float32" else self.draft_side

    def prepare_image(self, image: Image) -> list[Any]:
        image = image if image.mode == "RGB" else image.convert("RGB")
        views = [image, *(make_scenes(image) if self.source_scenes else [])]
        return [self._get_network().prepare_image(view) for view in views]

    def compute_items(self, batch: list[list[Any]]) -> list[Array]:
        rows = iter(self._get_network().compute_rows([view for views in batch for view in views]))
        return [_average_rows(np.array([next(rows) for _ in views])) for views in batch]


@dataclass(kw_only=True)
class Dinov2(Deep):
    """The class token of DINOv2-small (Oquab et al. 2023): 384 numbers. It needs torch only for a GPU."""

    uses_onnx: ClassVar[bool] = True

    model: str = "facebook/dinov2-small"


@dataclass(kw_only=True)
class Dinov2Base(Dinov2):
    """The class token of DINOv2-base: 768 numbers, for about three times the work."""

    model: str = "facebook/dinov2-base"


@dataclass(kw_only=True)
class Siglip2(Deep):
    """The image embedding of SigLIP 2 (Tschannen et al. 2025): 768 numbers. It needs torch only for a GPU.

    Its text encoder embeds class names in the same space, and always runs on the CPU.
    """

    uses_onnx: ClassVar[bool] = True

    model: str = "google/siglip2-base-patch16-224"

    def _can_convert(self, directory: Path) -> bool:
        if weights.read_config(directory).get("model_type") != "siglip" or not super()._can_convert(
            directory
        ):
            raise InputError(
                f"model: '{self.model}' is not a fixed-resolution SigLIP model with safetensors weights. "
                "Use the feature huggingface for other models."
            )
        return True

    def has_text_encoder(self) -> bool:
        return True

    def embed_texts(self, texts: Sequence[str]) -> Array:
        pinned = self.pin_settings()
        directory = weights.fetch_model(pinned.model, pinned.revision, weights.TOKENIZER_FILES)
        return _get_text_encoder(directory, pinned.digest, pinned.precision != "float32").embed_texts(texts)
