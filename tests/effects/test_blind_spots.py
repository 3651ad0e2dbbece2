"""Errors that rest on one row or cluster are NaN with absorbed effects, as with dummies."""

import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, pieces


@pytest.fixture(scope="module")
def panel():
    random = np.random.default_rng(0)
    unit, year = random.integers(0, 40, 900), random.integers(0, 12, 900)
    z, noise = random.normal(size=(2, 900))
    frame = pd.DataFrame({"unit": unit, "year": year, "z": z, "w": random.uniform(0.5, 2, 900)})
    return frame.assign(
        x=z + random.normal(size=900),
        y=np.sin(unit) + np.cos(year) + z + noise,
        treated=1.0 * ((unit == 3) & (year > 4)),
        all_but_one=1.0 * ((unit != 3) & (year > 4)),
        two_treated=1.0 * ((unit < 2) & (year > 4)),
        after=1.0 * (year > 4),
        spike=1.0 * (np.arange(900) == 5),
    )


@pytest.mark.parametrize("effects", ["unit", "year", "unit + year"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("treated", {"cluster": "unit"}),
        ("I(treated + 1e6)", {"cluster": "unit"}),
        ("treated", {"cluster": ["unit", "year"]}),
        ("spike", {"cluster": "unit"}),
        ("spike", {"cov": "HC1"}),
        ("spike", {"cov": "HAC"}),
    ],
)
def test_a_term_that_lives_in_one_place_has_no_error(panel, effects, weights, term, options):
    for data in (panel, pieces(panel, 250)):
        fit = lineal.ols(f"y ~ {term} + x | {effects}", data, weights=weights, **options)
        assert np.isnan(fit.se).tolist() == [True, False]


def test_the_other_errors_are_those_of_the_dummies(panel):
    options = {"cluster": "unit", "cov": "HC0"}
    fit = lineal.ols("y ~ treated + x | unit + year", panel, **options)
    dummies = lineal.ols("y ~ treated + x + C(unit) + C(year)", panel, **options)
    close(fit.se, dummies.se[1:3])
    assert np.isnan(fit.test("treated = 0").p)


def test_a_combination_that_lives_in_one_cluster_is_found(panel):
    with pytest.warns(lineal.CollinearityWarning):
        fit = lineal.ols("y ~ all_but_one + after + x | unit + year", panel, cluster="unit")
    assert np.isnan(fit.se).tolist() == [True, True, False]


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_level_that_changes_in_one_cluster_alone_has_no_error(panel, weights):
    data = pieces(panel.assign(floor=5 + np.sin(panel.unit) + panel.treated / 4), 250)
    fit = lineal.ols("y ~ floor + x | unit + year", data, cluster="unit", weights=weights)
    assert np.isnan(fit.se).tolist() == [True, False]


def test_few_clusters_for_many_terms_still_give_errors(panel):
    terms = "x + z + w + x:z + x:w + z:w"
    fit = lineal.ols(f"y ~ {terms} | unit + year", panel, cluster=panel.unit % 4)
    assert np.isfinite(fit.se).all()


def test_two_treated_clusters_have_an_error(panel):
    fit = lineal.ols("y ~ two_treated + x | unit + year", panel, cluster="unit")
    assert np.isfinite(fit.se).all()


@pytest.mark.parametrize(
    ("term", "options"), [("treated", {"cluster": "unit"}), ("spike", {"cov": "HC1"})]
)
def test_so_it_is_with_instruments(panel, term, options):
    fit = lineal.iv(f"y ~ {term} | unit + year | x ~ z", panel, **options)
    assert dict(zip(fit.names, np.isnan(fit.se).tolist())) == {term: True, "x": False}
