"""DINOv2 and SigLIP on the CPU, through ONNX Runtime: one input in each call, and one call in each thread."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from domainpath.features import weights
from domainpath.features.preprocessing import UnsupportedProcessorError, read_preprocessing
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

Encoder = Literal["image", "text"]

# The settings that each graph assumes. Other variants run on transformers.
DINOV2_CONFIG = {"model_type": "dinov2", "hidden_act": "gelu", "qkv_bias": True, "use_swiglu_ffn": False}
SIGLIP_CONFIG = {"hidden_act": "gelu_pytorch_tanh"}


def can_convert(directory: Path) -> bool:
    """Test whether a model can be converted to ONNX graphs.

    Parameters
    ----------
    directory : Path
        The model's files.

    Returns
    -------
    bool
        True for a standard DINOv2 or SigLIP with safetensors weights and a supported image processor.
    """
    config = weights.read_config(directory)
    if config.get("model_type") == "siglip":
        config, text_config = (weights.read_siglip_config(directory, name) for name in ("vision", "text"))
        is_supported = all(SIGLIP_CONFIG.items() <= each.items() for each in (config, text_config))
    else:
        is_supported = DINOV2_CONFIG.items() <= config.items()
    try:
        return (
            is_supported
            and read_preprocessing(directory).side % config["patch_size"] == 0
            and all(file.suffix == ".safetensors" for file in weights.list_weight_files(directory))
        )
    except UnsupportedProcessorError, KeyError:
        return False


def get_graph_path(digest: str, encoder: Encoder, int8: bool) -> Path:
    """Return the cache file of a converted encoder.

    Parameters
    ----------
    digest, encoder, int8
        As in ``convert_encoder``.

    Returns
    -------
    Path
        It may not exist yet. Its name covers the arguments and the converter's code.
    """
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*graph.py"))]
    return weights.get_asset_path(".onnx", digest, encoder, int8, code)


def convert_encoder(directory: Path, digest: str, encoder: Encoder, int8: bool) -> Path | bytes:
    """Convert an encoder to ONNX, and write it to the cache.

    Parameters
    ----------
    directory : Path
        The model's files.
    digest : str
        Their digest.
    encoder : {"image", "text"}
    int8 : bool
        Whether the large linear layers use int8 arithmetic.

    Returns
    -------
    Path or bytes
        The cached file; or the serialized graph, if the cache is read-only.
    """
    from safetensors import SafetensorError

    from domainpath.features import dinov2_graph, siglip_graph
    from domainpath.io.hdf5 import write_atomically

    build = {
        ("dinov2", "image"): dinov2_graph.build_image_encoder,
        ("siglip", "image"): siglip_graph.build_image_encoder,
        ("siglip", "text"): siglip_graph.build_text_encoder,
    }[weights.read_config(directory)["model_type"], encoder]
    try:
        graph = build(directory, int8).SerializeToString()
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise weights.make_load_error(directory, error) from error
    file = get_graph_path(digest, encoder, int8)
    if not weights.is_writable(file.parent):
        return graph
    with write_atomically(file) as temporary:
        temporary.write_bytes(graph)
    return file


def create_session(graph: Path | bytes, threads: int = 1) -> Any:
    """Create an ONNX Runtime session on the CPU.

    Parameters
    ----------
    graph : Path or bytes
        A model file, or a serialized model.
    threads : int
        Threads within one call; 0 for ONNX Runtime's default.

    Returns
    -------
    onnxruntime.InferenceSession
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def load_encoder(directory: Path, digest: str, encoder: Encoder, int8: bool) -> Any:
    """Load an encoder from the cache, after converting it if its file is missing or damaged.

    Parameters
    ----------
    directory, digest, encoder, int8
        As in ``convert_encoder``.

    Returns
    -------
    onnxruntime.InferenceSession
        Single-threaded.

    Raises
    ------
    InputError
        If the model's files cannot be loaded.
    """
    with suppress(Exception):  # the file is missing or damaged; ONNX Runtime's errors share no base class
        return create_session(get_graph_path(digest, encoder, int8))
    graph = convert_encoder(directory, digest, encoder, int8)
    try:
        return create_session(graph)
    except Exception as error:
        raise weights.make_load_error(directory, error) from error


class OnnxNetwork:
    """An image encoder. The network runs in ``prepare_image``, so each thread embeds its own images."""

    batch_size = 1

    def __init__(self, directory: Path, digest: str, int8: bool) -> None:
        self.preprocessing = read_preprocessing(directory)
        self.session = load_encoder(directory, digest, "image", int8)

    def prepare_image(self, image: Image) -> Array:
        """Resize and embed one image. It is thread-safe.

        Parameters
        ----------
        image : Image
            Of mode RGB.

        Returns
        -------
        float32 array of shape (n_features,)
        """
        return self.session.run(None, {"pixels": self.preprocessing.resize_image(image)})[0][0]

    def compute_rows(self, batch: list[Array]) -> list[Array]:
        """Return the batch unchanged. It gives this class the interface of ``TorchNetwork``.

        Parameters
        ----------
        batch : list of arrays of shape (n_features,)
            From ``prepare_image``.

        Returns
        -------
        list of arrays of shape (n_features,)
        """
        return batch
