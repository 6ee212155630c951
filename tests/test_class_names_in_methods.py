"""``auto`` and ``zero_shot`` with class embeddings. The vision-language space is simulated."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from domainpath import make_method
from domainpath.errors import InputError

RNG = np.random.default_rng(0)
CONCEPTS, (IMAGE_OFFSET, TEXT_OFFSET) = RNG.normal(size=(8, 256)), 1.5 * RNG.normal(size=(2, 256))
NAMES = CONCEPTS + 1.2 * RNG.normal(size=CONCEPTS.shape) + TEXT_OFFSET
CODES = RNG.normal(size=CONCEPTS.shape) + TEXT_OFFSET


def simulate_images(class_size, style=0):
    """``style`` is the weight of the next class's appearance, which misleads a classifier of images."""
    labels = np.repeat(np.arange(8), class_size)
    means = CONCEPTS + style * np.roll(CONCEPTS, 1, axis=0) + IMAGE_OFFSET
    return means[labels] + 2 * RNG.normal(size=(len(labels), 256)), labels


SOURCE, LABELS = simulate_images(10)
TARGET, TRUTH = simulate_images(25)


def fit_auto(embeddings, source=SOURCE, labels=LABELS, **parameters):
    return make_method("auto", **parameters).fit_domains(source, labels, TARGET, class_embeddings=embeddings)


def test_zero_shot_predicts_the_largest_cosine():
    fitted = make_method("zero_shot").fit_domains(None, None, TARGET, class_embeddings=NAMES)
    rows = RNG.normal(size=(50, 256))
    np.testing.assert_array_equal(fitted.predict(rows), cosine_similarity(rows, NAMES).argmax(axis=1))


@pytest.mark.parametrize("embeddings", [None, {0: NAMES[0]}])
def test_zero_shot_raises_without_an_embedding_of_every_class(embeddings):
    with pytest.raises(InputError, match="embedding of every class"):
        make_method("zero_shot").fit_domains(SOURCE, LABELS, TARGET, class_embeddings=embeddings)


@pytest.mark.parametrize("embeddings", [CODES, np.roll(NAMES, 3, axis=0)], ids=["codes", "shuffled"])
def test_auto_ignores_meaningless_names(embeddings):
    fitted = fit_auto(embeddings)
    assert not fitted.classifier_["name_weights"].any()
    np.testing.assert_allclose(fitted.predict_proba(TARGET), fit_auto(None).predict_proba(TARGET), atol=1e-5)


def test_name_weights_separate_names_from_codes_by_class():
    is_named = np.arange(8) % 2 == 0
    weights = fit_auto(np.where(is_named[:, None], NAMES, CODES)).classifier_["name_weights"]
    np.testing.assert_array_equal(weights > 0.5, is_named)


def test_names_raise_accuracy_over_a_misleading_source():
    source, labels = simulate_images(1, style=0.8)
    without, with_names = (
        fit_auto(each, source, labels, n_rounds=0).score(TARGET, TRUTH) for each in (None, NAMES)
    )
    assert with_names > max(without + 0.03, 0.95)


def test_auto_from_names_alone_refuses_unnamed_classes():
    table = fit_auto(dict(zip("abcdef", NAMES, strict=False)), None, None).assess(TARGET)
    is_named = TRUTH < 6
    assert (table.label[is_named] == np.array(list("abcdef"))[TRUTH[is_named]]).mean() > 0.9
    assert (table.status[~is_named] == "unknown").mean() > 0.8


@pytest.mark.parametrize("others", [NAMES, CODES], ids=["names", "codes"])
def test_auto_predicts_a_class_without_rows(others):
    embeddings = dict(enumerate(others)) | {7: NAMES[7]}
    table = fit_auto(embeddings, SOURCE[LABELS < 7], LABELS[LABELS < 7]).assess(TARGET)
    assert (table.label == TRUTH)[TRUTH == 7].mean() > 0.9 and (table.label == TRUTH)[TRUTH < 7].mean() > 0.9


def test_class_without_rows_raises_if_normalization_leaves_the_embedding_space():
    with pytest.raises(InputError, match="class without samples"):
        fit_auto(dict(enumerate(NAMES)), SOURCE[LABELS < 7], LABELS[LABELS < 7], normalize="zscore")
