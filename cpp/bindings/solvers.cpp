// Ridge, coordinate descent and gradient descent.
#include "bindings/bindings.h"
#include "solvers/coordinate_descent.h"
#include "solvers/ridge.h"
#include "solvers/sgd.h"

namespace lineal::bindings {
namespace {

struct BoundSparse {
  Contiguous<int64_t> starts;
  Codes indices;
  Doubles values;

  SparseMatrix view() const {
    return {starts.data(), indices.data(), values.data(), starts.size() - 1};
  }
};

struct BoundColumns {
  std::unique_ptr<Columns> columns;
  int num_threads;
  py::object owner;

  template <class Work>
  auto solve(const PathOptions& options, Work work) {
    require(options.penalty_factors.size() == columns->size(), "expected one factor per column");
    require(options.lower.size() == options.upper.size() &&
                (options.lower.size() == 0 || options.lower.size() == columns->size()) &&
                (options.lower.array() <= options.upper.array()).all(),
            "expected a range for each column");
    return run(num_threads, double(columns->size()) * columns->cost() * 10, work);
  }
};

void register_coordinate_descent(py::module_& module) {
  py::class_<PathOptions>(module, "PathOptions")
      .def(py::init<double, Vector, Vector, Vector, double, Index>());
  py::class_<BoundColumns> bound(module, "Columns");
  bound.def_static("dense", [](Matrix matrix) {
    return BoundColumns{dense_columns(std::move(matrix)), 1, py::none()};
  });
  bound.def_static("sparse", [](py::object matrix, const Vector& means, const Vector& response,
                                const Vector& unit, int num_threads) {
    const SparseMatrix view = matrix.cast<const BoundSparse&>().view();
    return BoundColumns{sparse_columns(view, means, response, unit), num_threads, matrix};
  });
  bound.def_static("screened", [](py::object owner, bool intercept) {
    const auto& rows = owner.cast<const BoundRows&>();
    require(rows.is_plain() && rows.span.count > 0, "expected plain rows");
    Moments moments;
    BoundColumns result{nullptr, rows.num_threads, owner};
    result.columns = run(rows, [&] { return screened_columns(rows, intercept, moments); });
    return py::make_tuple(std::move(result), as_tuple(moments));
  });
  bound.def("set_scales", [](BoundColumns& self, const Vector& scales) {
    require(scales.size() == self.columns->size(), "expected one scale per column");
    dynamic_cast<ScalableColumns&>(*self.columns).set_scales(scales);
  });
  bound.def("largest_useful_penalty", [](BoundColumns& self, const PathOptions& options) {
    return self.solve(options, [&] { return largest_useful_penalty(*self.columns, options); });
  });
  bound.def("solve_path", [](BoundColumns& self, const PathOptions& options, const Vector& alphas) {
    Doubles slopes({alphas.size(), self.columns->size()});
    Doubles gaps(alphas.size()), sweeps(alphas.size());
    const PathOutput output{slopes.mutable_data(), gaps.mutable_data(), sweeps.mutable_data()};
    self.solve(options, [&] { solve_path(*self.columns, options, alphas, output); });
    return py::make_tuple(slopes, gaps, sweeps);
  });
}

// The state is passed and returned by value, so that a failed pass changes nothing.
using StateTuple = std::tuple<Vector, Vector, Vector, double, double>;

template <class Work>
StateTuple advance(const StateTuple& before, const SgdOptions& options, Work work) {
  auto state = std::apply([](const auto&... parts) { return SgdState{parts...}; }, before);
  const Index size = options.shift.size() - 1;
  require(state.slopes.size() == size && state.mean_slopes.size() == size &&
              state.mean_gradient.size() == size && options.batch_size > 0,
          "the state does not fit the columns");
  work(state);
  return {state.slopes, state.mean_slopes, state.mean_gradient, state.steps, state.curvature};
}

void register_sgd(py::module_& module) {
  using namespace py::literals;
  py::class_<Preconditioner>(module, "Preconditioner").def(py::init<Vector, RowMatrix, Vector>());
  py::class_<SgdOptions>(module, "SgdOptions")
      .def(py::init<Vector, Vector, double, Vector, Vector, Index, double, double, bool, bool,
                    uint64_t, Preconditioner>(),
           "shift"_a, "scale"_a, "mean_weight"_a, "l1"_a, "l2"_a, "batch_size"_a, "learning_rate"_a,
           "decay_power"_a, "is_averaged"_a, "is_shuffled"_a, "seed"_a, "preconditioner"_a);
  module.def(
      "descend", [](const BoundRows& rows, const SgdOptions& options, const StateTuple& state) {
        require(rows.width == options.shift.size(), "the rows do not fit the columns");
        return advance(state, options,
                       [&](SgdState& next) { run(rows, [&] { descend(rows, options, next); }); });
      });
  module.def("descend_sparse", [](const BoundSparse& matrix, const Doubles& response,
                                  const Doubles& weights, const SgdOptions& options,
                                  const StateTuple& state) {
    const SparseMatrix view = matrix.view();
    return advance(state, options, [&](SgdState& next) {
      run(1, kInfinity, [&] { descend(view, response.data(), weights.data(), options, next); });
    });
  });
}

}  // namespace

void register_solvers(py::module_& module) {
  py::class_<BoundSparse>(module, "Sparse").def(py::init<Contiguous<int64_t>, Codes, Doubles>());
  register_coordinate_descent(module);
  register_sgd(module);
  module.def("solve_ridge", [](const RowMatrix& triangle, const Vector& penalties) {
    require(triangle.rows() == penalties.size() + 1, "expected one penalty per column");
    return run(1, cube(penalties.size()), [&] { return solve_ridge(triangle, penalties); });
  });
  py::class_<DiagonalFits>(module, "DiagonalFits")
      .def(py::init<Vector, RowMatrix, RowMatrix, RowMatrix, double, Index>());
  module.def("leave_one_out", [](const BoundRows& rows, const DiagonalFits& fits, bool per_row) {
    py::array_t<double, py::array::f_style> errors(
        {per_row ? rows.span.count : 0, fits.coefficients.cols() - 1});
    double* out = per_row ? errors.mutable_data() : nullptr;
    const HeldOut held_out = run(rows, [&] { return leave_one_out_errors(rows, fits, out); });
    return py::make_tuple(held_out.sums, errors, held_out.least_room);
  });
}

}  // namespace lineal::bindings
