// Least squares from a one-level factor whose first columns are predictors and whose others are
// responses. Every statistic in the library rests on the rank decision made here.
// Basis and Solution own their values and refer to nothing, so a call must be given the factor
// that they were made from. Fit, in fit.h, keeps the three together.
#pragma once

#include "factor/factor.h"

namespace lineal {

// What all responses share. It can be reused for another factor without allocating.
struct Basis {
  // Takes the predictors in order, and sets aside as aliased each one of which only rounding
  // error, its own or inherited, is left after the kept ones before it:
  //
  //   |R_jj| <= s_j + sum_k |c_k| s_k,
  //
  // where c holds its coefficients on those columns, and s_k is column k's uncentred norm times
  // the precision it was stored with. The rule does not depend on units.
  // With `known_kept`, that decision is repeated instead of being made.
  void decompose(const Factor& factor, Index num_predictors, bool intercept,
                 const Indices* known_kept = nullptr);

  Index num_kept() const { return Index(kept.size()); }
  Index rank() const { return num_kept() + intercept; }

  Index num_predictors = 0;
  bool intercept = true;
  Indices kept;
  // The triangle of the kept predictors is the top left corner; a response's column still has its
  // place in the factor. Centred only if there is an intercept.
  RowMatrix triangle;
  RowMatrix inverse;   // of that corner, in its own top left corner
  Vector norms;        // of the columns of `triangle`, by their place in the factor
  Vector noise;        // s_k above
  Vector unit_errors;  // standard errors at sigma = 1, aligned with the coefficients
  Vector scratch;
};

struct Solution {
  // Fits the response in the given column of the factor.
  void solve(const Basis& basis, const Factor& factor, Index response);

  double df_residual(const Basis& basis, const Factor& factor) const {
    return factor.tally.observations - double(basis.rank());
  }
  // NaN where there are no degrees of freedom, or no variation in the response.
  double sigma(const Basis& basis, const Factor& factor) const;
  double r_squared() const;

  Vector coefficients;  // the intercept, if any, then one per predictor; NaN where aliased
  double residual_norm = 0;
  double total_norm = 0;
  Vector scratch;
};

}  // namespace lineal
