// Householder QR of a triangle stacked on more rows: R becomes the triangle of [R; rows].
// It is backward stable for any input. The signs of R's rows are arbitrary.
// Both functions work in the caller's memory, and keep nothing.
#pragma once

#include "simd/tile.h"

namespace lineal {

// `triangle` is square, with the tile's padded width. The tile is overwritten.
void absorb_tile(RowMatrix& triangle, Tile& tile, Prefetcher& prefetcher);

// The same for `num_rows` contiguous rows as wide as `triangle`, which are overwritten. After the
// first `num_dense`, row i must start with i - num_dense zeros, as the rows of a triangle do.
void absorb_rows(RowMatrix& triangle, double* rows, Index num_rows, Index num_dense);

}  // namespace lineal
