"""The scikit-learn interface that every method inherits."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from domainpath.diagnostics.drift import Drift, check_drift
from domainpath.diagnostics.suggestions import suggest_rows
from domainpath.errors import InputError
from domainpath.methods import make_missing_labels_error
from domainpath.methods.assessment import AssessmentState, assess_rows, fit_assessment_state
from domainpath.methods.decisions import decide_labels
from domainpath.methods.label_arrays import encode_arrays, find_unlabelled, stack_class_embeddings
from domainpath.methods.staged import StagedMethod
from domainpath.utils.labels import NO_PAIRS, make_training_labels
from domainpath.utils.settings import build_validated
from domainpath.utils.types import Array, Side

ARRAY_CHECKS = {"dtype": (np.float64, np.float32), "accept_sparse": "csr"}


def _to_dense(X: Any) -> Array:
    """Centring would fill a sparse matrix anyway."""
    return X if isinstance(X, np.ndarray) else X.toarray()


def _to_descriptor_sets(X: Any) -> Array:
    return np.fromiter((check_array(rows, dtype=np.float32, ensure_min_samples=0) for rows in X), object)


def _hash_rows(X: Array) -> list[bytes]:
    return [hashlib.blake2b(np.asarray(row, np.float32).tobytes(), digest_size=16).digest() for row in X]


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(ClassifierMixin, TransformerMixin, StagedMethod, BaseEstimator):
    """A domain adaptation method as a scikit-learn classifier.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    trust_ : AssessmentState
        What ``assess`` and ``drift`` need besides the stages' results.
    records_ : dict
        ``scaling_``, each stage's attribute and ``trust_``, by their names without the underscore.
    """

    classes_: Array = field(init=False)
    trust_: AssessmentState = field(init=False)

    __metadata_request__fit = {"sample_domain": True}
    __metadata_request__predict = {"sample_domain": True}
    __metadata_request__predict_proba = {"sample_domain": True}
    __metadata_request__transform = {"sample_domain": True}
    __metadata_request__score = {"sample_domain": True, "sample_weight": True, "allow_source": True}

    def __init_subclass__(cls, **options: Any) -> None:
        """Append the inherited parameters' documentation, so that ``help`` lists every parameter."""
        super().__init_subclass__(**options)
        parent = StagedMethod if cls.__base__ is Estimator else cls.__base__
        cls.__doc__ = "\n\n".join(inspect.cleandoc(each.__doc__ or "") for each in (cls, parent))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _list_record_names(self) -> list[str]:
        return [*super()._list_record_names(), "trust"]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        correspondences: Any = None,
        class_embeddings: Any = None,
    ) -> Self:
        """Fit to the rows of both domains.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            -1, None or NaN marks an unlabelled row.
        sample_domain : array-like of shape (n_rows,), optional
            Negative for target rows. By default the unlabelled rows are the target.
        correspondences, class_embeddings
            As in ``fit_domains``; row indices count within each domain.

        Returns
        -------
        self
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        X, y = self._validate_rows(X, reset=True), column_or_1d(y, warn=True)
        is_target = find_unlabelled(y) if sample_domain is None else column_or_1d(sample_domain) < 0
        check_consistent_length(X, y, is_target)
        source, target = (X[~is_target], y[~is_target]), (X[is_target], y[is_target])
        return self._fit(*source, *target, correspondences, class_embeddings)

    def fit_domains(
        self,
        source: Any,
        source_labels: Any,
        target: Any,
        target_labels: Any = None,
        correspondences: Any = None,
        class_embeddings: Any = None,
    ) -> Self:
        """Fit to the domains as separate arrays, which may differ in width.

        Parameters
        ----------
        source, source_labels : array-like or None
            None, with ``class_embeddings``, for a source of class names alone.
        target, target_labels : array-like
            ``target_labels`` is optional. -2 marks a row that is of no class.
        correspondences : array-like of shape (n_pairs, 2), optional
            The (source row, target row) pairs that show the same object.
        class_embeddings : mapping or array-like of shape (n_classes, n_features), optional
            The text embedding of each class, from the vision-language model that gave the rows. A
            mapping's keys are labels, and may omit classes or add classes without rows. An array follows
            the order of ``classes_``. Only ``auto``, ``selftrain`` and ``zero_shot`` use them.

        Returns
        -------
        self
        """
        if all(isinstance(X, pd.DataFrame) for X in (source, target)) and set(source) == set(target):
            source = source[target.columns]
        target = self._validate_rows(target, reset=True)
        if source is None:
            source, source_labels = target[:0], []
        elif target.dtype == object:
            source = _to_descriptor_sets(source)
        else:
            source = _to_dense(check_array(source, ensure_min_samples=0, **ARRAY_CHECKS))
        y_source = column_or_1d(source_labels)
        y_target = np.full(len(target), -1) if target_labels is None else column_or_1d(target_labels)
        check_consistent_length(source, y_source)
        check_consistent_length(target, y_target)
        return self._fit(source, y_source, target, y_target, correspondences, class_embeddings)

    def _fit(
        self, source: Array, y_source: Array, target: Array, y_target: Array, pairs: Any, embeddings: Any
    ) -> Self:
        validated = build_validated(type(self), self.get_params(deep=False))
        if not validated.reads_target_labels():
            y_target = np.full(len(target), -1)
        if embeddings is not None and not isinstance(embeddings, Mapping) and not len(source):
            embeddings = dict(enumerate(np.asarray(embeddings)))
        named_classes = list(embeddings) if isinstance(embeddings, Mapping) else []
        self.classes_, source_codes, target_codes = encode_arrays(y_source, y_target, named_classes)
        if embeddings is not None:
            embeddings = stack_class_embeddings(embeddings, self.classes_, target.shape[-1])
        pairs = NO_PAIRS if pairs is None else np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
        if ((pairs < 0) | (pairs >= (len(source), len(target)))).any():
            raise InputError("A correspondence names a row that its domain does not have.")
        if not len(target):  # nothing to adapt to
            target, target_codes = source, np.full(len(source), -1)
        labels = make_training_labels(source_codes, target_codes, pairs, embeddings)
        if "target_labels" in self.needs and labels.supervision.is_empty():
            raise make_missing_labels_error(type(self).__name__)

        fitted = validated.fit_trial(source, target, labels)
        fitted.trust_ = fit_assessment_state(fitted, source, target, labels)
        self.set_records(fitted.records_)
        # ``assess`` recognises the labelled target rows by their hashes.
        self._target_codes = target_codes
        self._target_hashes = _hash_rows(target) if (target_codes != -1).any() else []
        self.n_source_features_ = source.shape[1:]
        return self

    def _validate_rows(self, X: Any, reset: bool) -> Array:
        if "descriptor_sets" in self.needs:
            return _to_descriptor_sets(X)
        return _to_dense(validate_data(self, X, reset=reset, **ARRAY_CHECKS))

    def _validate_target_rows(self, X: Any) -> Array:
        check_is_fitted(self, "classifier_")
        return self._validate_rows(X, reset=False)

    def _apply_by_side(self, function: Callable[[Array, Side], Array], X: Any, sample_domain: Any) -> Array:
        """Call ``function`` on each domain's rows, and return the results in the rows' order."""
        check_is_fitted(self, "classifier_")
        is_source = np.zeros(1, bool) if sample_domain is None else column_or_1d(sample_domain) >= 0
        widths_differ = self.n_source_features_ not in ((), (getattr(self, "n_features_in_", 0),))
        if is_source.all() and widths_differ:
            X = _to_dense(check_array(X, **ARRAY_CHECKS))
        else:
            X = self._validate_rows(X, reset=False)
        is_source = np.broadcast_to(is_source, len(X))
        sides: dict[Side, Array] = {"source": np.flatnonzero(is_source), "target": np.flatnonzero(~is_source)}
        results = [function(X[indices], side) for side, indices in sides.items() if len(indices)]
        return np.concatenate(results)[np.argsort(np.concatenate(list(sides.values())))]

    def predict_proba(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Compute each row's class probabilities, given that it is of a known class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        sample_domain : array-like of shape (n_rows,), optional
            Negative for target rows. By default all rows are target rows.
        allow_source : bool
            Ignored: skada passes it, and source rows are always allowed.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        fitted_columns = self._apply_by_side(self.compute_probabilities, X, sample_domain)
        probabilities = np.zeros((len(fitted_columns), len(self.classes_)))
        probabilities[:, self.get_class_codes()] = fitted_columns
        return probabilities

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Predict each row's most probable class. Unlike ``assess``, it refuses no row.

        Parameters
        ----------
        X, sample_domain, allow_source
            As in ``predict_proba``.

        Returns
        -------
        array of shape (n_rows,)
            Elements of ``classes_``.
        """
        codes = self._apply_by_side(self.predict_codes, X, sample_domain)
        return self.classes_[codes]

    def transform(self, X: Any, sample_domain: Any = None) -> Array:
        """Map rows into the space in which the method compares the domains.

        Parameters
        ----------
        X, sample_domain
            As in ``predict_proba``.

        Returns
        -------
        array of shape (n_rows, n_components)
        """
        return self._apply_by_side(self.compute_embedding, X, sample_domain)

    def fit_transform(
        self, X: Any, y: Any = None, sample_domain: Any = None, correspondences: Any = None
    ) -> Array:
        """Call ``fit`` and then ``transform``.

        Parameters
        ----------
        X, y, sample_domain, correspondences
            As in ``fit``. Without ``sample_domain``, all rows are transformed as target rows.

        Returns
        -------
        array of shape (n_rows, n_components)
        """
        return self.fit(X, y, sample_domain, correspondences).transform(X, sample_domain)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Compute the accuracy of ``predict``.

        Parameters
        ----------
        X, sample_domain, allow_source
            As in ``predict_proba``.
        y : array-like of shape (n_rows,)
            The true labels. An unlabelled row counts as wrong.
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            From 0 to 1.
        """
        return float(np.average(self.predict(X, sample_domain) == column_or_1d(y), weights=sample_weight))

    def _get_given_codes(self, X: Array) -> Array:
        """Return, for each row, the code of the target label that it was trained on, or -1."""
        if not self._target_hashes:
            return np.full(len(X), -1)
        hashes = _hash_rows(X)
        if hashes == self._target_hashes:  # by index, since copies of a row may have different labels
            return self._target_codes
        pairs = zip(self._target_hashes, self._target_codes, strict=True)
        code_by_hash = {row_hash: code for row_hash, code in pairs if code != -1}
        return np.array([code_by_hash.get(row_hash, -1) for row_hash in hashes])

    def assess(self, X: Any) -> pd.DataFrame:
        """Label target rows, and refuse those that fit no class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        DataFrame
            ``guess`` is the most probable known class, and ``confidence`` the probability that it is
            right. ``status`` is ``predicted``; ``unknown``, where ``label`` is missing; or ``given``, for a
            row of the fitted target whose label was trained on, which keeps that label.
        """
        rows = self._validate_target_rows(X)
        assessment, given = assess_rows(self, rows), self._get_given_codes(rows)
        decisions = decide_labels(assessment, given)
        guess = self.classes_[decisions.guess]
        labels = np.where(decisions.label >= 0, guess.astype(object), np.array(None))
        table = {
            "label": labels,
            "confidence": decisions.confidence,
            "status": decisions.status,
            "guess": guess,
        }
        return pd.DataFrame(table, index=X.index if isinstance(X, pd.DataFrame) else None)

    def drift(self, X: Any) -> Drift:
        """Test whether a batch of rows differs from the fitted target.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        Drift
            ``alarm`` is the decision, and ``message`` explains it.
        """
        rows = self._validate_target_rows(X)
        return check_drift(self.trust_["reference"], rows)

    def suggest(self, X: Any, n: int) -> Array:
        """Select the unlabelled target rows whose labels would remove the most uncertainty.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Target rows. Those whose labels were trained on are not selected.
        n : int
            The maximum number of suggestions.

        Returns
        -------
        array of int
            Indices into ``X``, the most useful first.
        """
        rows = self._validate_target_rows(X)
        assessment, given = assess_rows(self, rows), self._get_given_codes(rows)
        return suggest_rows(
            rows,
            n,
            decide_labels(assessment, given).guess,
            assessment.confidence,
            unknown=assessment.unknown,
            answered=given != -1,
            seed=self.random_state,
        ).rows


@dataclass(kw_only=True, eq=False, repr=False)
class UnsupervisedEstimator(Estimator):
    """A method that works without target labels.

    Parameters
    ----------
    use_target_labels : bool
        Train on the labelled target rows too. Off by default, since skada's data sets include the true
        target labels in ``y``. The workflow turns it on: there, only the protocol reveals labels.
    """

    use_target_labels: bool = False

    def reads_target_labels(self) -> bool:
        return self.use_target_labels
