"""What a formula can compute, one class per function. Defining the class registers it."""

from lineal.formula.functions import (
    categories,
    elementwise,
    filling,
    polynomials,
    rescaling,
    splines,
)
