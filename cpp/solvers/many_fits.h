// Many least-squares fits in one call, all through the one solver and its rank rule.
#pragma once

#include "factor/groups.h"

namespace lineal {

// Row-major outputs with one row per fit. Where there is no fit, all values are NaN.
// The caller owns the memory and sizes it. Every entry is overwritten.
struct FitTable {
  double* coefficients;
  double* errors;
  double* r_squared;
  double* observations;
  double* df_residual;
  // The predictors that code a category. Where one is aliased in a fit, as when its base level
  // has no rows there, the coefficients that would take up its effect are NaN too.
  Indices dummies;
};

// Regresses each factor's last column on `columns` (as in Factor::select, with the response last).
void solve_groups(const Factors& factors, const Indices& columns, bool intercept,
                  const FitTable& table);

// Fits each window of `window` rows, or each leading part of the rows if that is zero. Rows whose
// weight is zero take up their place in a window and are otherwise ignored.
void solve_windows(const Rows& rows, Index window, bool intercept, const FitTable& table);

}  // namespace lineal
