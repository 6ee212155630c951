"""The groups and arrays of a model file, by method.

The names here are the file format, and never change. The code's own keys may: an entry such as
``slope="inverse_temperature"`` maps a stored name to the key in memory. Saving fails for a key that no
entry covers, so a rename in the code cannot alter the format unnoticed.
"""

from collections.abc import Mapping
from typing import Any

# A stored name maps to a nested group's schema, or to an array's key in memory.
type Schema = Mapping[str, Schema | str]


def _declare(names: str = "", /, **others: Schema | str) -> Schema:
    """Return the schema of a group: arrays whose key is their stored name, and ``others``."""
    return {name: name for name in names.split()} | others


SCALING = _declare("source target")
GALLERY = _declare("classes gallery starts")
SVM = _declare("classes weights")
RIDGE = _declare("centre classes gallery starts unit weights", slope="inverse_temperature")
DICTIONARY = _declare("atoms errors n_nonzero")
PATH_STAGES = _declare(
    dictionary=DICTIONARY,
    path=_declare("converged dictionaries n_nonzero residues ridge steps threshold"),
    pca=_declare("axes mean variances"),
)
METRIC = _declare(
    "anchors basis bounds converged gains identity target_anchors target_basis violations width"
)
METRIC_STAGES = _declare(metric=METRIC, classifier={**GALLERY, **SVM, **_declare("source target")})
GEODESIC_STAGES = _declare(
    axes=_declare("source target"), classifier={**GALLERY, **_declare("angles projection")}
)

DIFFUSION = _declare(
    "gallery n_neighbors rate values", isolation="isolation_interval", reach="distance_interval"
)
VIEW = _declare("axes centres energy equal_lengths root unit")
SPACE = _declare("rows", graph=_declare("gallery hubs neighbors weights"), view=VIEW)
PROPAGATION = _declare(
    "calibration nodes",
    doubt="prior_smoothing",
    linear=_declare(
        share="mixture_weight", slope="inverse_temperature", discriminant=_declare("bias centre weights")
    ),
    spread=_declare("corrections logits weights", share="prototype_weight"),
    whitening=_declare("axes centre power"),
)
SPACES = _declare(aligned=SPACE, rotated=SPACE)
PROTOTYPES = _declare(
    "prototypes scores smoothing whitening",
    source=_declare("gallery hubs labels n_neighbors temperature weight"),
)
NETWORK = _declare("hidden_bias hidden_weights input_max input_min output_bias output_weights")
ADAPTATION = _declare(
    "classes expected_accuracy summary",
    scorers=_declare(
        "adapted_means class_embeddings has_images means name_scale name_weights padding ridge_scale "
        "rotated whitened_means whitened_names whitening",
        diffusion=DIFFUSION,
        prototypes=PROTOTYPES,
        ridge=RIDGE,
        view=VIEW,
    ),
    ensemble=_declare("prior weights"),
    calibrator=_declare(
        "odds_offset odds_slope unknown_bias",
        baselines=_declare("agreement class_statistics context distinctness factors offsets"),
        corrector=NETWORK,
        estimator=NETWORK,
        summary=_declare("distance inputs threshold"),
    ),
)
OPEN_SET_CLASSIFIER = _declare("choice classes expected_accuracy name_weights", propagation=PROPAGATION)

# Only ``legacy_auto`` reads these two, from models of formats 1 and 2.
LEGACY_NOVELTY = _declare(
    "cores least_closeness least_support means openness rejected top", diffusion=DIFFUSION, view=VIEW
)
LEGACY_ADAPTATION = _declare(
    "method reasons",
    model={
        **PROTOTYPES,
        **_declare("offset rotated slope", scaling=SCALING, classifier={**RIDGE, "diffusion": DIFFUSION}),
    },
    novelty=LEGACY_NOVELTY,
)
SELF_TRAINING_STAGES = _declare(
    representation=_declare(scaling=SCALING, metric=METRIC, **PATH_STAGES),
    spaces=SPACES,
    adaptation={**ADAPTATION, **LEGACY_ADAPTATION},
    classifier=OPEN_SET_CLASSIFIER,
)

# Every method has these records besides those of its stages.
COMMON_RECORDS = _declare(
    scaling=SCALING,
    trust=_declare(
        open_set=_declare(spaces=SPACES, adaptation=ADAPTATION, classifier=OPEN_SET_CLASSIFIER),
        novelty=LEGACY_NOVELTY,
        reference=_declare(
            "rows shift_limit",
            gap_limit="residual_limit",
            usual_gap="median_residual",
            scaling=_declare("centre power scale", least_length="min_norm"),
        ),
    ),
)
STAGE_RECORDS: dict[str, Schema] = {
    "source_knn": _declare(classifier=GALLERY),
    "target_knn": _declare(classifier=GALLERY),
    "source_svm": _declare(classifier=SVM),
    "pooled_svm": _declare(classifier=SVM),
    "kernel_ridge": _declare(classifier=RIDGE),
    "label_shift": _declare(classifier={**RIDGE, "diffusion": DIFFUSION}),
    "ksvd": _declare(dictionary=DICTIONARY, classifier=GALLERY),
    "sidl": _declare(classifier={**SVM, **_declare("anchors")}, **PATH_STAGES),
    "itml_pooled": METRIC_STAGES,
    "itml_target": METRIC_STAGES,
    "symm": METRIC_STAGES,
    "asymm": METRIC_STAGES,
    "gfk": GEODESIC_STAGES,
    "sgf": GEODESIC_STAGES,
    "light_field": _declare(
        light_fields=_declare("source source_mean target target_mean"), classifier=GALLERY
    ),
    "nbnn": _declare(cells=_declare("centres"), classifier=_declare("candidates classes descriptors")),
    "zero_shot": _declare(classifier=_declare("classes embeddings")),
    "selftrain": SELF_TRAINING_STAGES,
    "auto": SELF_TRAINING_STAGES,
}
# What a trainable feature learnt: a codebook, or the face model of ``albedo``.
FEATURE_STATE = _declare("usage words noise normals signal")


def get_records_schema(method_name: str) -> Schema:
    """Return the schema of the ``records`` group of a method's model file.

    Parameters
    ----------
    method_name : str
        A key of ``STAGE_RECORDS``.

    Returns
    -------
    Schema
    """
    return {**COMMON_RECORDS, **STAGE_RECORDS[method_name]}


def convert_keys(tree: Mapping[str, Any], schema: Schema, *, to_stored: bool) -> dict[str, Any]:
    """Rename a tree's keys from those in memory to the stored names, or back.

    Parameters
    ----------
    tree : nested mapping of arrays
    schema : Schema
    to_stored : bool
        The direction.

    Returns
    -------
    nested dict
        It shares the arrays of ``tree``.

    Raises
    ------
    KeyError
        If the schema does not declare one of the keys.
    """
    stored_by_key = {entry if isinstance(entry, str) else name: name for name, entry in schema.items()}
    converted = {}
    for key, value in tree.items():
        if key not in (stored_by_key if to_stored else schema):
            raise KeyError(f"'{key}' is not in the model file's schema, which has {', '.join(schema)} there")
        name = stored_by_key[key] if to_stored else key
        if isinstance(entry := schema[name], str):
            converted[name if to_stored else entry] = value
        elif not isinstance(value, Mapping):
            raise KeyError(f"'{key}' is an array, where the model file's schema has a group")
        else:
            converted[name] = convert_keys(value, entry, to_stored=to_stored)
    return converted
