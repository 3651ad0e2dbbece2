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

HeldOut leave_one_out_errors(const Rows& rows, const DiagonalFits& fits, double* errors) {
  struct State {
    Vector sums;
    Tile rotated, fitted, leverage;
    double least_room = 1;
  };
  const Multiplier rotate(fits.rotation), predict(fits.coefficients), lever(fits.leverages);
  const Index rank = fits.rotation.cols(), num_fits = fits.coefficients.cols();
  const auto make_state = [&](Loader& loader) {
    const Index size = loader.max_rows();
    return State{Vector::Zero(num_fits), Tile(size, rank), Tile(size, num_fits),
                 Tile(size, num_fits)};
  };
  const auto visit = [&](State& state, Loader& loader, Index offset) {
    const Tile& tile = loader.design(fits.centre.data());
    rotate.apply(tile, state.rotated, loader.prefetcher());
    predict.apply(state.rotated, state.fitted, loader.prefetcher());
    for (Index k = 0; k < rank; ++k) state.rotated.values(k) *= state.rotated.values(k);
    lever.apply(state.rotated, state.leverage, loader.prefetcher());
    const auto total_weights = loader.total_weights(), weights = loader.weights();
    auto residuals = state.fitted.values(0), room = state.leverage.values(0);
    room = 1 - weights * room;
    state.least_room = std::min(state.least_room, room.minCoeff());
    residuals = (room < fits.least_room).select(0, tile.values(rows.width) - residuals);
    room = (room < fits.least_room).select(0, room);
    // A row that the free coordinates fit exactly cannot be predicted, so it gets no error.
    auto free_squares = state.rotated.values(0);
    for (Index k = 1; k < fits.num_free; ++k) free_squares += state.rotated.values(k);
    const auto is_stuck = weights * free_squares * fits.leverages(0, 0) > 1 - 1e-11;
    state.sums[0] += total_weights.sum();
    if (fits.num_free > 1) {
      state.sums[0] -= is_stuck.select(total_weights, 0).sum();
      room = is_stuck.select(kInfinity, room);
    }
    for (Index a = 1; a < num_fits; ++a) {
      auto own = state.fitted.values(a);
      own = (residuals + own) / (room + weights * state.leverage.values(a));
      state.sums[a] += (total_weights * own.square()).sum();
      if (errors) Array::Map(errors + (a - 1) * rows.span.count + offset, own.size()) = own;
    }
  };
  PassPlan plan(rows.span, rows.width, 0.07 * double(rank * (rows.width + 2 * num_fits)));
  const auto merge = [](State& left, const State& right) {
    left.sums += right.sums;
    left.least_room = std::min(left.least_room, right.least_room);
  };
  const State total = reduce_tiles(rows, plan.limit_tile(16 << 10), make_state, visit, merge);
  return {total.sums, total.least_room};
}

}  // namespace lineal
