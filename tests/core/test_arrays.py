import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import lineal
from support import close, linear_data

LAYOUTS = {
    "fortran": np.asfortranarray,
    "every_other_column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "every_third_column": lambda X: np.repeat(X, 3, axis=1)[:, ::3],
    "every_other_row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "rows_reversed": lambda X: X[::-1].copy()[::-1],
    "columns_reversed": lambda X: X[:, ::-1].copy()[:, ::-1],
    "byte_swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "masked": np.ma.array,
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("p", [2, 3, 11])
def test_layouts(layout, p):
    X, y = linear_data(n=777, p=p)
    fit, arranged = lineal.ols(X, y), LAYOUTS[layout](X)
    close(lineal.ols(arranged, y).coef, fit.coef, 1e-13)
    close(fit.predict(arranged), X @ fit.slopes + fit.intercept, atol=1e-13)


@pytest.mark.parametrize("dtype", "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 g".split())
@pytest.mark.parametrize("order", "CF")
def test_dtypes(dtype, order):
    X, y = linear_data(n=500, p=9)
    X = (np.abs(X) * 3).round().astype(dtype, order=order)
    close(lineal.ols(X, y).coef, lineal.ols(X.astype(float), y).coef, 1e-13)


def test_no_copy_of_a_read_only_mapped_file(tmp_path):
    X, y = linear_data(n=200_000, p=10)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped, expected = np.load(tmp_path / "X.npy", mmap_mode="r"), lineal.ols(X, y).coef
    tracemalloc.start()
    fit = lineal.ols(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    close(fit.coef, expected, 1e-6)


def with_value(array, place, value):
    array = array.copy()
    array[place] = value
    return array


X, y = linear_data(n=40)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X[:0], y[:0]), {}, "no rows"),
        ((X, y[:-1]), {}, "X has 40 rows but y has 39"),
        ((X + 1j, y), {}, "complex"),
        ((X, y + 1j), {}, "complex"),
        ((np.char.add("a", X.astype(str)), y), {}, "column 'x0' must hold real numbers"),
        ((X, ["a"] * 40), {}, "y must hold real numbers, but has 'a' at row 0"),
        (([[1, 2], [3]], [1, 2]), {}, "differ in length"),
        ((X[:, :, None], y), {}, "1-D or 2-D"),
        ((X, X), {}, "y must be one column"),
        ((X, with_value(y, 7, np.nan)), {}, "'y' has a missing value at row 7.*missing=\"drop\""),
        ((with_value(X, (9, 2), np.nan), y), {}, "'x2' has a missing value at row 9"),
        ((np.ma.masked_equal(X, X[3, 1]), y), {}, "'x1' has a missing value at row 3"),
        ((with_value(X, (9, 2), np.inf), y), {"missing": "drop"}, "'x2' is infinite at row 9"),
        ((X, y), {"weights": with_value(y**2, 4, -1)}, "negative value at row 4"),
        ((X, y), {"weights": with_value(y**2, 4, np.nan)}, "weights has a missing value at row 4"),
        ((X, y), {"weights": with_value(y**2, 4, np.inf)}, "weights is infinite at row 4"),
        ((X, y), {"weights": np.ones(41)}, "40 rows but weights has 41"),
        ((X, y), {"weights": np.zeros(40)}, "no rows"),
        ((X, y), {"counts": np.full(40, 1.5)}, "fraction at row 0"),
        ((X * 1e200, y), {"degree": 2}, "too large"),
        ((np.zeros((2, 10_001)), [1, 2]), {}, "limit is 10,000"),
    ],
)
def test_bad_input_names_its_cause(arguments, keywords, message):
    with pytest.raises(lineal.DataError, match=message):
        lineal.ols(*arguments, **keywords)


def test_dropping_uses_one_mask():
    weights = with_value(1 + y**2, 3, np.nan)
    fit = lineal.ols(
        with_value(X, ([1, 2], 0), np.nan),
        with_value(y, 2, np.nan),
        weights=weights,
        missing="drop",
    )
    rest = np.r_[0, 4:40]
    close(fit.se, lineal.ols(X[rest], y[rest], weights=weights[rest]).se, 1e-13)
    assert (fit.n, fit.n_dropped, fit.dropped) == (37, 3, {"x0": 2, "y": 1, "weights": 1})


def test_zero_weights_leave_the_degrees_of_freedom():
    assert lineal.ols(X[:20, 0], y[:20], weights=[0, 1] * 10).df_resid == 8


def test_a_worked_example():
    fit = lineal.ols([1, 3, 10, 16, 26, 36], [42, 50, 75, 100, 150, 200])
    close([*fit.coef, fit.predict_one(12)], [33.696, 4.509, 87.80], 1e-4)
    assert fit.equation(4) == "y = 33.7 + 4.509*x0"
    assert fit.predict([12, np.nan]).shape == (2,)


def test_no_predictors():
    fit = lineal.ols(np.empty((40, 0)), y)
    close([*fit.coef, *fit.se], [y.mean(), y.std(ddof=1) / 40**0.5], 1e-14)
