// The vector path for plain decimals: an optional minus, digits, and at most one decimal mark.
//
// Each 64-bit lane holds eight bytes of one field, so a register works on several fields at once
// with the same steps at every instruction level. The words that end at a field's end are masked
// to its length, closed up over the mark, checked, and folded into an integer m. The mark's own
// place, folded as if it were the digit 1, gives the power of ten to divide m by.
#pragma once

#include <bit>

#include "simd/bytes.h"
#include "simd/double_double.h"

namespace lineal::csv {

static_assert(std::endian::native == std::endian::little);

inline constexpr int kMaxWords = 3;
inline constexpr int kMaxDecimalBytes = 8 * kMaxWords;
inline constexpr uint64_t kEachByte = 0x0101010101010101;

// Fields that wait to be converted together.
struct alignas(64) Decimals {
  static constexpr int kCapacity = 64;

  // Takes the field from `start` to `end`. The kMaxDecimalBytes before its end must be readable,
  // and so must the byte at `start`.
  template <int Words>
  LINEAL_INLINE uint64_t set(int place, const char* start, const char* end) {
    const uint64_t is_negative = *start == '-', length = uint64_t(end - start) - is_negative;
    LINEAL_UNROLL
    for (int k = 0; k < Words; ++k) words[k][place] = load_as<uint64_t>(end - 8 * (k + 1));
    shapes[place] = length | is_negative << 63;
    return length;
  }

  uint64_t words[kMaxWords][kCapacity] = {};  // the last eight bytes come first
  uint64_t shapes[kCapacity] = {};            // the length without the sign, and the sign bit
};

namespace detail {

using Integers = Register<uint64_t>::type;

// Eight digits, the first in the lowest byte, as a number.
LINEAL_INLINE Packet fold_digits(Integers digits) {
  using Pairs = Register<uint16_t>::type;
  using Quads = Register<uint32_t>::type;
  const Pairs pairs = Pairs(digits) * (10 * 256 + 1) >> 8;
  const Quads quads = Quads(pairs) * (100 * 65536 + 1) >> 16;
  const Integers halves = Integers(quads * Quads(Integers{} + (10000 | uint64_t(1) << 32)));
  // A small integer in the mantissa of 2^52 is a conversion that every level has.
  return Packet((halves + (halves << 32)) >> 32 | 0x4330000000000000) - 0x1p52;
}

// m / scale for an m of up to 20 digits. Where rounding it is not certain, the result is NaN.
LINEAL_INLINE Packet divide_long(const Packet* parts, Packet scale) {
  const Twofold<Packet> m = exact_sum(parts[2] * 1e16, parts[1] * 1e8) + parts[0];
  const Packet reciprocal = 1 / scale, quotient = m.high * reciprocal;
  const Twofold<Packet> back = exact_product(quotient, scale);
  const Packet correction = (((m.high - back.high) - back.low) + m.low) * reciprocal;
  const Packet margin = quotient * 0x1p-90;  // the correction is good to about 2^-102 of it
  const Packet below = quotient + (correction - margin), above = quotient + (correction + margin);
  // Past these limits the first product, or the scale, is not exact.
  const auto is_certain = (below == above) & (parts[2] < 1e4) & (scale <= 1e22);
  return Packet(Integers(below) | ~Integers(is_certain));
}

}  // namespace detail

// The values of kLanes fields from `first` on, correctly rounded. Any field that is not a plain
// decimal of up to 8 * Words bytes gives NaN. With a `mark` of zero, only whole numbers are plain.
template <int Words>
LINEAL_INLINE Packet convert(const Decimals& fields, int first, char mark) {
  using detail::Integers;
  const Integers shapes = load_as<Integers>(fields.shapes + first);
  const Integers length = shapes & 0xffffffff;
  Integers lengths = length | length << 8;  // in every byte, where it is short enough to matter
  lengths |= lengths << 16;
  lengths |= lengths << 32;

  Integers digits[Words + 1] = {};
  LINEAL_UNROLL
  for (int k = 0; k < Words; ++k) {
    const Integers distances = Integers{} + (0x0001020304050607 + 8 * k * kEachByte);  // to the end
    const Integers is_inside = Integers(Bytes(lengths) > Bytes(distances));
    digits[k] = (load_as<Integers>(fields.words[k] + first) ^ '0' * kEachByte) & is_inside;
  }

  const uint64_t mark_bits = mark ? kEachByte : 0;
  Integers has_mark{}, excess{};
  Packet parts[Words], scale{};
  double unit = 1;
  LINEAL_UNROLL
  for (int k = 0; k < Words; ++k, unit *= 1e8) {
    const Integers marks = Integers(Bytes(digits[k]) == int8_t(mark ^ '0')) & mark_bits;
    const Integers is_here = Integers(marks != 0);
    // Bytes up to the mark move on by one. A second mark stays, and so fails the check.
    const Integers moves = (((marks << 8) - 1) & is_here) | has_mark;
    const Integers moved = digits[k] << 8 | digits[k + 1] >> 56;
    const Integers closed = (moved & moves) | (digits[k] & ~moves);
    has_mark |= is_here;
    excess |= closed | (closed + (0x80 - 10) * kEachByte);
    parts[k] = detail::fold_digits(closed);
    scale = madd(detail::fold_digits(marks), broadcast(unit), scale);
  }
  scale = Packet(Integers(scale) | (Integers(broadcast(1)) & ~has_mark));

  // With a mark, two words have at most 15 digits. So m is exact, or the scale is 1.
  Packet value;
  if constexpr (Words == 1) value = parts[0] / scale;
  if constexpr (Words == 2) value = madd(parts[1], broadcast(1e8), parts[0]) / scale;
  if constexpr (Words == 3) value = detail::divide_long(parts, scale);

  // The top bit of a difference shows a field that is too long, or has no digit.
  excess |= ((8 * Words - length) | (length + has_mark - 1)) & uint64_t(1) << 63;
  const Integers is_refused = Integers((excess & 0x80 * kEachByte) != 0);
  return Packet(Integers(value) | (shapes & uint64_t(1) << 63) | is_refused);
}

}  // namespace lineal::csv
