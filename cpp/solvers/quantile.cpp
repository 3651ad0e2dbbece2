#include "base/parallel.h"
#include "solvers/reweighted.h"

namespace lineal {
namespace {

// Residuals are cut to this many times their typical size. The optimum depends only on the side
// of the plane that a row is on, while every tolerance would be relative to the wildest row.
constexpr double kReach = 1e4;

// The longest step, at most 1, that keeps both arrays positive, less a small margin.
double step_length(const Array& a, const Array& a_step, const Array& b, const Array& b_step) {
  const double fastest = std::max((-a_step / a).maxCoeff(), (-b_step / b).maxCoeff());
  return fastest > 0.9995 ? 0.9995 / fastest : 1;
}

double check_loss(const Array& residuals, const Array& weights, double quantile) {
  return (weights * (quantile * residuals - residuals.min(0.0))).sum();
}

// Adds to the coefficients the quantile regression of `response`, which has a mean size of `unit`.
//
// The dual is: maximise y'a subject to X'a = (1 - q) X'w and 0 <= a <= w. `above` and `below` are
// the positive and negative parts of the residual, which are the multipliers of those bounds.
void interior_point(Reweighted& problem, const Array& response, double unit, const Array& weights,
                    const RobustOptions& options, RobustFit& fit) {
  const double quantile = options.parameter;
  Array dual = (1 - quantile) * weights, slack = quantile * weights;
  Array above = (response / unit).max(0.0) + 0.5, below = (-response / unit).max(0.0) + 0.5;
  Array inverse, target, fitted, dual_step, slack_step, above_step, below_step;
  Array below_term, above_term;
  Vector step;
  double primal_length = 0, dual_length = 0;
  const auto find_direction = [&] {
    target = below_term - above_term;
    step = problem.solve(inverse * target + dual - (1 - quantile) * weights, fitted);
    dual_step = inverse * (target - fitted);
    slack_step = -dual_step;
    below_step = below_term - below * dual_step / dual;
    above_step = above_term + above * dual_step / slack;
    primal_length = step_length(dual, dual_step, slack, slack_step);
    dual_length = step_length(below, below_step, above, above_step);
  };
  for (;; ++fit.iterations) {
    check_interrupt();
    const double gap = (dual * below + slack * above).sum();
    const double loss = check_loss(above - below, weights, quantile);
    fit.gap = gap / std::max(loss, 1e-4 * double(weights.size()));
    if (fit.gap <= options.tolerance || fit.iterations == options.max_iterations) return;
    inverse = dual * slack / (below * slack + above * dual);
    problem.set_weights(inverse);
    below_term = -below;
    above_term = -above;
    find_direction();
    const double predicted_gap =
        ((dual + primal_length * dual_step) * (below + dual_length * below_step) +
         (slack + primal_length * slack_step) * (above + dual_length * above_step))
            .sum();
    const double barrier = std::pow(predicted_gap / gap, 3) * gap / double(2 * weights.size());
    below_term = (barrier - dual_step * below_step) / dual - below;
    above_term = (barrier - slack_step * above_step) / slack - above;
    find_direction();
    if (!step.allFinite()) return;
    dual += primal_length * dual_step;
    slack += primal_length * slack_step;
    below += dual_length * below_step;
    above += dual_length * above_step;
    fit.coefficients += dual_length * unit * step;
  }
}

}  // namespace

RobustFit fit_quantile(const Rows& rows, const Fit& start, const RobustOptions& options) {
  Reweighted problem(rows, start);
  RobustFit fit = problem.initial(100);
  const Index rank = start.basis().rank();
  Array weights = problem.weights * problem.counts;
  weights /= weights.mean();
  const auto reach = [&] {
    return kReach * typical_size(fit.residuals, problem.rounding(fit.coefficients));
  };
  // One round is enough, unless the plane came near a row that was cut, or far nearer the others.
  for (double bound = rank > 0 ? reach() : 0, narrowest = bound; bound > 0;) {
    const Vector origin = fit.coefficients;
    const Array response = fit.residuals.max(-bound).min(bound);
    const double unit = response.abs().mean();
    interior_point(problem, response, unit, weights, options, fit);

    const Array cut = response + problem.residuals(fit.coefficients - origin, 0);
    const bool is_cut_reached = (response.abs() == bound && cut / response < 0.5).any();
    const Index num_on_plane = (cut.abs() < 1e-7 * unit).count();
    for (const Index count : {rank, std::max(rank, num_on_plane)}) {
      const std::optional<Vector> vertex = problem.fit_nearest(cut, count);
      if (!vertex) continue;
      const Array at_vertex = response + problem.residuals(*vertex - origin, 0);
      const double allowed = check_loss(cut, weights, options.parameter) * (1 + 1e-12);
      if (check_loss(at_vertex, weights, options.parameter) > allowed) continue;
      fit.coefficients = *vertex;
      break;
    }
    fit.residuals = problem.residuals(fit.coefficients);

    if (!(fit.gap <= options.tolerance)) break;
    const double narrower = reach();
    if (is_cut_reached) {
      bound *= kReach;
    } else if (narrower < 1e-3 * narrowest && (fit.residuals.abs() > narrower).any()) {
      bound = narrowest = narrower;
    } else {
      break;
    }
  }
  return fit;
}

}  // namespace lineal
