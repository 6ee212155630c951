import csv
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domainpath.errors import InputError
from domainpath.io.reviewed import HEADER, NONE, ReviewedTable
from domainpath.io.reviewed_labels import NameResolver

PATHS, CONTENTS = ["a.jpg", "day/b.jpg", "day/c.jpg"], ["12e45", "000123", "ffab"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "reviewed.csv"


def read_rows(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


@pytest.mark.parametrize("text", [None, "", HEADER, "Path;Label\r\n;\r\n"])
def test_get_overlay_is_empty_for_table_without_rows(file, text):
    if text is not None:
        file.write_text(text)
    overlay = ReviewedTable(file, PATHS, CONTENTS).get_overlay()
    assert (overlay.labels, overlay.audited.any(), overlay.unmatched) == (["", "", ""], False, [])


def test_decide_rejects_and_preserves_table_without_header(file):
    file.write_text("a.jpg,mug\n")
    with pytest.raises(InputError, match="reviewed.csv"):
        ReviewedTable(file, PATHS, CONTENTS).save_decisions({1: "pen"})
    assert file.read_text() == "a.jpg,mug\n"


def test_get_overlay_matches_moved_images_by_digest(file):
    ReviewedTable(file, PATHS, CONTENTS).save_decisions({0: "mug", 1: NONE, 2: "pen"})
    # A new image, the first two with swapped names, and the third replaced by another image.
    later = ReviewedTable(file, ["new.jpg", *PATHS], ["aa", "000123", "12e45", "bb"])
    assert later.get_overlay().labels == ["", NONE, "mug", ""]
    assert later.get_overlay().unmatched == ["day/c.jpg"]
    later.save_decisions({3: "hat"})
    assert ReviewedTable(file, PATHS, CONTENTS).get_overlay().labels == ["mug", NONE, "pen"]


def test_bind_contents_makes_rows_without_digest_follow_their_images(file):
    file.write_text("path,label\na.jpg,mug\nday/b.jpg,pen\ngone.jpg,hat\n")
    ReviewedTable(file, PATHS, CONTENTS).write_missing_hashes()
    inode = file.stat().st_ino
    swapped = ReviewedTable(file, PATHS, [CONTENTS[1], CONTENTS[0], CONTENTS[2]])
    swapped.write_missing_hashes()
    assert swapped.get_overlay().labels == ["pen", "mug", ""]
    assert swapped.get_overlay().unmatched == ["gone.jpg"]
    assert file.stat().st_ino == inode


def test_bind_contents_does_not_create_missing_table(file):
    ReviewedTable(file, PATHS, CONTENTS).write_missing_hashes()
    assert not file.exists()


@pytest.mark.parametrize(
    "cell, expected",
    [("unknown", NONE), ("None", NONE), ("-", NONE), ("?", ""), ("TBD", ""), ("n/a", ""), ("-20C", "-20C")],
)
def test_placeholder_is_class_only_if_source_has_it(file, cell, expected):
    file.write_text(f"path,label\na.jpg,{cell}\n")
    table = ReviewedTable(file, PATHS, CONTENTS, ["mug"])
    assert ReviewedTable(file, PATHS, CONTENTS, [cell]).get_overlay().labels[0] == cell
    table.save_decisions({1: cell})
    assert table.get_overlay().labels == [expected, expected, ""]


def test_get_overlay_restores_names_that_spreadsheet_changed(file):
    file.write_bytes("File;Class;Notes\r\n1;7;\r\n2;None of these;é\r\n3;1,1;\r\n".encode("utf-8-sig"))
    table = ReviewedTable(file, ["001", "002", "003"], classes=["007", "1.10"])
    assert table.get_overlay().labels == ["007", NONE, "1.10"]
    table.save_decisions({0: "café"})
    lines = file.read_text("utf-8").splitlines()
    assert lines[:3] == ["\ufeffFile;Class;Notes;audit;content", "001;café;;;", "002;None of these;é;;"]


@pytest.mark.parametrize("encoding, separator", [("cp1252", ";"), ("utf-16", "\t"), ("utf-8-sig", ",")])
def test_get_overlay_is_unchanged_after_spreadsheet_sorts_and_saves(file, encoding, separator):
    table = ReviewedTable(file, PATHS, CONTENTS)
    table.save_decisions({0: "crème, brûlée", 1: "-pen", 2: NONE})
    table.draw_audit(2)
    before, rows = table.get_overlay(), read_rows(file)
    with file.open("w", encoding=encoding, newline="") as text:
        writer = csv.DictWriter(text, ["label", "note", "content", "path", "audit"], delimiter=separator)
        writer.writeheader()
        writer.writerows([*rows[::-1], {}])
    after = ReviewedTable(file, [f"moved/{path}" for path in PATHS], CONTENTS).get_overlay()
    assert (after.labels, after.audited.tolist()) == (before.labels, before.audited.tolist())


PIECES = [*"a7é ,;|\"'#=-@`", ".jpg", "total", "label", "NA", "1e5"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).map(str.strip).filter(bool)
LABELS = TEXTS.filter(lambda text: NameResolver([]).resolve_label(text) == text)


@settings(max_examples=60)
@given(st.dictionaries(TEXTS, LABELS, min_size=1, max_size=4), st.booleans())
def test_decide_round_trips_arbitrary_names(tmp_path_factory, decided, images):
    file, paths = tmp_path_factory.mktemp("table") / "t.csv", [path + ".jpg" * images for path in decided]
    hashes = [f"d{row}" for row in range(len(paths))] if images else None
    ReviewedTable(file, paths, hashes).save_decisions(dict(enumerate(decided.values())))
    assert ReviewedTable(file, paths, hashes).get_overlay().labels == list(decided.values())


def test_decide_preserves_extra_columns_rows_and_file_mode(file):
    file.write_text("path,label,notes\n.\\day\\b.jpg,pen,chipped\ngone.jpg,mug,ask Ann\n")
    file.chmod(0o640)
    ReviewedTable(file, PATHS, CONTENTS).save_decisions({0: "=1+1", 1: "hat"})
    assert [(row["path"], row["label"], row["notes"]) for row in read_rows(file)] == [
        ("day/b.jpg", "hat", "chipped"),
        ("gone.jpg", "mug", "ask Ann"),
        ("a.jpg", "'=1+1", ""),
    ]
    assert file.stat().st_mode & 0o777 == 0o640
    assert ReviewedTable(file, PATHS, CONTENTS).get_overlay().labels == ["=1+1", "hat", ""]


def test_decide_skips_row_whose_label_is_not_expected(file):
    one, other = (ReviewedTable(file, PATHS, CONTENTS) for _ in range(2))
    other.get_overlay()
    one.save_decisions({0: "mug"})
    assert other.save_decisions({0: "pen", 1: "pen"}, expected={0: "", 1: ""}) == [1]
    assert one.get_overlay().labels == ["mug", "pen", ""]


def test_decide_keeps_all_decisions_of_concurrent_processes(file):
    program = (
        "import sys, pathlib; from domainpath.io.reviewed import ReviewedTable\n"
        "table = ReviewedTable(pathlib.Path(sys.argv[1]), [f'r{n}' for n in range(80)])\n"
        "for row in range(int(sys.argv[2]), 80, 2): table.save_decisions({row: sys.argv[2]})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, file, half]) for half in "01"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert ReviewedTable(file, [f"r{n}" for n in range(80)]).get_overlay().labels == ["0", "1"] * 40


def test_draw_excludes_rows_from_training_and_skips_unreadable_rows(file):
    paths = [f"{n}.jpg" for n in range(100)]
    table = ReviewedTable(file, paths, ["", *paths[1:]])
    table.save_decisions(dict.fromkeys(range(50), "mug"))
    table.draw_audit(20)
    first = table.get_overlay().audited
    table.draw_audit(500)
    assert first.sum() == 20 and first[:50].any() and first[50:].any()
    overlay = ReviewedTable(file, paths, ["", *paths[1:]]).get_overlay()
    assert overlay.audited.tolist() == [False] + [True] * 99
    assert overlay.labels == ["mug"] * 50 + [""] * 50
    assert overlay.get_training_labels(["pen"] * 100) == ["mug"] + [""] * 99


def test_decide_keeps_reported_decisions_after_kill(file):
    program = (
        "import sys, pathlib; from domainpath.io.reviewed import ReviewedTable\n"
        "table = ReviewedTable(pathlib.Path(sys.argv[1]), [f'r{n}' for n in range(9000)])\n"
        "table.save_decisions(dict.fromkeys(range(9000), 'old'))\n"
        "for row in range(9000): print(*table.save_decisions({row: 'new'}), flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", program, file], stdout=subprocess.PIPE) as writer:
        reported = [writer.stdout.readline() for _ in range(10)]
        time.sleep(0.004)  # into the next write
        writer.kill()
        reported += writer.stdout.readlines()
    table = ReviewedTable(file, [f"r{n}" for n in range(9000)])
    assert table.save_decisions({8999: "new"})  # no lock is left
    assert set(table.get_overlay().labels[: len(reported)]) == {"new"} and all(table.get_overlay().labels)
