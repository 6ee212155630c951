"""The registry of methods. Each is a scikit-learn classifier in its own module, imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from domainpath.errors import InputError
from domainpath.utils.settings import make_unknown_name_error

if TYPE_CHECKING:
    from domainpath.methods.base import Estimator

METHODS = {
    "source_knn": "source_knn.SourceKNN",
    "source_svm": "source_svm.SourceSVM",
    "pooled_svm": "pooled_svm.PooledSVM",
    "target_knn": "target_knn.TargetKNN",
    "ksvd": "ksvd.KSVD",
    "sidl": "path.SIDL",
    "itml_pooled": "itml_pooled.ITMLPooled",
    "itml_target": "itml_target.ITMLTarget",
    "symm": "symm.Symm",
    "asymm": "asymm.Asymm",
    "gfk": "gfk.GFK",
    "sgf": "sgf.SGF",
    "light_field": "light_field.LightField",
    "nbnn": "nbnn.NBNN",
    "coral": "coral.CORAL",
    "subspace_alignment": "subspace_alignment.SubspaceAlignment",
    "tca": "tca.TCA",
    "optimal_transport": "optimal_transport.OptimalTransport",
    "kernel_ridge": "kernel_ridge.KernelRidge",
    "label_shift": "label_shift.LabelShift",
    "zero_shot": "zero_shot.ZeroShot",
    "selftrain": "selftrain.SelfTrain",
    "auto": "auto.Auto",
}


def get_method_class(name: str) -> type[Estimator]:
    """Import and return the class of a method.

    Parameters
    ----------
    name : str
        A key of ``METHODS``.

    Returns
    -------
    type of Estimator

    Raises
    ------
    InputError
        If ``name`` is unknown.
    """
    if name not in METHODS:
        raise make_unknown_name_error("method", name, METHODS)
    module, _, class_name = METHODS[name].partition(".")
    return getattr(import_module(f"domainpath.methods.{module}"), class_name)


def make_method(name: str, **parameters: Any) -> Estimator:
    """Return the scikit-learn classifier of a method.

    Parameters
    ----------
    name : str
        A key of ``METHODS``.
    **parameters
        Parameters of its class.

    Returns
    -------
    Estimator
        Not fitted.

    Examples
    --------
    >>> make_method("source_knn", n_neighbors=3)
    SourceKNN(n_neighbors=3)
    """
    return get_method_class(name)().set_params(**parameters)


def make_missing_labels_error(name: str) -> InputError:
    """Return the error for a method that needs target labels, which lists the methods that do not.

    Parameters
    ----------
    name : str
        The method's name in the message.

    Returns
    -------
    InputError
    """
    unsupervised = [other for other in METHODS if "target_labels" not in get_method_class(other).needs]
    return InputError(
        f"{name} needs target labels, and there are none. These methods need none: {', '.join(unsupervised)}."
    )
