"""Digests of settings and of code, which identify cache files and result files."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
# The model format imports every method's state type, but only the job that saves a model depends on it.
MODEL_FILE_MODULE = "domainpath.serialization.model_file"
# Imports of these are not followed: they compute no result. The HDF5 layout has its own version.
UNHASHED_MODULES = {
    MODEL_FILE_MODULE,
    *(f"domainpath{name}" for name in ("", ".errors", ".features", ".methods", ".io.hdf5")),
    "domainpath.workflow.job_context",
}
# The distributions whose version can change a result, by import name.
LIBRARIES = {
    "PIL": ["pillow"],
    "cv2": ["opencv-contrib-python-headless"],
    "numba": ["numba", "llvmlite"],
    "ot": ["POT"],
    "skada": ["skada", "POT", "scikit-learn", "scipy"],
    "sklearn": ["scikit-learn", "scipy"],
    **{name: [name] for name in ("av", "matplotlib", "numpy", "pandas", "pillow_heif", "pyarrow")},
    **{name: [name] for name in ("pymatreader", "scipy", "tokenizers")},
}
IMPORT_PATTERN = re.compile(r"^[ \t]*(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


class SourceFile(NamedTuple):
    """The digest of a module and its data files, and what the module imports."""

    digest: str
    imported_files: set[Path]
    libraries: set[str]


def hash_value(value: Any) -> str:
    """Hash a value by its JSON form.

    Parameters
    ----------
    value : JSON-serializable
        The order of dict keys is irrelevant, and a tuple equals a list.

    Returns
    -------
    str
        10 hexadecimal digits.
    """
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _hash_bytes(paths: Iterable[Path]) -> str:
    return hash_value([hashlib.sha256(path.read_bytes()).hexdigest() for path in paths])


@cache
def get_version(distribution: str) -> str:
    """Return the version of an installed package, without importing it.

    Parameters
    ----------
    distribution : str
        Its name on PyPI, which may differ from its import name.

    Returns
    -------
    str
        "" if it is not installed.
    """
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def get_module_path(module: str) -> Path:
    """Return the source file of a module of this package, without importing it.

    Parameters
    ----------
    module : str
        A dotted name that starts with ``domainpath``.

    Returns
    -------
    Path
        ``__init__.py`` for a package. Its existence is not checked.
    """
    path = SOURCE_DIRECTORY / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _list_data_paths(directory: Path) -> list[Path]:
    """Return the entries of a package directory that are not Python code."""
    paths = (path for path in sorted(directory.glob("[!._]*")) if path.suffix != ".py")
    return [path for path in paths if not (path / "__init__.py").exists()]


@cache
def _read_source_file(path: Path) -> SourceFile:
    text, imports = path.read_text(encoding="utf-8"), set()
    for module, package, names in IMPORT_PATTERN.findall(text):
        imports |= {module or package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
    # A module depends on the adjacent data files that it names, such as templates and fitted weights.
    named_paths = (each for each in _list_data_paths(path.parent) if each.stem in text)
    data_files = (file for each in named_paths for file in (each, *sorted(each.rglob("*"))) if file.is_file())
    # Modules are lower case; a case-insensitive file system would otherwise take a class for one.
    modules = (
        name for name in imports - UNHASHED_MODULES if name.startswith("domainpath.") and name.islower()
    )
    return SourceFile(
        _hash_bytes([path, *data_files]),
        set(filter(Path.exists, map(get_module_path, modules))),
        {library for name in imports for library in LIBRARIES.get(name.partition(".")[0], ())},
    )


@cache
def hash_code(*paths: Path) -> str:
    """Hash the bytes of source files and of all modules of this package that they import.

    Parameters
    ----------
    *paths : Path
        Scripts or modules. Their imports are followed transitively, including those inside functions.

    Returns
    -------
    str
        A digest that also covers the versions of the ``LIBRARIES`` that these modules import.
    """
    visited: dict[Path, SourceFile] = {}
    pending = set(paths)
    while pending:
        path = pending.pop()
        visited[path] = _read_source_file(path)
        pending |= visited[path].imported_files - visited.keys()
    versions = {name: get_version(name) for file in visited.values() for name in file.libraries}
    return hash_value([sorted(file.digest for file in visited.values()), versions])


def _iter_class_paths(spec: Any) -> Iterator[str]:
    if isinstance(spec, dict):
        yield from [spec["class"]] if "class" in spec else []
        spec = list(spec.values())
    for part in spec if isinstance(spec, list) else []:
        yield from _iter_class_paths(part)


def _hash_package(name: str) -> str:
    module = sys.modules[name]
    paths = {path for directory in getattr(module, "__path__", ()) for path in Path(directory).rglob("*.py")}
    if module.__file__:
        paths |= set(Path(module.__file__).parent.glob("*.py"))
    return _hash_bytes(sorted(paths))


def hash_external_code(spec: dict[str, Any], package_digests: dict[str, str]) -> str:
    """Hash the code of an estimator that the config names by import path.

    Parameters
    ----------
    spec : dict
        The estimator's config. Each ``class`` in it contributes its package, or its module and the
        modules in the same directory.
    package_digests : dict of str to str
        A cache of the packages' digests, which this call updates.

    Returns
    -------
    str
        A digest that also covers all ``LIBRARIES``, since the estimator may call any of them.
    """
    packages = [re.split("[.:]", path)[0] for path in _iter_class_paths(spec)]
    package_digests |= {name: _hash_package(name) for name in packages if name not in package_digests}
    versions = [get_version(name) for names in LIBRARIES.values() for name in names]
    return hash_value([[package_digests[name] for name in packages], versions])
