// The values that are subtracted from rows before any product is formed.
#pragma once

#include "rows/loader.h"

namespace lineal {

struct Centre {
  Vector shift;             // per design column
  RowMatrix level_offsets;  // each level's means less the shift, padded to whole packets
  Vector level_weights;
  bool is_tiny = false;  // some column varies so little that its squares could underflow

  // The median of a few rows. Unlike a mean it ignores a wild row, and leaves a constant column
  // exactly zero.
  static Centre guess(const Rows& rows, Span span);

  // Fills in the level offsets, in one pass.
  void measure_levels(const Rows& rows, Span span);

  // The loader's current rows, centred, in the loader's own tile.
  Tile& load(const Rows& rows, Loader& loader) const;
};

}  // namespace lineal
