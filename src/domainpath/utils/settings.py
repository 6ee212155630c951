"""Checks the settings of a method or a feature against the annotations of its dataclass."""

import dataclasses
import difflib
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from domainpath.errors import InputError

# How --config delivers an empty value.
NULLS = ("null", "None")


def make_unknown_name_error(category: str, name: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that is not among the known ones.

    Parameters
    ----------
    category : str
        The noun for the message, such as "method" or "setting".
    name : object
    known : iterable of str

    Returns
    -------
    InputError
        It suggests the closest match or, without one, lists ``known``.
    """
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    return InputError(f"unknown {category} '{name}'; {hint}")


def parse_component(
    spec: str | Mapping[str, Any], category: str, registry: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """Split the specification of a method or a feature into its kind and its settings.

    Parameters
    ----------
    spec : str or mapping
        A name, or ``{"kind": name, **settings}``.
    category : str
        "method" or "feature", for the message.
    registry : collection of str
        The valid names.

    Returns
    -------
    kind : str
    settings : dict
        A new dict, whose values are not validated yet.

    Raises
    ------
    InputError
        If the name is missing, or is not in ``registry``.
    """
    settings: dict[str, Any] = {"kind": spec} if isinstance(spec, str) else dict(spec)
    kind = settings.pop("kind", "")
    if not isinstance(kind, str) or kind not in registry:
        raise make_unknown_name_error(category, kind, registry)
    return kind, settings


def list_parameter_names(cls: type) -> list[str]:
    """Return the names of a dataclass's constructor parameters."""
    return [field.name for field in dataclasses.fields(cls) if field.init]


@cache
def _get_parameter_types(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {name: hints[name] for name in list_parameter_names(cls)}


def build_validated[T](cls: type[T], settings: Mapping[str, Any]) -> T:
    """Construct a method or a feature from settings that are validated against its annotations.

    Parameters
    ----------
    cls : type
        A dataclass with a method ``check_settings``, which validates combinations of settings.
    settings : mapping
        As ``--config`` needs, strings become numbers, and those in ``NULLS`` become None.

    Returns
    -------
    instance of ``cls``

    Raises
    ------
    InputError
        For an unknown setting or an invalid value.
    """
    hints, values = _get_parameter_types(cls), {}  # type: ignore[arg-type]
    for key, value in settings.items():
        if key not in hints:
            raise make_unknown_name_error("setting", key, hints)
        value = None if isinstance(value, str) and value in NULLS else value
        try:
            values[key] = TypeAdapter(hints[key], config={"allow_inf_nan": False}).validate_python(value)
        except ValidationError as error:
            raise InputError(f"{key}: {error.errors()[0]['msg']}, not {value!r}") from None
    instance = cls(**values)
    instance.check_settings()  # type: ignore[attr-defined]
    return instance
