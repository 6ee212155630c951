"""The shared neighbour graph, diffusion and temperature search."""

import numpy as np
import pytest
from scipy.special import softmax

from domainpath.solvers.diffusion import diffuse_values
from domainpath.solvers.graph import fit_neighbor_graph, prefer_mutual_links
from domainpath.solvers.temperature import fit_inverse_temperature
from domainpath.utils.arrays import normalize_rows

ROWS = normalize_rows(np.random.default_rng(0).normal(size=(300, 8)))


def test_fit_neighbor_graph_matches_dense_csls():
    cosines = ROWS @ ROWS.T - 9 * np.eye(300)
    hubness = np.sort(cosines)[:, -5:].mean(axis=1)
    expected = np.argsort(2 * cosines - hubness - hubness[:, None])[:, -6:]
    graph = fit_neighbor_graph(ROWS, 5)
    np.testing.assert_array_equal(np.sort(graph["neighbors"]), np.sort(expected))
    np.testing.assert_allclose(graph["weights"].sum(axis=1), 1)


def test_diffuse_converges_to_the_linear_systems_solution():
    graph, weights = fit_neighbor_graph(ROWS, 5), np.zeros((300, 300))
    np.put_along_axis(weights, graph["neighbors"], graph["weights"], axis=1)
    expected = np.linalg.solve(np.eye(300) - 0.6 * weights, 0.4 * ROWS)
    np.testing.assert_allclose(diffuse_values(graph, ROWS, 0.6, 50), expected, atol=1e-9)


@pytest.mark.parametrize(("accuracy", "expected"), [(0.7, 0.7), (0.0, 1 / 8)])
def test_fit_inverse_temperature_matches_the_accuracy_down_to_chance(accuracy, expected):
    confidence = softmax(fit_inverse_temperature(ROWS, accuracy) * ROWS, axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(expected, abs=1e-3)


def test_prefer_mutual_links_keeps_a_small_cluster_from_a_large_one():
    # Rows 3 and 4 link to each other and to row 0, which links only to rows 1 and 2.
    neighbors = np.array([[1, 2], [0, 2], [0, 1], [4, 0], [3, 0]])
    weights = prefer_mutual_links({"neighbors": neighbors, "weights": np.full((5, 2), 0.5)})["weights"]
    np.testing.assert_allclose(weights[:3], 0.5)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert (weights[3:, 1] < 0.05).all()
