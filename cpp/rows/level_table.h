// A row of double-double numbers for each level of a category: its sums, or its effects.
// A table owns its values. Rows are padded to whole packets, with zeros.
#pragma once

#include "base/large_vector.h"
#include "simd/double_double.h"
#include "simd/tile.h"

namespace lineal {

class LevelTable {
 public:
  LevelTable() = default;
  LevelTable(Index num_levels, Index width) { grow(num_levels, width); }

  Index num_levels() const { return num_levels_; }
  Index width() const { return width_; }
  Index num_packets() const { return ceil_div(width_, kLanes); }

  PrecisePacket* row(Index level) { return values_.data() + level * num_packets(); }
  const PrecisePacket* row(Index level) const { return values_.data() + level * num_packets(); }

  DoubleDouble at(Index level, Index column) const {
    const PrecisePacket& packet = row(level)[column / kLanes];
    return normalized(DoubleDouble{packet.high[column % kLanes], packet.low[column % kLanes]});
  }
  void set(Index level, Index column, DoubleDouble value) {
    PrecisePacket& packet = row(level)[column / kLanes];
    packet.high[column % kLanes] = value.high;
    packet.low[column % kLanes] = value.low;
  }
  LINEAL_INLINE void add(Index level, Index column, DoubleDouble value) {
    double* high =
        reinterpret_cast<double*>(row(level) + size_t(column) / kLanes) + size_t(column) % kLanes;
    const DoubleDouble sum = tidied(DoubleDouble{high[0], high[kLanes]} + value);
    high[0] = sum.high;
    high[kLanes] = sum.low;
  }

  // Appends levels and columns of zeros.
  void grow(Index num_levels, Index width);

  // Adds those of a table with the same shape.
  void merge(const LevelTable& other);

  // Adds weight * row to its level, for each of `count` rows, with no rounding of the product.
  // `columns` has a pointer for each of the table's, to values padded as in a tile, or null for
  // zeros. Null `weights` are ones.
  void add_rows(const std::vector<const double*>& columns, const int32_t* levels,
                const double* weights, Index count);

 private:
  Index num_levels_ = 0;
  Index width_ = 0;
  LargeVector<PrecisePacket> values_;
};

}  // namespace lineal
