// Ridge regression from a triangle, and its exact leave-one-out error.
// Arguments are read only during a call.
#pragma once

#include "rows/rows.h"

namespace lineal {

// Minimises |y - Xb|^2 + sum_j penalties_j b_j^2, given the triangle of [X y]. The penalties
// enter as further rows, so the condition number is never squared.
Vector solve_ridge(RowMatrix triangle, const Vector& penalties);

// Several ridge fits, in coordinates u = (1, design row - centre) rotation where all are diagonal.
// Column 0 is least squares: it predicts u . coefficients, with leverage weight * u^2 . leverages.
// Each further column is what one penalty takes from those two, so nothing cancels if it is tiny.
struct DiagonalFits {
  Vector centre;
  RowMatrix rotation, coefficients, leverages;
  double least_room = 0;  // a row whose leverage is this near to 1 is fitted exactly
  Index num_free = 0;     // the leading coordinates, which no penalty shrinks
};

struct HeldOut {
  Vector sums;
  double least_room;  // of any row under least squares, before it is rounded to zero
};

// The weight of the rows that can be predicted without themselves, and then for each penalty the
// weighted sum of their squared errors. Unless `errors` is null, the errors themselves go there:
// it is the caller's, and column-major with a column per penalty.
HeldOut leave_one_out_errors(const Rows& rows, const DiagonalFits& fits, double* errors);

}  // namespace lineal
