// One step in the search for exact quantiles: how some sorted edges divide a column.
#pragma once

#include <span>

#include "base/types.h"

namespace lineal {

// Region 2k is the gap below edge k, or above the last edge. Region 2k + 1 is edge k itself.
struct Regions {
  Vector counts;
  std::vector<double> values, repeats;  // of the rows that are kept, in order
  double low = kInfinity, high = -kInfinity;
};

// Counts the finite values, each as often as `repeats` says, if that is not null. The rows in
// the gaps that are wanted are kept. Nothing is held after the call.
Regions count_regions(std::span<const double> values, const double* repeats,
                      std::span<const double> edges, const std::vector<bool>& is_gap_wanted);

}  // namespace lineal
