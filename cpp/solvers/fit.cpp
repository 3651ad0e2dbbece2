#include "solvers/fit.h"

#include "solvers/refine.h"

namespace lineal {

Fit::Fit(Factor factor, Index num_predictors, bool intercept, const Indices* kept)
    : response_(factor.width() - 1) {
  auto decomposition = std::make_shared<Decomposition>();
  decomposition->factor = std::move(factor);
  decomposition->basis.decompose(decomposition->factor, num_predictors, intercept, kept);
  shared_ = std::move(decomposition);
  solve(shared_->basis, shared_->factor, response_);
}

Fit Fit::of_response(Index column) const {
  Fit other = *this;
  other.response_ = column;
  other.solve(basis(), factor(), column);
  return other;
}

void Fit::refine_if_needed(const Rows& rows) {
  if (needs_refinement(basis(), factor(), *this)) refine(rows, basis(), factor(), *this);
}

std::optional<Fit> fit(const Rows& rows, const FitOptions& options) {
  Factor factor = factorize(rows, rows.span, options.method);
  if (rows.span.count == 0 || !factor.is_finite()) return {};
  Fit result(std::move(factor), rows.width - 1, options.intercept);
  result.refine_if_needed(rows);
  return result;
}

}  // namespace lineal
