// Numbers held as the unevaluated sum of two doubles: about 32 digits. T is double or Packet.
// These identities hold only if the compiler neither fuses nor reorders the operations.
#pragma once

#include "simd/packet.h"

namespace lineal {

template <class T>
struct Twofold {
  T high{};
  T low{};

  T rounded() const { return high + low; }
};
using DoubleDouble = Twofold<double>;
using PrecisePacket = Twofold<Packet>;

// a + b, exactly (Knuth).
template <class T>
LINEAL_INLINE Twofold<T> exact_sum(T a, T b) {
  const T sum = a + b, b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

// a * b, exactly. Without a fused multiply-add, by Dekker's split into 26-bit halves.
template <class T>
LINEAL_INLINE Twofold<T> exact_product(T a, T b) {
  const T product = a * b;
  if constexpr (kHasFma) {
    return {product, madd(a, b, -product)};
  } else {
    constexpr double kSplitter = 134217729.0;
    const T a_wide = a * kSplitter, a_high = a_wide - (a_wide - a), a_low = a - a_high;
    const T b_wide = b * kSplitter, b_high = b_wide - (b_wide - b), b_low = b - b_high;
    return {product,
            ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low};
  }
}

// Sums and products leave `low` unnormalised, which is cheaper and loses nothing in a long sum.
template <class T>
LINEAL_INLINE Twofold<T> operator+(Twofold<T> a, Twofold<T> b) {
  const Twofold<T> sum = exact_sum(a.high, b.high);
  return {sum.high, a.low + (sum.low + b.low)};
}

template <class T>
LINEAL_INLINE Twofold<T> operator+(Twofold<T> a, T b) {
  const Twofold<T> sum = exact_sum(a.high, b);
  return {sum.high, a.low + sum.low};
}

template <class T>
LINEAL_INLINE Twofold<T> operator-(Twofold<T> a, Twofold<T> b) {
  return a + Twofold<T>{-b.high, -b.low};
}

template <class T>
LINEAL_INLINE Twofold<T> operator*(Twofold<T> a, T b) {
  const Twofold<T> product = exact_product(a.high, b);
  return {product.high, madd(a.low, b, product.low)};
}

template <class T>
LINEAL_INLINE Twofold<T> operator*(Twofold<T> a, Twofold<T> b) {
  const Twofold<T> product = a * b.high;
  return {product.high, madd(a.high, b.low, product.low)};
}

template <class T>
LINEAL_INLINE Twofold<T> normalized(Twofold<T> value) {
  return exact_sum(value.high, value.low);
}

// The same at half the cost, for a long sum. It is exact unless `low` is the larger part.
template <class T>
LINEAL_INLINE Twofold<T> tidied(Twofold<T> value) {
  const T high = value.high + value.low;
  return {high, value.low - (high - value.high)};
}

template <class T>
LINEAL_INLINE Twofold<T> operator/(Twofold<T> a, Twofold<T> b) {
  const T rough = a.rounded() / b.high;
  return exact_sum(rough, (a - b * rough).rounded() / b.high);
}

}  // namespace lineal
