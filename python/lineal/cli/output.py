"""Results on standard output, as text or JSON."""

from __future__ import annotations

import json
import math

from lineal.common import Table
from lineal.errors import for_command_line
from lineal.inference.checks import Checks
from lineal.results.fit import Fit
from lineal.results.instrumented import InstrumentedFit
from lineal.results.prediction import Scores
from lineal.selection.validation import Validation
from lineal.text import error_line, number, plural, text_table

_FIT_ATTRIBUTES = """
    formula names coef intercept slopes n n_dropped dropped r2 rmse se t p aliased rank df_resid
    sigma rss tss adj_r2 f f_p loglik aic bic alpha l1_ratio gap loss_history q loss k scale
    converged iterations within_r2 n_singletons binding
""".split()
_SCORES = ["n", "n_skipped", "rmse", "mae", "mape", "r2", "converged"]


def _plain(value: object) -> object:
    """Strict JSON, in which a number that is not finite is null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _attributes(result: object, names: list[str]) -> dict[str, object]:
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def print_fit(
    model: str,
    fit: Fit,
    checks: Checks | None,
    cv: Validation | None,
    test: Scores | None,
    as_json: bool,
    digits: int | None,
) -> None:
    """The fit, and whatever else was asked for."""
    if checks:
        advice = {key: for_command_line(check.advice) for key, check in checks.items()}
        checks = Checks({key: check._replace(advice=advice[key]) for key, check in checks.items()})
    if as_json:
        record = {"model": model, **_attributes(fit, _FIT_ATTRIBUTES)}
        if isinstance(fit, InstrumentedFit):
            record["iv_tests"] = [test._asdict() for test in fit.tests]
        if checks:
            record["check"] = {key: check._asdict() for key, check in checks.items()}
        held_out = {"cv": cv, "test": test}
        record |= {key: _attributes(own, _SCORES) for key, own in held_out.items() if own}
        print(json.dumps(_plain(record)))
        return
    print(*filter(None, [fit.summary(digits), checks, cv]), sep="\n\n")
    if test:
        scores = error_line(test.rmse, test.mae, test.mape, test.r2)
        scope = " whose levels were fitted" if fit.model.design.formula.absorbed else ""
        print(f"\nTest on {plural(test.n, 'held-out row')}{scope}: {scores}")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else number(value, 5)
    return str(value)


def print_description(table: Table, as_json: bool) -> None:
    """The table of `describe`."""
    columns = table.to_dict(as_series=False)
    if as_json:
        print(json.dumps(_plain(columns)))
        return
    is_exact = all(columns.pop("exact", []))
    rows = [list(map(_cell, row)) for row in zip(*columns.values())]
    print(text_table([list(columns), *rows]))
    if not is_exact:
        print("\nThe quartiles and outlier counts of long columns are close estimates.")
