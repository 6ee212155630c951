"""The config keys of a domain. docs/data.md documents each key."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Le

from domainpath.errors import InputError

MAX_FPS = 1000
VIEW_KEYS = ("align", "blur", "pixel_range", "page", "apply_icc")
BOX_KEYS = ("boxes", "box_columns", "box_format", "min_box_confidence")
TABLE_KEYS = (
    *("where", "path_column", "variable", "label_variable"),
    *("other_columns", "keep_columns", "samples_in", "histogram"),
)

# Maps a column name to its cells.
Table = dict[str, list[str]]
# Maps a column name to the values that select a row.
Where = dict[str, list[str] | str]
# Maps names of ``Domain`` fields to their values.
Keys = dict[str, Any]
KernelSize = Annotated[float, Gt(0), Le(500)]
# The pixel values of black and white in images of more than 8 bits, by data type.
Ranges = dict[Literal["integer", "float"], tuple[float, float]]


class AmbiguousInputError(InputError):
    """The files have several interpretations, or none. Setting one of the domain's ``keys`` resolves it."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class Strict:
    """Makes pydantic reject unknown keys in a dataclass, without importing pydantic."""

    __pydantic_config__: ClassVar[Any] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }


@dataclass(kw_only=True)
class Blur(Strict):
    """A Gaussian blur of ``sigma`` pixels, or a motion blur of ``length`` pixels at ``angle`` degrees."""

    sigma: KernelSize | None = None
    length: KernelSize | None = None
    angle: float = 0.0

    def __post_init__(self) -> None:
        if (self.sigma is None) == (self.length is None):
            raise InputError("give either sigma (Gaussian blur) or length (motion blur)")


@dataclass(kw_only=True)
class Align(Strict):
    """A face crop of ``size`` pixels. The eyes' distance and height are fractions of ``size``."""

    size: Annotated[int, Ge(4), Le(4096)] = 64
    eye_distance: Annotated[float, Gt(0), Le(1)] = 0.5
    eye_height: Annotated[float, Gt(0), Le(1)] = 0.3


@dataclass(kw_only=True)
class Domain(Strict):
    """Where a domain's samples are and how they are read. ``detection.loading`` infers unset keys."""

    path: str = ""  # empty for a source of class names alone
    benchmark: str | None = None
    optional: bool = False
    where: Where = field(default_factory=dict)
    # Labels
    labelled: bool = True
    exact_labels: bool = False
    label_variable: str | list[str] | None = None
    label_file: str | list[str] | None = None
    no_label: list[str] = field(default_factory=list)
    reviewed: str | None = None
    classes: str | list[str] | dict[str, str | None] | None = None
    # Tables
    header: bool | None = None
    path_column: str | None = None
    root: str | None = None
    join_file: str | None = None
    join_on: str | list[str] | None = None
    # Images
    class_level: int | None = None
    pattern: str | None = None
    pixel_range: Ranges | Literal["each"] = field(default_factory=dict)
    page: Annotated[int, Ge(1)] | None = None
    apply_icc: bool = True
    align: Align | None = None
    blur: Blur | None = None
    # Video and boxes
    fps: Annotated[float, Gt(0), Le(MAX_FPS)] = 1.0
    boxes: bool | None = None
    box_columns: list[str] = field(default_factory=list)
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = None
    min_box_confidence: Annotated[float, Ge(0), Le(1)] = 0.2
    # Feature files
    variable: str | None = None
    other_columns: list[str] = field(default_factory=list)
    keep_columns: list[str] = field(default_factory=list)
    samples_in: Literal["rows", "columns"] | None = None
    histogram: bool = False

    def __post_init__(self) -> None:
        if self.class_level == 0:
            raise InputError("class_level counts from 1, or back from -1; for none, set labelled: false")
        if self.pixel_range != "each" and any(black >= white for black, white in self.pixel_range.values()):
            raise InputError("pixel_range gives black and then white, which must be larger")

    def get_view_settings(self) -> Keys:
        """Return the keys that affect the pixels which a feature receives from a file."""
        values = asdict(self)
        return {key: values[key] for key in VIEW_KEYS}

    def get_reading_settings(self) -> Keys:
        """Return the keys that a saved model stores, to read new samples as the target's were read."""
        values = asdict(self)
        return {key: values[key] for key in (*TABLE_KEYS, "fps", *BOX_KEYS, *VIEW_KEYS)}

    @classmethod
    def for_new_samples(cls, settings: Keys) -> Domain:
        """Build the domain with which a saved model reads new samples.

        Parameters
        ----------
        settings : dict
            From ``get_reading_settings``. An older model's may lack ``pixel_range``, ``page`` and
            ``apply_icc``.

        Returns
        -------
        Domain
            Unlabelled, and without a path.
        """
        blur, align = settings["blur"], settings["align"]
        views: Keys = {"blur": blur and Blur(**blur), "align": align and Align(**align)}
        # Models that were stored without these keys read their images this way.
        stored_defaults: Keys = {"pixel_range": "each", "page": 1, "apply_icc": False}
        return cls(labelled=False, **stored_defaults | settings | views)
