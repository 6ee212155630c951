import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from domainpath.errors import InputError
from domainpath.features.kmeans import fit_kmeans
from domainpath.features.rootsift import RootSift
from domainpath.features.surf import Surf

DESCRIPTOR_WIDTHS = [(Surf(), 64), (RootSift(), 128)]


def make_item(descriptors):
    return np.pad(descriptors, ((0, 0), (4, 0))).astype(np.float32)


def make_texture(seed, size=(40, 30)):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(*size[::-1], 3), dtype=np.uint8))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1, 1e4)])
def test_fit_kmeans_recovers_separated_clusters(unit, offset):
    random = np.random.default_rng(0)
    true_centres, sizes = 10 * random.normal(size=(20, 8)), random.integers(20, 200, 20)
    X = np.repeat(true_centres, sizes, axis=0) + 0.1 * random.normal(size=(sizes.sum(), 8))
    centres, counts = fit_kmeans(X * unit + offset, 20, random)
    distances = cdist(true_centres, (centres - offset) / unit)
    assert distances.min(axis=1).max() < 0.2
    np.testing.assert_array_equal(counts[distances.argmin(axis=1)], sizes)


def test_fit_kmeans_matches_the_distortion_of_scikit_learn_and_returns_means():
    X = np.random.default_rng(0).normal(size=(3000, 12))
    centres, _ = fit_kmeans(X, 60, np.random.default_rng(0))
    distances = cdist(X, centres, "sqeuclidean")
    assert distances.min(axis=1).sum() < KMeans(60, random_state=0).fit(X).inertia_
    means = [X[distances.argmin(axis=1) == word].mean(axis=0) for word in range(60)]
    assert np.median(np.abs(centres - means)) < 1e-4


def test_fit_kmeans_finds_a_rare_row_among_duplicates():
    X = np.repeat(np.eye(3), [5000, 5000, 1], axis=0)
    centres, counts = fit_kmeans(X, 5, np.random.default_rng(0))
    assert sorted(counts) == [1, 5000, 5000]
    assert cdist(np.eye(3), centres).min(axis=1).max() < 1e-5


def test_encode_returns_word_frequencies_independent_of_the_batch():
    random = np.random.default_rng(0)
    items = [make_item(random.normal(size=(n, 16))) for n in (1, 0, 40, 1300)]
    feature = Surf(n_words=25)
    state = feature.fit_state(items)
    assert state["usage"].sum() == 1341
    rows = feature.encode_items(items, state)
    assert rows.dtype == np.float32
    for item, row in zip(items, rows, strict=True):
        counts = np.bincount(cdist(item[:, 4:], state["words"]).argmin(axis=1), minlength=25)
        np.testing.assert_allclose(row, counts / max(len(item), 1), rtol=1e-6)
        np.testing.assert_array_equal(row, feature.encode_items([item], state)[0])


def test_learn_is_determined_by_random_state():
    items = [make_item(np.random.default_rng(0).normal(size=(500, 8)))]
    first, repeated, other = (
        Surf(n_words=20, random_state=seed).fit_state(items)["words"] for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("n_distinct", [1, 3])
def test_learn_pads_the_codebook_with_unused_words(n_distinct):
    feature = Surf(n_words=10)
    state = feature.fit_state([make_item(np.eye(4)[:n_distinct])] * 2)
    assert state["words"].shape == (10, 4)
    assert state["usage"].tolist() == [2] * n_distinct + [0] * (10 - n_distinct)
    rows = feature.encode_items([make_item(-np.eye(4))], state)
    assert rows.shape == (1, 10)
    assert rows[0, :n_distinct].sum() == 1


def test_learn_without_keypoints_raises():
    with pytest.raises(InputError, match="No keypoint"):
        Surf().fit_state([Surf().prepare_image(Image.new("L", (50, 50)))])


@pytest.mark.parametrize(("feature", "n_columns"), DESCRIPTOR_WIDTHS)
def test_prepare_returns_resized_keypoints_and_unit_descriptors(feature, n_columns):
    item = feature.prepare_image(make_texture(0))
    assert (item.dtype, item.shape[1]) == (np.float32, 4 + n_columns)
    assert 250 < item[:, 0].max() < 300
    assert 180 < item[:, 1].max() < 225
    np.testing.assert_allclose(np.linalg.norm(item[:, 4:], axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(("feature", "n_columns"), DESCRIPTOR_WIDTHS)
@pytest.mark.parametrize("size", [(1, 1), (8, 8), (5000, 2), (2, 5000)])
def test_prepare_accepts_extreme_sizes(feature, n_columns, size):
    assert feature.prepare_image(Image.new("RGB", size)).shape == (0, 4 + n_columns)
    item = feature.prepare_image(make_texture(0, size))
    assert np.isfinite(item).all()
    assert (item[:, 1] < 4 * feature.width).all()


@pytest.mark.parametrize("feature", [Surf(n_words=100), RootSift(n_words=100)])
def test_encode_matches_a_shifted_crop_to_its_image(feature):
    scenes = [make_texture(seed) for seed in range(5)]
    items = [feature.prepare_image(scene.crop((0, 0, 36, 28))) for scene in scenes]
    shifted = [feature.prepare_image(scene.crop((2, 1, 38, 29))) for scene in scenes]
    state = feature.fit_state(items)
    distances = cdist(feature.encode_items(shifted, state), feature.encode_items(items, state))
    assert distances.argmin(axis=1).tolist() == list(range(5))
