import hashlib

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from domainpath.evaluation.audit import compute_lower_bound, score_audit, stratify_by_confidence
from domainpath.io.reviewed import NONE, ReviewedTable
from domainpath.io.reviewed_audit import extend_sample, format_draw_marks, read_weights

CLASSES = ["mug", "pen"]
PATHS = [f"{row}.jpg" for row in range(400)]
CONFIDENCE = np.linspace(0.5, 1, len(PATHS))
STRATA = stratify_by_confidence(CONFIDENCE, np.zeros(len(PATHS), bool))


@pytest.fixture
def table(tmp_path):
    return ReviewedTable(tmp_path / "reviewed.csv", PATHS, PATHS, CLASSES)


def get_drawn_rows(table):
    return np.flatnonzero(table.get_overlay().audited).tolist()


def answer_blind(table, rows, label):
    table.save_decisions(dict.fromkeys(rows, label), blind_rows=rows)


def score_table(table, label="mug", classes=CLASSES):
    """Score a model that gives every row ``label``, from the file alone."""
    overlay = ReviewedTable(table.file, PATHS, PATHS, CLASSES).get_overlay()
    return score_audit(overlay.audit, [label] * len(PATHS), classes)


def write_simple_audit(table, labels, later_lines=()):
    """Write a simple random sample in the format that has no blind_answer column."""
    paths = sorted(PATHS, key=lambda path: hashlib.sha256(f"1 {path}".encode()).digest())
    rows = zip(paths, labels, strict=False)
    lines = [f"{path},{label},sample of {len(labels)},digest {path}" for path, label in rows]
    table.file.write_text("\n".join(["path,label,audit,content", *lines, *later_lines]))


@pytest.mark.parametrize("right, count", [(0, 7), (13, 20), (50, 50)])
def test_simple_audit_keeps_clopper_pearson_interval(table, right, count):
    write_simple_audit(table, ["mug"] * right + ["pen"] * (count - right))
    audit = score_table(table)
    assert (audit.low, audit.high) == pytest.approx(tuple(binomtest(right, count).proportion_ci()))
    assert f"({right} of {count};" in audit.describe_estimate()
    table.save_decisions({0: "pen"})
    table.draw_audit(30, STRATA)
    assert score_table(table).answered == count
    table.undo_draw()
    assert score_table(table) == audit


@pytest.mark.parametrize(
    "label, answer, outcome",
    [
        ("", NONE, "right"),
        ("", "hat", "right"),
        ("", "mug", "withheld"),
        ("", "mugg", "unanswered"),
        ("", "mgu", "unanswered"),
        ("mug", NONE, "wrong"),
        ("mug", "hat", "wrong"),
        ("mug", "", "unanswered"),
    ],
)
def test_score_audit_counts_each_drawn_row_once(table, label, answer, outcome):
    table.draw_audit(1)
    answer_blind(table, get_drawn_rows(table), answer)
    audit = score_table(table, label)
    counts = {name: getattr(audit, name) for name in ("right", "wrong", "withheld", "unanswered")}
    assert [name for name, count in counts.items() if count] == [outcome]


def test_suspected_typo_counts_when_typed_again(table):
    table.draw_audit(1)
    for expected_right in (0, 1):
        answer_blind(table, get_drawn_rows(table), "pin")
        assert score_table(table, "").right == expected_right


def test_only_first_blind_answer_counts(table):
    table.save_decisions(dict.fromkeys(range(len(PATHS)), "mug"))
    table.draw_audit(30, STRATA)
    rows = get_drawn_rows(table)
    table.save_decisions({rows[0]: "mug"})  # from a tab that showed the model's label
    audit = score_table(table)
    assert (audit.accuracy, audit.unanswered, audit.low, audit.high) == (None, 30, 0, 1)
    for label in ("pen", "", "mug"):
        answer_blind(table, rows[:1], label)
    audit = score_table(table)
    assert (audit.right, audit.wrong, audit.changed) == (0, 1, 1)
    assert table.get_overlay().labels[rows[0]] == "mug"


@pytest.mark.parametrize("is_simple", [False, True])
def test_none_of_these_is_asked_again_after_class_is_added(table, is_simple):
    if is_simple:
        write_simple_audit(table, [NONE] * 5)
    else:
        table.draw_audit(5)
        answer_blind(table, get_drawn_rows(table), NONE)
    assert score_table(table, "").right == 5
    rows = get_drawn_rows(table)
    taught_row = min(set(range(len(PATHS))) - set(rows))
    with table.file.open("a") as file:
        file.write(f"\n{PATHS[taught_row]},hat,,{',,' * (not is_simple)}\n")
    audit = score_table(table, "hat", [*CLASSES, "hat"])
    assert (audit.wrong, audit.unanswered, audit.reopened) == (0, 5, 5)
    answer_blind(table, rows[1:], "hat")
    answer_blind(table, rows[:1], NONE)
    table.save_decisions(dict.fromkeys([taught_row, *rows[1:]], "cap"), is_rename=True)
    audit = score_table(table, "cap", [*CLASSES, "cap"])
    assert (audit.right, audit.wrong, audit.changed) == (4, 1, 0)


def test_undo_draw_restores_previous_sample(table):
    table.draw_audit(40, STRATA, expected_size=0)
    table.draw_audit(40, STRATA, expected_size=0)  # a repeated request
    before = table.get_overlay().audit
    assert len(before["rows"]) == 40 and before["weights"].sum() == pytest.approx(len(PATHS), abs=0.01)
    table.draw_audit(4000, STRATA)
    answer_blind(table, range(len(PATHS)), "mug")
    assert (score_table(table).answered, score_table(table).accuracy) == (len(PATHS), 1)
    table.undo_draw()
    assert table.get_overlay().audit["weights"].tolist() == before["weights"].tolist()
    table.undo_draw()
    assert score_table(table) is None and set(table.get_overlay().labels) == {"mug"}


def test_draw_adds_exactly_count_rows_as_strata_change(table):
    rng, size = np.random.default_rng(0), 0
    for count in (40, 1, 7, 100, 2, 200):
        confidence = rng.choice([0.4, 0.8, 0.95, 1], len(PATHS), p=rng.dirichlet(np.ones(4)))
        table.draw_audit(count, stratify_by_confidence(confidence, rng.random(len(PATHS)) < 0.1))
        size += count
        assert score_table(table).drawn == size


def test_audit_includes_share_of_added_images(table):
    table.draw_audit(100)
    paths = [*PATHS, *(f"new {row}.jpg" for row in range(1200))]
    audited = ReviewedTable(table.file, [f"moved/{path}" for path in paths], paths).get_overlay().audited
    assert np.flatnonzero(audited[:400]).tolist() == get_drawn_rows(table)
    assert 0.2 < audited[400:].mean() < 0.3


def simulate_audit(rng, scenario, size, row_count=2000):
    """Return the true accuracy and the interval, for a simulated model of about 90% accuracy."""
    logits, random_numbers = rng.normal(4.5, 3, row_count), rng.random(row_count)
    is_right = rng.random(row_count) < expit(logits - 2 * (scenario == "overconfident"))
    if scenario == "uninformative":
        is_right = rng.permutation(is_right)

    def draw_sample(weights, count):
        strata = None if scenario == "simple" else stratify_by_confidence(expit(logits), logits < -2)
        return extend_sample(weights, count, random_numbers, strata)

    if scenario == "images added":
        later_numbers, random_numbers[1000:] = random_numbers[1000:].copy(), np.inf
    weights = draw_sample(np.zeros(row_count), size)
    if scenario == "images added":
        marks = format_draw_marks(1, weights, random_numbers)
        random_numbers[1000:] = later_numbers
        is_right[1000:] &= rng.random(1000) < 0.7
        weights = read_weights(marks, marks.values(), random_numbers)
    if scenario.startswith("learning"):
        logits = 0.7 * logits + rng.normal(2, 2, row_count)
        is_right = rng.random(row_count) < expit(logits)
    if scenario == "learning and a second draw":
        weights = draw_sample(weights, size)
    drawn = weights > 0
    is_answered = is_right | (rng.random(row_count) < 0.5) | (scenario != "errors skipped")
    low = compute_lower_bound((is_right & is_answered)[drawn], weights[drawn], row_count)
    high = 1 - compute_lower_bound((~is_right & is_answered)[drawn], weights[drawn], row_count)
    return is_right.mean(), low, high


@pytest.mark.parametrize(
    "scenario",
    [
        "calibrated",
        "overconfident",
        "uninformative",
        "errors skipped",
        "learning",
        "learning and a second draw",
        "images added",
    ],
)
def test_stratified_interval_covers_true_accuracy(scenario):
    rng = np.random.default_rng(0)
    truth, low, high = np.transpose([simulate_audit(rng, scenario, size) for size in [*range(30, 230)] * 5])
    coverage = np.mean((low <= truth) & (truth <= high))
    print(f"{scenario}: {coverage:.1%}")
    assert coverage >= 0.93  # 95%, less the sampling error of the simulation


def test_stratified_interval_covers_nearly_perfect_model():
    """Its few errors lie in small strata, whose two or three drawn rows are often all wrong."""
    rng, confidence = np.random.default_rng(0), np.repeat([0.5, 0.8, 0.999], [20, 20, 1960])
    is_right = (confidence > 0.9) | (np.arange(2000) % 3 == 0)
    strata, is_covered = stratify_by_confidence(confidence, np.zeros(2000, bool)), []
    for _ in range(200):
        weights = extend_sample(np.zeros(2000), 50, rng.random(2000), strata)
        errors = ~is_right[weights > 0]
        is_covered.append(compute_lower_bound(errors, weights[weights > 0], 2000) <= 1 - is_right.mean())
    assert np.mean(is_covered) >= 0.95


def test_stratified_interval_matches_simple_sample_of_twice_the_size():
    rng, widths = np.random.default_rng(0), {}
    for scenario, size in (("calibrated", 100), ("simple", 200)):
        _, low, high = np.transpose([simulate_audit(rng, scenario, size) for _ in range(100)])
        widths[scenario] = np.mean(high - low)
    assert widths["calibrated"] <= widths["simple"]
