// The values that are subtracted from rows before any product is formed.
#pragma once

#include "rows/loader.h"

namespace lineal {

struct Centre {
  Vector shift;               // per design column, for rows with no levels
  Vector spread;              // how far from the shift a few rows lie, unless the rows are dense
  RowMatrix level_means;      // for the others, padded to whole packets
  RowMatrix level_means_low;  // what rounding took from those
  Vector level_weights;
  bool is_tiny = false;  // some column varies so little that its squares could underflow

  // The median of a few rows. Unlike a mean it ignores a wild row, and leaves a constant column
  // exactly zero.
  static Centre guess(const Rows& rows, Span span);

  // Fills in the levels' means and weights, in one pass.
  void measure_levels(const Rows& rows, Span span);

  // The loader's current rows, centred, in the loader's own tile.
  Tile& load(const Rows& rows, Loader& loader) const;
};

}  // namespace lineal
