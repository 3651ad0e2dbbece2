#include "passes/checksum.h"

#include "simd/bytes.h"

namespace lineal {
namespace {

using Integers = Register<uint64_t>::type;
using Halves = Register<uint32_t>::type;

// Every bit of a value moves every bit of its hash. Only 32-bit products are fast at every level.
LINEAL_INLINE Integers hash(Packet values, int ignored_bits) {
  const uint64_t half = (uint64_t(1) << ignored_bits) / 2;
  Integers bits = ((Integers(values + 0.0) + half) | Integers(values != values)) >> ignored_bits;
  bits = Integers(Halves(bits ^ bits >> 32 ^ 0x9e3779b97f4a7c15) * 0x85ebca6b);
  bits ^= bits >> 15;
  bits = Integers(Halves(bits ^ bits << 32) * 0xc2b2ae35);
  return bits ^ bits >> 29;
}

}  // namespace

Checksum checksum(std::span<const double> values, int ignored_bits) {
  const size_t num_whole = values.size() / kLanes * kLanes;
  Integers unordered{}, ordered{};
  for (size_t i = 0; i < num_whole; i += kLanes) {
    unordered += hash(load(&values[i]), ignored_bits);
    ordered += unordered;
  }
  // In the ordered sum a hash counts once for each value from its own on, whatever the lanes.
  Checksum sums;
  for (int lane = 0; lane < kLanes; ++lane) {
    sums.unordered += unordered[lane];
    sums.ordered += kLanes * ordered[lane] - lane * unordered[lane];
  }
  for (const double value : values.subspan(num_whole)) {
    sums.unordered += hash(broadcast(value), ignored_bits)[0];
    sums.ordered += sums.unordered;
  }
  return sums;
}

}  // namespace lineal
