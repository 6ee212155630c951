"""Decodes selected frames of a video as a stream, with PyAV."""

from collections.abc import Generator, Iterator, Sequence, Set
from itertools import dropwhile
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from domainpath.io.decoding import UnreadableImageError
from domainpath.io.video import VideoIndex, get_video_stream, open_video, read_video_index


class Frame(NamedTuple):
    """A decoded frame in the codec's pixel format. ``pixel_aspect`` is not 1 for anamorphic video."""

    data: av.VideoFrame
    pixel_aspect: float

    def convert_to_image(self, min_side: int | None) -> Image.Image:
        """Convert the frame to an upright image with square pixels.

        Parameters
        ----------
        min_side : int or None
            If given, the frame is reduced by 2, 4 or 8, like a JPEG, as far as both sides stay at least this
            long.

        Returns
        -------
        PIL.Image.Image
            Of mode RGB.
        """
        width, height = round(self.data.width * self.pixel_aspect), self.data.height
        scale = next((n for n in (8, 4, 2) if min_side and min(width, height) >= n * min_side), 1)
        rgb = self.data.reformat(width // scale, height // scale, "rgb24", interpolation="AREA", threads=1)
        image = Image.fromarray(rgb.to_ndarray())
        return image.rotate(self.data.rotation, expand=True) if self.data.rotation else image


def _decode_from_keyframe(
    container: InputContainer, index: VideoIndex, keyframe: Sequence[int], required: Set[int]
) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Yield each frame's position in ``index`` with the frame, or with None if it is damaged.

    Frames are skipped if their timestamp is not in ``required`` and no other frame refers to them.
    """
    stream = get_video_stream(container)
    assert stream
    # AVI does not record these codecs' display order, so the decoder's output has to be counted.
    is_counted = container.format.name == "avi" and stream.cctx.name in ("h264", "hevc")
    timestamp, seek_timestamp = keyframe
    container.seek(seek_timestamp, stream=stream)
    packets = dropwhile(
        lambda packet: packet.pts is not None and not (packet.is_keyframe and packet.pts >= timestamp),
        container.demux(stream),
    )
    position, damaged_from = -1, np.inf
    for packet in packets:
        stream.cctx.skip_frame = "DEFAULT" if is_counted or packet.pts in required else "NONREF"
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged_from = min(damaged_from, np.inf if packet.pts is None else packet.pts)
            continue
        for frame in frames:
            if frame.pts is None or frame.pts < index.timestamps[0]:
                continue
            if is_counted and not frame.key_frame:
                position += 1
            else:
                position = int(np.searchsorted(index.timestamps, frame.pts))
            # The decoder conceals errors, and they propagate until the next keyframe.
            if frame.is_corrupt or frame.decode_error_flags:
                damaged_from = min(damaged_from, frame.pts)
            elif frame.key_frame and frame.pts > damaged_from:
                damaged_from = np.inf
            yield position, frame if frame.pts < damaged_from else None


def _decode_positions(
    file: str, index: VideoIndex, positions: Sequence[int], threads: int
) -> Iterator[Frame | UnreadableImageError]:
    with open_video(file) as container:
        stream = get_video_stream(container)
        assert stream
        if stream.cctx is None:
            yield from (UnreadableImageError("the video's codec is not supported") for _ in positions)
            return
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads
        required = set(index.timestamps[positions].tolist())
        decoded: Iterator[tuple[int, av.VideoFrame | None]] = iter(())
        current, frame, previous_target = -1, None, len(index.timestamps)
        for target in positions:
            keyframe_row = np.searchsorted(index.keyframes[:, 0], index.timestamps[target], "right") - 1
            keyframe = index.keyframes[keyframe_row].tolist()
            if target < previous_target or np.searchsorted(index.timestamps, keyframe[0]) > current + 1:
                decoded, current = _decode_from_keyframe(container, index, keyframe, required), -1
            previous_target, cause = target, "the frame is damaged"
            try:
                while current < target:
                    current, frame = next(decoded, (len(index.timestamps), None))
            except av.FFmpegError as error:
                # Seek again for the next frame.
                previous_target, cause = len(index.timestamps), f"cannot decode the frame ({error.strerror})"
            if current == target and frame is not None:
                yield Frame(frame, float(stream.sample_aspect_ratio or 1))
            else:
                yield UnreadableImageError(cause)


def iter_frames(
    file: str, times: Sequence[float | None], threads: int = 1
) -> Generator[Frame | UnreadableImageError]:
    """Decode the frames that a video shows at ``times``.

    Ascending times are decoded in one pass that seeks past the keyframe intervals without any.

    Parameters
    ----------
    file : str
    times : sequence of float or None
        In seconds, in any order. None selects the first frame.
    threads : int
        The number of decoder threads.

    Yields
    ------
    Frame or UnreadableImageError
        One for each of ``times``.
    """
    index = read_video_index(file)
    positions = [index.find_frame(time) for time in times]
    frames = _decode_positions(file, index, [each for each in positions if each is not None], threads)
    for position in positions:
        if position is None:
            yield UnreadableImageError(index.problem or f"the video ends at {index.end_time:g} s")
        else:
            yield next(frames)
