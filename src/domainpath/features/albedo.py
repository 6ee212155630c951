"""Albedo: an aligned face divided by the shading of one distant light source."""

from dataclasses import dataclass

import numpy as np

from domainpath.errors import InputError
from domainpath.features.base import TrainableFeature
from domainpath.features.pixels import Pixels
from domainpath.utils.types import Array, Record

# Each pixel's two variances are at least this fraction of the mean squared residual.
MIN_VARIANCE_FRACTION = 0.05


def _normalize_exposure(items: list[Array]) -> Array:
    """Scale each row to a root mean square of 1, which removes the intensity of the light."""
    X = np.concatenate(items, dtype=np.float64)
    return X / np.maximum(np.sqrt(np.mean(X**2, axis=1, keepdims=True)), 1e-12)


def _estimate_shading(X: Array, normals: Array) -> Array:
    """Return the mean face under each row's least-squares light. ``normals`` has orthonormal columns."""
    return np.maximum(X @ normals @ normals.T, 0)


@dataclass(kw_only=True)
class Albedo(TrainableFeature, Pixels):
    """Albedo relative to the mean face, by the linear minimum-variance estimate of Biswas et al. 2009.

    An image is albedo times shading h, plus noise. The estimate is 1 + a (image / h - 1), where
    a = s h^2 / (s h^2 + w) for a pixel whose albedo has variance s and whose noise has variance w.
    In place of a 3-d mean face, the normals are the rank-3 fit to the training images, which must
    be aligned and lit from many directions.

    size
        The image is first resized to this many pixels along each side.
    """

    def fit_state(self, items: list[Array]) -> Record:
        if len(items) < 4:
            raise InputError(
                f"albedo learns from at least 4 images under different lights, not {len(items)}."
            )
        X = _normalize_exposure(items)
        normals = np.linalg.svd(X, full_matrices=False)[2][:3].T
        shading = _estimate_shading(X, normals)
        # A squared residual is s h^2 + w on average, so a linear regression for each pixel gives s and w.
        squared_residuals, squared_shading = (X - shading) ** 2, shading**2
        min_variance = MIN_VARIANCE_FRACTION * squared_residuals.mean() + 1e-12
        slope = np.mean((squared_shading - squared_shading.mean(0)) * squared_residuals, axis=0) / (
            squared_shading.var(axis=0) + 1e-12
        )
        signal = np.maximum(slope, min_variance)
        noise = np.maximum(squared_residuals.mean(0) - signal * squared_shading.mean(0), min_variance)
        return {"normals": normals, "signal": signal, "noise": noise}

    def encode_items(self, items: list[Array], state: Record) -> Array:
        X = _normalize_exposure(items)
        shading, signal = _estimate_shading(X, state["normals"]), state["signal"]
        albedo = 1 + signal * shading * (X - shading) / (signal * shading**2 + state["noise"])
        return albedo.astype(np.float32)
