"""Types shared by the whole package. pydantic checks the bounds wherever settings come in."""

from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le
from numpy.typing import NDArray

Array = NDArray[Any]
Record = dict[str, Array]
# Fitted state by stage name: each is a ``TypedDict`` of arrays, which may be nested.
Records = dict[str, Any]
Side = Literal["source", "target"]
SIDES: tuple[Side, Side] = ("source", "target")
Normalize = Literal["by_width", "zscore", "source_zscore", "unit", "none"]
Unknowns = Literal["none", "some", "decide"]

Count = Annotated[int, Gt(0)]
Seed = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Gt(0), Le(1)]
