// The instruction levels that this processor can run. Safe to compile for the baseline.
#pragma once

namespace lineal {

// Their names, best first, separated by spaces. The text is static.
inline const char* supported_levels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? "avx512 avx2 baseline" : "avx2 baseline";
  }
#endif
  return "baseline";
}

}  // namespace lineal
