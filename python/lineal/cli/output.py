"""Results on standard output, as text or JSON."""

import json
import math
from typing import Any

from lineal.cli.messages import in_flags
from lineal.inference.checks import Checks
from lineal.text import align, error_line, number, plural

_FIT_ATTRIBUTES = (
    *("formula", "names", "coef", "intercept", "slopes", "n", "n_dropped", "dropped", "r2", "rmse"),
    *("se", "t", "p", "aliased", "rank", "df_resid", "sigma", "rss", "tss", "adj_r2", "f", "f_p"),
    *(
        "loglik",
        "aic",
        "bic",
        "alpha",
        "l1_ratio",
        "gap",
        "loss_history",
        "q",
        "loss",
        "k",
        "scale",
    ),
)
_SCORES = ("n", "n_skipped", "rmse", "mae", "mape", "r2")


def _plain(value: Any) -> Any:
    """Strict JSON, in which a number that is not finite is null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _attributes(result: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def print_fit(model: str, fit: Any, extras: dict[str, Any], as_json: bool) -> None:
    checks = {
        key: c._replace(advice=in_flags(c.advice)) for key, c in extras.pop("check", {}).items()
    }
    if as_json:
        record = {"model": model, **_attributes(fit, _FIT_ATTRIBUTES)}
        record |= (
            {"check": {key: check._asdict() for key, check in checks.items()}} if checks else {}
        )
        record |= {name: _attributes(scores, _SCORES) for name, scores in extras.items()}
        print(json.dumps(_plain(record)))
        return
    parts = [
        fit,
        *([Checks(checks)] if checks else []),
        *([extras["cv"]] if "cv" in extras else []),
    ]
    if test := extras.get("test"):
        parts.append(f"Test on {plural(test.n, 'held-out row')}: {error_line(test)}")
    print(*parts, sep="\n\n")


def print_description(table: Any, as_json: bool) -> None:
    columns = table.to_dict(as_series=False)
    if as_json:
        print(json.dumps(_plain(columns)))
        return
    is_exact = all(columns.pop("exact", []))

    def cell(value: Any) -> str:
        return (
            ("" if math.isnan(value) else number(value, 5))
            if isinstance(value, float)
            else str(value)
        )

    print(
        *align([list(columns), *([cell(v) for v in row] for row in zip(*columns.values()))]),
        sep="\n",
    )
    if not is_exact:
        print("\nThe quartiles and outlier counts of long columns are close estimates.")
