// Least squares under bounds and linear equalities, from a one-level factor alone.
//
// An active-set method: some coefficients are held at a bound, one more for each equality is
// eliminated, and what is left is an ordinary fit. Bold steps hold and release many at once, and
// usually end in a few solves. Where one does not lower the residual, a step of Lawson and
// Hanson's is taken, which always does. The results own their values and refer to nothing.
#pragma once

#include "solvers/fit.h"

namespace lineal {

using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

// Each has an entry for every coefficient: the intercept, if there is one, and the slopes.
struct Restrictions {
  Array lower, upper;
  RowMatrix equalities;  // in each row, the multiples and then what they must sum to
};

// The least squares with some coefficients held. All of them move as `basis` times the free ones.
struct HeldFit {
  Array values;
  Flags is_held;
  Indices free;
  Matrix basis;
  Indices pivots;        // the coefficients that the equalities determine
  RowMatrix equalities;  // solved for those
  Fit reduced;           // of the free ones. It has an intercept only if that is in no restriction
};

struct RestrictedSolution {
  HeldFit best;
  // Holds only what a bound pushes back on, so its aliased columns show if `best` is not unique.
  HeldFit loose;
  Index num_solves;
  double gap;  // the largest pull away from a bound that is left, as a share of its parts
};

// Returns nothing if it finds no coefficients that meet the restrictions. Under equalities there
// may still be some, which can be given as `start`.
std::optional<RestrictedSolution> solve_restricted(const Factor& factor, bool intercept,
                                                   const Restrictions& restrictions,
                                                   const std::optional<Array>& start = {});

}  // namespace lineal
