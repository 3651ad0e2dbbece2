// Ridge regression from a triangle, and its exact leave-one-out error.
// Arguments are read only during a call.
#pragma once

#include "rows/rows.h"

namespace lineal {

// Minimises |y - Xb|^2 + sum_j penalties_j b_j^2, given the triangle of [X y]. The penalties
// enter as further rows, so the condition number is never squared.
Vector solve_ridge(RowMatrix triangle, const Vector& penalties);

// The weighted sum of squared leave-one-out errors, for each of several penalties.
// `rotation` takes (1, design row - centre) to coordinates u in which all the fits are diagonal.
// In those, fit a predicts u . coefficients.col(a), with leverage weight * u^2 . shrinkage.col(a).
Vector leave_one_out_errors(const Rows& rows, const Vector& centre, const RowMatrix& rotation,
                            const RowMatrix& coefficients, const RowMatrix& shrinkage);

}  // namespace lineal
