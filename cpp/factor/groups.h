// One factor per group of rows: the folds of a cross-validation, or the groups of `ols_by`.
// Arguments are read only during a call, and the caller owns what is returned.
#pragma once

#include "factor/factorize.h"

namespace lineal {

using Factors = std::vector<Factor>;

// groups[i], below num_groups, is the group of row i of the span.
Factors factorize_groups(const Rows& rows, const int32_t* groups, Index num_groups, Method method);

// All of them merged, in a binary tree. There must be at least one.
Factor merge_all(const Factors& factors);

// Deals each run of `num_folds` rows to the folds in a seeded random order. A row's fold depends
// only on its number, so not on how the rows are batched. `out` has room for `count` values.
void deal_folds(int64_t first_row, Index count, int num_folds, uint64_t seed, int32_t* out);

}  // namespace lineal
