#include "rows/level_table.h"

namespace lineal {

void LevelTable::grow(Index num_levels, Index width) {
  const Index old_packets = num_packets();
  width_ = std::max(width_, width);
  if (num_packets() > old_packets && num_levels_ > 0) {
    const auto old =
        std::exchange(values_, LargeVector<PrecisePacket>(num_levels_ * num_packets()));
    for (Index level = 0; level < num_levels_; ++level) {
      std::copy_n(old.data() + level * old_packets, old_packets, row(level));
    }
  }
  num_levels_ = std::max(num_levels_, num_levels);
  values_.resize(num_levels_ * num_packets());
}

void LevelTable::merge(const LevelTable& other) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i] = tidied(values_[i] + other.values_[i]);
}

void LevelTable::add_rows(const std::vector<const double*>& columns, const int32_t* levels,
                          const double* weights, Index count) {
  constexpr Index kAhead = 16;
  const Index stride = num_packets();
  for (Index packet = 0; packet < stride; ++packet) {
    PrecisePacket* sums = values_.data() + packet;
    const double* own[kLanes] = {};
    const Index first = packet * kLanes;
    std::copy_n(columns.begin() + first, std::min<Index>(kLanes, width_ - first), own);
    for (Index i = 0; i < count; i += kLanes) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) block[k] = own[k] ? load(own[k] + i) : Packet{};
      transpose(block);
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        if (i + k == count) break;
        __builtin_prefetch(sums + levels[std::min(i + k + kAhead, count - 1)] * stride);
        PrecisePacket& sum = sums[levels[i + k] * stride];
        sum = weights ? tidied(sum + exact_product(broadcast(weights[i + k]), block[k]))
                      : sum + block[k];
      }
    }
  }
}

}  // namespace lineal
