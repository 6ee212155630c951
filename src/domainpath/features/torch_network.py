"""An image model of transformers, on a GPU or the CPU."""

import inspect
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from domainpath.errors import InputError
from domainpath.features import weights
from domainpath.features.preprocessing import Preprocessing
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

INSTALL_COMMAND = 'pip install ".[deep]"'
# Images in one forward pass. On a CPU, larger batches exceed the cache and are no faster.
BATCH_SIZES = {"cpu": 4, "cuda": 64, "mps": 32}
# A processor that enlarges the shorter side would turn a thin strip into gigabytes before cropping it.
MAX_ASPECT_RATIO = 8

Inputs = dict[str, Array]


def is_installed() -> bool:
    """Return whether torch and transformers can be imported, without the seconds that importing takes."""
    spec = find_spec("torch")
    if not (spec and find_spec("transformers")):
        return False
    # Snakemake appends the host's site-packages in conda jobs, so this torch may be for another Python.
    extension = PathFinder.find_spec("_C", spec.submodule_search_locations)
    return bool(extension and extension.has_location)


def require_torch() -> None:
    """Raise ``InputError`` unless torch and transformers are installed."""
    if not is_installed():
        raise InputError(
            f"This image model needs torch and transformers. In a clone of domainpath: {INSTALL_COMMAND}"
        )


def get_device() -> str:
    """Return the device that torch would use. torch is imported only on machines with a GPU driver."""
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, and either under WSL
    has_driver = any(map(os.path.exists, drivers)) or shutil.which("nvidia-smi")
    if not ((has_driver or platform.system() == "Darwin") and is_installed()):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def list_native_precisions() -> list[str]:
    """Return the floating-point types that this machine computes without emulation, the fastest first."""
    if not is_installed():
        return ["float32"]
    import torch

    if get_device() == "cpu":
        has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        return ["bfloat16", "float32"] if has_bfloat16 else ["float32"]
    has_bfloat16 = get_device() == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return ["float16", "bfloat16", "float32"] if has_bfloat16 else ["float16", "float32"]


@contextmanager
def _disable_tf32() -> Iterator[None]:
    """Keep CUDA from rounding the operands of float32 products to 10 bits."""
    import torch

    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)
    original_values = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, value in zip(backends, original_values, strict=True):
            backend.fp32_precision = value


def _load_model(directory: Path, projection: bool, eager: bool) -> tuple[Any, Any, list[str]]:
    """Return the image processor, the module, and the names of the weights that the files lack."""
    import torch
    import transformers

    # The load report would list the classification head, which is omitted on purpose.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False)
    architecture = (config.architectures or [""])[0]
    has_projection = projection and architecture.endswith("VisionModelWithProjection")
    model_class = getattr(transformers, architecture) if has_projection else transformers.AutoModel
    module, report = model_class.from_pretrained(
        directory,
        dtype=torch.float32,
        attn_implementation="eager" if eager else None,
        output_loading_info=True,
        trust_remote_code=False,
    )
    if hasattr(module, "text_model"):
        module.text_model = None  # 1.1 GB in SigLIP 2
    # Always Pillow, since torchvision resizes differently and may or may not be installed.
    processor = transformers.AutoImageProcessor.from_pretrained(
        directory, backend="pil", trust_remote_code=False
    )
    return processor, module, [name for name in report["missing_keys"] if "mask_token" not in name]


def _limit_aspect_ratio(image: Image) -> Image:
    width, height = (min(side, MAX_ASPECT_RATIO * min(image.size)) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


class TorchNetwork:
    """An image encoder that embeds batches.

    Parameters
    ----------
    directory : Path
        The model's files.
    precision : {"float16", "bfloat16", "float32"}
        A machine that lacks the type computes in float32.
    projection : bool
        Whether a checkpoint of CLIP's image encoder alone applies its projection.
    preprocessing : Preprocessing, optional
        Replaces the model's image processor. Threads then only resize, and the device normalizes.
    """

    def __init__(
        self, directory: Path, precision: str, projection: bool, preprocessing: Preprocessing | None = None
    ) -> None:
        require_torch()
        self.directory, self.device, self.preprocessing = directory, get_device(), preprocessing
        self.precision = precision if precision in list_native_precisions() else "float32"
        self.batch_size = BATCH_SIZES[self.device]
        # In bfloat16 on a CPU, plain matrix products are faster than the fused attention kernel.
        eager = (self.device, self.precision) == ("cpu", "bfloat16")
        try:
            self.processor, module, missing_weights = _load_model(directory, projection, eager)
        except Exception as error:  # the weight readers and transformers share no base class
            for package in ("timm", "torchvision"):
                if package in str(error).lower() and not find_spec(package):
                    raise InputError(
                        f"The image model '{directory}' needs another package: pip install {package}"
                    ) from error
            raise weights.make_load_error(directory, error) from error
        # transformers initializes missing weights at random. ViT classifiers have no pooler, which is fine.
        if required := sorted(name for name in missing_weights if "pooler" not in name):
            raise weights.make_missing_weights_error(directory, required[0])
        if hasattr(module.config, "mask_ratio"):  # masked autoencoders drop random patches even in eval mode
            module.config.mask_ratio = 0.0
        self.module, self.has_pooler = module.eval().to(self.device), not missing_weights
        # Vision-language models such as CLIP expose their image encoder through this method.
        self.forward = getattr(module, "get_image_features", module.forward)
        self.input_names = {"pixel_values", *inspect.signature(self.forward).parameters}
        self.scales_shorter_side = "shortest_edge" in (self.processor.to_dict().get("size") or {})

    def prepare_image(self, image: Image) -> Inputs:
        """Preprocess one image on the CPU. It is thread-safe.

        Parameters
        ----------
        image : Image
            Of mode RGB.

        Returns
        -------
        dict of str to array
            The network's inputs by name, without a batch axis.
        """
        if self.preprocessing:
            if self.precision == "float32":
                return {"pixel_values": self.preprocessing.resize_image(image)}
            return {"pixel_values": self.preprocessing.resize_with_torch(image)}
        # timm's processors do not say how they resize; their transforms scale the shorter side.
        if self.scales_shorter_side or self.module.config.model_type == "timm_wrapper":
            image = _limit_aspect_ratio(image)
        inputs = self.processor(images=image)
        return {name: np.asarray(inputs[name][0]) for name in inputs if name in self.input_names}

    def _pool_output(self, output: Any) -> Any:
        if output.get("image_embeds") is not None:
            return output.image_embeds
        if self.has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        has_class_token = hasattr(getattr(self.module, "embeddings", None), "cls_token")
        return states[:, 0] if has_class_token else states.mean(1)

    def _embed_batch(self, images: list[Inputs]) -> Array:
        import torch

        inputs = {k: torch.from_numpy(np.stack([x[k] for x in images])).to(self.device) for k in images[0]}
        pixels = inputs["pixel_values"].float()
        if self.preprocessing:
            mean, std = pixels.new_tensor(self.preprocessing.mean), pixels.new_tensor(self.preprocessing.std)
            pixels = ((pixels - mean) / std).permute(0, 3, 1, 2)
        dtype = None if self.precision == "float32" else getattr(torch, self.precision)
        with torch.inference_mode(), _disable_tf32(), torch.autocast(self.device, dtype, enabled=bool(dtype)):
            rows = self._pool_output(self.forward(**inputs | {"pixel_values": pixels})).float().cpu().numpy()
        if not np.isfinite(rows).all():
            raise InputError(
                f"The image model '{self.directory}' overflows in {self.precision}: see `precision`."
            )
        return rows

    def compute_rows(self, batch: list[Inputs]) -> list[Array]:
        """Run the network on its device.

        Parameters
        ----------
        batch : list of dict
            From ``prepare_image``, of any length and any image shapes.

        Returns
        -------
        list of float32 arrays of shape (n_features,)

        Raises
        ------
        InputError
            If the network overflows in its precision.
        """
        shapes = [inputs["pixel_values"].shape for inputs in batch]  # some processors keep the aspect ratio
        rows: dict[int, Array] = {}
        for shape in set(shapes):
            indices = [index for index in range(len(batch)) if shapes[index] == shape]
            for start in range(0, len(indices), self.batch_size):
                chunk = indices[start : start + self.batch_size]
                # The kernels, and so the rounding, depend on the batch size. Padding a short batch makes
                # an image's row independent of the other images.
                padded = [batch[index] for index in np.resize(chunk, self.batch_size)]
                rows.update(zip(chunk, self._embed_batch(padded), strict=False))
        return [rows[index] for index in range(len(batch))]
