"""scikit-learn's linear estimators on lineal's solvers. Changing the import is the migration.

Each subclasses its namesake, and so has that version's parameters, validation and tags.
"""

import importlib.util
import sys

from lineal.errors import missing_extra

if importlib.util.find_spec("sklearn") is None:
    raise missing_extra("lineal.sklearn", "sklearn")

from lineal.sklearn.elastic_net import ElasticNet, ElasticNetCV, Lasso, LassoCV
from lineal.sklearn.least_squares import LinearRegression, Ridge, RidgeCV
from lineal.sklearn.sgd import SGDRegressor

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge"]
__all__ += ["RidgeCV", "SGDRegressor"]

# Pickles name this package, so that the classes are free to move. Those of 0.1.0 name two modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
for _name in ("descent", "sparse_models"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
