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

struct WindowOptions {
  Index length = 0;    // zero stands for each leading part of the rows
  Index min_rows = 0;  // the observations that a window needs. With zero, it must be full instead
  bool intercept = true;
};

// Fits the window that ends at each row, and writes it at that row's place in the source. Windows
// stay within runs of rows, which begin at `starts`: sorted places in the span, the first of them
// zero. Rows whose weight is zero take up their place in a window and are otherwise ignored.
void solve_windows(const Rows& rows, const Indices& starts, const WindowOptions& options,
                   const FitTable& table);

}  // namespace lineal
