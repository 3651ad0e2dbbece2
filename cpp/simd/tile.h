// A cache-sized, column-major block of doubles: the one layout that every kernel works on.
// Columns are padded to a multiple of kPanel and rows to a multiple of kRowStep, with zeros, so
// that no kernel has a remainder loop. A tile owns its memory, and pointers into it last as long.
#pragma once

#include <memory>
#include <new>

#include "simd/packet.h"

namespace lineal {

inline constexpr Index kPanel = 4;
inline constexpr Index kRowStep = 4 * kLanes;

class Tile {
 public:
  Tile() = default;
  Tile(Index max_rows, Index num_columns)
      // One cache line between columns keeps them from mapping to the same cache sets.
      : stride_(round_up(max_rows, kRowStep) + 8),
        num_columns_(num_columns),
        memory_(new double[stride_ * padded_columns() + 8]),
        data_(memory_.get() + (8 - reinterpret_cast<uintptr_t>(memory_.get()) / 8 % 8)) {
    std::fill(column(num_columns), column(padded_columns()), 0.0);
  }

  Index num_rows() const { return num_rows_; }
  Index padded_rows() const { return round_up(num_rows_, kRowStep); }
  Index num_columns() const { return num_columns_; }
  Index padded_columns() const { return round_up(num_columns_, kPanel); }
  Index stride() const { return stride_; }

  double* column(Index j) { return data_ + j * stride_; }
  const double* column(Index j) const { return data_ + j * stride_; }
  auto values(Index j) { return Eigen::Map<Array>(column(j), num_rows_); }
  auto values(Index j) const { return Eigen::Map<const Array>(column(j), num_rows_); }

  // Sets the row count and zeroes the padding below it. The rows themselves are not set.
  void resize(Index num_rows) {
    num_rows_ = num_rows;
    if (padded_rows() == num_rows) return;
    for (Index j = 0; j < num_columns_; ++j) {
      double* last_step = column(j) + padded_rows() - kRowStep;
      for (Index i = 0; i < kRowStep; i += kLanes) store(last_step + i, Packet{});
    }
  }

 private:
  Index stride_ = 0;
  Index num_columns_ = 0;
  Index num_rows_ = 0;
  std::unique_ptr<double[]> memory_;
  double* data_ = nullptr;
};

// The cache lines of the next tile's source. Kernels request a few between their steps, so that
// memory is read while they compute. The addresses are only hints, and are never dereferenced.
class Prefetcher {
 public:
  void clear() { size_ = next_ = 0; }

  void add(const char* first, Index count, Index step) {
    if (Index(lines_.size()) < size_ + count) lines_.resize(2 * (size_ + count));
    const char** out = lines_.data() + size_;
    for (Index i = 0; i < count; ++i) out[i] = first + i * step;
    size_ += count;
  }

  // Spreads the remaining lines over this many calls of `step`.
  void pace(Index num_steps) { burst_ = ceil_div(size_ - next_, std::max<Index>(num_steps, 1)); }

  LINEAL_INLINE void step() {
    const Index end = std::min(size_, next_ + burst_);
    for (Index i = next_; i < end; ++i) __builtin_prefetch(lines_[i], 0, 2);
    next_ = end;
  }

 private:
  std::vector<const char*> lines_;
  Index size_ = 0;
  Index next_ = 0;
  Index burst_ = 0;
};

}  // namespace lineal
