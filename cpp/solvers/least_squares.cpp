#include "solvers/least_squares.h"

#include <numeric>

#include "base/parallel.h"
#include "factor/householder.h"
#include "simd/triangular.h"

namespace lineal {
namespace {

// Inverts the leading columns in one blocked call, and returns how many pass the rank rule. As
// column j of the inverse is (-c, 1) / R_jj, the rule reads sum_k |inverse_kj| s_k >= 1.
Index keep_leading_columns(Basis& basis, Index limit) {
  Index count = 0;
  while (count < limit && std::abs(basis.triangle(count, count)) > basis.noise[count]) ++count;
  invert_upper(basis.triangle.topLeftCorner(count, count),
               basis.inverse.topLeftCorner(count, count));
  double* sums = basis.scratch.data();
  std::fill_n(sums, count, 0.0);
  for (Index k = 0; k < count; ++k) {
    for (Index j = k; j < count; ++j) sums[j] += std::abs(basis.inverse(k, j)) * basis.noise[k];
    if (!(sums[k] < 1)) return k;
  }
  return count;
}

// Tests column j against the kept ones, and appends it to the triangle and inverse if it stays.
void consider_column(Basis& basis, Index j, const Indices* known_kept) {
  RowMatrix& triangle = basis.triangle;
  const Index rank = basis.num_kept(), width = triangle.cols(), height = j + 1 - rank;
  const double remainder = safe_norm(&triangle(rank, j), height, width);
  if (known_kept ? !std::binary_search(known_kept->begin(), known_kept->end(), j)
                 : !(remainder > basis.noise[j])) {
    return;
  }
  auto weights = basis.scratch.head(rank);
  weights = triangle.col(j).head(rank);
  double bound = basis.noise[j];
  for (Index k = 0; k < rank; ++k) {
    weights[k] = basis.inverse.row(k).segment(k, rank - k).dot(weights.tail(rank - k));
    bound += std::abs(weights[k]) * basis.noise[basis.kept[k]];
  }
  if (!known_kept && !(remainder > bound)) return;

  // Rotations fold the rows that aliased columns left unused into this column's row.
  for (Index i = j; i > rank; --i) {
    if (triangle(i, j) != 0) rotate_rows(&triangle(rank, 0), &triangle(i, 0), j, width);
  }
  const double diagonal = triangle(rank, j);
  triangle.col(rank).head(rank + 1) = triangle.col(j).head(rank + 1);
  basis.inverse.col(rank).head(rank) = -weights / diagonal;
  basis.inverse(rank, rank) = 1 / diagonal;
  basis.kept.push_back(j);
}

void set_unit_errors(Basis& basis, const Factor& factor) {
  const Index rank = basis.num_kept();
  basis.unit_errors.setConstant(basis.intercept + basis.num_predictors, kNaN);
  for (Index k = 0; k < rank; ++k) {
    basis.unit_errors[basis.intercept + basis.kept[k]] = safe_norm(&basis.inverse(k, k), rank - k);
  }
  if (!basis.intercept) return;
  double* whitened_mean = basis.scratch.data();
  for (Index k = 0; k < rank; ++k) whitened_mean[k] = factor.means_high(0, basis.kept[k]);
  solve_upper_transposed(basis.triangle.topLeftCorner(rank, rank), whitened_mean);
  whitened_mean[rank] = 1 / std::sqrt(factor.weights[0]);
  basis.unit_errors[0] = safe_norm(whitened_mean, rank + 1);
}

}  // namespace

void Basis::decompose(const Factor& factor, Index num_predictors, bool intercept,
                      const Indices* known_kept) {
  this->num_predictors = num_predictors;
  this->intercept = intercept;
  const Index width = factor.width();
  const double root_weight = std::sqrt(factor.weights[0]);
  triangle = factor.triangle;
  scratch.resize(width + 1);
  if (!intercept) {
    scratch.head(width) = root_weight * factor.means_high.row(0);
    absorb_rows(triangle, scratch.data(), 1, 1);
  }
  norms.resize(width);
  noise.resize(width);
  for (Index j = 0; j < width; ++j) {
    norms[j] = safe_norm(&triangle(0, j), j + 1, width);
    const double offset = intercept ? root_weight * factor.means_high(0, j) : 0;
    noise[j] = std::max(2 * factor.epsilons[j], 16 * kEpsilon) * safe_hypot(norms[j], offset);
  }

  const Index max_kept =
      Index(std::clamp(factor.tally.rows - intercept, 0.0, double(num_predictors)));
  Index limit = max_kept;
  if (known_kept) {
    limit = 0;
    while (limit < Index(known_kept->size()) && (*known_kept)[limit] == limit) ++limit;
  }
  inverse.setZero(max_kept, max_kept);
  kept.resize(keep_leading_columns(*this, std::min(limit, max_kept)));
  std::iota(kept.begin(), kept.end(), 0);
  for (Index j = num_kept(); j < num_predictors && num_kept() < max_kept; ++j) {
    if (j > 256) check_interrupt();
    consider_column(*this, j, known_kept);
  }
  set_unit_errors(*this, factor);
}

void Solution::solve(const Basis& basis, const Factor& factor, Index response) {
  const Index rank = basis.num_kept();
  const double mean = factor.means_high(0, response);
  const bool is_constant =
      basis.intercept &&
      basis.norms[response] <= kEpsilon / 4 * std::abs(mean) * std::sqrt(factor.weights[0]);
  const bool is_saturated = factor.tally.rows <= double(basis.rank());
  total_norm = is_constant ? 0 : basis.norms[response];
  residual_norm = is_constant || is_saturated ? 0
                                              : safe_norm(&basis.triangle(rank, response),
                                                          response + 1 - rank, factor.width());
  scratch.resize(basis.num_predictors);
  for (Index k = 0; k < rank; ++k) scratch[k] = is_constant ? 0 : basis.triangle(k, response);
  solve_upper(basis.triangle.topLeftCorner(rank, rank), scratch.data());

  coefficients.setConstant(basis.intercept + basis.num_predictors, kNaN);
  DoubleDouble intercept = factor.mean(0, response);
  for (Index k = 0; k < rank; ++k) {
    coefficients[basis.intercept + basis.kept[k]] = scratch[k] + 0.0;  // no negative zero
    intercept = intercept - factor.mean(0, basis.kept[k]) * scratch[k];
  }
  if (basis.intercept) coefficients[0] = intercept.rounded();
}

double Solution::sigma(const Basis& basis, const Factor& factor) const {
  const double df = df_residual(basis, factor);
  return df > 0 ? residual_norm / std::sqrt(df) : kNaN;
}

double Solution::r_squared() const {
  return total_norm > 0 ? std::max(0.0, 1 - square(residual_norm / total_norm)) : kNaN;
}

}  // namespace lineal
