"""Listing, decoding and hashing of video frames, and segments."""

import os
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from videos import HEIGHT, WIDTH, draw_number, read_number, write_video

from domainpath.detection.loading import list_domain
from domainpath.features.extract import extract_items
from domainpath.features.pixels import Pixels
from domainpath.io import video, video_frames
from domainpath.io.blank_frames import BLANK
from domainpath.io.domain import Domain
from domainpath.io.file_hashes import hash_file, hash_files
from domainpath.io.fragments import parse_fragment
from domainpath.io.images import UnreadableImageError, iter_images, open_image
from domainpath.io.listing import Listing
from domainpath.io.segments import build_segments


def list_frames(path, fps=1.0):
    listing = list_domain(path, Domain(path="", fps=fps))
    return [str(listing.root / name) for name in listing.table["path"]]


def read_numbers(paths):
    return [str(each) if isinstance(each, Exception) else read_number(each) for each in iter_images(paths)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.MOV", "libx265"),
        ("a.mkv", "libx264"),
        ("a.webm", "vp9"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.avi", "mjpeg"),
    ],
)
def test_iter_images_returns_the_frame_that_each_path_names_in_any_order(tmp_path, name, codec):
    path = write_video(tmp_path / name, 55, codec=codec)
    assert list_frames(path) == [f"{path}#t={second}" for second in range(6)]
    assert read_numbers(list_frames(path)) == [0, 10, 20, 30, 40, 50]
    paths = list_frames(path, fps=100)
    assert read_numbers(paths) == list(range(55))
    order = np.random.default_rng(0).permutation(55).tolist()
    assert read_numbers([paths[number] for number in order]) == order


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_list_domain_keeps_the_timestamps_of_a_variable_frame_rate(tmp_path, name):
    path = write_video(tmp_path / name, 8, times=[0, 0.1, 0.75, 1.25, 1.3, 4.6, 4.7, 5.033])
    paths = list_frames(path)
    assert [parse_fragment(each).time for each in paths] == [0, 1.25, 4.6, 5.033]
    assert read_numbers(paths) == [0, 3, 5, 7]
    assert read_number(open_image(f"{path}#t=3")) == 4  # the frame that is still shown then


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_iter_images_seeks_in_open_groups_of_pictures(tmp_path, name):
    options = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0", "bf": "3", "g": "10"}
    paths = list_frames(write_video(tmp_path / name, 45, options=options), fps=10)
    assert read_numbers(paths) == list(range(45))
    assert read_numbers(paths[::-1]) == list(range(45))[::-1]


def test_list_domain_follows_an_edit_list_and_ignores_longer_audio(tmp_path):
    original, path = write_video(tmp_path / "original.mp4", 30), tmp_path / "trimmed.mp4"
    with av.open(str(original)) as source, av.open(str(path), "w") as output:
        stream, audio = (
            output.add_stream_from_template(source.streams.video[0]),
            output.add_stream("aac", 8000),
        )
        for packet in list(source.demux())[:-1]:
            offset = int(0.5 / packet.time_base)  # the muxer hides negative timestamps by an edit list
            packet.pts, packet.dts, packet.stream = packet.pts - offset, packet.dts - offset, stream
            output.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        output.mux(audio.encode(silence) + audio.encode())
    assert list_frames(path) == [f"{path}#t={second}" for second in range(3)]
    assert read_numbers(list_frames(path)) == [5, 15, 25]


def test_list_domain_names_each_frame_of_a_fractional_frame_rate(tmp_path):
    path = write_video(tmp_path / "a.mp4", 65, rate=Fraction(30000, 1001))
    assert read_numbers(list_frames(path)) == [0, 30, 60]
    assert read_numbers(list_frames(path, fps=30)) == list(range(65))


@pytest.mark.parametrize("quarter_turns", [1, 2, -1])
def test_open_image_applies_the_display_rotation(tmp_path, quarter_turns):
    stored = np.rot90(draw_number(5), -quarter_turns)
    path = write_video(tmp_path / "a.mov", [stored] * 3, rotation=90 * quarter_turns)
    image = open_image(f"{path}#t=0.1")
    assert image.size == (WIDTH, HEIGHT)
    assert np.abs(np.asarray(image, float) - draw_number(5)).mean() < 4


def test_open_image_crops_a_box_from_a_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", 8)
    expected = open_image(f"{path}#t=0.5").crop((8, 4, 40, 34))
    assert np.array_equal(open_image(f"{path}#t=0.5&xywh=8,4,32,30", min_side=4), expected)


@pytest.mark.parametrize(
    ("name", "codec", "muxer_options"),
    [("a.mp4", "libx264", {"movflags": "faststart"}), ("a.mkv", "libx264", {}), ("a.avi", "mpeg4", {})],
)
def test_list_frames_keeps_and_reports_a_truncated_video(tmp_path, name, codec, muxer_options):
    path = write_video(tmp_path / name, 200, codec=codec, **muxer_options)
    os.truncate(path, path.stat().st_size * 2 // 3)
    *numbers, problem = read_numbers(list_frames(path))
    assert 5 < len(numbers) < 20 and numbers == list(range(0, 10 * len(numbers), 10))
    assert "truncated" in problem and "of 20.0 s" in problem


def test_list_frames_gives_one_sample_for_an_undecodable_video(tmp_path):
    path = write_video(tmp_path / "no_index.mp4", 30)
    os.truncate(path, path.stat().st_size // 2)
    (tmp_path / "empty.avi").touch()
    write_video(tmp_path / "z.mp4", 3)
    (tmp_path / "playlist.mkv").write_text("ffconcat version 1.0\nfile z.mp4\n")
    paths = list_frames(tmp_path)
    assert [*map(os.path.basename, paths)] == ["empty.avi", "no_index.mp4", "playlist.mkv", "z.mp4#t=0"]
    *problems, number = read_numbers(paths)
    assert number == 0 and all("damaged" in problem for problem in problems)
    with pytest.raises(UnreadableImageError, match="ends at 0.3 s"):
        open_image(tmp_path / "z.mp4#t=7")


def test_iter_images_resumes_at_the_keyframe_after_a_damaged_packet(tmp_path):
    path = write_video(tmp_path / "a.mp4", 36, options={"bf": "0", "sc_threshold": "0"})
    with av.open(str(path)) as container:
        packet = list(container.demux())[15]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    expected = [*range(15), *["the frame is damaged"] * 9, *range(24, 36)]
    assert read_numbers(list_frames(path, fps=10)) == expected


def test_list_domain_gives_frames_the_label_and_columns_of_their_video(tmp_path):
    (tmp_path / "mug").mkdir()
    write_video(tmp_path / "mug/a.mp4", 15)
    table = list_domain(tmp_path, Domain(path="")).table
    assert table == {"path": ["mug/a.mp4#t=0", "mug/a.mp4#t=1"], "label": ["mug", "mug"]}
    (tmp_path / "list.csv").write_text("path,label,day\nmug/a.mp4,cup,3\nmug/a.mp4#t=1,pen,4\n")
    table = list_domain(tmp_path / "list.csv", Domain(path="")).table
    assert table == {"path": ["mug/a.mp4#t=0", "mug/a.mp4#t=1"], "label": ["cup", "pen"], "day": ["3", "4"]}


def test_expand_videos_reads_a_cached_video_only_after_it_changes(tmp_path, monkeypatch):
    listing = Listing(tmp_path, {"path": ["a.mp4"], "label": [""]}, [])
    read_files, read_index = [], video.read_video_index
    monkeypatch.setattr(video, "read_video_index", lambda file: read_files.append(file) or read_index(file))
    for frame_count, expected_count in ((15, 2), (25, 3)):
        write_video(tmp_path / "a.mp4", frame_count)
        for _ in range(2):
            assert len(video.expand_videos(listing, 1, tmp_path / "cache").table["path"]) == expected_count
    assert len(read_files) == 2


def test_hash_file_identifies_a_frame_by_content_and_time(tmp_path):
    paths = list_frames(write_video(tmp_path / "a.mp4", 25))
    hashes = hash_files(paths, tmp_path / "cache.json")
    assert len(set(hashes)) == 3 and hashes == [hash_file(path) for path in paths]
    (tmp_path / "a.mp4").rename(tmp_path / "b.mp4")
    assert hash_files(list_frames(tmp_path / "b.mp4")) == hashes
    assert not set(hash_files(list_frames(write_video(tmp_path / "b.mp4", 26)))) & set(hashes)


def test_extract_items_streams_a_video_through_one_decoder(tmp_path, monkeypatch):
    frames = [draw_number(number) for number in range(300)]
    frames[7] = np.zeros_like(frames[7])
    paths = list_frames(write_video(tmp_path / "a.mp4", frames), fps=10)
    opened, converted, frame_class = [], [], video_frames.Frame
    monkeypatch.setattr(video_frames, "open_video", lambda file: opened.append(1) or video.open_video(file))
    monkeypatch.setattr(video_frames, "Frame", lambda *fields: converted.append(1) or frame_class(*fields))
    stream = extract_items(Pixels(), paths, threads=2)
    items = [next(stream)]
    assert len(converted) < 100
    items += stream
    assert len(opened) == 1 and items[7] == BLANK
    assert np.array_equal(items[123], Pixels().prepare_image(open_image(paths[123])))


def test_build_segments_merges_equal_neighbors_within_each_video():
    rows = [
        ("a.mp4#t=10", "mug", "predicted", 0.5),
        ("a.mp4#t=0", "mug", "predicted", 0.8),
        ("a.mp4#t=2", "mug", "given", 1.0),
        ("a.mp4#t=4", "", "blank", None),
        ("a.mp4#t=6", "", "unknown", 0.1),
        ("a.mp4#t=8", "", "unknown", 0.3),
        ("b.mp4#t=0", "mug", "given", 1.0),
        ("b.mp4#t=1&xywh=0,0,4,4", "pen", "predicted", 1.0),
        ("photo.jpg", "pen", "predicted", 1.0),
    ]
    names = ("path", "label", "status", "confidence")
    assert build_segments(SimpleNamespace(**dict(zip(names, row, strict=True))) for row in rows) == [
        ("a.mp4", 0, 4, "mug", "predicted", 0.9, 2),
        ("a.mp4", 4, 6, "", "blank", None, 1),
        ("a.mp4", 6, 10, "", "unknown", 0.2, 2),
        ("a.mp4", 10, 12, "mug", "predicted", 0.5, 1),
        ("b.mp4", 0, 0, "mug", "given", 1.0, 1),
    ]
