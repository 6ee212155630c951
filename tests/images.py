"""A small gradient image, and readers of image files as grey levels."""

import numpy as np
from PIL import Image

from domainpath.io.domain import Domain
from domainpath.io.images import load_image, open_image, resolve_pixel_range

GREY = np.add.outer(np.arange(48) * 2, np.arange(64) * 2).astype(np.uint8)
IMAGE = Image.fromarray(GREY)


def load_grey(path):
    return np.asarray(open_image(path).convert("L"), float)


def load_directory(directory, **keys):
    files = sorted(directory.iterdir())
    domain = resolve_pixel_range(Domain(path="", **keys), files)
    return domain, [np.asarray(load_image(file, 8, domain, None).convert("L"), float) for file in files]
