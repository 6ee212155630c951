"""SURF against OpenCV 3.4, the last with SURF in its wheels: agreement and time, on one thread."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits
from timing import DATA, get_peer_interpreter, measure_min_time, print_table

from domainpath.features.surf import Surf
from domainpath.features.surf_kernels import surf

# domain, images, width, threshold
CASES = [
    ("amazon", 50, 300, 1000),
    ("Caltech", 50, 300, 1000),
    ("Caltech", 50, 128, 1000),
    ("webcam", 20, 640, 100),
    ("dslr", 8, 1000, 400),
]


def run_opencv(images, threshold):
    """Return OpenCV's keypoints and descriptors for each image, and its time in seconds."""
    python = get_peer_interpreter("opencv34", ["opencv-contrib-python-headless==3.4.2.17"], "3.7")
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "images.npz"), Path(directory, "found.npz")
        np.savez(input_path, *images)
        script = Path(__file__).with_name("opencv_surf.py")
        subprocess.run([python, script, input_path, str(threshold), output_path], check=True)
        with np.load(output_path) as outputs:
            return [outputs[f"arr_{i}"] for i in range(len(images))], float(outputs["seconds"])


def iter_match_cosines(opencv_items, keypoints, descriptors):
    """Yield the descriptor cosine of each OpenCV keypoint that ours match within 1 pixel and 10% in size."""
    for row in opencv_items if len(keypoints) else ():
        distances = np.hypot(*(keypoints[:, :2] - row[:2]).T)
        distances[np.abs(keypoints[:, 2] / row[2] - 1) > 0.1] = np.inf
        if distances.min() <= 1:
            yield descriptors[distances.argmin()] @ row[4:]


def compare_case(domain, n_images, width, threshold):
    paths = sorted((DATA / "office_caltech_images" / domain).glob("*/*.jpg"))
    paths = np.random.default_rng(1).choice(paths, n_images, replace=False)
    images = [Surf(width=width).resize_to_width(Image.open(path)) for path in paths]
    opencv_items, opencv_seconds = run_opencv(images, threshold)
    our_seconds = measure_min_time(lambda: [surf(image, threshold) for image in images], repeats=3)
    our_items = [surf(image, threshold) for image in images]
    matched = [
        value for a, b in zip(opencv_items, our_items, strict=True) for value in iter_match_cosines(a, *b)
    ]
    opencv_count = sum(map(len, opencv_items))
    return {
        "images": f"{n_images} {domain}, width {width}, threshold {threshold}",
        "OpenCV's keypoints": opencv_count,
        "found, %": 100 * len(matched) / opencv_count,
        "ours in all, %": 100 * sum(len(keypoints) for keypoints, _ in our_items) / opencv_count,
        "median cosine": float(np.median(matched)),
        "OpenCV, ms": 1000 * opencv_seconds / n_images,
        "ours, ms": 1000 * our_seconds / n_images,
        "speed-up": opencv_seconds / our_seconds,
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table("SURF, per image", [compare_case(*case) for case in CASES])
