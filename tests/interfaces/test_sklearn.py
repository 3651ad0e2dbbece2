import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal.sklearn as ours
from support import close, linear_data


def expected_failures(estimator):
    """scikit-learn lists the same two for its own SGDRegressor."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return (
        dict.fromkeys(names, "the fit is stochastic")
        if isinstance(estimator, ours.SGDRegressor)
        else {}
    )


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [getattr(ours, name)() for name in ours.__all__], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


TIGHT = {"tol": 1e-12, "max_iter": 100_000}
SETTINGS = [
    ("LinearRegression", {}),
    ("LinearRegression", {"fit_intercept": False}),
    ("Ridge", {"alpha": 3.0}),
    ("Ridge", {"alpha": 3.0, "fit_intercept": False}),
    ("RidgeCV", {"alphas": [0.1, 3, 50]}),
    ("RidgeCV", {"alphas": [0.1, 3, 50], "scoring": "neg_mean_absolute_error"}),
    ("RidgeCV", {"alphas": [0.1, 3, 50], "cv": 3}),
    ("Lasso", {"alpha": 0.05, **TIGHT}),
    ("ElasticNet", {"alpha": 0.05, "positive": True, **TIGHT}),
    ("LassoCV", {"alphas": 8, "eps": 0.02, **TIGHT}),
    (
        "ElasticNetCV",
        {"alphas": 8, "eps": 0.02, "l1_ratio": [0.3, 0.9], "cv": TimeSeriesSplit(3), **TIGHT},
    ),
]


@pytest.mark.parametrize(("name", "parameters"), SETTINGS)
@pytest.mark.parametrize("shape", ["tall", "collinear", "wide", "weighted"])
def test_the_same_predictions_as_scikit_learn(name, parameters, shape):
    X, y = linear_data(2, 80, 150 if shape == "wide" else 5)
    if shape == "collinear" and "Lasso" not in name:  # the lasso is not unique there
        X[:, 4] = X[:, 0] - 2 * X[:, 1]
    weights = 1.0 + np.arange(80) % 3 if shape == "weighted" else None
    actual, expected = (
        getattr(module, name)(**parameters).fit(X, y, sample_weight=weights)
        for module in (ours, linear_model)
    )
    new = linear_data(3, 20, X.shape[1])[0]
    close(actual.predict(new), expected.predict(new), atol=1e-6)
    for attribute in ("alpha_", "best_score_", "mse_path_", "alphas_", "l1_ratio_"):
        close(getattr(actual, attribute, 0), getattr(expected, attribute, 0), 1e-5)
    assert not actual.result_.model.data.source.is_repeatable


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV", "ElasticNet"])
@pytest.mark.parametrize("targets", [1, 3])
def test_several_targets(name, targets):
    X, y = linear_data()
    Y = np.column_stack([y, -y, X[:, 0] ** 2])[:, :targets]
    actual, expected = (getattr(module, name)().fit(X, Y) for module in (ours, linear_model))
    assert (actual.coef_.shape, actual.predict(X).shape) == (
        expected.coef_.shape,
        expected.predict(X).shape,
    )
    close(actual.predict(X), expected.predict(X), atol=1e-3)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
@pytest.mark.parametrize(("n", "levels"), [(300, 5), (20_000, 60), (6000, 900)])
def test_sparse_one_hot_with_an_unseen_level(name, n, levels):
    rng = np.random.default_rng(0)
    X = rng.integers(0, levels, (n, 2))
    y, new = np.sin(X).sum(axis=1) + rng.standard_normal(n), [[0, 1], [2, 9999]]
    parameters = {"tol": 1e-12} | ({"alpha": 1e-3} if name == "Lasso" else {})
    actual, expected = (
        make_pipeline(
            OneHotEncoder(handle_unknown="ignore"), getattr(module, name)(**parameters)
        ).fit(X, y)
        for module in (ours, linear_model)
    )
    close(actual.predict(new), expected.predict(new), atol=1e-5)


def test_grid_search_in_processes():
    X, y = linear_data(p=2)
    pipeline = make_pipeline(PolynomialFeatures(), ours.LinearRegression())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2, 6]}, n_jobs=2)
    assert search.fit(pd.DataFrame(X), y + X[:, 0] ** 2).best_params_ == {
        "polynomialfeatures__degree": 2
    }


@pytest.mark.parametrize("estimator", [ours.LinearRegression, ours.Ridge])
def test_partial_fit_is_exact(estimator):
    X, y = linear_data()
    model = estimator().fit(X[:50], y[:50]).partial_fit(X[50:51], y[50:51])
    close(
        model.partial_fit(sparse.csr_array(X[51:]), y[51:]).coef_,
        estimator().fit(X, y).coef_,
        1e-12,
    )


def test_sgd():
    X, y = linear_data(n=3000)
    expected = linear_model.SGDRegressor(random_state=0).fit(X, y).predict(X)
    model = ours.SGDRegressor(random_state=0).fit(X * 1000, y)
    close(model.predict(X * 1000), expected, atol=0.15)
    close(model.partial_fit(X[:9] * 1000, y[:9]).predict(X * 1000), expected, atol=0.15)
    with pytest.raises(ValueError, match="only loss='squared_error'"):
        ours.SGDRegressor(loss="huber").fit(X, y)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_groups_are_routed_and_masks_are_splits(name):
    X, y = linear_data()
    groups, weights = np.arange(len(y)) % 7, 1.0 + np.arange(len(y)) % 3
    keywords = {"alphas": [0.01, 0.3, 9.0]} | ({} if name == "RidgeCV" else TIGHT)
    score = "best_score_" if name == "RidgeCV" else "mse_path_"
    with sklearn.config_context(enable_metadata_routing=True):
        actual, expected = (
            getattr(module, name)(cv=GroupKFold(3), **keywords).fit(X, y, weights, groups=groups)
            for module in (ours, linear_model)
        )
    close(getattr(actual, score), getattr(expected, score), 1e-6)
    masks = [(groups != group, groups == group) for group in range(3)]
    actual, expected = (
        getattr(module, name)(cv=masks, **keywords).fit(X, y) for module in (ours, linear_model)
    )
    close(getattr(actual, score), getattr(expected, score), 1e-6)


def test_n_alphas_of_the_oldest_version():
    model = ours.LassoCV()
    model.alphas, model.n_alphas = "warn", 7  # as scikit-learn 1.7 has them
    assert model._wanted_alphas() == 7


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV", "Lasso"])
def test_the_shapes_of_attributes(name):
    X, y = linear_data()
    for target in y, y[:, None], np.column_stack([y, -y]):
        actual, expected = (
            getattr(module, name)().fit(X, target) for module in (ours, linear_model)
        )
        assert np.shape(actual.intercept_) == np.shape(expected.intercept_)
        assert getattr(actual, "solver_", None) == getattr(expected, "solver_", None)


def test_exact_partial_fits_follow_set_params():
    X, y = linear_data()
    model = ours.Ridge().partial_fit(X[:90], y[:90]).set_params(alpha=50, fit_intercept=False)
    expected = linear_model.Ridge(50, fit_intercept=False).fit(X, y)
    close(model.partial_fit(X[90:], y[90:]).predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "parameters", [{}, {"shuffle": False}, {"early_stopping": True}, {"warm_start": True}]
)
def test_sgd_minimises_scikit_learns_weighted_objective(parameters):
    X, y = linear_data(n=4000)
    order, weights = np.argsort(y), np.full(len(y), 10.0)
    expected = linear_model.Ridge(5 * len(y)).fit(X, y, sample_weight=weights).coef_
    model = ours.SGDRegressor(alpha=5, random_state=0, **parameters)
    close(model.fit(X[order], y[order], sample_weight=weights).coef_, expected, 0.06)
    stream = ours.SGDRegressor(alpha=5, random_state=0)
    close(stream.partial_fit(X, y, sample_weight=weights).coef_, expected, 0.06)


def test_sgd_starts_where_it_is_told_to():
    X, y = linear_data(n=20)
    far = np.array([50.0, 60, 70])
    one_step = ours.SGDRegressor(max_iter=1, tol=None, random_state=0)
    assert (one_step.fit(X, y, coef_init=far).coef_ > 10).all()
    before = one_step.coef_.sum()
    assert 10 < one_step.set_params(warm_start=True).fit(X, y).coef_.sum() < before


def test_sgd_partial_fit_follows_set_params_and_assigned_slopes():
    X, y = linear_data(n=3000)
    model = ours.SGDRegressor(random_state=0).partial_fit(X, y).set_params(alpha=1)
    for _ in range(10):
        model.partial_fit(X, y)
    close(model.coef_, linear_model.Ridge(len(y)).fit(X, y).coef_, 0.03)

    reopened = pickle.loads(pickle.dumps(ours.SGDRegressor(random_state=0).fit(X, y)))
    for model in ours.SGDRegressor(random_state=0), reopened:
        model.coef_ = np.array([50.0, 60, 70])
        close(model.partial_fit(X[:1], y[:1]).coef_, [50, 60, 70], 0.05)
        close(model.partial_fit(X[1:9], y[1:9]).coef_, [50, 60, 70], 0.05)
        for _ in range(40):
            model.partial_fit(X, y)
        close(model.coef_, [1, 1.5, 2], atol=0.1)


def test_a_pickled_ridge_goes_on_with_partial_fit():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.normal(size=300)
    opened = pickle.loads(pickle.dumps(ours.Ridge().fit(X[:200], y[:200])))
    close(opened.partial_fit(X[200:], y[200:]).coef_, linear_model.Ridge().fit(X, y).coef_)
