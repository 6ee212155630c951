"""Label samples from one domain with the labels of another.

Names are imported on first use, so that a process imports only what it runs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULE_BY_FUNCTION = {
    "make_method": "methods",
    "load_model": "model",
    "label": "labelling",
    "omp": "solvers.sparse.omp",
    "ksvd": "solvers.sparse.ksvd",
    "surf": "features.surf_kernels",
}


def _get_public_names() -> dict[str, str]:
    """Return the module of each public function and estimator class."""
    paths = (path.split(".") for path in import_module("domainpath.methods").METHODS.values())
    return _MODULE_BY_FUNCTION | {class_name: f"methods.{module}" for module, class_name in paths}


def __getattr__(name: str) -> Any:
    if (module := _get_public_names().get(name)) is None:
        raise AttributeError(f"module 'domainpath' has no attribute {name!r}")
    return getattr(import_module(f"domainpath.{module}"), name)


def __dir__() -> list[str]:
    return sorted(["__version__", *_get_public_names()])
