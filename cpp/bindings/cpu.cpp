// The module lineal._cpu: which builds of the core this processor can run, best first.
// It is compiled for the baseline, and so is safe to load anywhere.
#include <Python.h>

#include "simd/levels.h"

PyMODINIT_FUNC PyInit__cpu() {
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "_cpu", nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};
  const char* levels = lineal::supported_levels();
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "levels", levels) < 0) Py_CLEAR(module);
  return module;
}
