// Dense work on an upper triangle. Eigen's blocked routines are compiled here, once.
// All of it works in the caller's memory, and keeps nothing.
#pragma once

#include "base/types.h"

namespace lineal {

using TriangleRef = Eigen::Ref<RowMatrix>;
using ConstTriangleRef = Eigen::Ref<const RowMatrix>;

// Overwrites the upper triangle of a symmetric matrix with R, where R'R is that matrix, and zeroes
// the rest. Returns false if it is not positive definite.
bool cholesky_in_place(TriangleRef matrix);

// `out` is the size of `triangle` and starts as zeros.
void invert_upper(ConstTriangleRef triangle, TriangleRef out);

// values = R^-1 values, and values = R^-T values.
void solve_upper(ConstTriangleRef triangle, double* values);
void solve_upper_transposed(ConstTriangleRef triangle, double* values);

}  // namespace lineal
