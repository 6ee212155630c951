"""Zero-shot classification by the cosine with each class's text embedding (Radford et al. 2021)."""

from dataclasses import dataclass, field
from typing import ClassVar, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.methods.base import Estimator
from domainpath.methods.staged import TrainingData
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array, Normalize, Positive, Side


class ClassEmbeddings(TypedDict):
    """The unit ``embeddings`` of the class codes ``classes``."""

    classes: Array
    embeddings: Array


@dataclass(kw_only=True, eq=False, repr=False)
class ZeroShot(Estimator):
    """Predicts the class whose embedding has the largest cosine with the row. It learns from no sample.

    Parameters
    ----------
    logit_scale : float
        The factor from cosines to logits. CLIP and SigLIP models are trained to about 100.

    Attributes
    ----------
    classifier_ : ClassEmbeddings
    """

    uses_class_embeddings: ClassVar[bool] = True

    normalize: Normalize = "unit"
    logit_scale: Positive = 100.0

    classifier_: ClassEmbeddings = field(init=False)

    def check_settings(self) -> None:
        if self.normalize not in ("unit", "none") or self.power != 1:
            raise InputError(
                "zero_shot compares raw rows with text, so it needs normalize: unit and power: 1"
            )

    def fit_classifier(self, data: TrainingData) -> ClassEmbeddings:
        embeddings = data.class_embeddings
        classes = np.flatnonzero(embeddings.any(axis=1)) if embeddings is not None else np.empty(0, int)
        if embeddings is None or len(np.setdiff1d(data.source_labels[data.source_labels >= 0], classes)):
            raise InputError(
                "zero_shot needs an embedding of every class: use a feature with a text encoder, such as "
                "siglip2, or pass class_embeddings."
            )
        return {"classes": classes, "embeddings": normalize_rows(embeddings[classes])}

    def compute_logits(self, X: Array, side: Side) -> Array:
        return self.logit_scale * normalize_rows(X) @ self.classifier_["embeddings"].T
