"""Fitting a method stage by stage, and predicting, on rows whose labels are integer class codes.

``Estimator.fit``, the workflow's jobs and saved models all run this code, so a stage is written once.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.arrays import BLOCK_SIZE, check_widths, iter_blocks, softmax
from domainpath.utils.labels import CrossDomainSupervision, TrainingLabels, make_training_labels
from domainpath.utils.scaling import Scaling, apply_scaling, fit_scaling
from domainpath.utils.settings import list_parameter_names
from domainpath.utils.types import Array, Normalize, Positive, Records, Seed, Side, Unknowns

# "target_labels" is satisfied by labelled target rows or by corresponding pairs.
Requirement = Literal["equal_widths", "target_labels", "descriptor_sets"]
# "source_labels" includes the class embeddings, and "target_labels" the cross-domain supervision.
StageInput = Literal["target", "source_labels", "target_labels"]
# Which stages get a new seed in each trial. "labelled" fits the stages that read no label only once.
Reseed = Literal["all", "labelled", "nothing"]
MAX_LOGITS_PER_BLOCK = 2**21


class TrainingData(NamedTuple):
    """The normalised float32 rows of both domains, and the fields of ``TrainingLabels``."""

    source: Array
    target: Array
    source_labels: Array
    target_labels: Array
    supervision: CrossDomainSupervision
    class_embeddings: Array | None

    def stack_labelled_rows(self) -> tuple[Array, Array]:
        """Return the labelled rows of the source and then the target, and their labels."""
        in_source, in_target = self.source_labels >= 0, self.target_labels >= 0
        return (
            np.concatenate([self.source[in_source], self.target[in_target]]),
            np.concatenate([self.source_labels[in_source], self.target_labels[in_target]]),
        )


class Stage(NamedTuple):
    """One step of a fit, with what its result depends on, so that the result can be reused.

    Attributes
    ----------
    name : str
        The key in ``records_`` and in a model file. The fitted attribute is ``name + "_"``.
    fit : callable
        Takes ``TrainingData`` and returns a dict of arrays. It may read the earlier stages' attributes.
    parameters : tuple of str or None
        The estimator's parameters that it reads; None for all of them.
    inputs : tuple of str
        What it reads besides the source rows.
    """

    name: str
    fit: Callable[[TrainingData], Any]
    parameters: tuple[str, ...] | None = None
    inputs: tuple[StageInput, ...] = ("target", "source_labels", "target_labels")


@dataclass(kw_only=True, eq=False, repr=False)
class StagedMethod:
    """Parameters that every method has.

    Parameters
    ----------
    normalize : {"zscore", "source_zscore", "unit", "by_width", "none"}
        ``zscore`` standardises each domain by its own column means and deviations. That is a simple
        adaptation, which assumes equal class proportions; a target of under 10 distinct rows takes the
        source's. ``source_zscore`` standardises both by the source's. ``unit`` scales rows to length 1.
        ``by_width`` is ``unit`` for rows of 32 columns or more, and otherwise ``source_zscore``.
    power : float
        Exponent applied to each value's magnitude first; 0.5 suits histograms.
    unknowns : {"none", "some", "decide"}
        Whether the target holds samples of no known class, which ``assess`` then refuses to label:
        none, certainly some, or to be estimated from the data.
    random_state : int
        Seeds every random step.

    Attributes
    ----------
    scaling_ : Scaling
        The column statistics of the normalisation.
    classifier_ : dict of arrays
        The last stage's result. Its ``classes`` are the class codes of the columns of the logits.
    """

    needs: ClassVar[frozenset[Requirement]] = frozenset({"equal_widths"})
    # Whether the fitted state consists of arrays, which a model file can hold.
    storable: ClassVar[bool] = True
    # Whether it can predict a class from its embedding alone.
    uses_class_embeddings: ClassVar[bool] = False

    normalize: Normalize = "zscore"
    power: Positive = 1.0
    unknowns: Unknowns = "none"
    random_state: Seed = 0

    scaling_: Scaling = field(init=False)
    classifier_: Any = field(init=False)

    # What a subclass overrides.

    def check_settings(self) -> None:
        """Raise ``InputError`` for parameter values that conflict."""

    def reads_target_labels(self) -> bool:
        """Return False if target labels are to be masked before any stage runs."""
        return "target_labels" in self.needs

    def get_stages(self) -> tuple[Stage, ...]:
        """Return the steps of a fit in order. The last is named ``classifier``."""
        return (Stage("classifier", self.fit_classifier),)

    def fit_classifier(self, data: TrainingData) -> Any:
        """Fit the last stage. The earlier stages' attributes are set.

        Parameters
        ----------
        data : TrainingData
            Its target labels are all -1 unless ``reads_target_labels`` is true.

        Returns
        -------
        dict
            The value of ``classifier_``. Its ``classes`` must be the class codes of the columns of the
            logits.
        """
        raise NotImplementedError

    def embed_rows(self, X: Array, side: Side) -> Array:
        """Map rows into the space in which the classifier compares them; by default the identity.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Normalised rows.
        side : {"source", "target"}
            The domain of ``X``.

        Returns
        -------
        array of shape (n_rows, n_components)
        """
        return X

    def compute_logits(self, X: Array, side: Side) -> Array:
        """Compute the class logits. A row's result must not depend on the other rows.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Normalised rows.
        side : {"source", "target"}
            The domain of ``X``.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of ``get_class_codes``.
        """
        raise NotImplementedError

    # Fitted state.

    @property
    def records_(self) -> Records:
        """The fitted attributes by stage name: the form in which caches and model files hold them."""
        return {
            name: getattr(self, f"{name}_") for name in self._list_record_names() if self._has_record(name)
        }

    def set_records(self, records: Mapping[str, Any]) -> Self:
        """Set fitted attributes in place.

        Parameters
        ----------
        records : mapping
            All or part of what ``records_`` returns. The arrays are not copied.

        Returns
        -------
        self
        """
        for name, record in records.items():
            setattr(self, f"{name}_", record)
        return self

    def with_records(self, records: Mapping[str, Any]) -> Self:
        """Copy the parameters to a new estimator, and give it a fitted state.

        Parameters
        ----------
        records : mapping
            As in ``set_records``.

        Returns
        -------
        StagedMethod
            Of the same class, with no other fitted attribute.
        """
        return replace(self).set_records(records)

    def _list_record_names(self) -> list[str]:
        return ["scaling", *(stage.name for stage in self.get_stages())]

    def get_stage_parameters(self, stage: Stage) -> dict[str, Any]:
        """Return the parameter values on which a stage's result depends, for its cache key.

        Parameters
        ----------
        stage : Stage
            From ``get_stages``.

        Returns
        -------
        dict
            By name: those that the stage declares, and ``normalize`` and ``power``.
        """
        names = stage.parameters if stage.parameters is not None else list_parameter_names(type(self))
        return {name: getattr(self, name) for name in ("normalize", "power", *names)}

    def _has_record(self, record_name: str) -> bool:
        return hasattr(self, f"{record_name}_")

    def get_class_codes(self) -> Array:
        """Return the class code of each column of the logits."""
        return self.classifier_["classes"]

    # Fitting.

    def list_reusable_stages(self, changed_inputs: set[StageInput], seed_changes: bool = False) -> list[str]:
        """List the leading stages whose results stay valid after a change.

        Parameters
        ----------
        changed_inputs : set of {"target", "source_labels", "target_labels"}
        seed_changes : bool
            Whether ``random_state`` changes too.

        Returns
        -------
        list of str
            The names of the stages before the first that is affected.
        """
        names = []
        for stage in self.get_stages():
            is_seeded = stage.parameters is None or "random_state" in stage.parameters
            if changed_inputs.intersection(stage.inputs) or (seed_changes and is_seeded):
                break
            names.append(stage.name)
        return names

    def list_trial_invariant_stages(self, reseed: Reseed) -> list[str]:
        """List the stages whose result is the same in every trial.

        Parameters
        ----------
        reseed : {"nothing", "labelled", "all"}
            As in ``fit_trials``.

        Returns
        -------
        list of str
            Their names.
        """
        return self.list_reusable_stages({"source_labels", "target_labels"}, seed_changes=reseed == "all")

    def fit_trials(
        self,
        source: Array,
        target: Array,
        trials: Iterable[TrainingLabels | None],
        *,
        cached: Sequence[Records] = (),
        reseed: Reseed = "nothing",
        last_stage: str = "classifier",
    ) -> Iterator[Self]:
        """Fit a copy of this method to each trial's labels.

        Parameters
        ----------
        source, target : ndarray of shape (n_rows, n_features)
            Raw rows.
        trials : iterable of TrainingLabels or None
            None serves stages that read no label.
        cached : sequence of dict
            For each trial, the records of the stages that need not run again.
        reseed : {"nothing", "labelled", "all"}
            The stages that get ``random_state`` plus the trial's index.
        last_stage : str
            The name of the stage after which to stop.

        Yields
        ------
        A fitted copy for each trial.
        """
        if "equal_widths" in self.needs:
            check_widths(source, target)
        scaling = fit_scaling(source, target, self.normalize, self.power)
        source_rows = apply_scaling(scaling, source, "source", self.normalize, self.power, np.float32)
        target_rows = apply_scaling(scaling, target, "target", self.normalize, self.power, np.float32)
        shared_records: Records = {"scaling": scaling}
        for index, labels in enumerate(trials):
            data = TrainingData(source_rows, target_rows, *self._mask_labels(labels, source, target))
            fitted = replace(self, random_state=self.random_state + (index if reseed != "nothing" else 0))
            fitted.set_records(shared_records | (cached[index] if cached else {}))
            for stage in fitted.get_stages():
                if not fitted._has_record(stage.name):
                    fitted.set_records({stage.name: stage.fit(data)})
                if stage.name == last_stage:
                    break
            invariant = self.list_trial_invariant_stages(reseed)
            shared_records |= {name: record for name, record in fitted.records_.items() if name in invariant}
            yield fitted

    def fit_trial(
        self, source: Array, target: Array, labels: TrainingLabels | None, last_stage: str = "classifier"
    ) -> Self:
        """Fit a copy of this method to one set of labels.

        Parameters
        ----------
        source, target, last_stage
            As in ``fit_trials``.
        labels : TrainingLabels or None
            None if the stages up to ``last_stage`` read no label.

        Returns
        -------
        StagedMethod
            The fitted copy.
        """
        return next(self.fit_trials(source, target, [labels], last_stage=last_stage))

    def _mask_labels(self, labels: TrainingLabels | None, source: Array, target: Array) -> TrainingLabels:
        """Return the labels that this method is allowed to read."""
        if labels is None:
            return make_training_labels(np.full(len(source), -1), np.full(len(target), -1))
        name = type(self).__name__
        if "target_labels" in self.needs and labels.supervision.is_empty():
            raise InputError(f"{name} needs target labels, and there are none.")
        if not self.uses_class_embeddings and not (labels.source_labels >= 0).any():
            raise InputError(f"{name} needs labelled source samples. From class names alone, use auto.")
        if self.reads_target_labels():
            return labels
        unlabelled = np.full_like(labels.target_labels, -1)
        return make_training_labels(
            labels.source_labels, unlabelled, class_embeddings=labels.class_embeddings
        )

    # Predicting from raw rows.

    def normalize_rows(self, X: Array, side: Side, dtype: type = np.float64) -> Array:
        """Apply the fitted normalisation.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Raw rows.
        side : {"source", "target"}
            Selects the column statistics.
        dtype : type
            In float64, rounding cannot make a label depend on the batch.

        Returns
        -------
        array of shape (n_rows, n_features)
        """
        return apply_scaling(self.scaling_, X, side, self.normalize, self.power, dtype)

    def iter_normalized_blocks(self, X: Array, side: Side) -> Iterator[tuple[slice, Array]]:
        """Normalise rows in blocks that are small enough to bound the memory of their logits.

        Parameters
        ----------
        X, side
            As in ``normalize_rows``.

        Yields
        ------
        block : slice
            Of ``X``.
        rows : array of shape (n_block_rows, n_features)
        """
        size = min(BLOCK_SIZE, max(1, MAX_LOGITS_PER_BLOCK // len(self.get_class_codes())))
        for block in iter_blocks(len(X), size):
            yield block, self.normalize_rows(X[block], side)

    def compute_probabilities(self, X: Array, side: Side = "target") -> Array:
        """Compute the softmax of the logits of raw rows.

        Parameters
        ----------
        X, side
            As in ``normalize_rows``.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of ``get_class_codes``.
        """
        probabilities = np.empty((len(X), len(self.get_class_codes())))
        for block, rows in self.iter_normalized_blocks(X, side):
            probabilities[block] = softmax(self.compute_logits(rows, side))
        return probabilities

    def predict_codes(self, X: Array, side: Side = "target") -> Array:
        """Predict the most probable class of each raw row.

        Parameters
        ----------
        X, side
            As in ``normalize_rows``.

        Returns
        -------
        int array of shape (n_rows,)
            Class codes, not columns of the logits.
        """
        columns = np.empty(len(X), np.int64)
        for block, rows in self.iter_normalized_blocks(X, side):
            columns[block] = self.compute_logits(rows, side).argmax(axis=1)
        return self.get_class_codes()[columns]

    def compute_embedding(self, X: Array, side: Side = "target") -> Array:
        """Normalise raw rows, and apply ``embed_rows``.

        Parameters
        ----------
        X, side
            As in ``normalize_rows``.

        Returns
        -------
        array of shape (n_rows, n_components)
        """
        blocks = (self.normalize_rows(X[block], side) for block in iter_blocks(len(X)))
        return np.concatenate([self.embed_rows(rows, side) for rows in blocks])
