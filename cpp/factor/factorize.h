// From rows to their factor, by the fastest kernel that costs no accuracy.
#pragma once

#include "factor/factor.h"
#include "rows/rows.h"

namespace lineal {

enum class Method { automatic, householder };

// Weights and counts must be positive. A value that is not finite makes the factor not finite, so
// no separate scan for one is needed. The rows are read only during the call.
Factor factorize(const Rows& rows, Span span, Method method);

}  // namespace lineal
