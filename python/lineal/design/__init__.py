"""Rows meet a formula: which of them are used, and the design columns that they make."""

from lineal.design.assembly import plain_rows
from lineal.design.batch import DesignBatch, RowCounts
from lineal.design.dependence import Dependence
from lineal.design.design import Design
from lineal.design.fitted_rows import FittedRows, Totals
from lineal.design.matrix import DenseMatrix, DesignMatrix, Moments
from lineal.design.missing import refuse_overflow
from lineal.design.model_data import ModelData
from lineal.design.predictor import LinearPredictor
from lineal.design.roles import Dealing, Roles
from lineal.design.sparse import SparseMatrix
