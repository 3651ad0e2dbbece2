// The best subset of terms of each size, by branch and bound on the factor.
#pragma once

#include "factor/factor.h"

namespace lineal {

struct Subset {
  Indices terms;
  double residual_norm = kInfinity;
  Index rank = 0;
};

// `terms` lists each term's columns, and the factor's last column is the response.
// Element k of the result has k + 1 terms. The arguments are read only during the call.
std::vector<Subset> best_subsets(const Factor& factor, const std::vector<Indices>& terms,
                                 bool intercept, Index max_size);

}  // namespace lineal
