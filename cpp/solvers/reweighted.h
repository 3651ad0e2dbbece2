// The rows of a robust fit, under weights that change at each step.
#pragma once

#include "solvers/robust.h"

namespace lineal {

// Refers to the memory of the rows and to `start`, which must outlive it.
// Coefficients are laid out as in Solution, and per-row values follow the rows' span.
class Reweighted {
 public:
  Reweighted(const Rows& rows, const Fit& start);

  // Where to begin: at least squares, or at a flat plane if wild responses have made the typical
  // residual of least squares `ratio` times as large as that plane's.
  RobustFit initial(double ratio) const;

  // Sets W, and factors the rows under it.
  void set_weights(const Array& values);

  // Solves (X'WX) step = X' values, and sets `fitted` to X step. The response is not used, so a
  // wild one costs no digits.
  Vector solve(const Array& values, Array& fitted) const;

  // response_share * y - X coefficients.
  Array residuals(const Vector& coefficients, double response_share = 1) const;

  // The exact fit to the `count` rows nearest a plane, if they determine one.
  std::optional<Vector> fit_nearest(const Array& residuals, Index count) const;

  // The size of the rounding error in an ordinary row's residual.
  double rounding(const Vector& coefficients) const;

  const Array weights, counts;  // as the rows came

 private:
  Rows rows_;
  const Fit& start_;
  Vector by_source_row_, centre_, flat_;
  double flat_size_;  // of a typical residual from the flat plane
  Factor factor_;
  Basis basis_;
};

// About the median size of those values that exceed `floor` in size. Zero if there are none.
double typical_size(const Array& values, double floor);

}  // namespace lineal
