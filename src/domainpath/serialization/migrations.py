"""Converts the settings and arrays of older model files to the current format."""

from typing import Any

import numpy as np

Tree = dict[str, Any]
# The settings under which the current networks compute the rows of format 1.
FORMAT_1_NETWORK_SETTINGS: Tree = {
    "dinov2": {"precision": "float32"},
    "dinov2_base": {"precision": "float32"},
    "huggingface": {"projection": False},
}
# The reduced JPEG decoding of formats 1 and 2. With 1, a pixel feature uses its own minimum of 4 * size.
DRAFT_SIDES = {"dinov2": 448, "dinov2_base": 448, "pixels": 1, "lpq": 1, "albedo": 1}


def _complete_metric(records: Tree) -> Tree:
    """Add neutral values for the fields that ITML's and ARC-t's records lacked."""
    if "metric" not in records:
        return records
    metric = records["metric"]
    neutral = {
        "gains": np.ones(metric["basis"].shape[1]),
        "target_anchors": metric["anchors"][:0],
        "target_basis": metric["basis"][:0],
        "identity": np.array(True),
    }
    return {**records, "metric": {**neutral, **metric}}


def _nest_keys(record: Tree) -> Tree:
    """Split flat keys such as ``turned.axes`` into nested records."""
    tree: Tree = {}
    for path, value in record.items():
        name, _, key = path.partition(".")
        tree.setdefault(name, {})[key] = value
    return tree


def _convert_space(old: Tree) -> Tree:
    view = {key: old[key] for key in ("unit", "root", "equal_lengths", "centres", "axes", "energy")}
    graph = {key: old[key] for key in ("gallery", "hubs", "neighbors", "weights")}
    return {"view": view, "graph": graph, "rows": old["rows"]}


def _convert_prototypes(old: Tree) -> Tree:
    n_rows, n_classes = old["scores"].shape
    source = {
        "gallery": old["voters"],
        "labels": old["voter_labels"],
        "hubs": old["voter_hubs"],
        "n_neighbors": np.array(10),
        "temperature": old["softness"],
        "weight": old["vote_weight"],
    }
    return {
        **{key: old[key] for key in ("offset", "whitening", "prototypes", "scores", "slope")},
        "source": source,
        "smoothing": np.array(0.5 * min(1, n_rows / (15 * n_classes))),
        "rotated": np.array(old["space"][0] == "turned"),
    }


def _convert_self_training(records: Tree) -> Tree:
    """Convert the records of auto or selftrain, whose classifier was prototypes or a linear SVM."""
    old, names = records["classifier"], {"straight": "aligned", "turned": "rotated"}
    classes, choice = old["classes"], old.get("choice", np.array([], str))
    if "space" in old:
        method, model = "selftrain", _convert_prototypes(old)
    else:
        scaling = {"source": old["source"], "target": old["target"]}
        method, model = (
            "source_svm",
            {"scaling": scaling, "classifier": {"classes": classes, "weights": old["weights"]}},
        )
    representation = _nest_keys(records.get("representation", {}))
    return {
        **records,
        "representation": _complete_metric(representation),
        "spaces": {
            names[name]: _convert_space(space) for name, space in _nest_keys(records["spaces"]).items()
        },
        "adaptation": {"classes": classes, "method": np.array([method]), "model": model, "reasons": choice},
        "classifier": {"classes": classes, "choice": choice},
    }


def _upgrade_format_1(settings: Tree, arrays: Tree) -> tuple[Tree, Tree]:
    """Convert to format 2. Format 1 had no refusals and no reference for the drift test."""
    method = {**settings["method"], "unknowns": "none"}
    records = {**_complete_metric(arrays["records"]), "trust": {}}
    if method["kind"] in ("auto", "selftrain"):
        records = _convert_self_training(records)
    feature = settings["feature"] and {
        **settings["feature"],
        **FORMAT_1_NETWORK_SETTINGS.get(settings["feature"]["kind"], {}),
    }
    return {**settings, "method": method, "feature": feature}, {
        **arrays,
        "records": records,
        "given": np.empty((0, 2), str),
    }


def _add_draft_side(feature: Tree) -> Tree:
    if "parts" in feature:
        return {**feature, "parts": [_add_draft_side(part) for part in feature["parts"]]}
    return (
        {**feature, "draft_side": DRAFT_SIDES[feature["kind"]]} if feature["kind"] in DRAFT_SIDES else feature
    )


def upgrade_model(version: int, settings: Tree, arrays: Tree) -> tuple[Tree, Tree]:
    """Convert the contents of a model file to the current format.

    The records of ``auto``, ``selftrain`` and refusals keep format 2's layout, which ``legacy_auto`` reads.

    Parameters
    ----------
    version : int
        The file's ``format_version``.
    settings, arrays : dict
        Its ``settings`` metadata and its tree, under the stored names. Neither is modified.

    Returns
    -------
    settings, arrays : dict
    """
    if version < 2:
        settings, arrays = _upgrade_format_1(settings, arrays)
    if version < 3 and settings["feature"]:
        settings = {**settings, "feature": _add_draft_side(settings["feature"])}
    return settings, arrays
