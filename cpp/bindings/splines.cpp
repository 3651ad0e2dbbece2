// Spline bases, and the counting that finds their knots.
#include "bindings/bindings.h"
#include "passes/regions.h"
#include "rows/spline.h"

namespace lineal::bindings {
namespace {

SplineBasis make_basis(const Vector& knots, Index degree, bool is_natural) {
  require(knots.size() >= 2 && knots.allFinite() && std::is_sorted(knots.begin(), knots.end()) &&
              knots[0] < knots[knots.size() - 1],
          "expected sorted knots");
  require(degree >= 1 && (degree == 3 || !is_natural), "no such degree");
  return SplineBasis(knots, degree, is_natural);
}

std::vector<double> values_at(const SplineBasis& basis, double x) {
  Tile tile(1, 1 + basis.width());
  tile.resize(1);
  *tile.column(0) = x;
  basis.evaluate(tile, 0, 1);
  std::vector<double> values(basis.width());
  for (Index j = 0; j < basis.width(); ++j) values[j] = *tile.column(1 + j);
  return values;
}

py::tuple regions_of(const Doubles& values, const std::optional<Doubles>& repeats,
                     const std::vector<double>& edges, const std::vector<bool>& is_gap_wanted,
                     int num_threads) {
  require(!repeats || repeats->size() == values.size(), "expected one count per value");
  require(is_gap_wanted.size() == edges.size() + 1, "expected one flag per gap");
  const Regions regions = run(num_threads, double(values.size()), [&] {
    return count_regions({values.data(), size_t(values.size())},
                         repeats ? repeats->data() : nullptr, edges, is_gap_wanted);
  });
  return py::make_tuple(regions.counts, as_array(regions.values), as_array(regions.repeats),
                        regions.low, regions.high);
}

}  // namespace

void register_splines(py::module_& module) {
  py::class_<SplineBasis>(module, "SplineBasis")
      .def(py::init(&make_basis))
      .def("edges", &SplineBasis::edges)
      .def("at", values_at)
      .def("piece", [](const SplineBasis& basis, Index number) {
        require(number >= 0 && number <= Index(basis.edges().size()), "no such piece");
        return basis.piece(number);
      });
  module.def("count_regions", regions_of);
}

}  // namespace lineal::bindings
