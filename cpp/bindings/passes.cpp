// Passes over rows that return values per row, or sums over them.
#include "bindings/bindings.h"
#include "passes/checksum.h"
#include "passes/row_products.h"

namespace lineal::bindings {
namespace {

void require_width(const Rows& rows, const Vector& centre, Index matrix_rows) {
  require(centre.size() == rows.width && matrix_rows == 1 + rows.width,
          "the model and the rows differ in width");
}

void require_per_row(const Rows& rows, const py::array& values) {
  require(values.size() == rows.span.count, "expected one value per row");
}

}  // namespace

void register_passes(py::module_& module) {
  module.def(
      "project", [](const BoundRows& rows, const Vector& centre, const Vector& coefficients) {
        require_width(rows, centre, coefficients.size());
        Doubles values = new_vector(rows.span.count);
        double* out = values.mutable_data();
        const bool is_finite = run(rows, [&] { return project(rows, centre, coefficients, out); });
        return py::make_tuple(values, is_finite);
      });
  module.def("transform", [](const BoundRows& rows, const Vector& centre,
                             const std::optional<RowMatrix>& matrix) {
    require_width(rows, centre, matrix ? matrix->rows() : 1 + rows.width);
    py::array_t<double, py::array::f_style> values(
        {rows.span.count, matrix ? matrix->cols() : rows.width});
    double* out = values.mutable_data();
    run(rows, [&] { transform(rows, centre, matrix ? &*matrix : nullptr, out); });
    return values;
  });
  module.def("squared_norms",
             [](const BoundRows& rows, const Vector& centre, const RowMatrix& matrix) {
               require_width(rows, centre, matrix.rows());
               Doubles values = new_vector(rows.span.count);
               double* out = values.mutable_data();
               run(rows, [&] { squared_norms(rows, centre, matrix, out); });
               return values;
             });
  module.def("scatter", [](const BoundRows& rows, const Vector& centre, const RowMatrix& matrix,
                           const Doubles& scales) {
    require_width(rows, centre, matrix.rows());
    require_per_row(rows, scales);
    return run(rows, [&] { return scatter(rows, centre, matrix, scales.data()); });
  });
  module.def("group_sums", [](const BoundRows& rows, const Vector& centre, const Doubles& scales,
                              const std::optional<Codes>& groups, Index num_groups) {
    require_width(rows, centre, 1 + rows.width);
    require_per_row(rows, scales);
    if (groups) require_per_row(rows, *groups);
    const int32_t* codes = groups ? groups->data() : nullptr;
    return run(rows, [&] { return group_sums(rows, centre, scales.data(), codes, num_groups); });
  });
  module.def("column_norms", [](const Doubles& matrix) {
    const Index num_rows = matrix.shape(0), width = matrix.shape(1);
    Doubles norms = new_vector(width);
    auto squares = Array::Map(norms.mutable_data(), width);
    squares = 0;
    for (Index i = 0; i < num_rows; ++i)
      squares += Array::Map(matrix.data() + i * width, width).square();
    for (Index j = 0; j < width; ++j) {
      squares[j] = is_safe_square(squares[j]) ? std::sqrt(squares[j])
                                              : safe_norm(matrix.data() + j, num_rows, width);
    }
    return norms;
  });
  module.def("column_moments", [](const BoundRows& rows) {
    return as_tuple(run(rows, [&] { return column_moments(rows); }));
  });
  using MomentParts = std::tuple<double, Vector, Vector>;
  module.def("pool_moments", [](const MomentParts& left, const MomentParts& right) {
    Moments pooled, other;
    std::tie(pooled.weight, pooled.means, pooled.squares) = left;
    std::tie(other.weight, other.means, other.squares) = right;
    require(pooled.means.size() == other.means.size(), "the moments differ in width");
    pooled.merge(other);
    return as_tuple(pooled);
  });
  module.def("error_sums", [](const BoundRows& rows, bool with_relative) {
    require(rows.width == 2, "expected truth and prediction");
    const ErrorSums sums = run(rows, [&] { return error_sums(rows, with_relative); });
    return py::make_tuple(sums.truth.weight, sums.truth.means[0], sums.truth.squares[0],
                          sums.squared, sums.absolute, sums.relative);
  });

  module.def("checksum", [](const Doubles& values, int ignored_bits) {
    const Checksum sums = run(1, double(values.size()), [&] {
      return checksum({values.data(), size_t(values.size())}, ignored_bits);
    });
    return py::make_tuple(sums.unordered, sums.ordered);
  });

  module.def("default_threads", default_num_threads);
}

}  // namespace lineal::bindings
