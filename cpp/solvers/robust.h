// Fits that resist outliers. Each step of either is one weighted least-squares factor.
// Both are given the least-squares fit of the same rows, and keep its rank decision.
// Arguments are read only during the call, and the result owns its values.
#pragma once

#include "solvers/fit.h"

namespace lineal {

struct RobustOptions {
  double parameter = 0;  // the quantile, or Huber's threshold in robust deviations
  double tolerance = 0;  // on the gap
  Index max_iterations = 0;
};

struct RobustFit {
  Vector coefficients;  // as in Solution
  Array residuals;
  Index iterations = 0;
  double gap = 0;       // the relative duality gap, or for Huber the last step over the scale
  double scale = kNaN;  // Huber's
};

// Minimises the weighted check loss by a primal-dual interior-point method with Mehrotra's
// corrector, then moves to the vertex that it approaches.
RobustFit fit_quantile(const Rows& rows, const Fit& start, const RobustOptions& options);

// Huber's M-estimate by reweighting, with the scale set to median(|residual|) / 0.6745 at each
// step.
RobustFit fit_huber(const Rows& rows, const Fit& start, const RobustOptions& options);

}  // namespace lineal
