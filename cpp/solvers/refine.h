// Iterative refinement: wins back the digits that conditioning cost, by reading the rows again.
#pragma once

#include "rows/rows.h"
#include "solvers/least_squares.h"

namespace lineal {

// Whether the rounding error expected in the solution is worth further passes. Columns that
// were rounded as they were computed, as a spline's are, have no last digits to win back.
bool needs_refinement(const Basis& basis, const Factor& factor, const Solution& solution,
                      bool has_rounded_columns = false);

// Computes the gradient X'W(y - Xb) in double-double, corrects b through the triangle, and
// repeats until b settles. `rows` are the predictors and then the response that was fitted.
// The solution is overwritten, and nothing is kept.
void refine(const Rows& rows, const Basis& basis, const Factor& factor, Solution& solution);

}  // namespace lineal
