#include "solvers/reweighted.h"

#include <numeric>

#include "passes/row_products.h"
#include "rows/centre.h"
#include "simd/triangular.h"

namespace lineal {

double typical_size(const Array& values, double floor) {
  const Index step = (values.abs() > floor).count() / 2000 + 1;
  std::vector<double> sizes;
  for (Index i = 0, seen = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) > floor && seen++ % step == 0) sizes.push_back(std::abs(values[i]));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + (sizes.size() - 1) / 2;
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

Reweighted::Reweighted(const Rows& rows, const Fit& start)
    : weights(read_or_ones(rows.weights, rows.span)),
      counts(read_or_ones(rows.counts, rows.span)),
      rows_(rows),
      start_(start),
      by_source_row_(rows.source_count),
      centre_(Vector::Zero(rows.width)),
      flat_(start.coefficients * 0) {
  rows_.weights = Column::of(by_source_row_.data());
  rows_.counts = {};
  if (start.basis().intercept) {
    centre_ = Centre::guess(rows, rows.span).shift;
    flat_[0] = centre_[rows.width - 1];
  }
  flat_size_ = typical_size(residuals(flat_), 0);
}

RobustFit Reweighted::initial(double ratio) const {
  RobustFit fit{start_.coefficients, residuals(start_.coefficients)};
  if (typical_size(fit.residuals, 0) > ratio * flat_size_) return {flat_, residuals(flat_)};
  return fit;
}

void Reweighted::set_weights(const Array& values) {
  for (Index i = 0; i < values.size(); ++i) by_source_row_[rows_.span[i]] = values[i];
  factor_ = factorize(rows_, rows_.span, Method::automatic);
  const Basis& start = start_.basis();
  basis_.decompose(factor_, start.num_predictors, start.intercept, &start.kept);
}

Vector Reweighted::solve(const Array& values, Array& fitted) const {
  const Index rank = basis_.num_kept();
  const bool intercept = basis_.intercept;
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
  return full.segment(!intercept, intercept + basis_.num_predictors);
}

Array Reweighted::residuals(const Vector& coefficients, double response_share) const {
  Vector negated(1 + rows_.width);
  const auto slopes = coefficients.tail(rows_.width - 1).array();
  negated << 0, slopes.isNaN().select(0, -slopes), response_share;
  DoubleDouble constant{start_.basis().intercept ? -coefficients[0] : 0};
  for (Index j = 0; j < rows_.width; ++j) {
    constant = constant + exact_product(centre_[j], negated[1 + j]);
  }
  negated[0] = constant.rounded();
  Array out(rows_.span.count);
  project(rows_, centre_, negated, out.data());
  return out;
}

std::optional<Vector> Reweighted::fit_nearest(const Array& residuals, Index count) const {
  std::vector<int64_t> index(residuals.size());
  std::iota(index.begin(), index.end(), 0);
  std::nth_element(index.begin(), index.begin() + count - 1, index.end(), [&](Index a, Index b) {
    return std::abs(residuals[a]) < std::abs(residuals[b]);
  });
  for (Index i = 0; i < count; ++i) index[i] = rows_.span[index[i]];
  Rows nearest = rows_;
  nearest.span = {0, count, index.data()};
  nearest.weights = {};
  const std::optional<Fit> exact = fit(nearest, {start_.basis().intercept, Method::householder});
  if (!exact || exact->basis().kept != start_.basis().kept) return {};
  return exact->coefficients;
}

double Reweighted::rounding(const Vector& coefficients) const {
  const double intercept = start_.basis().intercept ? std::abs(coefficients[0]) : 0;
  return kEpsilon * (64 * flat_size_ + intercept + std::abs(centre_[rows_.width - 1]));
}

}  // namespace lineal
