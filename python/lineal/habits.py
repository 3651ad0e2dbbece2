"""What users of R, statsmodels and scikit-learn type, and how lineal spells it."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from lineal.common import T

_P = ParamSpec("_P")

ATTRIBUTES = {
    "params": "fit.coef",
    "coef_": "fit.slopes",
    "intercept_": "fit.intercept",
    "bse": "fit.se",
    "tvalues": "fit.t",
    "pvalues": "fit.p",
    "rsquared": "fit.r2",
    "rsquared_adj": "fit.adj_r2",
    "fvalue": "fit.f",
    "f_pvalue": "fit.f_p",
    "llf": "fit.loglik",
    "nobs": "fit.n",
    "ssr": "fit.rss",
    "resid": "fit.residuals()",
    "fittedvalues": "fit.fitted()",
    "cov_params": "fit.cov",
    "vcov": "fit.cov",
    "confint": "fit.conf_int()",
    "tidy": "fit.coefficients()",
    "t_test": 'fit.estimate("a - b")',
    "f_test": 'fit.test("a = b")',
    "wald_test": 'fit.test("a = b")',
    "t_test_pairwise": 'fit.pairwise("g")',
    "emmeans": 'fit.means("g")',
    "get_prediction": "fit.predict_interval(new)",
    "get_influence": "fit.influence()",
    "get_robustcov_results": 'cov="HC3" when you fit',
    "score": "fit.evaluate(data)",
    "fit": "this object, which is already fitted. Pass cov= or cluster= to lineal.ols",
}
FUNCTIONS = {
    "Q": "backticks, as in `unit price`",
    "relevel": 'C(g, base="b")',
    "ordered": 'C(g, contrasts="poly")',
    "interaction": "a:b",
    "standardize": "scale(x)",
    "power": "I(x**2)",
    "square": "I(x**2)",
    "ifelse": "I(x > 0)",
    "where": "I(x > 0)",
    "cr": "ns(x, df=4)",
    "rcs": "ns(x, df=4)",
    "s": "ns(x, df=4)",
}
_KEYWORDS = {
    "cov_type": 'cov="HC3", or cluster=',
    "cov_kwds": "cluster= or lags=",
    "vcov": 'cov="HC3", or cluster=',
    "groups": "cluster=",
    "maxlags": "lags=",
    "fit_intercept": "intercept=",
    "sample_weight": "weights=",
    "freq_weights": "counts=",
    "na_action": 'missing="drop"',
    "subset": "a table of those rows",
    "tau": "q=",
}
_KNOWN = frozenset([*_KEYWORDS, "formula", "data"])


def takes_habits(fit: Callable[_P, T]) -> Callable[_P, T]:
    """Lets a function of `(X, y)` take `formula=` and `data=`, and respells others' keywords."""

    @functools.wraps(fit)
    def call(*arguments: Any, **keywords: Any) -> T:
        if keywords and not _KNOWN.isdisjoint(keywords):
            if foreign := min(keywords.keys() & _KEYWORDS, default=None):
                raise TypeError(f"there is no {foreign}=. In lineal, pass {_KEYWORDS[foreign]}")
            arguments += tuple(keywords.pop(own) for own in ("formula", "data") if own in keywords)
        return fit(*arguments, **keywords)

    return call
