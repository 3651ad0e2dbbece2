// The factor of rows whose columns are mostly dummies, at a cost per row that follows the number
// of terms and not that of levels.
//
// The Gram matrix is summed from each row's few values, centred within levels and factored, all in
// double-double. Squaring halves those 32 digits, so R is as good as Householder's in doubles.
#pragma once

#include <optional>

#include "factor/factor.h"
#include "rows/centre.h"

namespace lineal {

// Whether this costs less than a kernel that takes every column of every row.
bool suits_sparse_gram(const Rows& rows, Span span);

// Sets all but the tally and the epsilons. Returns nothing if some square would be out of range.
// The rows are read only during the call.
std::optional<Factor> factor_by_sparse_gram(const Rows& rows, Span span, const Centre& centre);

}  // namespace lineal
