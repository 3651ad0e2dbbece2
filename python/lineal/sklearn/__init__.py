"""scikit-learn's linear estimators on lineal's solvers. Changing the import is the migration.

Each subclasses its namesake, and so has that version's parameters, validation and tags.
"""

import importlib.util

from lineal.errors import missing_extra

if importlib.util.find_spec("sklearn") is None:
    raise missing_extra("lineal.sklearn", "sklearn")

from lineal.sklearn.descent import SGDRegressor
from lineal.sklearn.least_squares import LinearRegression, Ridge, RidgeCV
from lineal.sklearn.sparse_models import ElasticNet, ElasticNetCV, Lasso, LassoCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
]
