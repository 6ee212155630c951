"""A fitted model, which labels new images or rows of features."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from domainpath.detection.loading import read_features
from domainpath.detection.prediction_inputs import gather_images
from domainpath.diagnostics.drift import MAX_BATCH_ROWS, Drift, check_drift
from domainpath.errors import InputError
from domainpath.features.base import Feature, get_descriptor_sets
from domainpath.features.extract import extract_items
from domainpath.io.blank_frames import BLANK
from domainpath.io.columns import order_columns
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import MAX_FPS
from domainpath.io.file_hashes import hash_file
from domainpath.io.images import resolve_pixel_range
from domainpath.methods.assessment import assess_rows
from domainpath.predictions import Prediction, build_predictions
from domainpath.serialization.model_file import ModelState, read_model_file, write_model_file
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.types import Array

IMAGE_BATCH_SIZE = 512


class Batch(NamedTuple):
    """Some samples. ``X`` has a row for each one without a problem; the rest is as in ``Prediction``."""

    paths: list[str]
    problems: list[str]
    X: Array
    given: list[str | None]


def count_usable_cores() -> int:
    return os.process_cpu_count() or 1


def hash_feature_rows(paths: Sequence[str], X: Array) -> list[str]:
    """Compute the key of each row of features in ``Model.given``: a hash of its name and float32 values.

    Parameters
    ----------
    paths : sequence of str
        The rows' names. A numeric one is not hashed: it may be a row number, which sorting the file changes.
    X : array of shape (len(paths), n_features)

    Returns
    -------
    list of str
        32 hexadecimal digits each.
    """
    names = (b"" if path.isdecimal() else path.encode(errors="replace") for path in paths)
    rows = zip(names, X, strict=True)
    return [hashlib.sha256(row.astype("<f4").tobytes() + name).hexdigest()[:32] for name, row in rows]


def encode_items(
    feature: Feature, items: list[Array], feature_state: dict[str, Array], as_sets: bool
) -> Array:
    """Convert extracted items to a method's input.

    Parameters
    ----------
    feature : Feature
    items : list of array
        From ``extract_items``, without the samples that have a problem.
    feature_state : dict of str to array
        The fitted state of a trainable feature, such as a codebook; empty for other features.
    as_sets : bool
        Return each item's set of descriptors instead of a row.

    Returns
    -------
    array of shape (len(items), n_features)
        With ``as_sets`` or without items, an object array of shape (len(items),).
    """
    return get_descriptor_sets(items) if as_sets or not items else feature.encode_items(items, feature_state)


class DriftSampler:
    """Keeps a uniform sample of the rows of any number of batches, and counts their blank frames."""

    def __init__(self) -> None:
        self.rows: Array = np.empty((0, 0))
        self.row_count = self.blank_count = 0
        self._priorities, self._rng = np.empty(0), np.random.default_rng(0)

    def add_batch(self, batch: Batch) -> None:
        """Add a batch to the sample, which keeps at most ``MAX_BATCH_ROWS`` rows.

        Parameters
        ----------
        batch : Batch
            From ``Model.read_batches``.
        """
        self.blank_count += batch.problems.count(BLANK)
        if not len(batch.X):
            return
        rows = np.concatenate([self.rows, batch.X]) if self.row_count else batch.X
        priorities = np.append(self._priorities, self._rng.random(len(batch.X)))
        kept = np.sort(np.argsort(priorities)[:MAX_BATCH_ROWS])
        self.rows, self._priorities = rows[kept], priorities[kept]
        self.row_count += len(batch.X)

    def check_drift(self, model: Model) -> Drift:
        """Test the sample, with the blank frames scaled to the same sampling rate.

        Parameters
        ----------
        model : Model
            Supplies the reference sample of its target.

        Returns
        -------
        Drift
        """
        rate = len(self.rows) / self.row_count if self.row_count else 1
        reference = model.method.trust_.get("reference")
        return check_drift(reference, self.rows, n_blank=round(rate * self.blank_count))


@dataclass(repr=False)
class Model(ModelState):
    """A fitted method, with the feature and the reading settings of its target. See ``ModelState``."""

    def __repr__(self) -> str:
        return f"Model({self.method!r}, {len(self.classes)} classes, feature={self.feature!r})"

    def save(self, path: str | Path) -> None:
        """Write the model file that ``load_model`` and ``domainpath predict`` open.

        Parameters
        ----------
        path : str or Path
            An existing file is replaced atomically.
        """
        write_model_file(path, self)

    def label(
        self, samples: Any, min_confidence: float | None = None, threads: int | None = None
    ) -> list[Prediction]:
        """Label new samples, and refuse those that fit no class.

        Parameters
        ----------
        samples : object
            A directory, a manifest, a video or an image; or a list of them. An image is a path, encoded
            bytes, a binary file object, a PIL image or an array. A model that was trained on feature files
            takes such files, or rows of features. A sample without a path is named by its number, from 1.
        min_confidence : float, optional
            Samples with a lower confidence get no label. By default the model's own setting.
        threads : int, optional
            Threads for feature extraction; by default one per core.

        Returns
        -------
        list of Prediction
        """
        batches = self.read_batches(samples, threads)
        return [row for batch in batches for row in self.label_batch(batch, min_confidence)]

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row, however low its confidence.

        Parameters
        ----------
        X : array-like of shape (n_rows, width)
            Features, with their columns in the model's order.

        Returns
        -------
        array of str, of shape (n_rows,)
            People's labels are not applied.

        Raises
        ------
        InputError
            If ``X`` has another shape, or a value that is not a finite number.
        """
        return self.classes[self.method.compute_probabilities(self._validate_rows(X)).argmax(axis=1)]

    def predict_proba(self, samples: Any, threads: int | None = None) -> Array:
        """Return each class's probability, given that the sample is of a known class.

        Parameters
        ----------
        samples, threads
            As in ``label``. Rows of features are accepted too.

        Returns
        -------
        ndarray of shape (n_samples, len(classes))
            NaN for a blank or unreadable sample. People's labels are not applied.
        """
        blocks = map(self.compute_batch_probabilities, self._read_samples_or_rows(samples, threads))
        return np.concatenate([np.empty((0, len(self.classes))), *blocks])

    def drift(self, samples: Any, threads: int | None = None) -> Drift:
        """Test whether samples differ from the target that the model was fitted to.

        Parameters
        ----------
        samples, threads
            As in ``predict_proba``.

        Returns
        -------
        Drift
            Of a uniform sample of at most ``MAX_BATCH_ROWS`` rows.
        """
        sampler = DriftSampler()
        for batch in self._read_samples_or_rows(samples, threads):
            sampler.add_batch(batch)
        return sampler.check_drift(self)

    def label_batch(self, batch: Batch, min_confidence: float | None = None) -> list[Prediction]:
        """Label one batch, as ``label`` does.

        Parameters
        ----------
        batch : Batch
            From ``read_batches``.
        min_confidence : float, optional
            As in ``label``.

        Returns
        -------
        list of Prediction
            One for each of ``batch.paths``.
        """
        names = dict(zip(self.method.get_class_codes().tolist(), self.classes.tolist(), strict=True))
        threshold = self.min_confidence if min_confidence is None else min_confidence
        assessment = assess_rows(self.method, batch.X)
        return build_predictions(batch.paths, batch.problems, assessment, names, threshold, batch.given)

    def compute_batch_probabilities(self, batch: Batch) -> Array:
        """Compute the class probabilities of one batch, as ``predict_proba`` does.

        Parameters
        ----------
        batch : Batch
            From ``read_batches``.

        Returns
        -------
        array of shape (len(batch.paths), len(classes))
            NaN for a blank or unreadable sample.
        """
        probabilities = np.full((len(batch.paths), len(self.classes)), np.nan)
        probabilities[[not problem for problem in batch.problems]] = self.method.compute_probabilities(
            batch.X
        )
        return probabilities

    def read_batches(self, samples: Any, threads: int | None = None) -> Iterable[Batch]:
        """Compute the features of images, or read those of feature files.

        Parameters
        ----------
        samples, threads
            As in ``label``.

        Returns
        -------
        iterable of Batch
            To be iterated once, in the order of ``samples``. A batch has up to ``IMAGE_BATCH_SIZE`` images,
            or one whole feature file.
        """
        if self.feature:
            return self._read_images(self.feature, samples, threads or count_usable_cores())
        paths = list(samples) if isinstance(samples, list | tuple) else [samples]
        if all(isinstance(path, str | Path) for path in paths):
            return (self._read_feature_file(Path(path), qualify_names=len(paths) > 1) for path in paths)
        return [self._read_rows(samples)]

    def _read_samples_or_rows(self, samples: Any, threads: int | None) -> Iterable[Batch]:
        is_matrix = isinstance(samples, np.ndarray) and samples.dtype.kind == "f"
        if is_matrix and samples.shape[1:] == (self.width,):
            return [self._read_rows(samples)]
        return self.read_batches(samples, threads)

    def _validate_rows(self, X: Any) -> Array:
        try:
            X = np.asarray(X, np.float64)
        except TypeError, ValueError:
            raise InputError(
                f"The model takes rows of {self.width} numbers, not {type(X).__name__}."
            ) from None
        if X.ndim != 2 or X.shape[1] != self.width or not np.isfinite(X).all():
            raise InputError(
                f"The model takes rows of {self.width} finite numbers; these have the shape {X.shape}."
            )
        return X

    def _make_row_batch(self, names: list[str], X: Array) -> Batch:
        keys = hash_feature_rows(names, X) if self.given else [""] * len(X)
        return Batch(names, [""] * len(X), X, list(map(self.given.get, keys)))

    def _read_rows(self, rows: Any) -> Batch:
        if hasattr(rows, "columns"):
            names = [normalize_column_name(str(name)) for name in rows.columns]
            rows = order_columns(np.asarray(rows), names, self.columns, "The table")
        X = self._validate_rows(np.atleast_2d(rows))
        return self._make_row_batch([str(index + 1) for index in range(len(X))], X)

    def _read_feature_file(self, path: Path, qualify_names: bool) -> Batch:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        file = read_features(path, self.domain, self.width, self.columns)
        X = order_columns(file.X, file.columns, self.columns, str(path))
        if X.shape[1] != self.width:
            raise InputError(f"{path} has {X.shape[1]} features, and the model takes {self.width}.")
        batch = self._make_row_batch(file.table["path"], X)
        return batch._replace(paths=[str(path / name) for name in batch.paths]) if qualify_names else batch

    def _read_images(self, feature: Feature, samples: Any, threads: int) -> Iterator[Batch]:
        names, images, eyes = gather_images(samples, self.domain)
        items = extract_items(feature, images, threads, resolve_pixel_range(self.domain, images), eyes)
        as_sets = "descriptor_sets" in self.method.needs
        for block in iter_blocks(len(names), IMAGE_BATCH_SIZE):
            results = list(islice(items, len(names[block])))
            problems = [item if isinstance(item, str) else "" for item in results]
            readable = [item for item in results if not isinstance(item, str)]
            given = list(map(self._get_given_label, images[block], problems, strict=True))
            yield Batch(
                names[block], problems, encode_items(feature, readable, self.feature_state, as_sets), given
            )

    def _get_given_label(self, image: Any, problem: str) -> str | None:
        """An unreadable file's hash identifies no image: all empty files would share it."""
        if not self.given or problem not in ("", BLANK) or not isinstance(image, Path | bytes):
            return None
        return self.given.get(hash_file(image))


def load_model(path: str | Path, *, weights: str | Path | None = None, fps: float | None = None) -> Model:
    """Open a model file, such as those that a run writes to ``results/<experiment>/models``.

    Parameters
    ----------
    path : path
    weights : path, optional
        A directory with the files of the model's network, instead of the Hugging Face cache. Their digest
        must be the one that the model was fitted with.
    fps : float, optional
        Frames to sample per second of video; by default the target's rate.

    Returns
    -------
    Model
    """
    model = Model(**vars(read_model_file(path)))
    if fps is not None:
        if not 0 < fps <= MAX_FPS:
            raise InputError(f"fps: {fps} is not above 0 and at most {MAX_FPS}.")
        model.domain = replace(model.domain, fps=fps)
    if weights is not None:
        if not model.feature:
            raise InputError(f"{path} was trained on feature files, so it has no weights to load.")
        model.feature = model.feature.relocate_model(Path(weights))
    if model.feature:
        model.feature.check_settings()
    return model
