"""The two ways to call a model, `(X, y)` and `(formula, data)`, brought to one form."""

from typing import Any

import numpy as np

from lineal.errors import DataError, FormulaError
from lineal.fitting.observations import BlockReader, Observations, leading_bytes
from lineal.fitting.one_row import is_named_row
from lineal.fitting.options import DEFAULTS, Options
from lineal.formula.formula import Formula, matrix_formula, polynomial_terms
from lineal.formula.learning import learn
from lineal.formula.terms import parse_formula
from lineal.formula.variable import Variable
from lineal.sources.arrays import MatrixSource, SparseSource, are_plain, as_matrix, is_sparse
from lineal.sources.columns import read_column
from lineal.sources.frames import TableSource, is_table
from lineal.sources.opening import is_source, open_source
from lineal.sources.source import Source
from lineal.sources.values import as_array, is_instance
from lineal.text import quote_all


def observe(
    X: Any, y: Any, intercept: bool, degree: int, options: Options, y_name: Any = None
) -> Observations:
    if options is DEFAULTS and are_plain(X, y):  # a small fit cannot afford the general route
        formula = matrix_formula(X.shape[1], intercept, degree)
        return Observations(MatrixSource(X, y), BlockReader(formula, options), [leading_bytes(y)])
    if y is None:
        raise TypeError("pass (X, y), or a formula and its data")
    if isinstance(X, (str, Formula)):
        if not intercept or degree != 1:
            raise FormulaError("in a formula, write `0 +` for no intercept and poly() for a degree")
        source = open_source(y)
        formula = parse_formula(X, source) if isinstance(X, str) else X
    elif type(X) is not np.ndarray and is_table(X):
        source, formula = _table_and_response(X, y, intercept, degree, y_name)
    else:
        source = matrix_source(X, y)
        formula = matrix_formula(source.matrix.shape[1], intercept, degree)
    return bind(formula, source, options)


def bind(formula: Formula, source: Source, options: Options) -> Observations:
    for what, given in () if options is DEFAULTS else options.side_values():
        if isinstance(given, str):
            if source.is_matrix:
                raise DataError(f"with arrays, {what} must be an array, not a column's name")
        elif isinstance(source, MatrixSource) and len(given) != source.matrix.shape[0]:
            raise DataError(f"X has {source.matrix.shape[0]:,} rows but {what} has {len(given):,}")
        elif source.is_distributed:
            raise DataError(f"with Dask, {what} must be the name of a column")
    if source.is_distributed and not options.threads:
        options = options._replace(threads=1)  # Dask already runs one task per core
    if formula.learners:
        formula = learn(formula, source, options.counts, options.progress)
    response = source.response if isinstance(source, MatrixSource) else None
    leading = [] if response is None else [leading_bytes(response)]
    return Observations(source, BlockReader(formula, options), leading)


def matrix_source(X: Any, y: Any) -> MatrixSource:
    response = None if y is None else read_column(y, "y", "number")
    if type(X) is not np.ndarray:
        if is_sparse(X):
            return SparseSource(X, response)
        if is_source(X):
            raise DataError("a file, a query or a stream needs a formula, as in ('y ~ .', data)")
        _check_aligned(X, y)
    return MatrixSource(as_matrix(X), response)


def _check_aligned(X: Any, y: Any) -> None:
    if all(is_instance(part, "pandas", "DataFrame", "Series") for part in (X, y)):
        if not X.index.equals(y.index) and len(X) == len(y) and X.index.isin(y.index).all():
            raise DataError(
                "X and y have the same index in different orders. To match rows by label, pass "
                "y.loc[X.index]; to match them by position, pass y.to_numpy()"
            )


def _table_and_response(
    X: Any, y: Any, intercept: bool, degree: int, name: Any
) -> tuple[Source, Formula]:
    _check_aligned(X, y)
    names = TableSource(X).names()
    name = name or getattr(y, "name", None)
    name = name if name and isinstance(name, str) else "y"
    while name in names:
        name += "_"
    terms = polynomial_terms([Variable.column(column) for column in names], degree)
    formula = Formula(Variable.column(name), terms, bool(intercept), order=names)
    return TableSource(X, {name: y}), formula


def new_rows(formula: Formula, data: Any, y: Any = None) -> Source:
    """Other rows for a fitted formula. Named columns match by name, and a matrix by position."""
    extra = {} if y is None else {formula.response.inputs[0]: y}
    width = formula.matrix_width
    if is_source(data):
        source = TableSource(data, extra) if is_table(data) else open_source(data)
        if extra and not is_table(data):
            raise DataError("a file or a stream must hold the response itself; leave out y")
        _check_aligned(data, y)
        if width is None or not is_table(data) or set(formula.inputs) <= set(source.names()):
            return source
        # A fit on arrays knows no names, so a table's columns count by position.
        data = TableSource(data).matrix()
    needed = len(formula.inputs) if width is None else width
    if is_sparse(data):
        matrix = data
    else:
        matrix = as_matrix(data) if width is not None else np.asarray(data, _loosest_type(data))
        if np.ndim(data) < 2:
            matrix = matrix.reshape((-1, 1) if needed == 1 else (1, -1))
    if width is not None and matrix.shape[1] == width:
        return matrix_source(matrix, y)
    if matrix.ndim != 2 or matrix.shape[1] != len(formula.inputs) or is_sparse(data):
        raise DataError(
            f"the model needs {needed} columns ({quote_all(formula.inputs)}), but the data has "
            f"shape {np.shape(data)}"
        )
    return TableSource(dict(zip(formula.inputs, matrix.T)), extra)


def one_row_as_batch(row: Any) -> Any:
    if is_named_row(row):
        return {name: [value] for name, value in dict(row).items()}
    return row if is_table(row) or is_sparse(row) else as_array(row, "X").reshape(1, -1)


def _loosest_type(data: Any) -> Any:
    return None if isinstance(data, np.ndarray) else object
