// The lasso and the elastic net:
//
//   minimise |y - Xb|^2 / 2 + alpha sum_j factor_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2),
//
// with each slope between its bounds, if there are any.
//
// Coordinate sweeps over a working set find which slopes are non-zero. A Newton step then solves
// for those exactly, once the sweeps have cost about as much as it would; until then, Anderson
// extrapolation speeds them up. Only the duality gap over all columns ends a fit.
#pragma once

#include "solvers/columns.h"

namespace lineal {

struct PathOptions {
  double l1_ratio = 1;
  Vector penalty_factors;
  Vector lower, upper;   // both empty, or a bound for each slope, which may be infinite
  double tolerance = 0;  // on the duality gap over |y|^2
  Index max_sweeps = 0;  // per alpha
};

// One row per alpha, each fit starting from the one before. The caller owns and sizes the memory.
struct PathOutput {
  double* slopes;
  double* gaps;  // over |y|^2
  double* sweeps;
};

// The smallest alpha * l1_ratio at which every penalised slope is as near zero as it may be.
double largest_useful_penalty(Columns& columns, const PathOptions& options);

void solve_path(Columns& columns, const PathOptions& options, const Vector& alphas,
                const PathOutput& output);

}  // namespace lineal
