"""The image and text encoders of SigLIP 2 (Tschannen et al. 2025) as ONNX graphs for one input."""

from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto

from domainpath.features.graph import RUNTIME_DOMAIN, Linear, Value
from domainpath.features.preprocessing import read_preprocessing
from domainpath.features.transformer_graph import BlockLayout, TransformerBuilder
from domainpath.features.weights import Checkpoint, read_siglip_config

MIN_TOKENS_FOR_MERGING = 196  # the effect on accuracy was not measured for fewer
LAYOUT = BlockLayout(
    block="encoder.layers",
    attention_norm="layer_norm1",
    query="self_attn.q_proj",
    key="self_attn.k_proj",
    value="self_attn.v_proj",
    attention_output="self_attn.out_proj",
    mlp_norm="layer_norm2",
    activation="FastGelu",  # the tanh approximation
    has_sparse_activations=True,
)


def _add_blocks_with_merging(builder: TransformerBuilder, tokens: Value, count: int) -> tuple[Value, Value]:
    """Append all blocks, in int8 after the first, and merge a third of the tokens in the middle one.

    That saves a sixth of the work. Merging earlier or more often costs accuracy on fine-grained classes.
    """
    middle = len(builder.blocks) // 2
    # In the first block, int8 causes more error than in all other blocks together.
    tokens = builder.add_attention(builder.blocks[0], tokens, tokens, int8_input=False, int8_output=False)
    tokens = builder.add_mlp(builder.blocks[0], tokens, int8_input=False, int8_output=False)
    tokens = builder.add_blocks(builder.blocks[1:middle], tokens)
    tokens = builder.add_attention(builder.blocks[middle], tokens, tokens, int8_input=True, int8_output=True)
    tokens, log_sizes = builder.add_token_merging(tokens, count, count // 3)
    tokens = builder.add_mlp(builder.blocks[middle], tokens, int8_input=True, int8_output=True)
    return builder.add_blocks(builder.blocks[middle + 1 :], tokens, log_sizes), log_sizes


def _add_attention_pooling(builder: TransformerBuilder, tokens: Value, log_sizes: Value | None) -> Value:
    """Append the head, in which one learned query attends to all tokens.

    The query is constant, so it is folded into the key layer, and the value layer is applied after the
    weighted mean. No token passes through a width x width matrix.
    """
    add, graph, read_tensor = builder.add, builder.graph, builder.read_tensor
    weights, biases = (
        np.split(read_tensor(f"head.attention.in_proj_{name}"), 3) for name in ("weight", "bias")
    )
    key, value = (builder.fold_norm("post_layernorm", Linear(weights[i].T, biases[i])) for i in (1, 2))
    query = (weights[0] @ read_tensor("head.probe")[0, 0] + biases[0]) / builder.head_size**0.5
    head_shape = (builder.width, builder.head_count, builder.head_size)

    tokens = builder.add_norm(tokens)
    logits = add("MatMul", tokens, (key.weights * query).reshape(head_shape).sum(axis=2))
    logits = add("Transpose", logits)
    x = add("MatMul", add("Softmax", add("Add", logits, log_sizes) if log_sizes else logits), tokens)
    x = add("MatMul", add("Unsqueeze", x, [1]), value.weights.reshape(head_shape).transpose(1, 0, 2))
    x = add("Add", add("Reshape", x, [1, -1]), value.bias)
    pooled = graph.add_linear(x, builder.read_linear("head.attention.out_proj"))

    gain, bias = (read_tensor(f"head.layernorm.{name}") for name in ("weight", "bias"))
    x = add("LayerNormalization", pooled, gain, bias, epsilon=builder.config["layer_norm_eps"])
    x = graph.add_linear(x, builder.read_linear("head.mlp.fc1"))
    x = add(LAYOUT.activation, x, domain=RUNTIME_DOMAIN)
    return add("Add", pooled, graph.add_linear(x, builder.read_linear("head.mlp.fc2")))


def build_image_encoder(directory: Path, int8: bool) -> ModelProto:
    """Convert the image encoder of a SigLIP checkpoint.

    Parameters
    ----------
    directory : Path
        The model's files.
    int8 : bool
        Whether the large linear layers use int8 arithmetic, and similar tokens are merged.

    Returns
    -------
    ModelProto
        Maps ``pixels`` (uint8, side x side x 3) to ``embedding`` (1 x width).
    """
    config, preprocessing = read_siglip_config(directory, "vision"), read_preprocessing(directory)
    builder = TransformerBuilder(Checkpoint(directory, "vision_model."), config, LAYOUT, int8)
    positions = builder.read_tensor("embeddings.position_embedding.weight")
    offsets = (positions + builder.read_tensor("embeddings.patch_embedding.bias")) @ builder.centred_rotation
    tokens = builder.add(
        "Add", builder.add_patch_embedding("embeddings.patch_embedding", preprocessing), offsets
    )
    encoded: tuple[Value, Value | None]
    if int8 and len(positions) >= MIN_TOKENS_FOR_MERGING:
        encoded = _add_blocks_with_merging(builder, tokens, len(positions))
    else:
        encoded = builder.add_blocks(builder.blocks, tokens), None
    embedding = _add_attention_pooling(builder, *encoded)
    return builder.build_model("pixels", TensorProto.UINT8, [preprocessing.side] * 2 + [3], embedding)


def build_text_encoder(directory: Path, int8: bool) -> ModelProto:
    """Convert the text encoder of a SigLIP checkpoint, without its token table.

    Parameters
    ----------
    directory : Path
        The model's files.
    int8 : bool
        Whether the large linear layers use int8 arithmetic.

    Returns
    -------
    ModelProto
        Maps ``tokens`` (the token table's rows for one padded text) to ``embedding`` (1 x width).
    """
    config = read_siglip_config(directory, "text")
    builder = TransformerBuilder(Checkpoint(directory, "text_model."), config, LAYOUT, int8)
    positions = builder.read_tensor("embeddings.position_embedding.weight")
    tokens = builder.add("MatMul", builder.add("Add", "tokens", positions), builder.centred_rotation)
    head = builder.fold_norm("final_layer_norm", builder.read_linear("head"))
    embedding = builder.graph.add_linear(builder.add_encoder_for_token(tokens, -1), head)
    return builder.build_model("tokens", TensorProto.FLOAT, list(positions.shape), embedding)
