"""The review server and the export command on a completed run, without a browser."""

import io
import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from commands import call_cli
from networks import hub, tiny_siglip  # noqa: F401
from PIL import Image
from projects import read_csv_rows, run_inline
from reviewing import PREDICTIONS, create_completed_project, get_true_label, read_decisions
from videos import write_video

from domainpath.io.reviewed import NONE
from domainpath.review.server import make_app
from domainpath.workflow.completed_run import open_runs


@pytest.fixture
def project(tmp_path_factory, tmp_path):
    directory, config = create_completed_project(tmp_path_factory.getbasetemp())
    with chdir(shutil.copytree(directory, tmp_path / "project")):
        yield tmp_path / "project", config


class AppClient:
    def __init__(self):
        self.client = make_app(open_runs(), "token", "ticket").test_client()
        self.paths = self.send_request("state")["path"]

    def send_request(self, endpoint, **body):
        method = "POST" if body or endpoint == "learn" else "GET"
        response = self.client.open(f"/token/0/{endpoint}", method=method, json=body)
        assert response.status_code == 200, response.text
        return response.json

    def submit_labels(self, indices, label=None):
        labels = [label or get_true_label(self.paths[row]) for row in indices]
        body = {"rows": indices, "labels": labels, "expected": [""] * len(indices), "blind_rows": indices}
        return self.send_request("decide", **body)["progress"]


@pytest.fixture
def app(project):
    return AppClient()


def test_next_run_gives_labels_that_learn_showed(project, app):
    def compute_accuracy(state):
        return np.mean([state["guess"][row] == get_true_label(app.paths[row]) for row in range(1, 81)])

    before = app.send_request("state")
    app.submit_labels([1], NONE)
    # Two rounds: one label does not flip a cluster, and the next suggestions ask beside it.
    assert app.submit_labels(app.send_request("suggestions")["rows"][:12])["pending_count"] == 13
    app.send_request("learn")
    assert app.submit_labels(app.send_request("suggestions")["rows"][:12])["pending_count"] == 12
    state = app.send_request("learn")
    assert state["progress"]["pending_count"] == 0 and "hat" in state["model_classes"] and state["previous"]
    run_inline(*project)
    for row, written in enumerate(read_csv_rows(PREDICTIONS)):
        if given := state["decided"][row]:
            assert (written["label"], written["status"]) == (given.replace(NONE, ""), "given")
        else:
            shown = (state["guess"][row], state["status"][row], state["confidence"][row])
            assert (written["guess"], written["status"], float(written["confidence"] or 0)) == shown
    assert compute_accuracy(state) > max(compute_accuracy(before), 0.9)


def test_restart_shows_last_learn_with_later_decisions_pending(app):
    app.submit_labels(list(range(61, 70)))
    learnt = app.send_request("learn")
    app.submit_labels([3, 70])
    restarted = AppClient()
    state = restarted.send_request("state")
    assert (state["guess"], state["confidence"]) == (learnt["guess"], learnt["confidence"])
    assert (state["decided"][3], state["decided"][70], state["progress"]["pending_count"]) == (
        "007",
        "hat",
        2,
    )
    assert restarted.send_request("likely/75") == app.send_request("likely/75")
    Path("reviewed.csv").write_text("")  # the run's own fit is then up to date
    assert "hat" not in AppClient().send_request("state")["model_classes"]


def test_state_lists_label_that_model_contradicts(app, monkeypatch):
    monkeypatch.setattr("domainpath.diagnostics.label_issues.MIN_CONFIDENCE", 0)  # this model is never sure
    row = 1 + int(np.argmax(app.send_request("state")["confidence"][1:21]))
    app.submit_labels([row], "headphones")
    assert app.send_request("state")["doubtful"] == []  # the model has not seen it yet
    assert app.send_request("learn")["doubtful"] == [[row, "headphones"]]


def test_audit_scores_model_that_was_not_trained_on_its_answers(project, app):
    before = app.send_request("state")
    entries = app.send_request("draw", count=40, expected_size=0)["progress"]["audit_entries"]
    drawn = [row for row, *_ in entries]
    assert not set(drawn) & {0, 81, *app.send_request("suggestions")["rows"]}
    assert app.submit_labels(drawn[:-3])["pending_count"] == 0
    state = app.send_request("learn")
    assert state["confidence"] == before["confidence"] and "hat" not in state["model_classes"]
    predicted = [
        before["guess"][row] if before["status"][row] == "predicted" else "hat" for row in drawn[:-3]
    ]
    right = sum(label == get_true_label(app.paths[row]) for label, row in zip(predicted, drawn, strict=False))
    audit = state["progress"]["audit"]
    assert (audit["drawn"], audit["unanswered"], audit["right"]) == (40, 3, right)
    run_inline(*project, skip=())
    assert audit["sentence"] in Path("results/index.html").read_text()


def test_draw_removes_drawn_labels_from_training(app):
    before = app.send_request("state")["confidence"]
    app.submit_labels(list(range(61, 81)))
    assert app.send_request("learn")["confidence"] != before
    state = app.send_request("draw", count=80, expected_size=0)
    assert state["confidence"] == before and state["progress"]["audit"]["unanswered"] == 80


@pytest.mark.parametrize(
    "prefix, headers",
    [
        ("", {}),
        ("/wrong", {}),
        ("/token", {"Host": "rebound.example:8000"}),
        ("/token", {"Origin": "http://localhost:9"}),
        ("/token", {"Origin": "null"}),
        ("/token", {"Sec-Fetch-Site": "cross-site"}),
        ("/token", {"Sec-Fetch-Site": "same-site"}),
    ],
)
def test_request_without_token_or_from_other_site_is_refused(app, prefix, headers):
    for path in ("/", "/0/state", "/0/target/1/small"):
        assert app.client.get(prefix + path, headers=headers).status_code == 403
    body = {"rows": [1], "labels": ["mug"], "expected": [""]}
    assert app.client.post(f"{prefix}/0/decide", json=body, headers=headers).status_code == 403
    assert not read_decisions()


def test_ticket_redirects_once(app):
    assert app.client.get("/ticket/").location == "/token/"
    assert app.client.get("/ticket/").status_code == 403


def test_server_serves_only_images_of_run(app):
    served = np.asarray(Image.open(io.BytesIO(app.client.get("/token/0/target/1/small").data)), float)
    assert np.abs(served - np.asarray(Image.open(f"frames/{app.paths[1]}"))).mean() < 3
    for path in ("0/target/0/small", "0/target/82/small", "0/source/-1/small", "1/state", "..%2fserver.py"):
        assert app.client.get(f"/token/{path}").status_code == 404


@pytest.mark.parametrize("row, label", [(-1, "mug"), (82, "mug"), (1, "two\nlines"), (1, None)])
def test_invalid_decision_is_refused(app, row, label):
    body = {"rows": [2, row], "labels": ["mug", label], "expected": ["", ""]}
    assert app.client.post("/token/0/decide", json=body).status_code == 400
    assert not read_decisions()


def test_export_has_last_learn_and_pending_decisions(app, capsys):
    app.submit_labels(list(range(61, 71)))
    state = app.send_request("learn")
    app.submit_labels([1], NONE)
    app.submit_labels([2, 81], "cap")
    assert call_cli("export", "out", "--unlabelled") == 0
    output = capsys.readouterr().out
    assert "cannot be read: 1" in output and "has not learnt: 3" in output
    labels = [
        guess * (status == "predicted") for guess, status in zip(state["guess"], state["status"], strict=True)
    ]
    expected = dict(
        zip(app.paths[1:], ["", "cap", *labels[3:61], *["hat"] * 10, *labels[71:81], "cap"], strict=True)
    )
    assert {row["original"]: row["label"] for row in read_csv_rows("out/labels.csv")} == expected
    assert len(list(Path("out/hat").iterdir())) > 10 and len(list(Path("out/_none").iterdir())) == 1
    assert call_cli("export", "frames/out") == 1
    assert "next run" in capsys.readouterr().err and not Path("frames/out").exists()


def test_onnx_export_gives_guesses_of_last_learn(app):
    import onnxruntime

    app.submit_labels(list(range(61, 71)))
    guesses = app.send_request("learn")["guess"][1:81]
    assert call_cli("export", "out", "--format", "onnx") == 0
    session = onnxruntime.InferenceSession("out/model.onnx")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    images = np.stack([Image.open(f"frames/{path}").convert("RGB") for path in app.paths[1:81]])
    columns = session.run(["probabilities"], {"image": images})[0].argmax(axis=1)
    assert "hat" in classes and np.mean(np.array(classes)[columns] == guesses) > 0.95


def test_boxes_are_shown_as_crops_and_exported_as_coco(project):
    directory, config = project
    files = sorted(Path("frames").glob("class_[012]/*"))[::5]
    lines = [f"{file},2,1,38,39" for file in files]
    Path("boxes.csv").write_text("\n".join(["path,xmin,ymin,xmax,ymax", *lines]))
    frames = {"path": "boxes.csv", "labelled": False, "reviewed": "reviewed.csv"}
    run_inline(directory, config | {"datasets": {"shop": {"catalog": "catalog", "frames": frames}}})
    app = AppClient()
    for size, expected in (("large", (36, 38)), ("whole", (40, 40))):
        assert Image.open(io.BytesIO(app.client.get(f"/token/0/target/0/{size}").data)).size == expected
    app.submit_labels([0], "hat")
    assert call_cli("export", "out", "--format", "coco") == 0
    coco = json.loads(Path("out/annotations.json").read_text())
    names, first = {each["id"]: each["name"] for each in coco["categories"]}, coco["annotations"][0]
    assert (first["bbox"], names[first["category_id"]]) == ([2, 1, 36, 38], "hat")
    assert coco["images"][0]["file_name"] == str(files[0])


@pytest.mark.usefixtures("tiny_siglip")
def test_video_frames_are_reviewed_against_class_names_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mp4", 60)
    domains = {"names": {"classes": ["mug", "pen"]}, "clip": {"path": "clip.mp4", "reviewed": "reviewed.csv"}}
    experiment = {"dataset": "d", "pairs": [["names", "clip"]], "features": "siglip2", "methods": ["auto"]}
    run_inline(tmp_path, {"datasets": {"d": domains}, "experiments": {"e": experiment}}, "predictions")
    app = AppClient()
    assert app.paths[2] == "clip.mp4#t=2" and app.send_request("source_label_issues") == []
    assert app.client.get("/token/0/target/2/small").mimetype == "image/jpeg"
    assert sorted(app.send_request("search?text=a+pen")) == list(range(6))
    app.submit_labels([2], "hat")
    state = app.send_request("learn")
    assert (sorted(state["model_classes"]), state["examples"]) == (["hat", "mug", "pen"], [])
    assert call_cli("export", "out") == 0
    assert Path("out/hat/clip_t=2.png").is_file()


def test_review_without_table_names_config_key(project, capsys):
    directory, config = project
    frames = {"path": "frames", "labelled": False}
    run_inline(directory, config | {"datasets": {"shop": {"catalog": "catalog", "frames": frames}}})
    assert call_cli("review", "--no-browser") == 1
    assert "reviewed: reviewed.csv" in capsys.readouterr().err
