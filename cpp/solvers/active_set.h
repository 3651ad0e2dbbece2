// The Cholesky factor of the non-zero columns' Gram matrix, kept up to date as they come and go.
#pragma once

#include "solvers/columns.h"

namespace lineal {

// Refers to `columns`, which must outlive it.
class ActiveSet {
 public:
  explicit ActiveSet(Columns& columns) : columns_(columns), is_member_(columns.size()) {}

  // Valid until the next `update` or `remove`.
  const Indices& members() const { return members_; }

  // The multiplications that `update` would take.
  double update_cost(const Indices& active, const Vector& ridge) const;

  // Makes `active`, which is sorted, the members, with `ridge` on the diagonal.
  void update(const Indices& active, const Vector& ridge);

  // Removes the member at this place in `members()`.
  void remove(Index place);

  // values = (X'X + diag(ridge))^-1 values, over the members.
  void solve(Vector& values) const;

 private:
  void append(Index column, double ridge);
  void extend_factor(Index place);
  bool has_ridge(const Vector& ridge) const;

  Columns& columns_;
  Indices members_;
  std::vector<bool> is_member_;
  std::vector<double> ridges_;
  RowMatrix triangle_;
  // A ridge penalty changes along a path, and each value calls for a new factor of these.
  std::vector<std::vector<double>> gram_columns_;
};

}  // namespace lineal
