"""Symbolic tensors, so that the exported ONNX graph can be written as array expressions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import helper

from domainpath.features.graph import Graph, Value


def _get_onnx_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor of an ONNX graph. Each operation appends a node to ``graph``.

    The constant operand of an arithmetic operator is converted to ``dtype``.
    """

    graph: Graph
    name: Value
    dtype: Any = np.float32

    __array_ufunc__ = None  # makes ``array + tensor`` call ``__radd__``

    def to_tensor(self, operand: Any) -> Tensor:
        """Convert an operand to a tensor.

        Parameters
        ----------
        operand : Tensor or array-like
            A tensor is returned unchanged. A constant gets the graph and the dtype of this tensor.

        Returns
        -------
        Tensor
        """
        if isinstance(operand, Tensor):
            return operand
        return Tensor(self.graph, self.graph.add_constant(np.asarray(operand, self.dtype)), self.dtype)

    def apply(self, operator: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """Append an ONNX operator whose first input is this tensor.

        Parameters
        ----------
        operator, *inputs, **attributes
            As in ``Graph.add_node``. An input may also be a ``Tensor``.
        dtype : dtype, optional
            That of the operator's result, if it differs from this tensor's. Nothing is cast.

        Returns
        -------
        Tensor
        """
        names = [each.name if isinstance(each, Tensor) else each for each in inputs]
        return Tensor(
            self.graph, self.graph.add(operator, self.name, *names, **attributes), dtype or self.dtype
        )

    def __add__(self, other: Any) -> Tensor:
        return self.apply("Add", self.to_tensor(other))

    def __sub__(self, other: Any) -> Tensor:
        return self.apply("Sub", self.to_tensor(other))

    def __rsub__(self, other: Any) -> Tensor:
        return self.to_tensor(other) - self

    def __mul__(self, other: Any) -> Tensor:
        return self.apply("Mul", self.to_tensor(other))

    def __truediv__(self, other: Any) -> Tensor:
        return self.apply("Div", self.to_tensor(other))

    def __pow__(self, exponent: float) -> Tensor:
        return self.apply("Pow", self.to_tensor(exponent))

    def __matmul__(self, other: Any) -> Tensor:
        return self.apply("MatMul", self.to_tensor(other))

    def __gt__(self, other: Any) -> Tensor:
        return self.apply("Greater", self.to_tensor(other), dtype=np.bool)

    def __le__(self, other: Any) -> Tensor:
        return self.apply("LessOrEqual", self.to_tensor(other), dtype=np.bool)

    def __ge__(self, other: Any) -> Tensor:
        return self.apply("GreaterOrEqual", self.to_tensor(other), dtype=np.bool)

    def __and__(self, other: Any) -> Tensor:
        return self.apply("And", self.to_tensor(other))

    def __abs__(self) -> Tensor:
        return self.apply("Abs")

    __radd__, __rmul__ = __add__, __mul__

    def astype(self, dtype: Any) -> Tensor:
        """Cast the tensor.

        Parameters
        ----------
        dtype : dtype
            For an integer type, floats are truncated towards zero.

        Returns
        -------
        Tensor
        """
        return self.apply("Cast", to=_get_onnx_type(dtype), dtype=dtype)

    def reshape(self, *shape: int) -> Tensor:
        """Reshape the tensor.

        Parameters
        ----------
        *shape : int
            0 keeps the size of an axis, and -1 infers it.

        Returns
        -------
        Tensor
        """
        return self.apply("Reshape", list(shape))

    def slice(self, start: int, stop: int | None, axis: int = -1) -> Tensor:
        """Select a range of one axis.

        Parameters
        ----------
        start : int
        stop : int or None
            As in a Python slice: a negative bound counts from the end, and None is the end.
        axis : int

        Returns
        -------
        Tensor
        """
        return self.apply("Slice", [start], [np.iinfo(np.int64).max if stop is None else stop], [axis])

    def maximum(self, other: Any) -> Tensor:
        """Compute the element-wise maximum.

        Parameters
        ----------
        other : Tensor or array-like
            It is broadcast.

        Returns
        -------
        Tensor
        """
        return self.apply("Max", self.to_tensor(other))

    def minimum(self, other: Any) -> Tensor:
        """Compute the element-wise minimum.

        Parameters
        ----------
        other : Tensor or array-like
            It is broadcast.

        Returns
        -------
        Tensor
        """
        return self.apply("Min", self.to_tensor(other))

    def clip(self, low: Any, high: Any) -> Tensor:
        """Limit the values to an interval.

        Parameters
        ----------
        low, high : Tensor or array-like
            They are broadcast.

        Returns
        -------
        Tensor
        """
        return self.maximum(low).minimum(high)

    def split(self, sizes: list[int]) -> list[Tensor]:
        """Split the last axis.

        Parameters
        ----------
        sizes : list of int
            The parts' lengths, which must sum to that of the axis.

        Returns
        -------
        list of Tensor
        """
        return [
            replace(self, name=n) for n in self.graph.add_node("Split", len(sizes), self.name, sizes, axis=-1)
        ]

    def append_column(self, value: Any) -> Tensor:
        """Append a constant column to a matrix.

        Parameters
        ----------
        value : scalar

        Returns
        -------
        Tensor of shape (n_rows, n_columns + 1)
        """
        return self.apply("Pad", [0, 0, 0, 1], self.to_tensor(value))

    def reduce(self, operation: str, *axes: int) -> Tensor:
        """Append a reduction.

        Parameters
        ----------
        operation : str
            The ONNX operator's name without ``Reduce``, such as "Sum".
        *axes : int
            They keep a size of 1. Without any, the result is a scalar.

        Returns
        -------
        Tensor
        """
        return self.apply(f"Reduce{operation}", *([list(axes)] if axes else []), keepdims=int(bool(axes)))

    def where(self, condition: Tensor, other: Any) -> Tensor:
        """Keep the values where a condition holds, and replace the others.

        Parameters
        ----------
        condition : Tensor
            Boolean.
        other : Tensor or array-like
            The replacement. All three are broadcast.

        Returns
        -------
        Tensor
        """
        return replace(
            self, name=self.graph.add("Where", condition.name, self.name, self.to_tensor(other).name)
        )

    def branch(self, condition: Tensor, *functions: Callable[[Tensor], Tensor]) -> Tensor:
        """Append an ``If`` node, which computes only one of two functions of this tensor.

        Parameters
        ----------
        condition : Tensor
            One boolean.
        *functions : callable
            The function for true, then that for false. Each gets this tensor in a subgraph, and both return
            one dtype.

        Returns
        -------
        Tensor
        """
        branches = {}
        for key, function in zip(("then_branch", "else_branch"), functions, strict=True):
            graph = Graph(f"{self.graph.prefix}{key}{len(self.graph.nodes)}/")
            result = function(replace(self, graph=graph))
            output = helper.make_tensor_value_info(
                f"{graph.prefix}output", _get_onnx_type(result.dtype), None
            )
            branches[key] = graph.build_graph([], [(result.name, output)])
        return Tensor(self.graph, self.graph.add("If", condition.name, **branches), result.dtype)

    def look_up(self, table: Any) -> Tensor:
        """Gather the rows of a constant at the indices that this tensor holds.

        Parameters
        ----------
        table : array-like of shape (n_entries, ...)

        Returns
        -------
        Tensor
            ``table[indices]``, in float32.
        """
        return Tensor(self.graph, self.graph.add("Gather", np.asarray(table, np.float32), self.name))

    def find_largest(self, count: int) -> tuple[Tensor, Tensor]:
        """Find the largest values along the last axis.

        Parameters
        ----------
        count : int
            At most the length of that axis.

        Returns
        -------
        values, indices : Tensor
            In descending order of value.
        """
        values, indices = self.graph.add_node("TopK", 2, self.name, [count])
        return Tensor(self.graph, values, self.dtype), Tensor(self.graph, indices, np.int64)

    def normalize_rows(self) -> Tensor:
        """Scale the last axis to unit length. Rows of zeros are unchanged."""
        return self / self.reduce("L2", -1).maximum(np.finfo(np.float32).tiny)


def concatenate(tensors: list[Tensor], axis: int = -1) -> Tensor:
    """Join tensors.

    Parameters
    ----------
    tensors : list of Tensor
        Of one dtype, and of equal shapes except along ``axis``.
    axis : int

    Returns
    -------
    Tensor
    """
    return tensors[0].apply("Concat", *tensors[1:], axis=axis)
