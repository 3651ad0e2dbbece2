// Fits that resist outliers. Each step of either is one weighted least-squares factor.
// Both start from the least-squares fit of the same rows, and keep its rank decision.
// Arguments are read only during the call, and the result owns its values.
#pragma once

#include "rows/rows.h"
#include "solvers/least_squares.h"

namespace lineal {

struct RobustFit {
  Vector coefficients;  // as in Solution
  Array residuals;
  Index iterations = 0;
  double remaining = 0;  // the relative gap or change at the last step
  double scale = kNaN;
};

// Minimises the weighted check loss by a primal-dual interior-point method with Mehrotra's
// corrector, then moves to the vertex that it approaches.
RobustFit fit_quantile(const Rows& rows, const Basis& basis, const Solution& start, double quantile,
                       double tolerance, Index max_iterations);

// Huber's M-estimate by reweighting, with the scale set to median(|residual|) / 0.6745 at each
// step.
RobustFit fit_huber(const Rows& rows, const Basis& basis, const Solution& start, double threshold,
                    double tolerance, Index max_iterations);

}  // namespace lineal
