// The module lineal._cpu: which builds of the core this processor can run, best first.
// It is compiled for the baseline, and so is safe to load anywhere.
#include <Python.h>

PyMODINIT_FUNC PyInit__cpu() {
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "_cpu", nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};
  const char* levels = "baseline";
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    levels = has_avx512 ? "avx512 avx2 baseline" : "avx2 baseline";
  }
#endif
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "levels", levels) < 0) Py_CLEAR(module);
  return module;
}
