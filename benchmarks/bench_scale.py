"""10,000 and 100,000 simulated images in each domain, through the workflow with sidl and auto."""

import os
import resource
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from sklearn.datasets import load_digits
from timing import print_table
from workflow_runs import read_job_durations, run_workflow

from domainpath.io import hdf5


def write_images(directory: Path, numbers: range, angle: float) -> None:
    """Jittered, noisy digits of 32 x 32 pixels, turned by about ``angle`` degrees."""
    digits, rng = load_digits(), np.random.default_rng([numbers.start, int(angle)])
    for digit in range(10):
        (directory / str(digit)).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        row = rng.integers(len(digits.target))
        pose = cv2.getRotationMatrix2D((16, 16), rng.normal(angle, 4), rng.uniform(0.85, 1))
        image = cv2.warpAffine(cv2.resize(digits.images[row] * 14, (32, 32)), pose, (32, 32))
        image = (image + rng.uniform(0, 25, image.shape)).astype(np.uint8)
        cv2.imwrite(str(directory / str(digits.target[row]) / f"{number}.pgm"), image)


def evict_page_cache(directory: Path) -> None:
    """Drop the images from the system's cache, so that both sizes are read from the disk."""
    os.sync()
    for path in directory.rglob("*.pgm"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_run(count: int, feature: str) -> dict[str, float]:
    experiment = {"dataset": "d", "pairs": [["a", "b"]], "features": feature, "methods": ["sidl", "auto"]}
    config = {"datasets": {"d": {"a": "a", "b": "b"}}, "experiments": {"e": experiment}}
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        write_images(directory / "a", range(count), 0)
        write_images(directory / "b", range(count), 15)
        evict_page_cache(directory)
        total_seconds = run_workflow(directory, config)
        figures = {
            f"{rule}, s": sum(seconds) for rule, seconds in sorted(read_job_durations(directory).items())
        }
        figures |= {"whole run, s": total_seconds, "nothing to do, s": run_workflow(directory, config)}
        figures["largest process, MB"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        shards = set(directory.glob("results/cache/extracts/**/*.h5"))
        write_images(directory / "b", range(count, count + 10), 15)
        run_workflow(directory, config, "extracts")
        added = set(directory.glob("results/cache/extracts/**/*.h5")) - shards
        figures["images extracted after adding 10"] = sum(len(hdf5.read_tree(path, "keys")) for path in added)
    return figures


def main() -> None:
    feature = sys.argv[1] if sys.argv[1:] else "pixels"
    small, large = measure_run(10_000, feature), measure_run(100_000, feature)
    rows = [
        {"": key, "10,000": small[key], "100,000": large[key], "growth": large[key] / small[key]}
        for key in small
    ]
    print_table(f"Scale ({feature})", rows)


if __name__ == "__main__":
    main()
