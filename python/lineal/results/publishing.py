"""The plug-in protocol of the maketables package, which writes LaTeX, Word and HTML tables."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lineal.formula import term_name
from lineal.results.answers import Answers
from lineal.results.model import FittedModel, LeastSquaresModel

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {"coef": "b", "se": "se", "t": "t", "p": "p", "conf_low": "ci95l", "conf_high": "ci95u"}
_ATTRIBUTES = {"N": "n", "r2_within": "within_r2", "ll": "loglik", "fvalue": "f", "f_pvalue": "f_p"}
_ATTRIBUTES |= {name: name for name in ("r2", "adj_r2", "aic", "bic", "df_resid", "rmse")}


def errors_in_words(model: FittedModel) -> str:
    """The kind of standard errors of a least-squares fit, with any clusters' columns."""
    if not isinstance(model, LeastSquaresModel):
        return ""
    covariance, ways = model.narrow_estimate.covariance, model.data.roles.clusters
    if covariance is None:
        return "classical"
    if ways and all(isinstance(way, str) for way in ways):
        return f"by {', '.join(map(str, ways))}"
    return covariance.label.partition(",")[0]


class MakeTablesPlugin:
    """A base of every fit."""

    model: FittedModel

    def _coefficients(self) -> Answers:
        raise NotImplementedError

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        import pandas as pd

        columns = self._coefficients().columns(self.model, 0.95)
        index = pd.Index(self.model.design.names, name="Coefficient")
        return pd.DataFrame(columns, index).rename(columns=_COLUMNS)

    def __maketables_stat__(self, key: str) -> object:
        if key == "se_type":
            return errors_in_words(self.model) or None
        if key == "n_clusters" and isinstance(self.model, LeastSquaresModel):
            covariance = self.model.narrow_estimate.covariance
            is_clustered = covariance is not None and covariance.label.startswith("clustered")
            return int(covariance.df) + 1 if covariance and is_clustered else None
        value = getattr(self, _ATTRIBUTES[key], None) if key in _ATTRIBUTES else None
        return None if value is None or math.isnan(value) else value

    @property
    def __maketables_depvar__(self) -> str:
        return self.model.design.formula.response.name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(map(term_name, self.model.design.formula.absorbed)) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, object]:
        ways = [way for way in self.model.data.roles.clusters if isinstance(way, str)]
        return {"vcov_type": errors_in_words(self.model), "clustervar": ways or None}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "r2", *["r2_within"] * bool(self.model.effects)]
