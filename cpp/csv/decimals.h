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

// Fields that are converted together. Each step is a loop of its own over all of them, since one
// long chain of steps would leave the processor waiting.
struct alignas(64) Decimals {
  static constexpr int kCapacity = 64;

  // Takes the field from `start` up to the byte before `next`. The kMaxDecimalBytes before its end
  // must be readable, and so must the byte at `start`.
  template <int Words>
  LINEAL_INLINE void set(int place, const char* text, uint32_t start, uint32_t next) {
    LINEAL_UNROLL
    for (int k = 0; k < Words; ++k) {
      words[k][place] = load_as<uint64_t>(text + next - (8 * k + 9));
    }
    lengths[place] = next - start;
    signs[place] = uint8_t(text[start]);
  }

  // Turns what `set` left in `lengths` and `signs` into those, and returns the words needed.
  int measure(int count);

  // Writes each value, correctly rounded, to `out`, which has room for whole packets, and returns
  // whether any is NaN. A field that is not a plain decimal of up to 8 * Words bytes gives NaN.
  // With a `mark` of zero, only whole numbers are plain.
  template <int Words>
  bool convert(int count, char mark, bool has_exponents, double* out);

  uint64_t words[kMaxWords][kCapacity] = {};  // the last eight bytes come first
  uint64_t marks[kCapacity] = {};             // a 1 in the byte of its word that had the mark
  uint64_t lengths[kCapacity] = {};           // without the sign
  uint64_t signs[kCapacity] = {};  // as a double has it, or all ones for a field that is refused
  double scales[kCapacity] = {};
  // An exponent, as a power of ten to multiply by and one to divide by.
  double multipliers[kCapacity] = {}, divisors[kCapacity] = {};
};

namespace detail {

using Integers = Register<uint64_t>::type;
inline constexpr uint64_t kTopBit = uint64_t(1) << 63;

LINEAL_INLINE Integers get(const uint64_t* address) { return load_as<Integers>(address); }
LINEAL_INLINE void put(uint64_t* address, Integers value) {
  std::memcpy(address, &value, sizeof value);
}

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
  const auto is_certain = (below == above) & (parts[2] < 1e4);  // or the first product is rounded
  return Packet(Integers(below) | ~Integers(is_certain));
}

// Leaves only the digits of kLanes fields in their words. Sets `marks`, and in `scales` the
// weight of the word that had the mark.
template <int Words>
LINEAL_INLINE void close_up(Decimals& fields, int first, Bytes mark, uint64_t mark_bits) {
  const Integers length = get(fields.lengths + first);
  Integers lengths = length | length << 8;  // in every byte, where it is short enough to matter
  lengths |= lengths << 16;
  lengths |= lengths << 32;

  Integers digits[Words + 1] = {};
  LINEAL_UNROLL
  for (int k = 0; k < Words; ++k) {
    const Integers distances = Integers{} + (0x0001020304050607 + 8 * k * kEachByte);  // to the end
    const Integers is_inside = Integers(Bytes(lengths) > Bytes(distances));
    digits[k] = (get(fields.words[k] + first) ^ '0' * kEachByte) & is_inside;
  }

  Integers has_mark{}, excess{}, any_marks{}, weights{};
  double weight = 1;
  LINEAL_UNROLL
  for (int k = 0; k < Words; ++k, weight *= 1e8) {
    const Integers marks = Integers(Bytes(digits[k]) == mark) & mark_bits;
    const Integers is_here = Integers(marks != 0);
    // Bytes up to the mark move on by one. A second mark stays, and so fails the check.
    const Integers moves = (((marks << 8) - 1) & is_here) | has_mark;
    const Integers moved = digits[k] << 8 | digits[k + 1] >> 56;
    const Integers closed = (moved & moves) | (digits[k] & ~moves);
    has_mark |= is_here;
    excess |= closed | (closed + (0x80 - 10) * kEachByte);
    put(fields.words[k] + first, closed);
    any_marks |= marks;
    weights |= is_here & Integers(broadcast(weight));
  }
  put(fields.marks + first, any_marks);
  if (Words > 1) store(fields.scales + first, Packet(weights));
  // The top bit of a difference shows a field that is too long, or has no digit.
  excess |= ((8 * Words - length) | (length + has_mark - 1)) & kTopBit;
  put(fields.signs + first, get(fields.signs + first) | Integers((excess & 0x80 * kEachByte) != 0));
}

}  // namespace detail

inline int Decimals::measure(int count) {
  using namespace detail;
  Integers over_one{}, over_two{};
  for (int i = 0; i < count; i += kLanes) {
    const Integers is_negative = Integers(get(signs + i) == '-');
    const Integers length = get(lengths + i) - 1 + is_negative;
    put(lengths + i, length);
    put(signs + i, is_negative & kTopBit);
    over_one |= 8 - length;
    over_two |= 16 - length;
  }
  return 1 + bool(top_bits(Bytes(over_one & kTopBit))) + bool(top_bits(Bytes(over_two & kTopBit)));
}

template <int Words>
bool Decimals::convert(int count, char mark, bool has_exponents, double* out) {
  using namespace detail;
  const Bytes mark_bytes = Bytes{} + int8_t(mark ^ '0');
  for (int i = 0; i < count; i += kLanes)
    close_up<Words>(*this, i, mark_bytes, mark ? kEachByte : 0);

  for (int i = 0; i < count; i += kLanes) {
    Packet scale = fold_digits(get(marks + i));
    if (Words > 1) scale *= load(scales + i);
    store(scales + i, scale > 1 ? scale : 1);
  }
  for (int i = 0; i < count && (has_exponents || Words == 3); i += kLanes) {
    Packet scale = load(scales + i);
    if (has_exponents) scale = scale * load(divisors + i) / load(multipliers + i);
    // Only these powers of ten are exact.
    put(signs + i, get(signs + i) | ~Integers((scale >= 1) & (scale <= 1e22)));
    store(scales + i, scale);
  }

  for (int i = 0; i < count; i += kLanes) {
    LINEAL_UNROLL
    for (int k = 0; k < Words; ++k) put(words[k] + i, Integers(fold_digits(get(words[k] + i))));
  }
  Integers has_nan{};
  for (int i = 0; i < count; i += kLanes) {
    Packet parts[Words], value;
    LINEAL_UNROLL
    for (int k = 0; k < Words; ++k) parts[k] = Packet(get(words[k] + i));
    const Packet scale = load(scales + i);
    if constexpr (Words == 1) value = parts[0] / scale;
    if constexpr (Words == 3) value = divide_long(parts, scale);
    if constexpr (Words == 2) {
      const Packet whole = madd(parts[1], broadcast(1e8), parts[0]);
      const auto is_rounded_twice = (whole >= 0x1p53) & (scale != 1);
      value = Packet(Integers(whole / scale) | Integers(is_rounded_twice));
    }
    value = Packet(Integers(value) | get(signs + i));
    has_nan |= Integers(value != value);
    store(out + i, value);
  }
  return top_bits(Bytes(has_nan));
}

}  // namespace lineal::csv
