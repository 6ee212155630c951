"""An ONNX graph builder, with int8 linear layers that need no calibration data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, ValueInfoProto, helper, numpy_helper

from domainpath.utils.types import Array

RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's contrib operators
# At this many standard deviations, the clipping error of normal values about equals their rounding error.
CLIP_DEVIATIONS = 4.5
GELU_OFFSET = 0.17  # minus the minimum of GELU
GELU_ZERO_POINT = 20  # the number of uint8 levels for negative outputs of GELU

Value = str  # the name of a tensor in the graph


class Linear(NamedTuple):
    """The layer ``x @ weights + bias``."""

    weights: Array
    bias: Array


def quantize_weights(weights: Array) -> tuple[Array, Array]:
    """Quantize a weight matrix to int8.

    Without VNNI, x86 adds each pair of adjacent uint8 * int8 products in 16 bits, with saturation. The sum
    of each pair of weights is therefore limited to 127 too. That costs half a bit; 7-bit weights cost one.

    Parameters
    ----------
    weights : ndarray of shape (n_inputs, n_outputs)

    Returns
    -------
    integers : int8 ndarray of shape (n_inputs, n_outputs)
    scale : ndarray of shape (n_outputs,)
    """
    pair_sums = weights[0 : len(weights) - 1 : 2] + weights[1::2]
    scale = np.maximum(np.abs(weights).max(axis=0), np.abs(pair_sums).max(axis=0)) / 127
    scale[scale == 0] = 1
    return np.rint(weights / scale).astype(np.int8), scale


class Graph:
    """A list of ONNX nodes and constants. Each ``add`` method appends nodes and returns their output.

    Parameters
    ----------
    prefix : str
        Starts every tensor name. A subgraph needs another prefix than the graph that contains it.
    """

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def _to_value(self, operand: Any) -> Value:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        return self.add_constant(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def add_constant(self, array: Array) -> Value:
        """Append a constant.

        Parameters
        ----------
        array : array
            It keeps its dtype, whereas a floating-point operand of ``add`` becomes float32.

        Returns
        -------
        Value
        """
        self.constants.append(numpy_helper.from_array(array, f"{self.prefix}constant{len(self.constants)}"))
        return self.constants[-1].name

    def add_node(self, operator: str, output_count: int, *inputs: Any, **attributes: Any) -> list[Value]:
        """Append an operator.

        Parameters
        ----------
        operator : str
            Its ONNX name, such as ``TopK``.
        output_count : int
        *inputs
            Each is a tensor name, an array-like constant, or "" for an omitted input.
        **attributes
            The operator's attributes, and its ``domain`` if it is not a standard one.

        Returns
        -------
        list of Value
        """
        outputs = [f"{self.prefix}{operator}{len(self.nodes)}_{index}" for index in range(output_count)]
        operands = [self._to_value(operand) for operand in inputs]
        self.nodes.append(helper.make_node(operator, operands, outputs, **attributes))
        return outputs

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Append an operator that has one output.

        Parameters
        ----------
        operator, *inputs, **attributes
            As in ``add_node``.

        Returns
        -------
        Value
        """
        return self.add_node(operator, 1, *inputs, **attributes)[0]

    def add_subgraph(self, graph: GraphProto, x: Value) -> Value:
        """Append the nodes and constants of another graph.

        Parameters
        ----------
        graph : GraphProto
            With one input and one output, and with another prefix.
        x : Value
            Becomes its input.

        Returns
        -------
        Value
            Its output.
        """
        self.nodes += [helper.make_node("Identity", [x], [graph.input[0].name]), *graph.node]
        self.constants += graph.initializer
        return graph.output[0].name

    def add_linear(self, x: Value, layer: Linear) -> Value:
        """Append a float32 linear layer.

        Parameters
        ----------
        x : Value
            float32, of shape (n_rows, n_inputs).
        layer : Linear
            With float weights of shape (n_inputs, n_outputs).

        Returns
        -------
        Value
            float32, of shape (n_rows, n_outputs).
        """
        return self.add("Add", self.add("MatMul", x, layer.weights), layer.bias)

    def add_dynamic_int8_linear(self, x: Value, layer: Linear) -> Value:
        """Append an int8 linear layer that measures the range of ``x`` in each call.

        Parameters
        ----------
        x, layer
            As in ``add_linear``.

        Returns
        -------
        Value
        """
        weights, scale = quantize_weights(layer.weights)
        return self.add("DynamicQuantizeMatMul", x, weights, scale, "", layer.bias, domain=RUNTIME_DOMAIN)

    def add_normal_int8_linear(self, x: Value, layer: Linear) -> Value:
        """Append an int8 linear layer with a fixed input scale.

        Parameters
        ----------
        x, layer
            As in ``add_linear``. ``x`` must be about standard normal: it is clipped at ``CLIP_DEVIATIONS``.

        Returns
        -------
        Value
        """
        step, zero = CLIP_DEVIATIONS / 127, np.uint8(128)
        weights, scale = quantize_weights(layer.weights)
        x = self.add("QuantizeLinear", x, step, zero)
        return self.add(
            "MatMulIntegerToFloat", x, weights, step, scale, zero, "", layer.bias, domain=RUNTIME_DOMAIN
        )

    def add_sparse_gelu_int8_linear(self, x: Value, layer: Linear) -> Value:
        """Append an int8 linear layer for GELU's output, with a scale per row and an exact zero.

        Where nearly all inputs are zero, they would all have the same rounding error, which would add up.

        Parameters
        ----------
        x, layer
            As in ``add_linear``.

        Returns
        -------
        Value
        """
        weights, scale = quantize_weights(layer.weights)
        zero = np.uint8(GELU_ZERO_POINT)
        steps = self.add("Div", self.add("ReduceMax", x, [1]), 255.0 - GELU_ZERO_POINT)
        steps = self.add("Max", steps, GELU_OFFSET / GELU_ZERO_POINT)
        flat_steps = self.add("Reshape", steps, [-1])
        zeros = self.add("Expand", zero, self.add("Shape", flat_steps))
        x = self.add("QuantizeLinear", x, flat_steps, zeros, axis=0)
        x = self.add("MatMulIntegerToFloat", x, weights, 1.0, scale, zero, domain=RUNTIME_DOMAIN)
        return self.add("Add", self.add("Mul", x, steps), layer.bias)

    def add_gelu_int8_linear(self, x: Value, layer: Linear) -> Value:
        """Append an int8 linear layer for GELU's output, with a scale per row: a few rows are far larger.

        This is the form for dense activations, as in DINOv2: it uses all 256 levels of each row's range.

        Parameters
        ----------
        x, layer
            As in ``add_linear``.

        Returns
        -------
        Value
        """
        weights, scale = quantize_weights(layer.weights)
        x = self.add("Add", x, GELU_OFFSET)
        steps = self.add("Div", self.add("ReduceMax", x, [1]), 255.0)
        x = self.add("QuantizeLinear", x, self.add("Reshape", steps, [-1]), axis=0)
        x = self.add("MatMulIntegerToFloat", x, weights, 1.0, scale, domain=RUNTIME_DOMAIN)
        bias = layer.bias - GELU_OFFSET * scale * weights.sum(axis=0)
        return self.add("Add", self.add("Mul", x, steps), bias)

    def build_graph(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[Value, ValueInfoProto]]
    ) -> GraphProto:
        """Build a graph from all nodes and constants.

        Parameters
        ----------
        inputs : sequence of ValueInfoProto
        outputs : sequence of (Value, ValueInfoProto)
            Each output tensor, with its public name, type and shape.

        Returns
        -------
        GraphProto
        """
        renames = [helper.make_node("Identity", [value], [info.name]) for value, info in outputs]
        output_infos = [info for _, info in outputs]
        return helper.make_graph(
            self.nodes + renames, f"{self.prefix}graph", inputs, output_infos, self.constants
        )

    def build_model(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[Value, ValueInfoProto]]
    ) -> ModelProto:
        """Build a model that imports the standard operators and ONNX Runtime's.

        Parameters
        ----------
        inputs, outputs
            As in ``build_graph``.

        Returns
        -------
        ModelProto
        """
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(self.build_graph(inputs, outputs), opset_imports=opsets, ir_version=11)
