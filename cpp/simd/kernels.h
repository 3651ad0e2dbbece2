// The register-blocked products on tiles that all heavy work reduces to.
// A panel is kPanel adjacent tile columns. Row counts are the padded ones. The caller owns every
// pointer, outputs do not overlap inputs, and nothing is kept after a call.
#pragma once

#include "simd/tile.h"

namespace lineal {

// out[kPanel * i + j] = (column i of a) . (column j of b).
// With Symmetric, a is b and only the entries with i <= j are set.
template <bool Symmetric = false>
LINEAL_INLINE void panel_dots(const double* a, const double* b, Index stride, Index num_rows,
                              double* out) {
  constexpr int kGroup = kRegisters == 32 ? 4 : 2;  // columns of a that share the registers
  LINEAL_UNROLL
  for (int first = 0; first < kPanel; first += kGroup) {
    Packet sums[kGroup * kPanel] = {};
    for (Index row = 0; row < num_rows; row += kLanes) {
      Packet left[kGroup];
      LINEAL_UNROLL
      for (int i = 0; i < kGroup; ++i) left[i] = load(a + (first + i) * stride + row);
      LINEAL_UNROLL
      for (int j = 0; j < kPanel; ++j) {
        const Packet right = load(b + j * stride + row);
        LINEAL_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          if (Symmetric && first + i > j) continue;
          sums[kPanel * i + j] = madd(left[i], right, sums[kPanel * i + j]);
        }
      }
    }
    LINEAL_UNROLL
    for (int i = 0; i < kGroup * kPanel; i += kLanes) {
      store(out + kPanel * first + i, lane_sums(sums + i));
    }
  }
}

// Panel `out` = a * m, or += with Accumulate. a has `depth` columns; row k of m, which is kPanel
// values long, starts at m + k * m_stride.
template <bool Accumulate>
LINEAL_INLINE void panel_product(const double* a, Index stride, Index num_rows, Index depth,
                                 const double* m, Index m_stride, double* out) {
  constexpr int kHeight = kRegisters == 32 ? 4 : 2;  // packets of rows
  for (Index row = 0; row < num_rows; row += kHeight * kLanes) {
    Packet sums[kPanel * kHeight];
    LINEAL_UNROLL
    for (int i = 0; i < kPanel * kHeight; ++i) {
      sums[i] =
          Accumulate ? load(out + i / kHeight * stride + row + i % kHeight * kLanes) : Packet{};
    }
    for (Index k = 0; k < depth; ++k) {
      Packet left[kHeight];
      LINEAL_UNROLL
      for (int i = 0; i < kHeight; ++i) left[i] = load(a + k * stride + row + i * kLanes);
      LINEAL_UNROLL
      for (int j = 0; j < kPanel; ++j) {
        const Packet right = broadcast(m[k * m_stride + j]);
        LINEAL_UNROLL
        for (int i = 0; i < kHeight; ++i) {
          sums[j * kHeight + i] = madd(left[i], right, sums[j * kHeight + i]);
        }
      }
    }
    LINEAL_UNROLL
    for (int i = 0; i < kPanel * kHeight; ++i) {
      store(out + i / kHeight * stride + row + i % kHeight * kLanes, sums[i]);
    }
  }
}

// The dot product of two padded columns.
LINEAL_INLINE double column_dot(const double* a, const double* b, Index num_rows) {
  Packet sums[4] = {};
  for (Index row = 0; row < num_rows; row += kRowStep) {
    LINEAL_UNROLL
    for (int i = 0; i < 4; ++i) {
      sums[i] = madd(load(a + row + i * kLanes), load(b + row + i * kLanes), sums[i]);
    }
  }
  return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// out += scale * a, on padded columns.
LINEAL_INLINE void add_scaled(const double* a, double scale, Index num_rows, double* out) {
  const Packet factor = broadcast(scale);
  for (Index row = 0; row < num_rows; row += kLanes) {
    store(out + row, madd(load(a + row), factor, load(out + row)));
  }
}

// out += (tile columns first ... first + count - 1) * coefficients.
void add_combination(const Tile& tile, Index first, Index count, const double* coefficients,
                     double* out);

// Adds the upper triangle of tile' tile to `gram`, which is square with the tile's padded width.
// Columns before `first_column`, a multiple of kPanel, are left alone.
void add_gram(const Tile& tile, Index first_column, RowMatrix& gram, Prefetcher& prefetcher);

// A matrix arranged for multiplying tiles from the right. Trailing zeros in its columns cost
// nothing, so a triangular one takes half the time. It owns a copy, and threads may share it.
class Multiplier {
 public:
  explicit Multiplier(const RowMatrix& matrix);
  Index num_columns() const { return num_columns_; }

  // out = tile * matrix. Both tiles have the same capacity.
  void apply(const Tile& tile, Tile& out, Prefetcher& prefetcher) const;

 private:
  Index num_columns_;
  std::vector<RowMatrix> panels_;
};

}  // namespace lineal
