"""DINOv2 (Oquab et al. 2023) as an ONNX graph from one image to its class token."""

from pathlib import Path

from onnx import ModelProto, TensorProto

from domainpath.features.preprocessing import read_preprocessing
from domainpath.features.transformer_graph import BlockLayout, TransformerBuilder
from domainpath.features.weights import Checkpoint, read_config

LAYOUT = BlockLayout(
    block="encoder.layer",
    attention_norm="norm1",
    query="attention.attention.query",
    key="attention.attention.key",
    value="attention.attention.value",
    attention_output="attention.output.dense",
    attention_scale="layer_scale1",
    mlp_norm="norm2",
    mlp_scale="layer_scale2",
    activation="Gelu",
)


def build_image_encoder(directory: Path, int8: bool) -> ModelProto:
    """Convert a DINOv2 checkpoint.

    Parameters
    ----------
    directory : Path
        The model's files.
    int8 : bool
        Whether the large linear layers use int8 arithmetic.

    Returns
    -------
    ModelProto
        Maps ``pixels`` (uint8, side x side x 3) to ``embedding`` (1 x width).
    """
    config, preprocessing = read_config(directory), read_preprocessing(directory)
    builder = TransformerBuilder(Checkpoint(directory, "dinov2."), config, LAYOUT, int8)
    add, read_tensor, rotation = builder.add, builder.read_tensor, builder.centred_rotation
    projection = "embeddings.patch_embeddings.projection"

    # The position embeddings were trained on another grid of patches, and are interpolated.
    positions = read_tensor("embeddings.position_embeddings")[0]
    trained_size, grid_size = round((len(positions) - 1) ** 0.5), preprocessing.side // config["patch_size"]
    grid = ((positions[1:] + read_tensor(f"{projection}.bias")) @ rotation).T
    grid = grid.reshape(1, -1, trained_size, trained_size)
    grid = add("Resize", grid, "", "", [1, builder.width, grid_size, grid_size], mode="cubic")
    grid = add("Transpose", add("Reshape", grid, [builder.width, -1]))

    patches = add("Add", builder.add_patch_embedding(projection, preprocessing), grid)
    class_token = (read_tensor("embeddings.cls_token")[0] + positions[0]) @ rotation
    token = builder.add_encoder_for_token(add("Concat", class_token, patches, axis=0), 0)
    embedding = builder.graph.add_linear(token, builder.read_norm("layernorm"))
    return builder.build_model("pixels", TensorProto.UINT8, [preprocessing.side] * 2 + [3], embedding)
