"""From a formula's text to its terms and their values. Nothing here runs a user's code."""

from lineal.formula.formula import Formula, Key, Term, key_of, matrix_formula, term_name
from lineal.formula.functions.base import BasisColumn, Expression, Product, Scope
from lineal.formula.limits import MAX_COLUMNS, MAX_DEGREE, MAX_DENSE_LEVELS
from lineal.formula.terms import parse_formula
from lineal.formula.variable import Variable
