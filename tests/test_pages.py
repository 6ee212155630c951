"""The pages' content, against the files that they summarize."""

import html
import re
from base64 import b64decode
from contextlib import chdir
from io import BytesIO
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from networks import hub, tiny_siglip  # noqa: F401
from PIL import Image
from projects import make_plan, read_csv_rows, run_inline, write_digits
from report_projects import read_page_text
from videos import draw_number, write_video

from domainpath import load_model
from domainpath.errors import InputError
from domainpath.report.breakdown import select_breakdown_columns
from domainpath.report.gallery import Gallery
from domainpath.report.prediction_summary import RunPredictions
from domainpath.report.results import Results
from domainpath.report.sources import rank_pairs_by_target
from domainpath.report.summary import summarize_study


def test_page_counts_match_the_predictions_file(reviewed_project):
    prediction_rows, page = (
        read_csv_rows(next(reviewed_project[0].glob("*/predictions/*/*/*.csv"))),
        read_page_text(reviewed_project[0] / "index.html"),
    )
    predicted = [float(row["confidence"]) for row in prediction_rows if row["status"] == "predicted"]
    assert f"{len(predicted)} predicted 6 given" in page
    assert f"≈ {np.mean(predicted):.0%} of the {len(predicted)} predicted labels" in page
    assert "Given as none of these 1 sample given" in page and "By folder" in page
    # The audited rows are scored by the model's predictions, not by the reviewed labels that replace them.
    assert "3 of 4; 95% interval" in page and "1 of the 5 drawn are unanswered" in page
    assert "nothing was scored" not in page and "not been measured" not in page
    assert page.index("Accuracy") < page.index("Audit of frames") < page.index("own estimate")
    with chdir(reviewed_project[0].parent):
        line, advice = summarize_study(make_plan(".", reviewed_project[1]).studies["my #1 é"])
    assert f"{len(predicted)} predicted, 6 given" in line and "audit: 75% right" in line
    assert "with: domainpath review" in advice


def test_page_and_rank_pairs_by_target_prefer_the_informative_source(benchmark_project):
    results_directory, config = benchmark_project
    with chdir(results_directory.parent):
        assert rank_pairs_by_target(make_plan(".", config).studies["sources"]) == {
            "b": [("a", "b"), ("noise", "b")]
        }
    page = read_page_text(results_directory / "sources/index.html")
    assert "Use a: it ranks first overall" in page and "--source=a --target=b" in page
    for row in read_csv_rows(results_directory / "sources/qds.csv"):
        predictions = pd.read_csv(results_directory / f"sources/predictions/{row['source']}/b/auto.csv")
        assert float(row["expected_accuracy"]) == pytest.approx(predictions["confidence"].mean(), abs=1e-3)


def test_page_shows_blank_frames_video_frames_boxes_and_label_issues(tmp_path):
    # Each image shows a number as a bar code: 15 for the class "left", and 3840 for "right".
    rng, numbers = np.random.default_rng(0), {"left": 15, "right": 3840}

    def draw_image(name):
        return (draw_number(numbers[name]) + rng.normal(0, 8, (64, 96, 3))).clip(0, 255).astype(np.uint8)

    (tmp_path / "frames").mkdir()
    lines = ["filename,class,xmin,ymin,xmax,ymax"]
    for index in range(30):
        Image.fromarray(np.hstack([draw_image("left"), draw_image("right")])).save(tmp_path / f"{index}.png")
        lines += [f"{index}.png,{'left' if index else 'right'},0,0,96,64", f"{index}.png,right,96,0,192,64"]
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    frames = [draw_image(name) for name in numbers for _ in range(10)] + [np.zeros((64, 96, 3), np.uint8)]
    write_video(tmp_path / "frames/clip.mp4", frames, rate=1)
    (tmp_path / "reviewed.csv").write_text("path,label\nclip.mp4#t=3,right\n")
    target = {"path": "frames", "labelled": False, "reviewed": "reviewed.csv"}
    experiment = {"dataset": "d", "pairs": [["boxes", "frames"]], "features": {"kind": "pixels", "size": 8}}
    experiment |= {"methods": ["pooled_svm"], "measure_shift": False}
    config = {
        "datasets": {
            "d": {
                "boxes": {"path": "boxes.csv", "box_columns": ["xmin", "ymin", "xmax", "ymax"]},
                "frames": target,
            }
        },
        "experiments": {"e": experiment},
    }
    run_inline(tmp_path, config, "pages", skip=())
    page = tmp_path / "results/e/index.html"
    text = read_page_text(page)
    assert "1 blank" in text and "Blank 1 sample" in text and "Skipped" not in text
    assert "Labels to check: 2" in text
    assert re.search(r"labelled right , looks like left \S+ clip.mp4#t=3", text)
    assert re.search(r"labelled right , looks like left \S+ 0.png#xywh=0,0,96,64", text)
    thumbnails = {
        path: np.asarray(Image.open(BytesIO(b64decode(data))).convert("L"))[40]
        for data, path in re.findall(r'src="data:image/jpeg;base64,([^"]+)" alt="([^"]+)"', page.read_text())
    }
    for path in ("clip.mp4#t=3", "0.png#xywh=0,0,96,64"):
        assert thumbnails[path][:24].min() > 150 > thumbnails[path][30:].max()
    assert thumbnails["clip.mp4#t=20"].max() < 20


@pytest.mark.parametrize("has_images", [True, False])
def test_page_reports_name_weights_and_classes_without_images(tmp_path, tiny_siglip, has_images):  # noqa: F811
    write_digits(tmp_path / "catalog", 4, 2, names=["zero", "one"])
    write_digits(tmp_path / "frames", 4, start=40, names=["zero", "one", "two"])
    source = {"classes": ["zero", "one", "two"]} | ({"path": "catalog"} if has_images else {})
    experiment = {"dataset": "d", "pairs": [["names", "frames"]], "features": "siglip2", "methods": ["auto"]}
    config = {"datasets": {"d": {"names": source, "frames": "frames"}}, "experiments": {"e": experiment}}
    run_inline(tmp_path, config, "pages", skip=())
    page = read_page_text(tmp_path / "results/e/index.html")
    model = load_model(tmp_path / "results/e/models/names/frames/auto.h5")
    weights = model.method.records_["classifier"]["name_weights"]
    assert f"The names counted {weights.mean():.0%} on average" in page and "two name 100%" in page
    expected = (
        "1 class has a name and no source image: two." if has_images else "3 classes have a name and no"
    )
    assert expected in page and ("source score" in page) == has_images


def test_pages_link_to_existing_files_and_escape_user_text(benchmark_project, reviewed_project):
    for page in (*benchmark_project[0].glob("**/index.html"), *reviewed_project[0].glob("**/index.html")):
        text = page.read_text()
        links = [unquote(html.unescape(link)) for link in re.findall(r'href="([^"]*)"', text)]
        assert links and [link for link in links if not (page.parent / link).is_file()] == []
        assert "<b c>" not in text and not re.search(r'src="(?!data:)|<script', text)
    assert "predictions/catalog" in (reviewed_project[0] / "index.html").read_text()
    assert "Labels for" not in read_page_text(benchmark_project[0] / "index.html")


def test_gallery_clusters_unknown_samples_by_class(benchmark_project):
    with chdir(benchmark_project[0].parent):
        results = Results(make_plan(".", benchmark_project[1]).studies["open set"])
        predictions = RunPredictions(results.study.runs[0])
        # Give the second and fourth class, of 20 rows each, the status "unknown".
        predictions.rows = [
            row._replace(label="", status="unknown")
            if n // 20 % 2
            else row._replace(label="c0", status="predicted")
            for n, row in enumerate(predictions.rows)
        ]
        strips = Gallery(results, predictions, 1).build_unlabelled_strips()
    assert sum(strip.size for strip in strips) == 40
    classes = [
        [predictions.rows.index(thumbnail.prediction) // 20 for thumbnail in strip.thumbnails[:3]]
        for strip in strips[:2]
    ]
    assert sorted(classes) == [[1] * 3, [3] * 3]


def test_select_breakdown_columns_prefers_columns_with_few_values():
    table = {
        "path": [f"/x/day{n % 2}/{n}.png" for n in range(8)],
        "label": [""] * 8,
        "time": list("abcdefgh"),
    }
    assert select_breakdown_columns(table, [], "t") == {"folder": ["day0", "day1"] * 4}
    assert list(select_breakdown_columns(table | {"camera": list("aaaabbbb")}, [], "t")) == ["camera"]
    assert select_breakdown_columns(table | {"label": list("uv" * 4)}, [], "t") == {}
    assert list(select_breakdown_columns(table, ["Time"], "t")) == ["Time"]
    with pytest.raises(InputError, match="t has no column 'day'; there are: folder, path, label, time"):
        select_breakdown_columns(table, ["day"], "t")
