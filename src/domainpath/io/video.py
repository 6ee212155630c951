"""Lists the frames of a video from its packet headers, without decoding it."""

import hashlib
import json
import os
from array import array
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from domainpath.io.file_hashes import FileSignature, get_file_signature
from domainpath.io.fragments import format_fragment, resolve_file
from domainpath.io.hdf5 import write_atomically
from domainpath.io.listing import Listing, is_video, take_rows
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import InputContainer

# FFmpeg detects a format by content, and some formats are playlists that open other files or URLs.
DEMUXERS = "mov,matroska,avi"
# Sample paths and Matroska round timestamps to milliseconds.
TIME_RESOLUTION = 0.001
# A file whose packets end this many seconds before its declared duration is truncated.
TRUNCATION_TOLERANCE = 0.5


@dataclass(frozen=True)
class VideoIndex:
    """The frames of a video stream, in display order.

    Attributes
    ----------
    timestamps : ndarray of int
        Each frame's presentation timestamp, in the stream's time base.
    times : ndarray of float
        The same in seconds.
    keyframes : ndarray of int, shape (n_keyframes, 2)
        Each keyframe's presentation timestamp, and a timestamp that seeks to it or before it.
    end_time : float
        The time in seconds at which the last frame ends.
    problem : str
        Why nothing can be read from ``end_time`` on; "" for an intact file.
    """

    timestamps: Array = field(default_factory=lambda: np.empty(0, np.int64))
    times: Array = field(default_factory=lambda: np.empty(0))
    keyframes: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    end_time: float = 0.0
    problem: str = ""

    def find_frame(self, time: float | None) -> int | None:
        """Find the frame that is shown at a time.

        Parameters
        ----------
        time : float or None
            In seconds. None, or a time before the first frame, selects the first frame.

        Returns
        -------
        int or None
            An index into ``times``; None from ``end_time`` on, and if there are no frames.
        """
        if not len(self.times):
            return None
        if time is None:
            return 0
        time += TIME_RESOLUTION * 0.51
        return max(int(np.searchsorted(self.times, time)) - 1, 0) if time < self.end_time else None


def open_video(file: str) -> InputContainer:
    """Open a local video file, in one of the formats of ``DEMUXERS``.

    Parameters
    ----------
    file : str
        As ``resolve_file`` returns it.

    Returns
    -------
    InputContainer
        The caller closes it.

    Raises
    ------
    av.FFmpegError
        If the file is missing, damaged or in another format.
    """
    import av

    # A relative name with a colon would be read as a protocol.
    return av.open(os.path.abspath(file), container_options={"format_whitelist": DEMUXERS})


def get_video_stream(container: InputContainer) -> VideoStream | None:
    """Select the stream to decode.

    Parameters
    ----------
    container : InputContainer

    Returns
    -------
    VideoStream or None
        The first video stream that is not cover art, if there is one.
    """
    from av.stream import Disposition

    return next((s for s in container.streams.video if not s.disposition & Disposition.attached_pic), None)


def _scan_packets(container: InputContainer) -> VideoIndex:
    import av

    stream = get_video_stream(container)
    if stream is None or stream.time_base is None:
        return VideoIndex(problem="the file has no video stream")
    timestamps, keyframes = array("q"), array("q")
    video_end, file_end, is_truncated = 0, 0.0, False
    try:
        for packet in container.demux():
            if packet.pts is None:
                continue
            packet_end = packet.pts + (packet.duration or 0)
            file_end = max(file_end, float(packet_end * packet.time_base))
            is_truncated = packet.is_corrupt  # an incomplete last packet
            if packet.stream_index != stream.index or packet.is_corrupt:
                continue
            if packet.is_keyframe:
                keyframes.extend((packet.pts, packet.pts if packet.dts is None else packet.dts))
            # An edit list discards frames, and those before the first keyframe cannot be decoded.
            if keyframes and packet.pts >= keyframes[0] and not packet.is_discard:
                timestamps.append(packet.pts)
                video_end = max(video_end, packet_end)
    except av.InvalidDataError:
        is_truncated = True
    if not timestamps:
        return VideoIndex(problem="the video has no complete frame")

    ordered, time_base = np.unique(timestamps), float(stream.time_base)
    duration, origin = (container.duration or 0) / av.time_base, 0
    if container.format.name == "avi":
        # AVI stores no timestamps: FFmpeg counts frames, from the decoder's delay on.
        duration, origin = stream.frames * time_base, int(ordered[0])
    times = (ordered - origin) * time_base
    end_time = max((video_end - origin) * time_base, times[-1] + 2 * TIME_RESOLUTION)
    is_truncated |= file_end < duration - TRUNCATION_TOLERANCE
    problem = f"the video is truncated after {end_time:.1f} s of {duration:.1f} s" if is_truncated else ""
    return VideoIndex(ordered, times, np.reshape(keyframes, (-1, 2)), end_time, problem)


@lru_cache(maxsize=32)
def _read_index_once(file: str, signature: FileSignature) -> VideoIndex:
    import av

    from domainpath.io.decoding import is_system_error

    if not os.path.isfile(file):
        return VideoIndex(problem=f"no such file: {file}")
    try:
        with open_video(file) as container:
            return _scan_packets(container)
    except av.FFmpegError as error:
        if is_system_error(error):
            raise OSError(f"{file}: {error!r}") from None
        return VideoIndex(problem=f"the video is truncated, damaged or not supported ({error.strerror})")


def read_video_index(file: str) -> VideoIndex:
    """Index the frames of a video file.

    Parameters
    ----------
    file : str
        As ``resolve_file`` returns it.

    Returns
    -------
    VideoIndex
        Cached in memory until the file changes. ``problem`` reports a missing or damaged file.
    """
    return _read_index_once(file, get_file_signature(file))


def sample_frame_times(index: VideoIndex, fps: float) -> list[float | None]:
    """Select the first frame of every interval of ``1 / fps`` seconds.

    Parameters
    ----------
    index : VideoIndex
    fps : float
        Samples per second.

    Returns
    -------
    list of float or None
        The frames' own times. A damaged video gets one more entry, which cannot be read and so reports
        the damage: the time at which it ends, or None if it has no frames.
    """
    if not len(index.times):
        return [None]
    intervals = np.floor((index.times - index.times[0] + TIME_RESOLUTION) * fps)
    times = index.times[np.unique(intervals, return_index=True)[1]].tolist()
    return [*times, index.end_time] if index.problem else times


def _list_frame_times(file: str, fps: float, cache_directory: Path | None) -> list[float | None]:
    if cache_directory is None:
        return sample_frame_times(read_video_index(file), fps)
    key = repr((os.path.abspath(file), get_file_signature(file), fps, get_file_signature(__file__)))
    cache_file = cache_directory / hashlib.sha256(key.encode()).hexdigest()[:32]
    try:
        return json.loads(cache_file.read_bytes())
    except FileNotFoundError, ValueError:
        times = sample_frame_times(read_video_index(file), fps)
    with write_atomically(cache_file) as temporary:
        temporary.write_text(json.dumps(times))
    return times


def expand_videos(listing: Listing, fps: float, cache_directory: Path | None = None) -> Listing:
    """Replace the row of each video with a row for each sampled frame.

    Parameters
    ----------
    listing : Listing
        Rows that name a frame already stay as they are.
    fps : float
        Samples per second.
    cache_directory : Path, optional
        Where to store frame times, so that a later process need not read an unchanged video.

    Returns
    -------
    Listing
        Each frame has its video's label and other columns.
    """
    if not any(map(is_video, listing.table["path"])):
        return listing
    explicit_paths = {path for path in listing.table["path"] if not is_video(path)}
    rows, paths = [], []
    for row, path in enumerate(listing.table["path"]):
        expanded = [path]
        if is_video(path):
            times = _list_frame_times(resolve_file(listing.root / path), fps, cache_directory)
            frames = dict.fromkeys(format_fragment(path, time) for time in times)
            expanded = [frame for frame in frames if frame not in explicit_paths]
        paths += expanded
        rows += [row] * len(expanded)
    return replace(listing, table=take_rows(listing.table, rows) | {"path": paths})
