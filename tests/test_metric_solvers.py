"""The two solvers against a general convex solver, and ITML against metric-learn."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from domainpath.solvers.metric import arct, itml, kernels
from domainpath.utils.arrays import normalize_rows


def make_problem(seed, n_rows=12, width=4):
    rng = np.random.default_rng(seed)
    X, labels = normalize_rows(rng.normal(size=(n_rows, width))), np.arange(n_rows) % 3
    pairs = np.array([(i, j) for i in range(n_rows // 2) for j in range(n_rows // 2, n_rows)])
    return X, pairs, labels[pairs[:, 0]] == labels[pairs[:, 1]]


@pytest.fixture(params=["projections", "newton"])
def single_solver(request, monkeypatch):
    monkeypatch.setattr(itml, "MAX_ACTIVE_FRACTION", np.inf)
    monkeypatch.setattr(itml, "ROUNDS_PER_AXIS", 0 if request.param == "newton" else np.inf)


def compute_itml_matrix(X, pairs, similar, slack, near=0.5, far=3.0, tolerance=1e-6):
    solution = itml.solve_itml(
        X, pairs, similar, near, far, slack, tolerance, 10**5, np.random.default_rng(0)
    )
    assert solution.converged and solution.violations[-1] <= tolerance < solution.violations[0]
    return solution.axes * solution.gains @ solution.axes.T


@pytest.mark.parametrize(
    ("seed", "slack", "n_rows", "width"), [(0, 1, 12, 4), (1, 100, 12, 4), (2, 10, 6, 8)]
)
def test_itml_reaches_the_convex_optimum(single_solver, seed, slack, n_rows, width):
    X, pairs, similar = make_problem(seed, n_rows, width)
    V = X[pairs[:, 0]] - X[pairs[:, 1]]
    W, ratio = cp.Variable((width, width), PSD=True), cp.Variable(len(pairs))
    excess = cp.sum(cp.multiply(V @ W, V), axis=1) - cp.multiply(ratio, np.where(similar, 0.5, 3.0))
    cost = cp.trace(W) - cp.log_det(W) + slack * cp.sum(ratio - cp.log(ratio) - 1)
    cp.Problem(cp.Minimize(cost), [excess[similar] <= 0, excess[~similar] >= 0]).solve(cp.CLARABEL)
    assert np.abs(W.value - np.eye(width)).max() > 0.3
    np.testing.assert_allclose(compute_itml_matrix(X, pairs, similar, slack), W.value, atol=2e-3)


def test_itml_agrees_with_metric_learn():
    reference = np.loadtxt(Path(__file__).with_name("metric_learn_itml.txt"))
    np.testing.assert_allclose(compute_itml_matrix(*make_problem(3, 16, 10), 10), reference, atol=1e-4)


@pytest.mark.parametrize("width", [4, 30])
def test_itml_in_a_linear_span_matches_itml_on_the_features(width):
    X, pairs, similar = make_problem(4, 12, width)
    Z, _, basis = kernels.fit_span(X, X @ X.T, kernels.LINEAR)
    in_span = compute_itml_matrix(Z, pairs, similar, 10) - np.eye(Z.shape[1])
    np.testing.assert_allclose(
        np.eye(width) + basis @ in_span @ basis.T, compute_itml_matrix(X, pairs, similar, 10), atol=1e-4
    )


def test_itml_stays_positive_definite_under_contradictory_constraints():
    X, pairs, similar = make_problem(5, 40, 3)
    X[20], X[21] = X[1], X[0] + 2e-3  # one point, and nearly one point, in two classes
    for max_iter in (1, 3, 10_000):
        solution = itml.solve_itml(X, pairs, similar, 0.01, 50, 100, 0.01, max_iter, np.random.default_rng(0))
        assert (solution.gains > 0).all() and np.isfinite(solution.gains).all()
        assert solution.converged == (max_iter == 10_000)


@pytest.mark.parametrize(("slack", "widths"), [(1, (4, 6)), (100, (4, 3)), (10, (12, 12))])
def test_arct_reaches_the_convex_optimum(slack, widths):
    rng = np.random.default_rng(0)
    A, B = normalize_rows(rng.normal(size=(9, widths[0]))), normalize_rows(rng.normal(size=(7, widths[1])))
    signs = rng.integers(-1, 2, (9, 7))
    start = np.eye(*widths) * (widths[0] == widths[1])
    W = cp.Variable(widths)
    hinges = cp.pos(cp.multiply(signs, np.where(signs > 0, 0.8, -0.1) - A @ W @ B.T))
    cp.Problem(cp.Minimize(cp.sum_squares(W - start) / 2 + slack * cp.sum_squares(hinges))).solve(cp.CLARABEL)
    solution = arct.solve_arct(A, B, A @ start @ B.T, signs, -0.1, 0.8, slack, 1e-9, 10**5)
    assert solution.converged
    np.testing.assert_allclose(start + solution.transform, W.value, atol=1e-4)
