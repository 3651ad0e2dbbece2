// A test is a function that throws. Each plants a solution, and bounds the error in epsilons.
#pragma once

#include <stdexcept>
#include <string>

#include "base/random.h"
#include "rows/rows.h"

namespace lineal::tests {

bool register_test(const char* name, void (*body)());

#define TEST(name)                                              \
  void name();                                                  \
  const bool name##_is_registered = register_test(#name, name); \
  void name()

#define CHECK(condition) \
  if (!(condition)) throw std::runtime_error(std::to_string(__LINE__) + ": " #condition)

// The largest error, in epsilons of the largest expected value. NaN if any value is.
inline double epsilons_apart(const Vector& actual, const Vector& expected) {
  const double error = (actual - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  return error / expected.cwiseAbs().maxCoeff() / kEpsilon;
}

// Whole numbers from -50 to 50, and a last column that is exactly intercept + X slopes.
struct Planted {
  Planted(Index num_rows, Index num_slopes, double intercept = 3, double offset = 0)
      : values(num_rows, num_slopes + 1), coefficients(1 + num_slopes) {
    Random random(num_rows, num_slopes);
    coefficients[0] = intercept;
    response().setConstant(intercept);
    for (Index j = 0; j < num_slopes; ++j) {
      coefficients[1 + j] = double(j % 5) - 1.5;
      for (double& value : values.col(j)) value = offset + double(random.next() % 101) - 50;
      response() += coefficients[1 + j] * values.col(j);
    }
  }

  Matrix::ColXpr response() { return values.col(values.cols() - 1); }
  Vector slopes() const { return coefficients.tail(values.cols() - 1); }

  // A view of `values`.
  Rows rows() const {
    std::vector<const double*> columns;
    for (Index j = 0; j < values.cols(); ++j) columns.push_back(&values(0, j));
    return Rows::of(columns, values.rows());
  }

  Matrix values;
  Vector coefficients;
};

}  // namespace lineal::tests
