"""Self-training of class prototypes, combined with unadapted scores and calibrated for unknown classes."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from domainpath.adaptation.model import (
    Adaptation,
    Classifier,
    fit_adaptation,
    fit_classifier,
    predict_probabilities,
)
from domainpath.adaptation.scorers import embed_rows
from domainpath.adaptation.spaces import Spaces, fit_spaces
from domainpath.adaptation.task import make_task
from domainpath.adaptation.unadapted import compute_unadapted_scores, project_unadapted
from domainpath.errors import InputError
from domainpath.methods.base import Estimator, UnsupervisedEstimator
from domainpath.methods.path import SIDL
from domainpath.methods.staged import Stage, TrainingData
from domainpath.methods.symm import Symm
from domainpath.utils.labels import make_training_labels
from domainpath.utils.types import Array, Count, Normalize, Records, Side, Unknowns

STARTS: dict[str, type[Estimator]] = {"path": SIDL, "metric": Symm}


@dataclass(kw_only=True, eq=False, repr=False)
class SelfTrain(UnsupervisedEstimator):
    """Class prototypes that are refitted to the target's pseudo-labels; docs/auto.md derives the method.

    Their scores are combined with those of kernel ridge regression and of the class embeddings, and target
    labels correct the result. The method normalises rows itself, so ``normalize`` defaults to ``none``.

    Parameters
    ----------
    n_components : int
        The maximum number of principal axes.
    turn : bool or None
        Whether to rotate the target onto the source. By default that is tried where rows have close
        neighbours in few dimensions, and kept if it makes the predictions more consistent.
    n_walks : int
        Independent searches for that rotation.
    n_rounds : int
        Rounds of pseudo-labelling.
    max_rows : int
        The maximum number of target rows to self-train on. Prediction time is proportional to it.
    start : {"features", "path", "metric"}
        The representation: the rows, the augmented features of ``sidl``, or the space that ``symm`` learns
        from labelled target rows. Class embeddings are used only with ``features``, and only if
        ``normalize`` and ``power`` keep the rows' directions.

    Attributes
    ----------
    representation_ : dict
        The fitted state of the ``start`` method.
    spaces_ : Spaces
        The projections, and the target's neighbour graphs.
    adaptation_ : Adaptation
        The scorers, their weights and the calibrator.
    classifier_ : Classifier
        ``choice``, ``name_weights``, ``expected_accuracy``, and the correction by target labels.
    """

    uses_class_embeddings: ClassVar[bool] = True

    normalize: Normalize = "none"
    unknowns: Unknowns = "decide"
    n_components: Count = 128
    turn: bool | None = None
    n_walks: Count = 1
    n_rounds: Annotated[int, Ge(0)] = 6
    max_rows: Annotated[int, Ge(10)] = 5000
    start: Literal["features", "path", "metric"] = "features"

    representation_: Records = field(init=False)
    spaces_: Spaces = field(init=False)
    adaptation_: Adaptation = field(init=False)
    classifier_: Classifier = field(init=False)

    def check_settings(self) -> None:
        if self.start == "metric" and not self.use_target_labels:
            raise InputError("start: metric learns from target labels, so it needs use_target_labels")

    def get_stages(self) -> tuple[Stage, ...]:
        if self.start == "metric":
            representation = Stage("representation", self._fit_representation)
        else:
            parameters = ("start", "random_state") if self.start == "path" else ("start",)
            representation = Stage("representation", self._fit_representation, parameters, ("target",))
        return (
            representation,
            Stage("spaces", self._fit_spaces, inputs=("target",)),
            Stage("adaptation", self._fit_adaptation, inputs=("target", "source_labels")),
            Stage("classifier", self.fit_classifier),
        )

    def _fit_representation(self, data: TrainingData) -> Records:
        if self.start == "features":
            return {}
        if not len(data.source):
            raise InputError(f"start: {self.start} needs source samples. For names alone, use features.")
        method = STARTS[self.start](random_state=self.random_state)
        labels = make_training_labels(*data.supervision) if self.start == "metric" else None
        return method.fit_trial(data.source, data.target, labels, method.get_stages()[-2].name).records_

    def _represent_rows(self, X: Array, side: Side) -> Array:
        if self.start == "features":
            return X
        method = STARTS[self.start]().set_records(self.representation_)
        return method.compute_embedding(X, side).astype(X.dtype)

    def _fit_spaces(self, data: TrainingData) -> Spaces:
        source, target = (
            self._represent_rows(data.source, "source"),
            self._represent_rows(data.target, "target"),
        )
        rng = np.random.default_rng(self.random_state)
        return fit_spaces(source, target, self.n_components, self.turn, self.n_walks, self.max_rows, rng)

    def _get_class_embeddings(self, data: TrainingData) -> Array | None:
        """Return the class embeddings if the represented rows are still in their space."""
        if data.class_embeddings is None or (
            self.start == "features" and self.power == 1 and not self.scaling_
        ):
            return data.class_embeddings
        labelled = np.concatenate([data.source_labels, data.target_labels])
        if len(np.setdiff1d(np.flatnonzero(data.class_embeddings.any(axis=1)), labelled)):
            raise InputError("A class without samples needs start: features, power: 1 and normalize: none.")
        return None

    def _fit_adaptation(self, data: TrainingData) -> Adaptation:
        source, target = (
            self._represent_rows(data.source, "source"),
            self._represent_rows(data.target, "target"),
        )
        rng = np.random.default_rng(self.random_state)
        task = make_task(source, data.source_labels, target, self._get_class_embeddings(data), rng)
        return fit_adaptation(task, self.spaces_, bool(self.turn), self.n_rounds, self.unknowns, rng)

    def fit_classifier(self, data: TrainingData) -> Classifier:
        target, rng = self._represent_rows(data.target, "target"), np.random.default_rng(self.random_state)
        return fit_classifier(self.adaptation_, self.spaces_, target, data.target_labels, rng)

    def embed_rows(self, X: Array, side: Side) -> Array:
        return embed_rows(self.adaptation_["scorers"], self.spaces_, self._represent_rows(X, side), side)

    def compute_open_probabilities(self, X: Array) -> Array:
        """Compute the probabilities of the known classes and of an unknown one.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Normalised target rows.

        Returns
        -------
        array of shape (n_rows, n_classes + 1)
            In the order of ``get_class_codes``, with the unknown class last.
        """
        return predict_probabilities(
            self.classifier_, self.adaptation_, self.spaces_, self._represent_rows(X, "target")
        )

    def compute_logits(self, X: Array, side: Side) -> Array:
        if side == "target":
            return np.log(self.compute_open_probabilities(X)[:, :-1] + 1e-300)
        # Source rows need no adaptation.
        X, scorers = self._represent_rows(X, side), self.adaptation_["scorers"]
        scores = compute_unadapted_scores(scorers, X, project_unadapted(scorers, X))[0]
        logits = np.full((len(X), len(self.get_class_codes())), -np.inf)
        columns = np.isin(self.get_class_codes(), self.adaptation_["classes"])
        logits[:, columns] = self.adaptation_["ensemble"]["weights"].sum() * scores
        return logits
