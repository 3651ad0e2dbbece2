// What the binding files share. Each converts its arguments, releases the GIL and calls the core.
// The module is private: lineal's Python layer has already checked what users pass.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/parallel.h"
#include "factor/groups.h"
#include "passes/moments.h"

PYBIND11_MAKE_OPAQUE(lineal::Factors)

namespace lineal::bindings {

namespace py = pybind11;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Contiguous<double>;
using Codes = Contiguous<int32_t>;

// Rows, the thread count to read them with, and the arrays that must outlive them.
struct BoundRows : Rows {
  int num_threads = 0;
  std::vector<py::object> owners;
};

// Lets other Python threads run while it lives. pybind11's guard aborts the process if the
// interpreter shuts down meanwhile, as it may under a daemon thread.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
};

// Runs Python's signal handlers, and this thread's `stop_test`. True if one raised, as Ctrl-C does.
bool has_pending_signal();

// Calls `work`, without the GIL unless it touches so few values that taking the GIL back could
// cost more than the work itself.
template <class Work>
auto run(int num_threads, double num_values, Work work) {
  const Job job(num_threads, has_pending_signal);
  std::optional<WithoutGil> release;
  if (num_values > 2e4) release.emplace();
  return work();
}

template <class Work>
auto run(const BoundRows& rows, Work work) {
  return run(rows.num_threads, double(rows.span.count) * double(rows.width), work);
}

inline double cube(Index size) { return double(size) * double(size) * double(size); }

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline void require_codes(const Codes& codes, Index count, Index num_levels) {
  const auto values = Eigen::ArrayXi::Map(codes.data(), codes.size());
  require(values.size() == count &&
              (count == 0 || (values.minCoeff() >= 0 && values.maxCoeff() < num_levels)),
          "expected a level for each row");
}

template <class T, class Allocator>
py::array_t<T> as_array(const std::vector<T, Allocator>& values) {
  return py::array_t<T>(Index(values.size()), values.data());
}

inline Method method_of(bool householder) {
  return householder ? Method::householder : Method::automatic;
}

inline py::tuple as_tuple(const Moments& moments) {
  return py::make_tuple(moments.weight, moments.means, moments.squares);
}

// An uninitialised vector, made without pybind11's temporary shape and stride vectors.
Doubles new_vector(Index size);

// From bytes that are all ASCII, which are not checked.
py::str ascii_text(std::string_view bytes);

// Reads one row of exactly `size` finite numbers from a number, list, tuple or array. Returns the
// precision they were stored with, or nothing if the general path must deal with the object.
std::optional<double> read_row(py::handle row, Index size, double* out);

void register_rows(py::module_& module);
void register_splines(py::module_& module);
void register_factor(py::module_& module);
void register_least_squares(py::module_& module);
void register_restricted(py::module_& module);
void register_passes(py::module_& module);
void register_solvers(py::module_& module);
void register_labels(py::module_& module);
void register_effects(py::module_& module);
void register_csv(py::module_& module);

}  // namespace lineal::bindings
