"""The demo's image directories: scikit-learn's handwritten digits, seen through three simulated cameras."""

from pathlib import Path

import numpy as np

from domainpath.utils.types import Array

IMAGE_SIZE = 64
IMAGES_PER_CLASS = 30
# Ink level, paper level, rotation in degrees, shear, scale, blur sigma in pixels, shading, noise sigma.
CAMERAS = {
    "scanner": (20, 240, 0, 0.0, 1.0, 0.6, 0.0, 2),
    "webcam": (50, 200, 10, 0.1, 0.9, 1.5, 0.2, 5),
    "phone": (30, 225, -12, -0.2, 0.85, 1.0, 0.4, 4),
}


def _simulate_camera(digit: Array, camera: tuple[float, ...], rng: np.random.Generator) -> Array:
    import cv2

    ink, paper, rotation, shear, scale, blur, shading, noise = camera
    strokes = cv2.resize(digit / 16, (IMAGE_SIZE * 3 // 4,) * 2, interpolation=cv2.INTER_CUBIC).clip(0, 1)
    strokes = np.pad(strokes, IMAGE_SIZE // 8)
    transform = cv2.getRotationMatrix2D((IMAGE_SIZE / 2, IMAGE_SIZE / 2), rotation + rng.normal(0, 2), scale)
    transform[0] += (0, shear, -shear * IMAGE_SIZE / 2)
    strokes = cv2.GaussianBlur(cv2.warpAffine(strokes, transform, (IMAGE_SIZE, IMAGE_SIZE)), (0, 0), blur)
    light = 1 - shading * rng.uniform(0.7, 1) * np.linspace(0, 1, IMAGE_SIZE)
    grey = light * (paper + (ink - paper) * strokes) + rng.normal(0, noise, strokes.shape)
    return grey.round().clip(0, 255).astype(np.uint8)


def write_demo(directory: Path) -> None:
    """Write ``<camera>/<digit>/<n>.png``, from a fixed seed. No original image appears in two cameras.

    Parameters
    ----------
    directory : Path
        Created if it is missing. Other files in it are kept.
    """
    from PIL import Image
    from sklearn.datasets import load_digits

    digits, rng = load_digits(), np.random.default_rng(0)
    for digit in range(10):
        rows = rng.permutation(np.flatnonzero(digits.target == digit))
        for number, (name, camera) in enumerate(CAMERAS.items()):
            (directory / name / str(digit)).mkdir(parents=True, exist_ok=True)
            for row in rows[number * IMAGES_PER_CLASS : (number + 1) * IMAGES_PER_CLASS]:
                image = Image.fromarray(_simulate_camera(digits.images[row], camera, rng))
                image.save(directory / name / str(digit) / f"{row:04}.png")
