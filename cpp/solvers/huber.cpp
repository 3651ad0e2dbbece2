#include <numeric>

#include "base/parallel.h"
#include "solvers/reweighted.h"

namespace lineal {
namespace {

// The median of the values, each repeated by its count. It is found sooner if `guess` is close.
// `near` is scratch space, as long as the values.
double median(const Array& values, const Array& counts, double guess, Array& near) {
  if ((counts == 1).all()) {
    const Index size = values.size();
    Index num_near = 0, num_below = 0;
    for (const double value : values) {
      near[num_near] = value;
      num_near += std::abs(value - guess) <= guess / 32;
      num_below += guess - value > guess / 32;
    }
    if (2 * num_below >= size || 2 * (num_below + num_near) <= size) {
      near = values, num_near = size, num_below = 0;
    }
    const auto middle = near.begin() + (size / 2 - num_below);
    std::nth_element(near.begin(), middle, near.begin() + num_near);
    return size % 2 ? *middle : (*middle + *std::max_element(near.begin(), middle)) / 2;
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
  RobustFit fit = problem.initial(1e6);  // where the optimum is not unique, R's start decides it
  const Array roots = problem.weights.sqrt();
  const double mean_root = roots.mean();
  double drift = kInfinity;  // a bound on how far any residual has moved since the last factor
  Array sizes, weights, moved(roots.size());
  for (fit.gap = kInfinity; fit.gap > options.tolerance; ++fit.iterations) {
    if (fit.iterations == options.max_iterations) break;
    check_interrupt();
    sizes = (roots * fit.residuals).abs();
    fit.scale = median(sizes, problem.counts, 0.6745 * fit.scale, moved) / 0.6745;
    const double rounding = problem.rounding(fit.coefficients) * mean_root;
    if (fit.scale <= rounding) {  // half of the rows or more lie on the plane, which they settle
      const Index count = std::max(start.basis().rank(), (sizes <= 100 * rounding).count());
      fit.coefficients = problem.fit_nearest(sizes, count).value_or(fit.coefficients);
      fit.gap = 0;
      break;
    }
    weights = problem.weights * problem.counts * (options.parameter * fit.scale / sizes).min(1.0);
    // The factor only shapes the steps, so it serves until the weights have moved by some percent.
    if (drift > 0.05 * options.parameter * fit.scale) {
      problem.set_weights(weights);
      fit.residuals = problem.residuals(fit.coefficients);
      drift = 0;
    }
    weights *= fit.residuals;
    fit.coefficients += problem.solve(weights, moved);
    fit.residuals -= moved;
    moved *= roots;
    drift += moved.abs().maxCoeff();
    const double step = std::sqrt((moved * (1 / fit.scale)).square().mean());
    fit.gap = step * fit.scale <= rounding / 64 ? 0 : step;  // no residual can show a smaller one
  }
  fit.residuals = problem.residuals(fit.coefficients);
  return fit;
}

}  // namespace lineal
