"""Any estimator, named by its import path. It runs in experiments, but has no model file."""

import inspect
import os
import pkgutil
import re
import sys
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypedDict

import numpy as np
from sklearn import config_context

from domainpath.errors import InputError
from domainpath.methods.base import UnsupervisedEstimator
from domainpath.methods.skada_adapter import SAMPLE_DOMAINS
from domainpath.methods.staged import TrainingData
from domainpath.utils.types import Array, Normalize, Side


class FittedEstimator(TypedDict):
    classes: Array
    estimator: Any


def instantiate_spec(spec: Any, random_state: int = 0) -> Any:
    """Build the object that ``{class: module.Name, **arguments}`` describes, and those among its arguments.

    Parameters
    ----------
    spec : object
        Anything but a list, a number as text or a dict with ``class`` is returned unchanged.
    random_state : int
        Given to each object that has a ``random_state`` which its spec omits.

    Returns
    -------
    object
    """
    if isinstance(spec, str) and re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", spec):
        return int(spec) if spec.lstrip("-").isdecimal() else float(spec)  # YAML's 1e-3, or from --config
    if isinstance(spec, list):
        return [instantiate_spec(item, random_state) for item in spec]
    if not (isinstance(spec, dict) and "class" in spec):
        return spec
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # for a module that lies beside the config
    arguments = {key: instantiate_spec(value, random_state) for key, value in spec.items() if key != "class"}
    try:
        instance = pkgutil.resolve_name(spec["class"])(**arguments)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cannot make {spec['class']}: {error}") from None
    if hasattr(instance, "random_state") and "random_state" not in spec:
        instance.random_state = random_state
    return instance


def _accepts_sample_domain(estimator: Any, method: str) -> bool:
    if "sample_domain" in inspect.signature(getattr(estimator, method)).parameters:
        return True
    # A skada pipeline passes it on to steps that wrap an estimator.
    return any(type(step).__module__.startswith("skada") for _, step in getattr(estimator, "steps", ()))


@dataclass(kw_only=True, eq=False, repr=False)
class External(UnsupervisedEstimator):
    """An estimator with ``fit`` and ``predict``. It gets the target rows if it accepts ``sample_domain``.

    Parameters
    ----------
    spec : dict
        ``class``, an import path, and the arguments to call it with.

    Attributes
    ----------
    classifier_ : FittedEstimator
    """

    storable: ClassVar[bool] = False

    normalize: Normalize = "none"
    spec: dict = field(default_factory=dict)

    classifier_: FittedEstimator = field(init=False)

    # skada's pipelines need metadata routing, which importing skada enables for one thread only.
    @config_context(enable_metadata_routing=True)
    def check_settings(self) -> None:
        if not hasattr(instantiate_spec(self.spec), "predict"):
            raise InputError(f"{self.spec['class']} has no predict method")

    @config_context(enable_metadata_routing=True)
    def fit_classifier(self, data: TrainingData) -> FittedEstimator:
        estimator = instantiate_spec(self.spec, self.random_state)
        if hasattr(estimator, "get_params"):  # seeds the nested estimators that it created itself
            parameters = estimator.get_params().items()
            unseeded = [key for key, value in parameters if key.endswith("random_state") and value is None]
            estimator.set_params(**dict.fromkeys(unseeded, self.random_state))
        if not _accepts_sample_domain(estimator, "fit"):
            X, labels = data.stack_labelled_rows()
            estimator.fit(X.astype(np.float64), labels)
            return {"classes": np.unique(labels), "estimator": estimator}
        # skada's pipelines mask every target label by default; these are only the revealed ones.
        for _, step in getattr(estimator, "steps", ()):
            if hasattr(step, "mask_target_labels"):
                step.mask_target_labels = False
        is_labelled = data.source_labels >= 0  # skada's adapters would take -1 for a source class
        X = np.concatenate([data.source[is_labelled], data.target]).astype(np.float64)
        labels = np.concatenate([data.source_labels[is_labelled], np.maximum(data.target_labels, -1)])
        domains = np.repeat(list(SAMPLE_DOMAINS.values()), [int(is_labelled.sum()), len(data.target)])
        estimator.fit(X, labels, sample_domain=domains)
        return {"classes": np.unique(labels[labels >= 0]), "estimator": estimator}

    @config_context(enable_metadata_routing=True)
    def compute_logits(self, X: Array, side: Side) -> Array:
        classes, estimator = self.classifier_["classes"], self.classifier_["estimator"]
        domains = np.full(len(X), SAMPLE_DOMAINS[side])
        options = {"sample_domain": domains} if _accepts_sample_domain(estimator, "predict") else {}
        is_predicted = estimator.predict(X, **options)[:, None] == classes
        has_probabilities = hasattr(estimator, "predict_proba")
        probabilities = estimator.predict_proba(X, **options) if has_probabilities else is_predicted
        probabilities = probabilities[:, -len(classes) :]  # a pipeline may count -1 as its first class
        # The label is that of predict, even where predict_proba ranks another class first.
        top = probabilities.max(axis=1, keepdims=True) + 1e-9
        return np.log(np.where(is_predicted, top, probabilities) + 1e-12)
