#include <thread>

#include "bindings/bindings.h"

namespace lineal::bindings {

namespace {

constexpr const char* kStopTest = "lineal.stop_test";

// A thread that asks for the GIL during shutdown has its stack unwound by Python, which is fatal
// in a destructor. Here it sleeps until the process ends instead, as it does from Python 3.14.
[[gnu::noinline]] void take_gil(PyThreadState* state) {
  struct Sleeper {
    bool is_unwinding = true;
    ~Sleeper() {
      while (is_unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sleeper;
  PyEval_RestoreThread(state);
  sleeper.is_unwinding = false;
}

thread_local PyThreadState* released_state = nullptr;

// Signals reach only the main thread, so a worker is given a function that raises to stop it.
bool has_raised() {
  if (PyErr_CheckSignals() != 0) return true;
  PyObject* test = PyDict_GetItemString(PyThreadState_GetDict(), kStopTest);
  return test && !py::reinterpret_steal<py::object>(PyObject_CallNoArgs(test));
}

}  // namespace

WithoutGil::WithoutGil() { released_state = PyEval_SaveThread(); }

WithoutGil::~WithoutGil() { take_gil(std::exchange(released_state, nullptr)); }

bool has_pending_signal() {
  if (!released_state) return has_raised();
  take_gil(std::exchange(released_state, nullptr));
  const bool should_stop = has_raised();
  released_state = PyEval_SaveThread();
  return should_stop;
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
  module.def("set_stop_test", [](const py::function& test) {
    py::reinterpret_borrow<py::dict>(PyThreadState_GetDict())[kStopTest] = test;
  });
  register_rows(module);
  register_splines(module);
  register_factor(module);
  register_least_squares(module);
  register_restricted(module);
  register_passes(module);
  register_solvers(module);
  register_labels(module);
  register_effects(module);
  register_csv(module);
}
