"""The registry of features. ``base`` describes how to write one."""

from importlib import import_module

from domainpath.features.base import Feature

FEATURES = {
    "pixels": "pixels.Pixels",
    "surf": "surf.Surf",
    "rootsift": "rootsift.RootSift",
    "lpq": "lpq.LPQ",
    "albedo": "albedo.Albedo",
    "siglip2": "deep.Siglip2",
    "dinov2": "deep.Dinov2",
    "dinov2_base": "deep.Dinov2Base",
    "huggingface": "deep.Deep",
    "colour": "colour.Colour",
    "joined": "joined.Joined",
}


def feature_class(name: str) -> type[Feature]:
    """Import and return the class of a feature.

    Parameters
    ----------
    name : str
        A key of ``FEATURES``.

    Returns
    -------
    type of Feature
    """
    module, _, attribute = FEATURES[name].partition(".")
    return getattr(import_module(f"domainpath.features.{module}"), attribute)
