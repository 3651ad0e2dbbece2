// Householder QR of a triangle stacked on more rows: R becomes the triangle of [R; rows].
// It is backward stable for any input. The signs of R's rows are arbitrary.
// These functions work in the caller's memory, and keep nothing.
#pragma once

#include "simd/tile.h"

namespace lineal {

// `triangle` is square, with the tile's padded width. The tile is overwritten.
void absorb_tile(RowMatrix& triangle, Tile& tile, Prefetcher& prefetcher);

// The same for `num_rows` contiguous rows as wide as `triangle`, which are overwritten. After the
// first `num_dense`, row i must start with i - num_dense zeros, as the rows of a triangle do.
void absorb_rows(RowMatrix& triangle, double* rows, Index num_rows, Index num_dense);

// The same for `kLanes` small problems, one in each lane, since a single one spends its time
// waiting on square roots. Each has one dense row and then a triangle, in its own part of `rows`.
void absorb_in_lanes(RowMatrix* const* triangles, double* rows);

}  // namespace lineal
