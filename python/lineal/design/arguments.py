"""What users pass as `(X, y)`, `(formula, data)` or new rows, as a source and a formula."""

from typing import Any

import numpy as np

from lineal.design.one_row import is_named_row
from lineal.errors import DataError, FormulaError, check_whole
from lineal.formula import Formula, matrix_formula, parse_formula
from lineal.formula.formula import table_formula
from lineal.sources import Source, TableSource, is_source, is_table, open_source, read_column
from lineal.sources.alignment import common_index, is_indexed
from lineal.sources.arrays import MatrixSource, SparseSource, as_matrix
from lineal.sources.values import as_array, as_objects, is_sparse
from lineal.text import quote_all


def open_model(
    X: object, y: object, intercept: bool, degree: int, y_name: object = None
) -> tuple[Source, Formula]:
    """The two ways to call a model, brought to one form."""
    if y is None:
        raise TypeError("pass (X, y), or a formula and its data")
    if isinstance(X, str | Formula):
        if not intercept or degree != 1:
            raise FormulaError("in a formula, write `0 +` for no intercept and poly() for a degree")
        source = open_source(y)
        return source, parse_formula(X, source) if isinstance(X, str) else X
    if type(X) is np.ndarray or not is_table(X):
        matrix = _matrix_source(X, y)
        return matrix, matrix_formula(matrix.matrix.shape[1], intercept, degree)
    names, name = TableSource(X).names(), y_name or getattr(y, "name", None)
    response = name if name and isinstance(name, str) else "y"
    while response in names:
        response += "_"
    degree = check_whole("degree", degree, 1)
    formula = table_formula(tuple(names), response, bool(intercept), degree)
    return TableSource(X, {response: y}), formula


def _matrix_source(X: object, y: object, given: object = None) -> MatrixSource:
    """`given` is what X was made from, if that is something else."""
    if type(X) is not np.ndarray and is_source(X):
        raise DataError("a file, a query or a stream needs a formula, as in ('y ~ .', data)")
    response = None if y is None else read_column(y, "y", "number")
    is_dense = type(X) is np.ndarray or not is_sparse(X)
    source = MatrixSource(as_matrix(X), response) if is_dense else SparseSource(X, response)
    source.index = common_index({"X": X if given is None else given, "y": y})
    return source


def open_new_rows(formula: Formula, data: object, y: object = None) -> Source:
    """Other rows for a fitted formula. Named columns match by name, and a matrix by position."""
    extra = {} if y is None else {formula.response.inputs[0]: y}
    width, given = formula.matrix_width, data
    if is_table(data):
        table = TableSource(data, extra)
        if width is None or set(formula.inputs) <= set(table.names()):
            return table
        data = table.matrix()  # a fit on arrays knows no names, so columns count by position
    elif is_source(data):
        if extra:
            raise DataError("a file or a stream must hold the response itself; leave out y")
        return open_source(data)
    needed = len(formula.inputs) if width is None else width
    if is_sparse(data):
        matrix = data
    elif width is None:  # as objects, so that labels in a list stay labels and numbers numbers
        matrix = as_array(data, "X") if isinstance(data, np.ndarray) else as_objects(data)
    else:
        matrix = as_matrix(data)
    if not is_sparse(data) and _is_flat(data):
        matrix = matrix.reshape((-1, 1) if needed == 1 else (1, -1))
    if width is not None and matrix.shape[1] == width:
        return _matrix_source(matrix, y, given)
    if matrix.ndim != 2 or matrix.shape[1] != len(formula.inputs) or is_sparse(data):
        raise DataError(
            f"the model needs {needed} columns ({quote_all(formula.inputs)}), but the data has "
            f"shape {matrix.shape}"
        )
    if is_indexed(data):  # a Series, which as a column has its own type and row labels
        if needed == 1:
            return TableSource({formula.inputs[0]: data}, extra)
        if is_named_row(data):
            return TableSource({name: [value] for name, value in dict(data).items()}, extra)
    return TableSource(dict(zip(formula.inputs, matrix.T)), extra)


def _is_flat(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else None
    return np.ndim(data) < 2 if first is None else np.ndim(first) == 0


def one_row_as_batch(row: object) -> object:
    """A single row as a table or a matrix, for the general path."""
    if is_named_row(row):
        return {name: [value] for name, value in dict(row).items()}
    return row if is_table(row) or is_sparse(row) else as_array(row, "X").reshape(1, -1)
