// Sums of hashes, by which a later pass can tell that it has read the same values.
#pragma once

#include <cstdint>
#include <span>

namespace lineal {

// Both are modulo 2^64. For values a followed by b, `unordered` is the sum of theirs, and
// `ordered` is a.ordered + b.ordered + (b's count) * a.unordered, so batches do not matter.
struct Checksum {
  uint64_t unordered = 0;
  uint64_t ordered = 0;
};

// Each value is first rounded to a mantissa that is `ignored_bits` shorter. All NaNs are one.
Checksum checksum(std::span<const double> values, int ignored_bits);

}  // namespace lineal
