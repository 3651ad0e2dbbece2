#include <numeric>

#include "base/parallel.h"
#include "solvers/reweighted.h"

namespace lineal {
namespace {

// The median of the values, each repeated by its count.
double median(Array values, const Array& counts) {
  if ((counts == 1).all()) {
    const auto middle = values.begin() + values.size() / 2;
    std::nth_element(values.begin(), middle, values.end());
    return values.size() % 2 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
  }
  Indices order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return values[a] < values[b]; });
  const double half = counts.sum() / 2;
  double seen = 0;
  size_t i = 0;
  while ((seen += counts[order[i]]) < half) ++i;
  return seen > half ? values[order[i]] : (values[order[i]] + values[order[i + 1]]) / 2;
}

}  // namespace

RobustFit fit_huber(const Rows& rows, const Fit& start, const RobustOptions& options) {
  Reweighted problem(rows, start);
  RobustFit fit = problem.initial();
  const Array roots = problem.weights.sqrt();
  Array sizes, weights, moved;
  for (fit.gap = kInfinity; fit.gap > options.tolerance; ++fit.iterations) {
    if (fit.iterations == options.max_iterations) break;
    check_interrupt();
    sizes = (roots * fit.residuals).abs();
    fit.scale = median(sizes, problem.counts) / 0.6745;
    const double rounding = problem.rounding(fit.coefficients) * roots.mean();
    if (fit.scale <= rounding) {  // half of the rows or more lie on the plane, which they settle
      const Index count = std::max(start.basis().rank(), (sizes <= 100 * rounding).count());
      fit.coefficients = problem.fit_nearest(sizes, count).value_or(fit.coefficients);
      fit.gap = 0;
      break;
    }
    weights = problem.weights * problem.counts * (options.parameter * fit.scale / sizes).min(1.0);
    problem.set_weights(weights);
    fit.coefficients += problem.solve(weights * fit.residuals, moved);
    fit.residuals -= moved;
    const double step = std::sqrt((roots * moved / fit.scale).square().mean());
    fit.gap = step * fit.scale <= rounding / 64 ? 0 : step;  // no residual can show a smaller one
  }
  fit.residuals = problem.residuals(fit.coefficients);
  return fit;
}

}  // namespace lineal
