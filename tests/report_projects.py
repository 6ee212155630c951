"""Two finished projects with pages and tables. ``conftest`` serves them as fixtures."""

import html
import re

import numpy as np
from projects import run_inline, write_digits

SPECIAL_NAME = "x_1 & 5% $a$ #|[c](d)* ~^--`"
HTML_NAME = f"<b c>{SPECIAL_NAME}"  # Not valid as a method name, which is also a file name.
TITLE = f"{HTML_NAME} \\input{{x}} <!-- body -->"


def write_blobs(file, seed, class_count=3, class_size=20, separation=2.2):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(class_count), class_size)
    X = separation * np.eye(8)[labels] + rng.normal(size=(len(labels), 8))
    lines = (
        f"c{label},cam{row % 2},{','.join(map(str, x))}\n"
        for row, (label, x) in enumerate(zip(labels, X, strict=True))
    )
    file.write_text(f"label,camera,{','.join('stuvwxyz')}\n{''.join(lines)}")
    return {"path": file.name, "other_columns": ["camera"]}


def create_benchmark_project(directory):
    """Experiments with a quoted table, an open-set sweep, scenarios, two sources, and no data."""
    domains = {name: write_blobs(directory / f"{name}.csv", seed) for seed, name in enumerate("abc")}
    domains |= {
        "open": write_blobs(directory / "open.csv", 3, 4),
        "wide": write_blobs(directory / "wide.csv", 4, 8),
        "wider": write_blobs(directory / "wider.csv", 5, 8),
        "noise": write_blobs(directory / "noise.csv", 6, separation=0),
        "missing": {"path": "missing.csv", "optional": True},
    }
    common = {"dataset": "d", "sources": ["a"], "measure_shift": False, "keep_models": False}
    quoted = {"source_knn": [50, 60, 70], SPECIAL_NAME: [80, 40, 33.3]}
    experiments = {
        "paper": {
            "targets": ["b", "c", "missing"],
            "methods": ["source_knn", SPECIAL_NAME],
            "trials": 4,
            "source_labels": 4,
            "published": {"table": TITLE, "method": SPECIAL_NAME, "accuracy": quoted},
        },
        "open set": {
            "targets": ["open"],
            "methods": ["source_knn", "source_svm"],
            "sweep": {"source_knn.n_neighbors": [0, 1, 9]},
        },
        "scenarios": {
            "sources": ["wide"],
            "targets": ["wider"],
            "methods": ["source_svm"],
            "scenarios": True,
            "trials": 2,
        },
        "sources": {"sources": ["noise", "a"], "targets": ["b"], "methods": ["auto"], "measure_shift": True},
        "absent": {"targets": ["missing"]},
    }
    config = {
        "datasets": {"d": domains},
        "methods": {SPECIAL_NAME: {"method": "source_svm"}},
        "experiments": {name: common | experiment for name, experiment in experiments.items()},
    }
    run_inline(directory, config, skip=())
    return directory / "results", config


def create_reviewed_project(directory):
    """Unlabelled frames, of which a person has labelled two and audited five, one of those wrongly."""
    write_digits(directory / "catalog", names=[HTML_NAME, "one", "two"])
    write_digits(directory / "frames", start=40, names=["mon", "tue", "wed"])
    mon, tue, _ = (
        sorted(f"{day}/{p.name}" for p in directory.glob(f"frames/{day}/*")) for day in ("mon", "tue", "wed")
    )
    lines = [f"{tue[0]},one,", f"{tue[1]},(none of these),", f"{mon[0]},two,yes", f"{mon[1]},,yes"]
    lines += [f"{path},{HTML_NAME},yes" for path in mon[2:5]]
    (directory / "reviewed.csv").write_text("\n".join(["path,label,audit", *lines]))
    frames = {"path": "frames", "labelled": False, "reviewed": "reviewed.csv"}
    experiment = {"dataset": "d", "pairs": [["catalog", "frames"]], "features": {"kind": "pixels", "size": 8}}
    experiment |= {"methods": ["source_knn"], "measure_shift": False, "sweep": {"n_neighbors": [1]}}
    config = {
        "datasets": {"d": {"catalog": "catalog", "frames": frames}},
        "experiments": {"my #1 é": experiment},
    }
    run_inline(directory, config, skip=())
    return directory / "results", config


def read_page_text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.read_text())).split())
