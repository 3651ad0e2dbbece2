#include "solvers/robust.h"

#include <numeric>

#include "factor/factorize.h"
#include "passes/row_products.h"
#include "rows/centre.h"
#include "simd/triangular.h"
#include "solvers/refine.h"

namespace lineal {
namespace {

// The rows of a fit under weights that change at each step.
class Reweighted {
 public:
  Reweighted(const Rows& rows, const Basis& start)
      : weights(read(rows, rows.weights)),
        counts(read(rows, rows.counts)),
        rows_(rows),
        start_(start),
        by_source_row_(rows.source_count),
        centre_(start.intercept ? Centre::guess(rows, rows.span).shift : Vector::Zero(rows.width)) {
    rows_.weights = Column::of(by_source_row_.data());
    rows_.counts = {};
  }

  void set_weights(const Array& values) {
    for (Index i = 0; i < values.size(); ++i) by_source_row_[rows_.span[i]] = values[i];
    factor_ = factorize(rows_, rows_.span, Method::automatic);
    basis_.decompose(factor_, start_.num_predictors, start_.intercept, &start_.kept);
  }

  Vector fit() const {
    Solution solution;
    solution.solve(basis_, factor_, start_.num_predictors);
    return solution.coefficients;
  }

  // Solves (X'WX) step = X' values. Returns the step as coefficients, and sets `fitted` to X step.
  Vector solve(const Array& values, Array& fitted) const {
    const Index rank = basis_.num_kept();
    const bool intercept = start_.intercept;
    const Vector means = intercept ? Vector(factor_.means_high.row(0)) : centre_;
    const RowMatrix sums = group_sums(rows_, means, values.data(), nullptr, 1);
    Vector step(rank);
    for (Index k = 0; k < rank; ++k) step[k] = sums(0, 1 + basis_.kept[k]);
    solve_upper_transposed(basis_.triangle.topLeftCorner(rank, rank), step.data());
    solve_upper(basis_.triangle.topLeftCorner(rank, rank), step.data());
    Vector full = Vector::Zero(1 + rows_.width);
    full[0] = intercept ? sums(0, 0) / factor_.weights[0] : 0;
    for (Index k = 0; k < rank; ++k) full[1 + basis_.kept[k]] = step[k];
    fitted.resize(values.size());
    project(rows_, means, full, fitted.data());
    full[0] -= full.tail(rows_.width).dot(means);
    return full.segment(!intercept, intercept + start_.num_predictors);
  }

  Array residuals(const Vector& coefficients) const {
    const Index num_predictors = start_.num_predictors;
    Vector negated(1 + rows_.width);
    const auto slopes = coefficients.tail(num_predictors).array();
    negated << 0, slopes.isNaN().select(0, -slopes), 1;
    DoubleDouble constant{start_.intercept ? -coefficients[0] : 0};
    for (Index j = 0; j < rows_.width; ++j) {
      constant = constant + exact_product(centre_[j], negated[1 + j]);
    }
    negated[0] = constant.rounded();
    Array out(rows_.span.count);
    project(rows_, centre_, negated, out.data());
    return out;
  }

  const Array weights, counts;

 private:
  static Array read(const Rows& rows, const Column& column) {
    Array values = Array::Ones(rows.span.count);
    if (column) read_column(column, rows.span, 0, values.data());
    return values;
  }

  Rows rows_;
  const Basis& start_;
  Vector by_source_row_, centre_;
  Factor factor_;
  Basis basis_;
};

// The longest step, at most 1, that keeps both arrays positive, less a small margin.
double step_length(const Array& a, const Array& a_step, const Array& b, const Array& b_step) {
  const double fastest = std::max((-a_step / a).maxCoeff(), (-b_step / b).maxCoeff());
  return fastest > 0.9995 ? 0.9995 / fastest : 1;
}

// The exact fit through the `count` rows nearest the plane, if they determine one.
std::optional<Vector> fit_through_nearest(const Rows& rows, const Basis& start,
                                          const Array& residuals, Index count) {
  std::vector<int64_t> index(residuals.size());
  std::iota(index.begin(), index.end(), 0);
  std::nth_element(index.begin(), index.begin() + count - 1, index.end(), [&](Index a, Index b) {
    return std::abs(residuals[a]) < std::abs(residuals[b]);
  });
  for (Index i = 0; i < count; ++i) index[i] = rows.span[index[i]];
  Rows nearest = rows;
  nearest.span = {0, count, index.data()};
  nearest.weights = nearest.counts = {};
  const Factor factor = factorize(nearest, nearest.span, Method::householder);
  Basis basis;
  basis.decompose(factor, start.num_predictors, start.intercept);
  if (basis.kept != start.kept) return {};
  Solution solution;
  solution.solve(basis, factor, start.num_predictors);
  if (needs_refinement(basis, factor, solution)) refine(nearest, basis, factor, solution);
  return solution.coefficients;
}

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

// The dual is: maximise y'a subject to X'a = (1 - q) X'w and 0 <= a <= w. `above` and `below` are
// the positive and negative parts of the residual, which are the multipliers of those bounds.
RobustFit fit_quantile(const Rows& rows, const Basis& basis, const Solution& start, double quantile,
                       double tolerance, Index max_iterations) {
  Reweighted problem(rows, basis);
  RobustFit fit{start.coefficients, problem.residuals(start.coefficients)};
  const Array weights =
      problem.weights * problem.counts / (problem.weights * problem.counts).mean();
  const auto loss = [&](const Array& r) { return (weights * (quantile * r - r.min(0.0))).sum(); };
  const double unit = fit.residuals.abs().mean();
  if (start.residual_norm == 0 || unit == 0 || basis.rank() == 0) return fit;

  Array dual = (1 - quantile) * weights, slack = quantile * weights;
  Array above = (fit.residuals / unit).max(0.0) + 0.5,
        below = (-fit.residuals / unit).max(0.0) + 0.5;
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
    fit.remaining = gap / std::max(loss(above - below), 1e-4 * double(weights.size()));
    if (fit.remaining <= tolerance || fit.iterations == max_iterations) break;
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
    if (!step.allFinite()) break;
    dual += primal_length * dual_step;
    slack += primal_length * slack_step;
    below += dual_length * below_step;
    above += dual_length * above_step;
    fit.coefficients += dual_length * unit * step;
  }

  fit.residuals = problem.residuals(fit.coefficients);
  const Index num_on_plane = (fit.residuals.abs() < 1e-7 * unit).count();
  for (const Index count : {basis.rank(), std::max(basis.rank(), num_on_plane)}) {
    const std::optional<Vector> vertex = fit_through_nearest(rows, basis, fit.residuals, count);
    if (!vertex) continue;
    const Array residuals = problem.residuals(*vertex);
    if (loss(residuals) > loss(fit.residuals) * (1 + 1e-12)) continue;
    fit.coefficients = *vertex;
    fit.residuals = residuals;
    break;
  }
  return fit;
}

RobustFit fit_huber(const Rows& rows, const Basis& basis, const Solution& start, double threshold,
                    double tolerance, Index max_iterations) {
  Reweighted problem(rows, basis);
  RobustFit fit{start.coefficients, problem.residuals(start.coefficients)};
  const Array roots = problem.weights.sqrt();
  // Residuals cannot settle below the rounding of the response and of the intercept.
  const double intercept = basis.intercept ? std::abs(start.coefficients[0]) : 0;
  const double floor = kEpsilon * (1e3 * start.total_norm + intercept * roots.matrix().norm());
  for (fit.remaining = kInfinity; fit.remaining > tolerance && fit.iterations < max_iterations;) {
    check_interrupt();
    const Array sizes = (roots * fit.residuals).abs();
    fit.scale = median(sizes, problem.counts) / 0.6745;
    if (fit.scale <= 1e-3 * floor / std::sqrt(double(sizes.size()))) {
      fit.remaining = 0;  // more than half of the rows lie on the plane
      break;
    }
    problem.set_weights(problem.weights * problem.counts *
                        (threshold * fit.scale / sizes).min(1.0));
    fit.coefficients = problem.fit();
    const Array residuals = problem.residuals(fit.coefficients);
    const double change = (roots * (residuals - fit.residuals)).matrix().norm();
    fit.remaining = change <= floor ? 0 : change / (fit.scale * std::sqrt(double(sizes.size())));
    fit.residuals = residuals;
    ++fit.iterations;
  }
  return fit;
}

}  // namespace lineal
