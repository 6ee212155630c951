"""Merges the predictions for consecutive video frames into segments."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import NamedTuple, Protocol

from domainpath.io.fragments import parse_fragment


class LabelledSample(Protocol):
    """The fields of a prediction that segments are built from."""

    @property
    def path(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def confidence(self) -> float | None: ...


class Segment(NamedTuple):
    """A span of a video, in seconds, with one label. ``confidence`` is the mean over its frames."""

    path: str
    start: float
    end: float
    label: str
    status: str
    confidence: float | None
    frame_count: int


SEGMENT_HEADER = Segment._fields


def _build_video_segments(video: str, frames: dict[float, LabelledSample]) -> list[Segment]:
    times = sorted(frames)
    intervals = [later - earlier for earlier, later in pairwise(times)]
    end_times = dict(pairwise([*times, round(times[-1] + median(intervals or [0]), 3)]))
    segments = []
    for _, group in groupby(
        times, lambda time: (frames[time].label, frames[time].label or frames[time].status)
    ):
        span = list(group)
        rows = [frames[time] for time in span]
        status = next((row.status for row in rows if row.status != "given"), "given")
        confidences = [row.confidence for row in rows if row.confidence is not None]
        confidence = round(fmean(confidences), 4) if confidences else None
        segments.append(
            Segment(video, span[0], end_times[span[-1]], rows[0].label, status, confidence, len(rows))
        )
    return segments


def build_segments(rows: Iterable[LabelledSample]) -> list[Segment]:
    """Merge consecutive frames that have the same label, or no label and the same status.

    Parameters
    ----------
    rows : iterable of Prediction
        In any order. Rows that are not whole video frames are ignored.

    Returns
    -------
    list of Segment
        By video and time. A segment ends where the next starts, and a video's last segment one median
        sampling interval after its last frame. The status is ``given`` only if it is for every frame.
    """
    videos: dict[str, dict[float, LabelledSample]] = defaultdict(dict)
    for row in rows:
        file, time, box = parse_fragment(row.path)
        if time is not None and box is None:
            videos[file][time] = row
    return [segment for video, frames in videos.items() for segment in _build_video_segments(video, frames)]
