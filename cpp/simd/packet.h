// One SIMD register of doubles, as wide as the instruction level being compiled allows.
// Kernels written over `Packet` build unchanged for AVX-512, AVX2, SSE2 and NEON.
#pragma once

#include <cstring>
#include <utility>

#include "base/types.h"

namespace lineal {

inline constexpr int kLanes = Eigen::internal::packet_traits<double>::size;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

template <class T>
struct Lanes {
  typedef T type __attribute__((vector_size(kLanes * sizeof(T))));
};
using Packet = Lanes<double>::type;

#define LINEAL_INLINE inline __attribute__((always_inline))
// Register blocks stay in registers only when their loops are unrolled in full.
#define LINEAL_UNROLL _Pragma("GCC unroll 16")

template <class T = double>
LINEAL_INLINE Packet load(const void* address) {
  typename Lanes<T>::type values;
  std::memcpy(&values, address, sizeof values);
  return __builtin_convertvector(values, Packet);
}

LINEAL_INLINE void store(double* address, Packet value) {
  typedef Packet Unaligned __attribute__((aligned(alignof(double))));
  *reinterpret_cast<Unaligned*>(address) = value;
}

LINEAL_INLINE Packet broadcast(double value) { return value - Packet{}; }

// a * b + c, fused where the hardware can. The compiler itself is told never to fuse.
LINEAL_INLINE Packet madd(Packet a, Packet b, Packet c) {
  using Native = Eigen::internal::packet_traits<double>::type;
  return Eigen::internal::pmadd(Native(a), Native(b), Native(c));
}
LINEAL_INLINE double madd(double a, double b, double c) {
  return kHasFma ? std::fma(a, b, c) : a * b + c;
}

LINEAL_INLINE double lane_sum(Packet value) {
  return Eigen::internal::predux(Eigen::internal::packet_traits<double>::type(value));
}

namespace detail {

// Alternates runs of `Run` lanes from a and b: their even runs, or their odd ones.
template <int Run, int Odd, int... Lane>
LINEAL_INLINE Packet interleave(Packet a, Packet b, std::integer_sequence<int, Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (Lane + Odd * Run + (Lane & Run ? kLanes - Run : 0))...);
#else
  return __builtin_shuffle(
      a, b, Lanes<int64_t>::type{(Lane + Odd * Run + (Lane & Run ? kLanes - Run : 0))...});
#endif
}

template <int Run, int Odd>
LINEAL_INLINE Packet interleave(Packet a, Packet b) {
  return interleave<Run, Odd>(a, b, std::make_integer_sequence<int, kLanes>{});
}

}  // namespace detail

// Transposes kLanes packets in place.
template <int Run = 1>
LINEAL_INLINE void transpose(Packet* block) {
  if constexpr (Run < kLanes) {
    LINEAL_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      if (i & Run) continue;
      const Packet a = block[i], b = block[i + Run];
      block[i] = detail::interleave<Run, 0>(a, b);
      block[i + Run] = detail::interleave<Run, 1>(a, b);
    }
    transpose<2 * Run>(block);
  }
}

// Lane i of the result is the sum of packets[i]: far cheaper than kLanes separate sums.
template <int Count = kLanes>
LINEAL_INLINE Packet lane_sums(const Packet* packets) {
  if constexpr (Count == 1) {
    return packets[0];
  } else {
    constexpr int kHalf = Count / 2;
    const Packet a = lane_sums<kHalf>(packets), b = lane_sums<kHalf>(packets + kHalf);
    return detail::interleave<kHalf, 0>(a, b) + detail::interleave<kHalf, 1>(a, b);
  }
}

}  // namespace lineal
