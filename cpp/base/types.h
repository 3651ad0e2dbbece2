// The Eigen aliases and constants that the whole core shares.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace lineal {

using Index = Eigen::Index;
using Indices = std::vector<Index>;
using Vector = Eigen::VectorXd;
using Array = Eigen::ArrayXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }
constexpr double square(double value) { return value * value; }

// True when a sum of squares has neither overflowed nor lost digits to underflow.
constexpr bool is_safe_square(double sum) { return sum > 1e-280 && sum < 1e280; }

// The Euclidean norm of `count` values `stride` apart, whatever their magnitude.
inline double safe_norm(const double* values, Index count, Index stride = 1) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += square(values[i * stride]);
  if (is_safe_square(sum) || std::isnan(sum)) return std::sqrt(sum);
  double largest = 0;
  for (Index i = 0; i < count; ++i) largest = std::max(largest, std::abs(values[i * stride]));
  if (largest == 0) return 0;
  sum = 0;
  for (Index i = 0; i < count; ++i) sum += square(values[i * stride] / largest);
  return largest * std::sqrt(sum);
}

inline double safe_hypot(double a, double b) {
  const double pair[] = {a, b};
  return safe_norm(pair, 2);
}

// Rotates entries first ... end - 1 of two rows, so that `bottom` is zero at `first`.
inline void rotate_rows(double* __restrict top, double* __restrict bottom, Index first, Index end) {
  const double norm = safe_hypot(top[first], bottom[first]);
  const double cosine = top[first] / norm, sine = bottom[first] / norm;
  for (Index j = first; j < end; ++j) {
    const double a = top[j], b = bottom[j];
    top[j] = cosine * a + sine * b;
    bottom[j] = cosine * b - sine * a;
  }
}

}  // namespace lineal
