// A register of bytes, and searches of 64 bytes that give a bit for each.
#pragma once

#include "simd/packet.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace lineal {

// As wide as a `Packet`, and cut into integers of type T.
template <class T>
struct Register {
  typedef T type __attribute__((vector_size(sizeof(Packet))));
};
using Bytes = Register<int8_t>::type;

template <class T>
LINEAL_INLINE T load_as(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// Bit i is the top bit of byte i. Compilers have no portable name for this one instruction.
LINEAL_INLINE uint64_t top_bits(Bytes bytes) {
#if defined(__AVX512BW__)
  return _mm512_movepi8_mask(__m512i(bytes));
#elif defined(__AVX__)
  return uint32_t(_mm256_movemask_epi8(__m256i(bytes)));
#elif defined(__SSE2__)
  return uint16_t(_mm_movemask_epi8(__m128i(bytes)));
#else
  const auto words = Register<uint64_t>::type(bytes) & 0x8080808080808080;
  uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    bits |= words[lane] * 0x0002040810204081 >> 56 << 8 * lane;
  }
  return bits;
#endif
}

inline constexpr int kSearchBytes = 64;

// Bit i is set where byte i of 64 is `wanted`.
LINEAL_INLINE uint64_t find_bytes(const char* bytes, char wanted) {
#ifdef __AVX512BW__
  // Its comparisons give bits, which GCC would spread into bytes and gather again.
  return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(wanted));
#else
  uint64_t bits = 0;
  LINEAL_UNROLL
  for (size_t i = 0; i < kSearchBytes; i += sizeof(Bytes)) {
    bits |= top_bits(load_as<Bytes>(bytes + i) == int8_t(wanted)) << i;
  }
  return bits;
#endif
}

LINEAL_INLINE uint64_t hash_words(uint64_t a, uint64_t b) {
  const __uint128_t product = __uint128_t(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xbf58476d1ce4e5b9);
  return uint64_t(product) ^ uint64_t(product >> 64);
}

}  // namespace lineal
