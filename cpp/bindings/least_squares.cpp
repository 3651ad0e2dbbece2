// Least-squares solutions, one at a time and many at once, and the fits that start from one.
#include <numeric>

#include "bindings/bindings.h"
#include "solvers/fit.h"
#include "solvers/group_influence.h"
#include "solvers/many_fits.h"
#include "solvers/refine.h"
#include "solvers/robust.h"
#include "solvers/subsets.h"

namespace lineal::bindings {
namespace {

Fit solve_factor(const Factor& factor, Index num_predictors, bool intercept, int num_threads,
                 const Indices* kept) {
  require(factor.num_levels() == 1 && num_predictors >= 0 && num_predictors < factor.width(),
          "expected a one-level factor with a response");
  return run(num_threads, cube(factor.width()),
             [&] { return Fit(factor, num_predictors, intercept, kept); });
}

// A saved fit keeps its rank decision and its refined digits, whatever machine opens it.
Fit restore(const Factor& factor, bool intercept, const Vector& coefficients, double residual_norm,
            double total_norm) {
  const Index last = factor.width() - 1;
  require(coefficients.size() == last + intercept, "expected one coefficient per column");
  Indices kept;
  for (Index j = 0; j < last; ++j) {
    if (!std::isnan(coefficients[intercept + j])) kept.push_back(j);
  }
  Fit solution = solve_factor(factor, last, intercept, 0, &kept);
  solution.coefficients = coefficients;
  solution.residual_norm = residual_norm;
  solution.total_norm = total_norm;
  return solution;
}

Doubles scaled_copy(const Vector& values, double scale) {
  Doubles out = new_vector(values.size());
  Vector::Map(out.mutable_data(), values.size()) = scale * values;
  py::detail::array_proxy(out.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return out;
}

template <class Fill>
py::tuple fit_table(Index count, Index size, const Indices& dummies, int num_threads, Fill fill) {
  Doubles coefficients({count, size}), errors({count, size});
  Doubles r_squared(count), observations(count), df_residual(count);
  const FitTable table{coefficients.mutable_data(), errors.mutable_data(),
                       r_squared.mutable_data(),    observations.mutable_data(),
                       df_residual.mutable_data(),  dummies};
  run(num_threads, double(count) * cube(size), [&] { fill(table); });
  return py::make_tuple(coefficients, errors, r_squared, observations, df_residual);
}

// The span must visit each source row once.
py::tuple fit_windows(const BoundRows& rows, const Indices& starts, Index length, Index min_rows,
                      bool intercept, const Indices& dummies) {
  const Index count = rows.span.count;
  require(count == rows.source_count && !starts.empty() && starts[0] == 0 &&
              std::ranges::is_sorted(starts) && starts.back() <= count,
          "expected runs that cover the rows");
  const auto fill = [&](const FitTable& table) {
    solve_windows(rows, starts, {length, min_rows, intercept}, table);
  };
  return fit_table(count, rows.width - 1 + intercept, dummies, rows.num_threads, fill);
}

py::tuple planes_of(const Factors& factors, const Indices& columns, bool intercept,
                    int num_threads) {
  const Index count = Index(factors.size()), width = Index(columns.size());
  const Index size = width - 1 + intercept;
  Doubles centres({count, width}), matrices({count, 1 + width, 1 + 2 * size});
  const GroupPlanes<double> planes{centres.mutable_data(), matrices.mutable_data(), width, size};
  run(num_threads, double(count) * cube(size),
      [&] { describe_groups(factors, columns, intercept, planes); });
  return py::make_tuple(centres, matrices);
}

py::array influence_of(const BoundRows& rows, const Codes& groups, const Doubles& centres,
                       const Doubles& matrices) {
  require(centres.shape(1) == rows.width && matrices.shape(1) == 1 + rows.width &&
              matrices.shape(0) == centres.shape(0),
          "the fits and the rows differ in width");
  require_codes(groups, rows.span.count, centres.shape(0));
  const Index size = matrices.shape(2) / 2;
  py::array_t<double, py::array::f_style> values({rows.span.count, 2 + size});
  double* out = values.mutable_data();
  const GroupPlanes<const double> planes{centres.data(), matrices.data(), rows.width, size};
  run(rows, [&] { group_influence(rows, groups.data(), planes, out); });
  return values;
}

template <auto Solver>
py::tuple robust_fit(const BoundRows& rows, const Fit& start, double parameter, double tolerance,
                     Index max_iterations) {
  require(rows.width == start.factor().width(), "the rows are not those of the fit");
  const RobustFit fit =
      run(rows, [&] { return Solver(rows, start, {parameter, tolerance, max_iterations}); });
  return py::make_tuple(fit.coefficients, fit.residuals, fit.iterations, fit.gap, fit.scale);
}

}  // namespace

void register_least_squares(py::module_& module) {
  using Self = const Fit&;
  py::class_<Fit> solution(module, "Solution");
  solution.def_static("restore", restore)
      .def_readonly("residual_norm", &Solution::residual_norm)
      .def_readonly("total_norm", &Solution::total_norm)
      .def("coefficients", [](Self s) { return scaled_copy(s.coefficients, 1); })
      .def("errors", [](Self s) { return scaled_copy(s.basis().unit_errors, s.sigma()); })
      .def("unit_errors", [](Self s) { return scaled_copy(s.basis().unit_errors, 1); })
      .def("sigma", &Fit::sigma)
      .def("r_squared", &Fit::r_squared)
      .def("df_residual", [](Self s) { return s.df_residual(s.basis(), s.factor()); })
      .def("rank", [](Self s) { return s.basis().rank(); })
      .def("num_aliased", [](Self s) { return s.basis().num_predictors - s.basis().num_kept(); })
      .def("kept", [](Self s) { return s.basis().kept; })
      .def("needs_refinement", [](Self s, bool has_rounded_columns) {
        return needs_refinement(s.basis(), s.factor(), s, has_rounded_columns);
      });
  solution.def("triangle", [](Self s) -> RowMatrix {
    const Index rank = s.basis().num_kept();
    return s.basis().triangle.topLeftCorner(rank, rank).triangularView<Eigen::Upper>();
  });
  solution.def("inverse", [](Self s) -> RowMatrix {
    return s.basis().inverse.topLeftCorner(s.basis().num_kept(), s.basis().num_kept());
  });
  solution.def("effects", [](Self s) -> Vector {
    return s.basis().triangle.col(s.response()).head(s.basis().num_kept());
  });
  solution.def("all_effects", [](Self s) -> RowMatrix {
    const Index num_responses = s.factor().width() - s.basis().num_predictors;
    return s.basis().triangle.topRightCorner(s.basis().num_kept(), num_responses);
  });
  solution.def("factor", [](Self s) {
    Indices columns(s.basis().num_predictors + 1, s.response());
    std::iota(columns.begin(), columns.end() - 1, 0);
    return s.factor().select(columns);
  });
  solution.def("of_response", [](Self s, Index column) {
    require(column >= s.basis().num_predictors && column < s.factor().width(), "no such response");
    return s.of_response(column);
  });
  solution.def("refined", [](Fit copy, const BoundRows& rows) {
    require(rows.width == copy.basis().num_predictors + 1, "the rows are not the fit's");
    run(rows, [&] { copy.refine_if_needed(rows); });
    return copy;
  });

  module.def("solve", [](const Factor& factor, bool intercept, int num_threads) {
    return solve_factor(factor, factor.width() - 1, intercept, num_threads, nullptr);
  });
  module.def("solve_leading", [](const Factor& factor, Index count, bool intercept, int threads) {
    return solve_factor(factor, count, intercept, threads, nullptr);
  });
  module.def("fit", [](const BoundRows& rows, bool intercept) {
    return run(rows, [&] { return fit(rows, {intercept}); });
  });
  module.def("solve_groups", [](const Factors& factors, const Indices& columns, bool intercept,
                                const Indices& dummies, int num_threads) {
    const auto fill = [&](const FitTable& table) {
      solve_groups(factors, columns, intercept, table);
    };
    return fit_table(factors.size(), columns.size() - 1 + intercept, dummies, num_threads, fill);
  });
  module.def("describe_groups", planes_of);
  module.def("group_influence", influence_of);
  module.def("solve_windows", fit_windows);
  module.def("best_subsets", [](const Factor& factor, const std::vector<Indices>& terms,
                                bool intercept, Index max_size) {
    py::list out;
    for (const Subset& subset :
         run(1, kInfinity, [&] { return best_subsets(factor, terms, intercept, max_size); })) {
      out.append(py::make_tuple(subset.terms, subset.residual_norm, subset.rank));
    }
    return out;
  });
  module.def("fit_quantile", robust_fit<fit_quantile>);
  module.def("fit_huber", robust_fit<fit_huber>);
}

}  // namespace lineal::bindings
