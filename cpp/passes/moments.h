// Means, sums of squares and prediction errors, each in one pass.
// The rows are read only during the call, and the results own their values.
#pragma once

#include "rows/rows.h"

namespace lineal {

// The total weight, and each column's mean and centred sum of squares.
struct Moments {
  explicit Moments(Index width = 0) : means(Vector::Zero(width)), squares(Vector::Zero(width)) {}
  void merge(const Moments& other);

  double weight = 0;
  Vector means;
  Vector squares;
};

Moments column_moments(const Rows& rows);

// Weighted sums over rows of (truth, prediction).
struct ErrorSums {
  void merge(const ErrorSums& other);

  Moments truth{1};
  double squared = 0;
  double absolute = 0;
  double relative = 0;  // of |error / truth|; not finite if a true value is zero
};

ErrorSums error_sums(const Rows& rows, bool with_relative);

}  // namespace lineal
