"""A simulated poor camera: a partial view, few pixels, a colour cast, sensor noise and JPEG artefacts."""

import io

import numpy as np
from PIL import Image


def simulate_poor_camera(path, side, rng):
    """Return the image at ``path`` as a square of ``side`` pixels."""
    image = Image.open(path).convert("RGB").rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR)
    zoom = rng.uniform(0.6, 0.9)
    corner = rng.uniform(0, 1 - zoom, 2)
    box = tuple(np.r_[corner, corner + zoom] * np.tile(image.size, 2))
    pixels = np.asarray(image.resize((side, side), box=box)) * [0.85, 0.7, 0.75]
    pixels += rng.normal(0, rng.uniform(4, 12), pixels.shape)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)
