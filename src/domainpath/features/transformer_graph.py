"""The blocks of a pre-norm transformer as ONNX nodes, in float32 or int8, built from a checkpoint.

Tokens are kept centred and multiplied by a random rotation, which is folded into the weights and does not
change the result (QuaRot, Ashkboos et al. 2024). A layer norm then only divides by the token's length, and
its output has no outlier channels, so it can be quantized with one fixed scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from domainpath.features.graph import RUNTIME_DOMAIN, Graph, Linear, Value
from domainpath.features.preprocessing import Preprocessing
from domainpath.features.weights import Checkpoint
from domainpath.utils.types import Array


@dataclass(frozen=True, kw_only=True)
class BlockLayout:
    """The names of a block's layers in a checkpoint, and the ONNX Runtime operator of its activation."""

    block: str
    attention_norm: str
    query: str
    key: str
    value: str
    attention_output: str
    mlp_norm: str
    activation: str
    has_sparse_activations: bool = False
    attention_scale: str | None = None
    mlp_scale: str | None = None


def _make_rotation(size: int) -> Array:
    """Return a random orthogonal matrix. NumPy never changes ``RandomState``, so all machines agree."""
    return np.linalg.qr(np.random.RandomState(0).randn(size, size))[0].astype(np.float32)


class TransformerBuilder:
    """Builds the graph of an encoder for one input. Tokens have the shape (n_tokens, width).

    Parameters
    ----------
    checkpoint : Checkpoint
    config : dict
        The encoder's transformers configuration.
    layout : BlockLayout
    int8 : bool
        Whether the large linear layers use int8 arithmetic.
    """

    def __init__(self, checkpoint: Checkpoint, config: dict[str, Any], layout: BlockLayout, int8: bool):
        self.read_tensor, self.config, self.layout, self.int8 = checkpoint.read_tensor, config, layout, int8
        self.width, self.head_count = config["hidden_size"], config["num_attention_heads"]
        self.head_size = self.width // self.head_count
        self.blocks = [f"{layout.block}.{index}" for index in range(config["num_hidden_layers"])]
        self.rotation = _make_rotation(self.width)
        self.centred_rotation = self.rotation - self.rotation.mean(axis=0)
        self.graph = Graph()
        self.add = self.graph.add

    def read_linear(self, name: str) -> Linear:
        """Read a linear layer, with no rotation folded in.

        Parameters
        ----------
        name : str
            In the checkpoint, without ``.weight`` or ``.bias``.

        Returns
        -------
        Linear
        """
        return Linear(self.read_tensor(f"{name}.weight").T, self.read_tensor(f"{name}.bias"))

    def read_norm(self, name: str) -> Linear:
        """Read a layer norm's gain and bias, with the inverse rotation folded in.

        Parameters
        ----------
        name : str
            In the checkpoint, without ``.weight`` or ``.bias``.

        Returns
        -------
        Linear
            Maps the output of ``add_norm`` to the output of the checkpoint's layer norm.
        """
        return Linear(self.rotation.T * self.read_tensor(f"{name}.weight"), self.read_tensor(f"{name}.bias"))

    def fold_norm(self, norm: str, layer: Linear) -> Linear:
        """Compose ``read_norm`` with the linear layer that follows it.

        Parameters
        ----------
        norm : str
            The layer norm's name in the checkpoint.
        layer : Linear

        Returns
        -------
        Linear
            It takes the output of ``add_norm``.
        """
        weights, bias = self.read_norm(norm)
        return Linear(weights @ layer.weights, layer.bias + bias @ layer.weights)

    def _read_output_layer(self, block: str, name: str, layer_scale: str | None) -> Linear:
        """Read a layer whose output is added to the tokens, with the rotation folded in."""
        weights, bias = self.read_linear(f"{block}.{name}")
        gain = self.read_tensor(f"{block}.{layer_scale}.lambda1")[:, None] if layer_scale else 1
        rotation = gain * self.centred_rotation
        return Linear(weights @ rotation, bias @ rotation)

    def _smooth_values(self, value: Linear, output: Linear) -> tuple[Linear, Linear]:
        """Equalize the value channels (SmoothQuant, Xiao et al. 2023), then rotate them within each head."""
        output_norms = np.linalg.norm(output.weights, axis=1)
        gain = np.sqrt((output_norms + 1e-9) / (np.linalg.norm(value.weights, axis=0) + 1e-9))
        rotation = np.kron(np.eye(self.head_count, dtype=np.float32), _make_rotation(self.head_size))
        # The attention weights sum to one, so the value bias can move to the output layer.
        return (
            Linear((value.weights * gain) @ rotation, np.zeros_like(value.bias)),
            Linear((rotation.T / gain) @ output.weights, output.bias + value.bias @ output.weights),
        )

    def add_norm(self, tokens: Value) -> Value:
        """Append a layer norm without its gain and bias.

        Parameters
        ----------
        tokens : Value
            Centred and rotated.

        Returns
        -------
        Value
            The tokens at a root mean square of 1.
        """
        epsilon = self.config["layer_norm_eps"]
        return self.add("RMSNormalization", tokens, np.ones(self.width), epsilon=epsilon)

    def add_patch_embedding(self, name: str, preprocessing: Preprocessing) -> Value:
        """Append the normalization and projection of each patch of the uint8 input ``pixels``.

        Parameters
        ----------
        name : str
            The projection's name in the checkpoint. Its bias is not added.
        preprocessing : Preprocessing

        Returns
        -------
        Value
            A centred and rotated token for each patch, in row-major order.
        """
        add, patch_size = self.add, self.config["patch_size"]
        grid_size = preprocessing.side // patch_size
        x = add("Reshape", "pixels", [grid_size, patch_size, grid_size, patch_size * 3])
        x = add("Reshape", add("Transpose", x, perm=[0, 2, 1, 3]), [grid_size**2, -1])
        x = add("Sub", add("Cast", x, to=TensorProto.FLOAT), np.tile(preprocessing.mean, patch_size**2))
        filters = self.read_tensor(f"{name}.weight").transpose(2, 3, 1, 0) / preprocessing.std[:, None]
        return add("MatMul", x, filters.reshape(-1, self.width) @ self.centred_rotation)

    def add_attention(
        self,
        block: str,
        tokens: Value,
        queries: Value,
        int8_input: bool,
        int8_output: bool,
        log_sizes: Value | None = None,
    ) -> Value:
        """Append the self-attention of a block and its residual connection.

        Parameters
        ----------
        block : str
            An element of ``blocks``.
        tokens, queries : Value
            ``queries`` are some or all of ``tokens``.
        int8_input, int8_output : bool
            Whether the query, key and value layers, and the output layer, use int8.
        log_sizes : Value, optional
            From ``add_token_merging``.

        Returns
        -------
        Value
            The updated ``queries``.
        """
        add, graph, layout = self.add, self.graph, self.layout
        query, key, value = (
            self.fold_norm(f"{block}.{layout.attention_norm}", self.read_linear(f"{block}.{name}"))
            for name in (layout.query, layout.key, layout.value)
        )
        query = Linear(query.weights / self.head_size**0.5, query.bias / self.head_size**0.5)
        output = self._read_output_layer(block, layout.attention_output, layout.attention_scale)
        value, output = self._smooth_values(value, output)

        def add_heads(x: Value, layer: Linear, axes: list[int]) -> Value:
            x = (graph.add_normal_int8_linear if int8_input else graph.add_linear)(x, layer)
            return add("Transpose", add("Reshape", x, [-1, self.head_count, self.head_size]), perm=axes)

        normalized = self.add_norm(tokens)
        normalized_queries = normalized if queries == tokens else self.add_norm(queries)
        x = add(
            "MatMul", add_heads(normalized_queries, query, [1, 0, 2]), add_heads(normalized, key, [1, 2, 0])
        )
        x = add("Add", x, log_sizes) if log_sizes else x
        x = add("MatMul", add("Softmax", x), add_heads(normalized, value, [1, 0, 2]))
        x = add("Reshape", add("Transpose", x, perm=[1, 0, 2]), [-1, self.width])
        x = (graph.add_dynamic_int8_linear if int8_output else graph.add_linear)(x, output)
        return add("Add", queries, x)

    def add_mlp(self, block: str, tokens: Value, int8_input: bool, int8_output: bool) -> Value:
        """Append the feed-forward layers of a block and their residual connection.

        Parameters
        ----------
        block : str
            An element of ``blocks``.
        tokens : Value
        int8_input, int8_output : bool
            Whether the first and the second layer use int8.

        Returns
        -------
        Value
            The updated tokens.
        """
        graph, layout = self.graph, self.layout
        hidden = self.fold_norm(f"{block}.{layout.mlp_norm}", self.read_linear(f"{block}.mlp.fc1"))
        output = self._read_output_layer(block, "mlp.fc2", layout.mlp_scale)
        x = (graph.add_normal_int8_linear if int8_input else graph.add_linear)(self.add_norm(tokens), hidden)
        x = self.add(layout.activation, x, domain=RUNTIME_DOMAIN)
        add_int8 = (
            graph.add_sparse_gelu_int8_linear if layout.has_sparse_activations else graph.add_gelu_int8_linear
        )
        return self.add("Add", tokens, (add_int8 if int8_output else graph.add_linear)(x, output))

    def add_token_merging(self, tokens: Value, token_count: int, merge_count: int) -> tuple[Value, Value]:
        """Merge even tokens into their nearest odd tokens (ToMe, Bolya et al. 2023).

        The distance is Euclidean. By cosine, the few tokens of very large norm look like duplicates, and
        merging them changes the embedding.

        Parameters
        ----------
        tokens : Value
        token_count, merge_count : int
            The number of tokens, and of even tokens to merge: those at the smallest distances.

        Returns
        -------
        tokens : Value
            ``token_count - merge_count`` tokens, in another order.
        log_sizes : Value
            The logarithm of the number of patches in each token, to be added to the attention logits.
        """
        add, indices = self.add, np.arange(token_count)
        even, odd = add("Gather", tokens, indices[::2]), add("Gather", tokens, indices[1::2])
        norms = add("Add", add("ReduceSumSquare", even, [1]), add("ReduceSumSquare", odd, [1], keepdims=0))
        distances = add("Add", norms, add("Gemm", even, odd, alpha=-2.0, transB=1))
        nearest_distances = add("ReduceMin", distances, [1], keepdims=0)
        _, order = self.graph.add_node("TopK", 2, nearest_distances, [len(indices[::2])], largest=0)
        kept_count = len(indices[::2]) - merge_count
        merged, kept = self.graph.add_node("Split", 2, order, [merge_count, kept_count])
        destinations = add("Gather", add("ArgMin", distances, axis=1, keepdims=0), merged)
        is_destination = add("Equal", np.arange(token_count // 2)[:, None], destinations)
        assignment = add("Cast", is_destination, to=TensorProto.FLOAT)
        sizes = add("Add", add("ReduceSum", assignment, [1]), 1.0)
        means = add("Div", add("Add", odd, add("MatMul", assignment, add("Gather", even, merged))), sizes)
        log_sizes = add("Pad", add("Reshape", add("Log", sizes), [-1]), [0, kept_count])
        return add("Concat", means, add("Gather", even, kept), axis=0), log_sizes

    def add_blocks(self, blocks: list[str], tokens: Value, log_sizes: Value | None = None) -> Value:
        """Append the attention and the feed-forward layers of several blocks.

        Parameters
        ----------
        blocks : list of str
            Consecutive elements of ``self.blocks``.
        tokens : Value
        log_sizes : Value, optional
            From ``add_token_merging``.

        Returns
        -------
        Value
            The updated tokens.
        """
        for block in blocks:
            # Blank patches start as tokens of small norm, which int8 errors in the first block would exceed.
            int8_output = self.int8 and block != self.blocks[0]
            tokens = self.add_attention(block, tokens, tokens, self.int8, int8_output, log_sizes)
            tokens = self.add_mlp(block, tokens, self.int8, int8_output)
        return tokens

    def add_encoder_for_token(self, tokens: Value, index: int) -> Value:
        """Append all blocks and ``add_norm`` for one token. The last block computes no other.

        Parameters
        ----------
        tokens : Value
        index : int
            That token's position; -1 for the last.

        Returns
        -------
        Value
            Of shape (1, width).
        """
        *blocks, last_block = self.blocks
        tokens = self.add_blocks(blocks, tokens)
        token = self.add_attention(
            last_block, tokens, self.add("Gather", tokens, [index]), self.int8, int8_output=False
        )
        return self.add_norm(self.add_mlp(last_block, token, int8_input=False, int8_output=False))

    def build_model(self, name: str, data_type: int, shape: list[int], embedding: Value) -> ModelProto:
        """Build the encoder's model, with one input and one output.

        Parameters
        ----------
        name, data_type, shape
            Those of the input. ``data_type`` is a constant of ``TensorProto``.
        embedding : Value
            One float32 row, which becomes the output ``embedding``.

        Returns
        -------
        ModelProto
        """
        output = helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [1, None])
        inputs = [helper.make_tensor_value_info(name, data_type, shape)]
        return self.graph.build_model(inputs, [(embedding, output)])
