"""Finds target rows by an image or by text, and suggests names for rows that fit no class."""

import threading
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from domainpath.errors import InputError
from domainpath.features.base import Feature
from domainpath.io.class_names import normalize_class_name
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array

MAX_RESULTS, MAX_NAMES = 120, 6
# Common nouns, separated by commas. The list was written by a model.
NOUNS_FILE = Path(__file__).with_name("nouns.txt")


class SearchIndex:
    """Cosine search over the rows of ``X``. ``feature`` is None for a feature file."""

    def __init__(self, X: Array, feature: Feature | None) -> None:
        self._unit_rows, self._feature, self._encoder_lock = normalize_rows(X), feature, threading.Lock()

    def _embed_texts(self, texts: Sequence[str]) -> Array:
        if not self._feature:
            raise InputError("A feature file has no text encoder, so it cannot be searched by text.")
        with self._encoder_lock:
            return self._feature.embed_texts(texts)

    def _find_nearest(self, query: Array) -> Array:
        return np.argsort(-(self._unit_rows @ query), kind="stable")[:MAX_RESULTS]

    def find_similar_rows(self, index: int) -> Array:
        """Find the rows with the highest cosine similarity to one row.

        Parameters
        ----------
        index : int
            Into ``X``.

        Returns
        -------
        integer array
            Up to ``MAX_RESULTS`` indices into ``X``, nearest first. The row itself is not excluded.
        """
        return self._find_nearest(self._unit_rows[index])

    def find_rows_by_text(self, text: str) -> Array:
        """Find the rows with the highest cosine similarity to the embedding of a text.

        Parameters
        ----------
        text : str
            No prompt template is applied to it.

        Returns
        -------
        integer array
            Up to ``MAX_RESULTS`` indices into ``X``, nearest first.

        Raises
        ------
        InputError
            If there is no text encoder.
        """
        return self._find_nearest(self._embed_texts([text])[0])

    @cached_property
    def _vocabulary(self) -> tuple[list[str], Array]:
        nouns = [noun.strip() for noun in NOUNS_FILE.read_text(encoding="utf-8").split(",")]
        return nouns, self._embed_texts([f"a photo of a {noun}." for noun in nouns])

    def suggest_names(self, indices: Array, classes: Collection[str]) -> list[str]:
        """Find the nouns of ``NOUNS_FILE`` that are nearest to the mean of some rows.

        Parameters
        ----------
        indices : integer array
            Into ``X``.
        classes : collection of str
            Names to exclude, compared by ``normalize_class_name``.

        Returns
        -------
        list of str
            Up to ``MAX_NAMES``, nearest first.
        """
        nouns, embeddings = self._vocabulary
        order = np.argsort(-(embeddings @ self._unit_rows[indices].sum(axis=0)))
        taken = set(map(normalize_class_name, classes))
        return [nouns[index] for index in order if normalize_class_name(nouns[index]) not in taken][
            :MAX_NAMES
        ]
