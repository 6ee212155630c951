"""A short vector that numba keeps in SIMD registers.

LLVM's optimizer neither vectorizes an argmax nor holds a running sum in registers across an outer
loop, and OMP consists mostly of these. The vectors are LLVM's portable ones: it splits them into
whatever the processor has. numba's cache does not see edits here; after one, delete ``__pycache__``.
"""

from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import models, register_model

WIDTH = 32
# Callers leave out each function's first parameter, numba's typing context, which mypy cannot follow.
intrinsic: Any = extending.intrinsic


class SimdVector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


@register_model(SimdVector)
class SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: SimdVector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


def _get_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value_type = signature.args[0]
    array = context.make_array(value_type)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, value_type, array, args[1:3])
    return builder.bitcast(first, context.get_value_type(SimdVector(value_type.dtype)).as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
    vector = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, mask)


def _call_intrinsic(builder: Any, name: str, result: Any, *args: Any, fastmath: tuple[str, ...] = ()) -> Any:
    suffix = f"v{WIDTH}{args[0].type.element.intrinsic_name}"
    value_type = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, value_type, f"llvm.{name}.{suffix}")
    return builder.call(function, args, fastmath=fastmath)


@intrinsic
def load_vector(_: Any, array: Any, row: Any, start: Any) -> Any:
    """Load ``array[row, start : start + WIDTH]``.

    Parameters
    ----------
    array : C-ordered float matrix
    row, start : int
        Their bounds are not checked.

    Returns
    -------
    SimdVector
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_get_address(context, builder, signature, args), align=4)

    return SimdVector(array.dtype)(array, types.intp, types.intp), emit


@intrinsic
def store_vector(_: Any, array: Any, row: Any, start: Any, vector: Any) -> Any:
    """Store ``vector`` in ``array[row, start : start + WIDTH]``.

    Parameters
    ----------
    array : C-ordered float matrix
    row, start : int
        Their bounds are not checked.
    vector : SimdVector
        Of the dtype of ``array``.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _get_address(context, builder, signature, args), align=4)

    return types.none(array, types.intp, types.intp, SimdVector(array.dtype)), emit


@intrinsic
def make_zero_vector(_: Any, array: Any) -> Any:
    """Create a vector of zeros.

    Parameters
    ----------
    array : float array
        Only its dtype is used.

    Returns
    -------
    SimdVector
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return SimdVector(array.dtype)(array), emit


@intrinsic
def subtract_product(_: Any, vector: Any, factor: Any, other: Any) -> Any:
    """Compute ``vector - factor * other``, fused where the processor can.

    Parameters
    ----------
    vector, other : SimdVector
    factor : float

    Returns
    -------
    SimdVector
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_intrinsic(
            builder, "fmuladd", args[0].type, builder.fneg(_broadcast(builder, args[1])), args[2], args[0]
        )

    return vector(vector, vector.dtype, vector), emit


@intrinsic
def update_maxima(_: Any, maxima: Any, starts: Any, vector: Any, start: Any) -> Any:
    """Update the running maximum of each lane, and where it was found.

    Parameters
    ----------
    maxima, starts : SimdVector
        Each lane's largest magnitude so far, and the ``start`` of the vector that had it.
    vector : SimdVector
    start : int
        The index of the first element of ``vector``.

    Returns
    -------
    maxima, starts : SimdVector
        With ``abs(vector)`` and ``start`` in the lanes where that exceeds the maximum.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        magnitudes = _call_intrinsic(builder, "fabs", args[2].type, args[2])
        above = builder.fcmp_ordered(">", magnitudes, args[0])
        updated = (
            builder.select(above, magnitudes, args[0]),
            builder.select(above, _broadcast(builder, args[3]), args[1]),
        )
        return context.make_tuple(builder, signature.return_type, updated)

    return types.UniTuple(vector, 2)(vector, vector, vector, vector.dtype), emit


@intrinsic
def find_argmax(_: Any, maxima: Any, starts: Any) -> Any:
    """Find the index of the largest magnitude that ``update_maxima`` has seen.

    Parameters
    ----------
    maxima, starts : SimdVector
        Without NaN.

    Returns
    -------
    int
        The smallest ``starts[lane] + lane`` among the lanes that hold the largest maximum.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = args[0].type
        highest = _call_intrinsic(
            builder, "vector.reduce.fmax", vector_type.element, args[0], fastmath=("nnan",)
        )
        is_highest = builder.fcmp_ordered("==", args[0], _broadcast(builder, highest))
        indices = builder.fadd(args[1], vector_type([float(lane) for lane in range(WIDTH)]))
        indices = builder.select(is_highest, indices, vector_type(2.0**60))
        first_index = _call_intrinsic(
            builder, "vector.reduce.fmin", vector_type.element, indices, fastmath=("nnan",)
        )
        return builder.fptosi(first_index, context.get_value_type(types.intp))

    return types.intp(maxima, maxima), emit
