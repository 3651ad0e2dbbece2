// What each row adds to the error of its own group's fit, which is all that sandwiches need.
#pragma once

#include "factor/groups.h"

namespace lineal {

// The fits of many groups, one to a row. With z = (1, row - centre), which ends with the response,
// a fit's matrix takes z to: the residual, the whitened row, and (X'WX)^-1 times the row. Each of
// the last two has a value per coefficient, and zeros for those that are aliased.
// The caller owns the memory and sizes it.
template <class Value>
struct GroupPlanes {
  Value* centres;   // `width` values for each group
  Value* matrices;  // row-major, 1 + width by 1 + 2 * size for each group
  Index width;      // the predictors and the response
  Index size;       // the coefficients
};

// Fills the planes from the factors' `columns`, as in solve_groups.
void describe_groups(const Factors& factors, const Indices& columns, bool intercept,
                     const GroupPlanes<double>& planes);

// Writes, column-major and without weights, each row's residual, its leverage, and (X'WX)^-1 times
// the row. `groups` has an entry for each row of the span.
void group_influence(const Rows& rows, const int32_t* groups,
                     const GroupPlanes<const double>& planes, double* out);

}  // namespace lineal
