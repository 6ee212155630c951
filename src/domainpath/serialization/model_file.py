"""Reads and writes a model file: one HDF5 file without pickle. docs/outputs.md has its layout."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from domainpath.errors import InputError, RetryableError
from domainpath.features import FEATURES, feature_class
from domainpath.features.base import Feature
from domainpath.io import hdf5
from domainpath.io.domain import Domain
from domainpath.methods import METHODS
from domainpath.methods.base import Estimator
from domainpath.serialization.legacy_auto import restore_method
from domainpath.serialization.migrations import upgrade_model
from domainpath.serialization.schema import FEATURE_STATE, convert_keys, get_records_schema
from domainpath.utils.types import Array, Record


@dataclass
class ModelState:
    """All that a model file holds.

    Attributes
    ----------
    method : Estimator
        The fitted method.
    classes : ndarray of str
        The class names, in the order of the method's logits.
    width : int
        The number of features in a row.
    columns : list of str
        The features' names, if they have any.
    domain : Domain
        How the target was read; new samples are read in the same way.
    feature : Feature or None
        None for a model that was trained on feature files.
    feature_state : dict of arrays
        What a trainable feature learnt, such as a codebook.
    min_confidence : float
        Samples with a lower confidence get no label.
    given : dict
        People's labels of target samples, by the samples' content hashes; "" for none of the classes.
    """

    method: Estimator
    classes: Array
    width: int
    columns: list[str] = field(default_factory=list)
    domain: Domain = field(default_factory=Domain)
    feature: Feature | None = None
    feature_state: Record = field(default_factory=dict)
    min_confidence: float = 0.0
    given: dict[str, str] = field(default_factory=dict)


def _get_registered_name(registry: dict[str, str], instance: object) -> str:
    return next(name for name, path in registry.items() if path.endswith(f".{type(instance).__name__}"))


def write_model_file(path: str | Path, state: ModelState) -> None:
    """Write a model file atomically, in the current format.

    Parameters
    ----------
    path : str or Path
        An existing file is replaced.
    state : ModelState

    Raises
    ------
    InputError
        If the method is not ``storable``.
    """
    method, feature = state.method, state.feature
    method_name = _get_registered_name(METHODS, method)
    if not method.storable:
        raise InputError(f"{method_name} cannot be saved, because a model file holds no pickle.")
    settings = {
        "method": {"kind": method_name, **method.get_params(deep=False)},
        "feature": feature and {"kind": _get_registered_name(FEATURES, feature), **asdict(feature)},
        "domain": state.domain.get_reading_settings(),
        "width": state.width,
        "min_confidence": state.min_confidence,
    }
    arrays = {
        "records": convert_keys(method.records_, get_records_schema(method_name), to_stored=True),
        "classes": state.classes,
        "learnt": convert_keys(state.feature_state, FEATURE_STATE, to_stored=True),
        "given": np.array(list(state.given.items()), str).reshape(-1, 2),
        "columns": np.array(state.columns, str),
    }
    hdf5.write_tree(path, arrays, kind="model", settings=settings)


def read_model_file(path: str | Path) -> ModelState:
    """Read a model file of any released format.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    ModelState
        Upgraded in memory. No pretrained weights are loaded.

    Raises
    ------
    InputError
        If the file is missing, damaged or not a model, or needs another version of domainpath.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        metadata = hdf5.read_metadata(path)
        if metadata.get("kind") != "model":
            raise InputError(f"{path} is not a model. Models are in results/<experiment>/models.")
        arrays = hdf5.read_tree(path)
    except RetryableError:
        raise InputError(f"{path} is damaged, or is not a model from results/<experiment>/models.") from None
    settings, arrays = upgrade_model(metadata["format_version"], metadata["settings"], arrays)
    method, feature = settings["method"], settings["feature"]
    method_name, feature_name = method.pop("kind"), feature and feature.pop("kind")
    for registry, name in ((METHODS, method_name), (FEATURES, feature_name)):
        if name and name not in registry:
            raise InputError(f"{path} uses '{name}', which this version of domainpath does not have.")
    try:
        records = convert_keys(arrays["records"], get_records_schema(method_name), to_stored=False)
    except KeyError as error:
        raise InputError(f"{path} is not in a released model format; fit it again. {error.args[0]}") from None
    return ModelState(
        method=restore_method(method_name, method, records),
        classes=arrays["classes"],
        width=settings["width"],
        columns=arrays["columns"].tolist(),
        domain=Domain.for_new_samples(settings["domain"]),
        feature=feature_class(feature_name)(**feature) if feature_name else None,
        feature_state=convert_keys(arrays["learnt"], FEATURE_STATE, to_stored=False),
        min_confidence=settings["min_confidence"],
        given=dict(arrays["given"].tolist()),
    )
