#include "passes/checksum.h"

#include <bit>

namespace lineal {

Checksum checksum(std::span<const double> values, int ignored_bits) {
  const uint64_t half = (uint64_t(1) << ignored_bits) / 2;
  Checksum sums;
  for (const double value : values) {
    uint64_t bits = value == value ? std::bit_cast<uint64_t>(value + 0.0) : ~uint64_t(0) - half;
    bits = (bits + half) >> ignored_bits;
    // Folding the halves of a wide product lets every bit of the value move every bit of the hash.
    const __uint128_t product = __uint128_t(bits ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    sums.unordered += uint64_t(product) ^ uint64_t(product >> 64);
    sums.ordered += sums.unordered;
  }
  return sums;
}

}  // namespace lineal
