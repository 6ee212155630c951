"""Writes small videos in which each frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BIT_COUNT = 96, 64, 12


def draw_number(number):
    """Draw the bits of ``number`` as vertical bars, below a red band that marks the top."""
    bits = (number >> np.arange(BIT_COUNT)) & 1
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:] = np.repeat(40 + 180 * bits, WIDTH // BIT_COUNT)[:, None]
    pixels[:16] = (200, 30, 30)
    return pixels


def read_number(image):
    pixels = np.asarray(image.convert("L").resize((WIDTH, HEIGHT)))
    bits = pixels[32:].reshape(-1, BIT_COUNT, WIDTH // BIT_COUNT).mean(axis=(0, 2)) > 128
    return int(bits @ (1 << np.arange(BIT_COUNT)))


def write_video(
    path, frames, rate=10, codec="libx264", times=None, rotation=0, options=None, **muxer_options
):
    """``frames`` is a count or a list of RGB arrays. ``times``, in seconds, gives a variable frame rate."""
    frames = [draw_number(number) for number in range(frames)] if isinstance(frames, int) else frames
    defaults = {"g": "12"} if codec == "mjpeg" else {"g": "12", "bf": "2"}
    with av.open(str(path), "w", options=muxer_options) as container:
        stream = container.add_stream(codec, rate, options=defaults | (options or {}))
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.cctx.thread_count = 1
        stream.cctx.time_base = time_base = Fraction(1, 1000) if times else 1 / Fraction(rate)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts, frame.time_base = round(times[number] * 1000) if times else number, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
