// A small seeded generator (SplitMix64) whose output is the same on every platform.
#pragma once

#include <utility>

#include "base/types.h"

namespace lineal {

class Random {
 public:
  // Different streams of one seed are unrelated.
  Random(uint64_t seed, uint64_t stream) : state_(mix(mix(seed) + stream)) {}

  uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }

  template <class T>
  void shuffle(T* values, Index count) {
    for (Index i = count - 1; i > 0; --i) {
      std::swap(values[i], values[Index((__uint128_t(next()) * uint64_t(i + 1)) >> 64)]);
    }
  }

 private:
  static uint64_t mix(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }

  uint64_t state_;
};

}  // namespace lineal
