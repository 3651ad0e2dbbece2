#include "solvers/ridge.h"

#include "factor/householder.h"
#include "rows/loader.h"
#include "simd/kernels.h"
#include "simd/triangular.h"

namespace lineal {

Vector solve_ridge(RowMatrix triangle, const Vector& penalties) {
  const Index size = penalties.size();
  RowMatrix rows = RowMatrix::Zero(size, size + 1);
  rows.diagonal() = penalties.cwiseSqrt();
  absorb_rows(triangle, rows.data(), size, 0);
  Vector slopes = triangle.col(size).head(size);
  solve_upper(triangle.topLeftCorner(size, size), slopes.data());
  return slopes;
}

Vector leave_one_out_errors(const Rows& rows, const Vector& centre, const RowMatrix& rotation,
                            const RowMatrix& coefficients, const RowMatrix& shrinkage) {
  struct State {
    Vector errors;
    Tile rotated, fitted, leverage;
  };
  const Multiplier rotate(rotation), predict(coefficients), shrink(shrinkage);
  const Index rank = rotation.cols(), num_fits = coefficients.cols();
  const double cycles_per_row = 0.07 * double(rank * (rows.width + 2 * num_fits));
  return reduce_tiles(
             rows, PassPlan(rows.span, rows.width, cycles_per_row).limit_tile(16 << 10),
             [&](Loader& loader) {
               const Index size = loader.max_rows();
               return State{Vector::Zero(num_fits), Tile(size, rank), Tile(size, num_fits),
                            Tile(size, num_fits)};
             },
             [&](State& state, Loader& loader, Index) {
               const Tile& tile = loader.design(centre.data());
               rotate.apply(tile, state.rotated, loader.prefetcher());
               predict.apply(state.rotated, state.fitted, loader.prefetcher());
               for (Index k = 0; k < rank; ++k) state.rotated.values(k) *= state.rotated.values(k);
               shrink.apply(state.rotated, state.leverage, loader.prefetcher());
               const auto total_weights = loader.total_weights(), weights = loader.weights();
               for (Index a = 0; a < num_fits; ++a) {
                 const auto residuals = tile.values(rows.width) - state.fitted.values(a);
                 const auto errors = residuals / (1 - weights * state.leverage.values(a));
                 state.errors[a] += (total_weights * errors.square()).sum();
               }
             },
             [](State& left, const State& right) { left.errors += right.errors; })
      .errors;
}

}  // namespace lineal
