"""What to try when a check fails. It offers only what the model has not done, and could do."""

from lineal.errors import Hint, Message, option
from lineal.inference.estimate import Estimate

_RIDGE, _LASSO, _HUBER = (Hint(f"lineal.{m}", f"--model {m}") for m in ("ridge", "lasso", "huber"))
_VALIDATE = Hint("lineal.cross_validate", "--cv 10")
LOOK_AT_ROW = Message(
    "Check that row, or compare with ", _HUBER, Hint("; influence() measures every row.", ".")
)


def _either(choices: list[str | Hint]) -> Message:
    parts: list[str | Hint] = choices[:1]
    for number, choice in enumerate(choices[1:], 2):
        parts += [" or " if number == len(choices) else ", ", choice]
    return Message(*parts)


def _has_products(estimate: Estimate) -> bool:
    terms = estimate.design.formula.terms
    return any(len(term) > 1 or term[0].name.startswith(("I(", "poly(")) for term in terms)


def on_curvature(estimate: Estimate, may_transform: bool) -> str:
    """For RESET."""
    design = estimate.design
    choices: list[str | Hint] = []
    if design.has_number.any():
        has_powers = any(len(v.part_names) > 1 for v in design.formula.predictors)
        choices.append("a higher degree" if has_powers else "poly(x, 2)")
    if may_transform:
        choices.append("log() of the response")
    if len(design.formula.inputs) > 1 or not choices:
        choices.append("a further interaction" if _has_products(estimate) else "an interaction")
    return Message("The residuals curve with the fitted values. Try ", _either(choices), ".")


def on_unequal_variance(estimate: Estimate, may_transform: bool) -> str:
    """For the tests of Breusch-Pagan and White."""
    choices: list[str | Hint] = ["other weights" if estimate.is_weighted else option("weights")]
    if may_transform:
        choices.append("log() of the response")
    problem = "The residuals' spread varies with the predictors"
    if estimate.covariance is None:
        problem += ", so the standard errors are off. Use "
        return Message(problem, _either([option("cov", '"HC3"'), *choices]), ".")
    problem += ". This fit's standard errors allow for that, but prediction intervals do not"
    return Message(problem, ". For those, use ", _either(choices), ".")


def on_serial_correlation(estimate: Estimate) -> str:
    """For the tests of Durbin-Watson and Breusch-Godfrey."""
    problem = "Neighbouring residuals are correlated. "
    label = "" if estimate.covariance is None else estimate.covariance.label
    if label.startswith("Newey-West"):
        return problem + "This fit's standard errors allow for that, as far as its lags reach."
    if label.startswith("clustered"):
        return problem + "This fit's standard errors allow for that within each of its groups."
    return Message(
        *(problem, "If the rows are in time order, use ", option("cov", '"HAC"')),
        *("; if they come in groups, use ", option("cluster"), "."),
    )


def on_shape(may_transform: bool) -> str:
    """For the tests of normality."""
    problem = "The residuals are not normal, which matters most for prediction intervals. Try "
    if not may_transform:
        return Message(problem, _HUBER, ".")
    transform = Hint("from lineal.boxcox", "such as log() of the response")
    return Message(problem, "a transform ", transform, ", or ", _HUBER, ".")


def on_inflation(estimate: Estimate) -> str:
    """For a large VIF."""
    centring = ", center() those in powers and products," if _has_products(estimate) else ""
    problem = (
        "Single coefficients are unstable, though predictions are not. Drop or combine similar"
    )
    return Message(f"{problem} columns{centring} or use ", _RIDGE, ".")


def on_few_rows(estimate: Estimate) -> str:
    """For too few rows per predictor."""
    design = estimate.design
    if design.levels and not design.has_number.any():
        return "Each level rests on few rows, so its interval is wide. More rows would narrow it."
    if len(design.formula.terms) < 3:
        return Message("Gather more rows if you can, and judge the fit by ", _VALIDATE, ".")
    return Message("Use fewer terms or ", _LASSO, ", and judge the fit by ", _VALIDATE, ".")
