"""Labelling a video against labelling its sampled frames as JPEG files, with `Model.label` on one thread.

The simulated clip pans across a photo, with sensor noise: 720p H.264 at 30 frames per second.
Usage: python benchmarks/bench_video.py [feature]   (siglip2 by default)
"""

import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images
from timing import print_table

import domainpath
from domainpath.detection.prediction_inputs import gather_images
from domainpath.io.images import iter_images
from domainpath.model import Model

WIDTH, HEIGHT, FRAME_RATE, DURATION, REPEATS = 1280, 720, 30, 8, 2


def write_clip(path: Path, photo: Image.Image, keyframe_interval: int) -> None:
    frame_count = FRAME_RATE * DURATION
    scene = np.asarray(photo.resize((WIDTH + 2 * frame_count, HEIGHT))).clip(0, 247)
    noise = np.random.default_rng(0).integers(0, 8, (HEIGHT + frame_count, WIDTH, 3), np.uint8)
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "g": str(keyframe_interval), "b": "4M"}
        stream = container.add_stream("libx264", FRAME_RATE, options=options)
        stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
        for index in range(frame_count):
            pixels = scene[:, 2 * index : 2 * index + WIDTH] + noise[index : index + HEIGHT]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def fit_model(directory: Path, photos: list[Image.Image], feature: str) -> Model:
    for label, photo in enumerate(photos):
        (directory / str(label)).mkdir(parents=True)
        for offset in range(3):
            photo.crop((offset * 50, 0, 400 + offset * 50, 400)).save(directory / f"{label}/{offset}.jpg")
    with warnings.catch_warnings(action="ignore"):  # that the source is also the target
        return domainpath.label(directory, directory, features=feature, method="source_knn", threads=1).model


def measure_cpu_time(model: Model, path: Path) -> float:
    start = time.process_time()
    model.label(path, threads=1)
    return time.process_time() - start


def main(directory: Path, feature: str) -> None:
    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    model, rows = fit_model(directory / "source", photos, feature), []
    for keyframe_interval, fps in ((30, 1), (250, 1), (250, 3)):
        clip, frames = directory / f"{keyframe_interval}.mp4", directory / f"{keyframe_interval}_{fps}"
        if not clip.exists():
            write_clip(clip, photos[0], keyframe_interval)
        model.domain = replace(model.domain, fps=fps)
        frames.mkdir()
        for index, image in enumerate(iter_images(gather_images(clip, model.domain).images)):
            image.save(frames / f"{index}.jpg", quality=90)
        times = [[measure_cpu_time(model, path) for path in (clip, frames)] for _ in range(REPEATS)]
        video_ms, files_ms = np.min(times, axis=0) * 1000 / (DURATION * fps)
        rows.append(
            {
                "keyframe interval": keyframe_interval,
                "fps": fps,
                "video, CPU ms a sample": video_ms,
                "files, CPU ms a sample": files_ms,
                "rate of video / files": files_ms / video_ms,
            }
        )
    print_table(f"Video against its frames as files ({feature})", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1] if sys.argv[1:] else "siglip2")
