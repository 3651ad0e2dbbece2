"""Linear regression with R's answers, at close to memory speed, on data of any length.

Each name loads its module on first use, so importing lineal costs almost nothing.

The examples in docstrings assume `import lineal`, `import numpy as np` and
`auto = "examples/auto.csv"`, a file of 392 cars in lineal's source folder.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lineal import metrics as metrics
    from lineal import plot as plot
    from lineal import sklearn as sklearn
    from lineal.errors import CollinearityWarning as CollinearityWarning
    from lineal.errors import ConvergenceWarning as ConvergenceWarning
    from lineal.errors import DataError as DataError
    from lineal.errors import FormulaError as FormulaError
    from lineal.models.accumulator import Accumulator as Accumulator
    from lineal.models.accumulator import accumulate as accumulate
    from lineal.models.grouped import ols_by as ols_by
    from lineal.models.instrumented import iv as iv
    from lineal.models.least_squares import ols as ols
    from lineal.models.many import ols_many as ols_many
    from lineal.models.online import SGD as SGD
    from lineal.models.penalized import elastic_net as elastic_net
    from lineal.models.penalized import lasso as lasso
    from lineal.models.penalized import lasso_path as lasso_path
    from lineal.models.penalized import ridge as ridge
    from lineal.models.robust import huber as huber
    from lineal.models.robust import quantile as quantile
    from lineal.models.rolling import ols_rolling as ols_rolling
    from lineal.models.running_line import RunningLine as RunningLine
    from lineal.models.sgd import sgd as sgd
    from lineal.results.fit import Fit as Fit
    from lineal.selection.association import correlation as correlation
    from lineal.selection.association import covariance as covariance
    from lineal.selection.comparison import compare as compare
    from lineal.selection.degrees import select_degree as select_degree
    from lineal.selection.description import describe as describe
    from lineal.selection.power import boxcox as boxcox
    from lineal.selection.side_by_side import table as table
    from lineal.selection.splitting import train_test_split as train_test_split
    from lineal.selection.terms import best_subsets as best_subsets
    from lineal.selection.terms import stepwise as stepwise
    from lineal.selection.validation import cross_validate as cross_validate
    from lineal.sources.opening import csv as csv
    from lineal.storage import load as load

__version__ = "0.1.0"

_SUBMODULES = ("metrics", "plot", "sklearn")
_NAMES_IN = {
    "sources.opening": ("csv",),
    "errors": ("CollinearityWarning", "ConvergenceWarning", "DataError", "FormulaError"),
    "models.accumulator": ("Accumulator", "accumulate"),
    "models.grouped": ("ols_by",),
    "models.instrumented": ("iv",),
    "models.least_squares": ("ols",),
    "models.many": ("ols_many",),
    "models.rolling": ("ols_rolling",),
    "models.penalized": ("elastic_net", "lasso", "lasso_path", "ridge"),
    "models.robust": ("huber", "quantile"),
    "models.online": ("SGD",),
    "models.running_line": ("RunningLine",),
    "models.sgd": ("sgd",),
    "results.fit": ("Fit",),
    "selection.comparison": ("compare",),
    "selection.degrees": ("select_degree",),
    "selection.association": ("correlation", "covariance"),
    "selection.description": ("describe",),
    "selection.power": ("boxcox",),
    "selection.side_by_side": ("table",),
    "selection.splitting": ("train_test_split",),
    "selection.terms": ("best_subsets", "stepwise"),
    "selection.validation": ("cross_validate",),
    "storage": ("load",),
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __dir__() -> list[str]:
    return [*__all__, "metrics", "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"lineal.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lineal' has no attribute {name!r}")
        module = importlib.import_module(f"lineal.{_MODULE_OF[name]}")
        return globals().setdefault(name, getattr(module, name))
