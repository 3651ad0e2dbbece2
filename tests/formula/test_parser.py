import ast
import contextlib
import json
import random

import numpy as np
import pytest

import lineal
from lineal.formula.functions.base import FUNCTIONS, Expression
from lineal.formula.parser import parse, unparse
from lineal.formula.terms import parse_formula
from lineal.formula.variable import Variable
from lineal.sources import MissingColumn
from lineal.sources.frames import TableSource
from support import REFERENCE, close, mixed_table, pieces

COLUMNS = TableSource(dict.fromkeys("yabcde"))


def labels_in_r(formula):
    """R lists the variables of an interaction in the order of their first mention."""
    ordered = [sorted((v.name for v in term), key=formula.order.index) for term in formula.terms]
    return [":".join(names).replace(" ** ", "^") for names in ordered]


def test_terms_and_their_order_are_those_of_r():
    num_compared = 0
    for text, intercept, labels in json.loads((REFERENCE / "terms.json").read_text()):
        try:
            formula = parse_formula(text, COLUMNS)
        except lineal.FormulaError as error:
            assert "has no terms to cross" in str(error), text
            continue
        assert (labels_in_r(formula), formula.intercept) == (labels, intercept), text
        num_compared += 1
    assert num_compared >= 500


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y ~ (a + b - 1)^2", "y ~ 0 + a + b + a:b"),
        ("y ~ a + b:a", "y ~ a + b:a"),
        ("y ~ (a + b) / c", "y ~ a + b + a:b:c"),
        ("y ~ (a + b)**1000000000", "y ~ a + b + a:b"),
        ("y ~ " + " + ".join(["a:b"] * 30_000), "y ~ a:b"),
    ],
    ids=lambda text: text[:30],
)
def test_expansions(text, expanded):
    assert parse_formula(text, COLUMNS).text == expanded


def random_arithmetic(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "2", "1e3", ".5", "3.", "1_0", "1e-7", "True"])
    left, right = random_arithmetic(rng, depth - 1), random_arithmetic(rng, rng.randrange(depth))
    shape = rng.choice(["-{}", "+{}", "({})", "log({})", "({}>{})", "{}+{}", "{}-{}", "{}**{}"])
    return rng.choice([shape, shape, "{}*{}", "{}/{}", "{}%{}"]).format(left, right)


def test_arithmetic_is_read_and_spelled_as_in_python():
    rng = random.Random(0)
    for _ in range(2000):
        text = f"I({random_arithmetic(rng, 4)} * a)"
        assert unparse(parse(text)) == ast.unparse(ast.parse(text))
        variable = Variable.from_source(text)
        copy = Variable.from_source(variable.source)
        assert (copy.name, copy.expression) == (variable.name, variable.expression)


def test_any_text_gives_a_formula_or_a_formula_error():
    rng, num_parsed = random.Random(0), 0
    tokens = [*"aabbc+++-*:/^()(),..012 `'\"=~%<\\\n\0é²٣\ud800", "**", "1e999", "9" * 400, "TRUE"]
    tokens += [f"{name}(" for name in FUNCTIONS] + ["raw=", "degree=", "base=", "value=", "np."]
    valid = (
        "y ~ (a + C(b, base='x'))**2 - 1 + poly(c, d, degree=2, raw=TRUE) / fill(e, -1) + I(-a%2)"
    )
    for _ in range(15_000):
        start = rng.randrange(len(valid))
        edited = valid[:start] + rng.choice(tokens) + valid[start + rng.randrange(4) :]
        for text in (edited, "y ~ " + "".join(rng.choices(tokens, k=rng.randint(1, 9)))):
            with contextlib.suppress(lineal.FormulaError, MissingColumn):
                num_parsed += bool(parse_formula(text, COLUMNS).text)
    assert num_parsed > 1000


@pytest.mark.parametrize("part", ["(", "-", "a**", "I(", "I(-", "I(a+", "(a+b)*"])
def test_long_nests_are_refused_or_read(part):
    with contextlib.suppress(lineal.FormulaError):
        text = "y ~ " + part * 5000 + "a" + ")" * (5000 * (part.count("(") - part.count(")")))
        assert parse_formula(text, COLUMNS).text == "y ~ a + b + a:b"


def test_a_new_function_is_one_class(monkeypatch, tmp_path):
    monkeypatch.setitem(FUNCTIONS, "share", None)  # so that it is removed afterwards

    class Share(Expression):
        name, learns = "share", True

        def learn(self, spread):
            return [spread.high]

        def evaluate(self, scope):
            return self.arguments[0].evaluate(scope) / scope.constants[self][0]

    table = mixed_table()
    lineal.ols("y ~ share(x)", pieces(table, 70)).save(tmp_path / "fit.json")
    fit, expected = (
        lineal.load(tmp_path / "fit.json"),
        np.polyfit(table.x / table.x.max(), table.y, 1),
    )
    close(fit.coef, expected[::-1])
    close(fit.predict_one({"x": table.x.max()}), expected.sum())
