// Products of rows with a fitted model. Predictions, residuals, leverage, robust covariances and
// the tests on residuals are all made of these.
//
// Throughout, z_i = (1, design row i - centre), and per-row values follow the rows' span.
// Weights are not applied. A category costs the same per row however many levels it has.
// The caller owns every pointer and sizes each `out`. Nothing is kept after a call.
#pragma once

#include "rows/rows.h"

namespace lineal {

// out_i = z_i . coefficients. Returns false if some value is not finite.
bool project(const Rows& rows, const Vector& centre, const Vector& coefficients, double* out);

// Row i of `out`, which is column-major, is z_i' matrix. With no matrix, it is z_i without the 1.
void transform(const Rows& rows, const Vector& centre, const RowMatrix* matrix, double* out);

// out_i = |z_i' matrix|^2.
void squared_norms(const Rows& rows, const Vector& centre, const RowMatrix& matrix, double* out);

// The sum of (scale_i z_i' matrix)' (scale_i z_i' matrix).
RowMatrix scatter(const Rows& rows, const Vector& centre, const RowMatrix& matrix,
                  const double* scales);

// Row g is the sum of scale_i z_i' over group g. Without `groups`, all rows are in group 0.
RowMatrix group_sums(const Rows& rows, const Vector& centre, const double* scales,
                     const int32_t* groups, Index num_groups);

}  // namespace lineal
