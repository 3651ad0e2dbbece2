"""A solver reports what happened, and its answer comes from its own steps."""

import json
import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import lineal
import lineal.sklearn
from lineal import _core
from support import REFERENCE, close, linear_data

X, Y = linear_data(n=300, p=6)
X[:, 1:] += 3 * X[:, :1]
ITERATIVE = {
    "lasso": (lambda **k: lineal.lasso(X, Y, alpha=1e-3, **k), {"max_iter": 1, "tol": 1e-30}),
    "path": (lambda **k: lineal.lasso_path(X, Y, **k), {"max_iter": 1, "tol": 1e-30}),
    "quantile": (lambda **k: lineal.quantile(X, Y, **k), {"max_iter": 2}),
    "huber": (lambda **k: lineal.huber(X, Y, **k), {"max_iter": 2}),
    "sgd": (lambda **k: lineal.sgd(X, Y, **k), {"learning_rate": 1e-9}),
}


@pytest.mark.parametrize("name", ITERATIVE)
def test_converged_and_iterations(name):
    call, too_little = ITERATIVE[name]
    with pytest.warns(lineal.ConvergenceWarning, match="stopped after"):
        short = call(**too_little)
    for result, converged in ((call(), True), (short, False)):
        for own in (result, pickle.loads(pickle.dumps(result))):
            assert own.converged is converged and own.iterations >= 1
            if name != "path":
                verdict = "converged" if converged else "NOT converged"
                assert f", {verdict} after {result.iterations:,} iteration" in own.summary()


def test_a_direct_solve_takes_no_iterations():
    fit = lineal.ridge(X, Y, alpha=1)
    assert (fit.converged, fit.iterations) == (True, 0)


def test_what_was_not_measured_is_not_claimed():
    assert lineal.SGD().add(X, Y).fit().converged is None
    wide = linear_data(n=40, p=2100)
    assert lineal.sgd(*wide, epochs=1).converged is None
    assert lineal.sgd(X, Y, epochs=1, learning_rate=1e-4).converged is False
    for name in ("lasso", "sgd_fit", "quantile", "huber"):
        path = REFERENCE / "saved" / "version_1" / f"{name}.json"
        fit, state = lineal.load(path), json.loads(path.read_text())["state"]
        assert fit.converged is None and "not measured" in fit.summary()
        assert fit.iterations == state.get("sweeps", state.get("iterations", 5))


def sparse_problem():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((4000, 1600), density=0.004, format="csr", rng=rng)
    return matrix, matrix @ rng.standard_normal(1600) + rng.standard_normal(4000)


def test_sparse_least_squares_reports_its_true_state():
    matrix, y = sparse_problem()
    with pytest.warns(lineal.ConvergenceWarning, match="LSQR stopped after 1 iteration"):
        short = lineal.ridge(matrix, y, alpha=0, max_iter=1)
    columns = matrix.toarray() - matrix.mean(axis=0)
    pull = np.abs(short.residuals() @ columns) / np.linalg.norm(columns, axis=0)
    close(short.gap, pull.max() / np.linalg.norm(y - y.mean()))
    assert (short.converged, short.iterations) == (False, 1)
    with pytest.warns(ConvergenceWarning):
        lineal.sklearn.Lasso(alpha=1e-5, max_iter=1, tol=1e-12).fit(matrix, y)


@pytest.mark.parametrize("scale", [1, 1e8])
def test_sparse_least_squares_at_any_scale(scale):
    matrix, y = sparse_problem()
    expected = lineal.ols(matrix, y)
    scales = np.where(np.arange(1600) < 3, scale, 1)
    fit = lineal.ridge(sparse.csr_array(matrix * scales), y, alpha=0, standardize=False)
    assert fit.converged and fit.iterations > 1
    close(fit.slopes * scales, expected.slopes, 0, 1e-5)


def test_a_fold_that_does_not_converge_is_reported(monkeypatch):
    """Only the solves of the folds fall short here: the last is that of all the rows."""
    solve_path, calls = _core.Columns.solve_path, []

    def short_in_the_first_fold(columns, options, alphas):
        slopes, gaps, sweeps = solve_path(columns, options, alphas)
        calls.append(alphas)
        return slopes, gaps + (len(calls) == 1), sweeps

    monkeypatch.setattr(_core.Columns, "solve_path", short_in_the_first_fold)
    with pytest.warns(lineal.ConvergenceWarning, match="gap of 1.0e"):
        fit = lineal.lasso(X, Y, alphas=[0.1, 0.01])
    assert (fit.converged, fit.path.converged, fit.gap < 1e-8) == (False, False, True)
    calls.clear()
    with pytest.warns(ConvergenceWarning):
        assert lineal.sklearn.LassoCV(alphas=3).fit(X, Y).result_.converged is False
    calls.clear()
    with pytest.warns(lineal.ConvergenceWarning):
        validation = lineal.cross_validate(X, Y, model=lineal.lasso, alpha=0.1)
    assert validation.converged is False and "NOT converge" in repr(validation)


def test_a_real_fold_that_does_not_converge():
    wide, y = linear_data(0, 60, 200)
    with warnings.catch_warnings(action="error"), pytest.raises(lineal.ConvergenceWarning):
        lineal.lasso(wide, y, alphas=[0.01], max_iter=2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("keywords", [{}, {"l1": 0.01}, {"l2": 0.1}, {"batch_size": "full"}])
def test_without_its_steps_sgd_gets_nowhere_and_says_so(form, keywords, monkeypatch):
    monkeypatch.setattr(_core, "descend", lambda *arguments: arguments[-1])
    monkeypatch.setattr(_core, "descend_sparse", lambda *arguments: arguments[-1])
    with pytest.warns(lineal.ConvergenceWarning):
        fit = lineal.sgd(form(X), Y, **keywords)
    assert fit.converged is False and not fit.slopes.any()
