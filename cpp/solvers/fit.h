// The entry point of the library: least squares from rows in memory, or from their factor.
//
//   const std::optional<Fit> line = fit(Rows::of({x, y}, count), {.intercept = true});
//
// A Fit owns all that it needs. It keeps no reference to the rows, and its copies are cheap.
#pragma once

#include <memory>
#include <optional>

#include "factor/factorize.h"
#include "solvers/least_squares.h"

namespace lineal {

class Fit : public Solution {
 public:
  // Regresses the last column of a one-level factor on its first `num_predictors`.
  // With `kept`, that rank decision is repeated instead of being made.
  Fit(Factor factor, Index num_predictors, bool intercept, const Indices* kept = nullptr);

  // The fit of another column of the same factor. The two share the decomposition.
  Fit of_response(Index column) const;

  // Wins back digits from `rows`, the predictors and this response, if some were lost.
  void refine_if_needed(const Rows& rows);

  // Both are valid as long as this fit or a copy of it lives.
  const Factor& factor() const { return shared_->factor; }
  const Basis& basis() const { return shared_->basis; }

  Index response() const { return response_; }

  double sigma() const { return Solution::sigma(basis(), factor()); }

 private:
  struct Decomposition {
    Factor factor;
    Basis basis;
  };
  std::shared_ptr<const Decomposition> shared_;
  Index response_;
};

struct FitOptions {
  bool intercept = true;
  Method method = Method::automatic;
};

// Regresses the last design column on the others. The rows, which must have no levels, are only
// read, and only during the call. Returns nothing if there are none, or a value is not finite.
std::optional<Fit> fit(const Rows& rows, const FitOptions& options);

}  // namespace lineal
