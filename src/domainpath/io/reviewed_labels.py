"""Interprets the names that a person typed into a reviewed table or the review app."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from domainpath.io.class_names import NO_LABEL, normalize_class_name

NONE = "(none of these)"
# Compared after normalize_class_name. The other names in NO_LABEL mean that there is no decision.
NONE_ALIASES = ("(noneofthese)", "noneofthese", "noneoftheabove", "none", "unknown", "-")


def _normalize_cell(text: str) -> str | float:
    """Return a key that is equal for two texts if a spreadsheet or a typist may turn one into the other."""
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", text, re.IGNORECASE):
        return float(text.replace(",", "."))
    return normalize_class_name(text)


class NameResolver:
    """Restores the known spelling of a name: "007" for "7", or "mug" for "Mug", if only one matches."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names) - {""}

    @cached_property
    def _names_by_key(self) -> dict[str | float, list[str]]:
        names_by_key = defaultdict(list)
        for name in self.names:
            names_by_key[_normalize_cell(name)].append(name)
        return names_by_key

    def resolve_name(self, name: str) -> str:
        """Restore the known spelling of a name.

        Parameters
        ----------
        name : str
            Numbers are compared by value, and other names by ``normalize_class_name``.

        Returns
        -------
        str
            ``name`` itself unless exactly one of ``names`` matches.
        """
        matches = [name] if name in self.names else self._names_by_key.get(_normalize_cell(name), [])
        return matches[0] if len(matches) == 1 else name

    def resolve_label(self, label: str) -> str:
        """Interpret a label as a person typed it.

        Parameters
        ----------
        label : str
            A known name is never read as a placeholder, even if it is "unknown".

        Returns
        -------
        str
            A known or new class name; ``NONE`` for one of ``NONE_ALIASES``; or "" for no decision.
        """
        label = self.resolve_name(label.strip())
        if label in self.names:
            return label
        key = normalize_class_name(label)
        return NONE if key in NONE_ALIASES else "" if key in (*NO_LABEL, "unsure") else label


def _list_deletions(name: str) -> set[tuple[str, str]]:
    """Return ``name`` less at most one character, each with its digits: sku_17 is no typo of sku_18."""
    name, digits = normalize_class_name(name), re.sub(r"\D", "", name)
    return {(name[:index] + name[index + 1 :], digits) for index in range(len(name) + 1)}


def find_misspelt_names(names: Iterable[str], classes: set[str]) -> set[str]:
    """Find the names that are probably typos of a class.

    Parameters
    ----------
    names : iterable of str
    classes : set of str

    Returns
    -------
    set of str
        The names that are not classes, but have the same digits as one and equal it after at most one
        character is deleted from each. That covers one edit or transposition.
    """
    if not (new_names := set(names) - classes - {"", NONE}):
        return set()
    deletions = {deletion for name in classes if len(name) > 1 for deletion in _list_deletions(name)}
    return {name for name in new_names if not deletions.isdisjoint(_list_deletions(name))}


def hash_class_list(classes: set[str]) -> str:
    """Compute a short identifier of a set of classes.

    Parameters
    ----------
    classes : set of str

    Returns
    -------
    str
        "list " and 8 hexadecimal digits; with the prefix, a spreadsheet does not read it as a number.
    """
    return "list " + hashlib.sha256("\n".join(sorted(classes)).encode(errors="replace")).hexdigest()[:8]
