"""Benchmark sets, from a server on loopback."""

import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from domainpath.datasets import BENCHMARKS, Archive, Benchmark, add_benchmark_columns, get_class_order
from domainpath.datasets.download import fetch_benchmark, hash_directory
from domainpath.datasets.office import read_public_correspondences
from domainpath.datasets.plants import select_plant_images
from domainpath.detection.loading import list_domain
from domainpath.errors import InputError
from domainpath.io.class_lists import read_class_list
from domainpath.io.domain import Domain

FILES = {"cat/1.jpg": b"one", "dog/2.jpg": b"two"}


def build_archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in {**files, "README.md": b"not data"}.items():
            entry = tarfile.TarInfo(f"set-abc/images/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def benchmark(tmp_path):
    for name, content in FILES.items():
        (tmp_path / "origin" / name).parent.mkdir(parents=True)
        (tmp_path / "origin" / name).write_bytes(content)
    digest = hash_directory(tmp_path / "origin", list(FILES))
    return Benchmark([Archive("lab/set", "abc", "images", ("*/*.jpg",), digest)])


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_response(200 if self.path == "/lab/set/archive/abc.tar.gz" else 404)
            self.end_headers()  # no length, as GitHub sends its archives
            self.wfile.write(self.server.body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.body, http.url = [], build_archive(FILES), f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def test_fetch_benchmark_downloads_once(tmp_path, benchmark, server):
    directory = tmp_path / "data" / "set"
    directory.mkdir(parents=True)
    (directory / ".marker").touch()  # the workflow makes both before its job starts
    for _ in range(2):
        fetch_benchmark(benchmark, directory, server.url)
    assert {
        str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()
    } == FILES
    assert len(server.requests) == 1


def test_fetch_benchmark_refuses_a_member_outside_the_archive_root(tmp_path, benchmark, server):
    server.body = build_archive({**FILES, "../escaped.jpg": b"x"})
    with pytest.raises(InputError, match="outside the destination"):
        fetch_benchmark(benchmark, tmp_path / "data" / "set", server.url)
    assert not list(tmp_path.rglob("escaped.jpg"))


@pytest.mark.parametrize(
    "body",
    [build_archive({**FILES, "dog/2.jpg": b"changed"}), build_archive(FILES)[:60], b"<html>"],
    # The default ID would hold gzip's timestamp, and pytest-xdist needs the same IDs in every worker.
    ids=["changed_file", "truncated", "html"],
)
def test_fetch_benchmark_leaves_nothing_after_a_corrupt_download(tmp_path, benchmark, server, body):
    server.body = body
    with pytest.raises(InputError, match=r"Download http.*abc.tar.gz and save it as .*data/set-abc.tar.gz"):
        fetch_benchmark(benchmark, tmp_path / "data" / "set", server.url)
    assert list((tmp_path / "data").iterdir()) == []


def test_fetch_benchmark_reports_a_missing_archive_or_server(tmp_path, benchmark, server):
    with pytest.raises(InputError, match="404"):
        fetch_benchmark(
            Benchmark([replace(benchmark.archives[0], commit="gone")]), tmp_path / "set", server.url
        )
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="Could not get set"):
        fetch_benchmark(benchmark, tmp_path / "set", server.url)


def test_fetch_benchmark_uses_the_archive_that_its_error_asks_for(tmp_path, benchmark, server):
    (tmp_path / "set-abc.tar.gz").write_bytes(server.body)
    fetch_benchmark(benchmark, tmp_path / "set", server.url)
    assert (tmp_path / "set/dog/2.jpg").read_bytes() == b"two" and not server.requests


def test_fetch_benchmark_merges_the_selections_of_several_archives(tmp_path, benchmark, server):
    (tmp_path / "origin/cat/1.jpg").rename(tmp_path / "origin/first.jpg")
    renamed = replace(
        benchmark.archives[0],
        digest=hash_directory(tmp_path / "origin", ["first.jpg"]),
        select_files=lambda names: {min(names): "first.jpg"},
    )
    directory = fetch_benchmark(Benchmark([*benchmark.archives, renamed]), tmp_path / "set", server.url)
    assert sorted(path.name for path in directory.rglob("*") if path.is_file()) == [
        "1.jpg",
        "2.jpg",
        "first.jpg",
    ]


def test_select_plant_images_ignores_the_order_of_the_archive():
    names = [f"{directory}/{number}.JPG" for directory in ("Apple leaf", "unused") for number in range(50)]
    selection = select_plant_images("field", names)
    assert selection == select_plant_images("field", names[::-1])
    assert list(selection.values()) == [
        f"field/healthy apple leaf/{number:02}.jpg" for number in range(1, 31)
    ]


def require_dataset(data_dir, name):
    if not (data_dir / name).is_dir():
        pytest.skip(f"the data directory lacks {name}")
    return data_dir / name


@pytest.mark.parametrize("name", BENCHMARKS)
def test_archive_digests_match_the_real_sets(data_dir, name):
    directory = require_dataset(data_dir, name)
    for archive in BENCHMARKS[name].archives:
        patterns = [f"{archive.select_files.args[0]}/*/*"] if archive.select_files else archive.patterns
        names = [
            path.relative_to(directory).as_posix() for pattern in patterns for path in directory.glob(pattern)
        ]
        assert hash_directory(directory, names) == archive.digest


def test_grocery_descriptions_cover_the_catalog(data_dir):
    directory = require_dataset(data_dir, "grocery_described")
    descriptions = dict(read_class_list(directory / "descriptions.csv"))
    assert set(descriptions) == {path.parent.name for path in directory.rglob("*_Iconic.jpg")}
    assert descriptions["Pink-Lady"].startswith("Pink Lady. Pink Lady reminds of Royal Gala")


def test_get_class_order_puts_the_shared_office_classes_first():
    names = ["mug", "bottle", "bike_helmet", "bike"]
    assert get_class_order("office31_images", names) == ["bike", "mug", "bike_helmet", "bottle"]
    assert get_class_order("pacs", names) == get_class_order(None, names) == sorted(names)


def test_list_domain_labels_grocery_as_its_authors_do(data_dir):
    directory, domains = require_dataset(data_dir, "grocery"), BENCHMARKS["grocery"].domains
    catalog, shop = (list_domain(directory / keys["path"], Domain(**keys)).table for keys in domains.values())
    names = [line.split(",")[0] for line in (directory / "classes.csv").read_text().splitlines()[1:]]
    rows = [line.split(", ") for line in (directory / "test.txt").read_text().splitlines()]
    assert sorted(catalog["label"]) == sorted(names)
    assert sorted(zip(shop["path"], shop["label"], strict=True)) == sorted(
        (path.removeprefix("test/"), names[int(code)]) for path, code, _ in rows
    )


def test_add_benchmark_columns_gives_each_pie_pose_its_published_size(data_dir):
    paths = [path.relative_to(data_dir / "pie32").as_posix() for path in (data_dir / "pie32").glob("*/*.jpg")]
    poses = add_benchmark_columns({"path": paths}, Domain(path=".", benchmark="pie32"))["pose"]
    assert [poses.count(pose) for pose in ("c05", "c07", "c09", "c27", "c29")] == [
        3332,
        1629,
        1632,
        3329,
        1632,
    ]


def test_office_instances_agree_with_the_published_correspondences(data_dir):
    pairs = read_public_correspondences(data_dir / "office31_surf" / "matlab_input_data.mat")
    webcam, dslr = (
        add_benchmark_columns({}, Domain(path="", benchmark="office31_surf", variable=v))
        for v in ("XA", "XB")
    )
    assert sum(webcam["instance"][a] == dslr["instance"][b] for a, b in pairs) >= len(pairs) - 1
    directory = data_dir / "office31_images" / "dslr" / "images"
    assert dslr["path"] == sorted(
        path.relative_to(directory).as_posix() for path in directory.glob("*/*.jpg")
    )
