// Least squares under bounds and equalities.
#include "solvers/restricted.h"

#include "bindings/bindings.h"

namespace lineal::bindings {
namespace {

std::optional<RestrictedSolution> solve_within(const Factor& factor, bool intercept,
                                               const Array& lower, const Array& upper,
                                               const RowMatrix& equalities,
                                               const std::optional<Array>& start) {
  const Index size = intercept + factor.width() - 1;
  require(factor.num_levels() == 1 && lower.size() == size && upper.size() == size &&
              equalities.cols() == size + 1 && (!start || start->size() == size),
          "expected an entry for each coefficient");
  return run(0, cube(size), [&] {
    return solve_restricted(factor, intercept, {lower, upper, equalities}, start);
  });
}

}  // namespace

void register_restricted(py::module_& module) {
  py::class_<HeldFit>(module, "HeldFit")
      .def_readonly("values", &HeldFit::values)
      .def_readonly("is_held", &HeldFit::is_held)
      .def_readonly("free", &HeldFit::free)
      .def_readonly("basis", &HeldFit::basis)
      .def_readonly("reduced", &HeldFit::reduced)
      .def_property_readonly("has_free_intercept",
                             [](const HeldFit& fit) { return fit.reduced.basis().intercept; });
  py::class_<RestrictedSolution>(module, "RestrictedSolution")
      .def_readonly("best", &RestrictedSolution::best)
      .def_readonly("loose", &RestrictedSolution::loose)
      .def_readonly("num_solves", &RestrictedSolution::num_solves)
      .def_readonly("gap", &RestrictedSolution::gap);
  module.def("solve_restricted", solve_within);
}

}  // namespace lineal::bindings
