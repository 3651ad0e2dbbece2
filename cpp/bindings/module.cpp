#include "bindings/bindings.h"

namespace lineal::bindings {

bool has_pending_signal() {
  const py::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

Doubles new_vector(Index size) {
  const auto& api = py::detail::npy_api::get();
  Py_intptr_t length = size;
  PyObject* array = api.PyArray_NewFromDescr_(
      api.PyArray_Type_, api.PyArray_DescrFromType_(py::detail::npy_api::NPY_DOUBLE_), 1, &length,
      nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<Doubles>(array);
}

}  // namespace lineal::bindings

PYBIND11_MODULE(LINEAL_MODULE, module) {
  using namespace lineal::bindings;
  py::register_local_exception_translator([](std::exception_ptr failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const lineal::Interrupted&) {
      // The signal handler's exception is already set.
    }
  });
  register_rows(module);
  register_factor(module);
  register_least_squares(module);
  register_passes(module);
  register_solvers(module);
}
