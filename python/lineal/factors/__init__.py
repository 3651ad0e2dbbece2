"""Rows folded into triangular factors that know what their columns mean, and that merge."""

from lineal.factors.labelled import LabelledFactor
from lineal.factors.matrix import FactorMatrix, read_matrix
from lineal.factors.reading import FactorSource, hold_rows, read_factor
from lineal.factors.stream import FactorStream
