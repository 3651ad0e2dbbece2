// Least-squares solutions, one at a time and many at once, and the fits that start from one.
#include "lineal/least_squares.h"

#include <numeric>

#include "bindings/bindings.h"
#include "lineal/many_fits.h"
#include "lineal/refine.h"
#include "lineal/robust.h"
#include "lineal/subsets.h"

namespace lineal::bindings {
namespace {

struct Decomposed {
  Factor factor;
  Basis basis;
};

// One response's solution. Several responses share what was decomposed.
struct BoundSolution : Solution {
  BoundSolution(std::shared_ptr<const Decomposed> decomposed, Index response)
      : shared(std::move(decomposed)), response(response) {
    solve(basis(), factor(), response);
  }
  const Basis& basis() const { return shared->basis; }
  const Factor& factor() const { return shared->factor; }
  bool is_blurred() const { return needs_refinement(basis(), factor(), *this); }

  std::shared_ptr<const Decomposed> shared;
  Index response;
};

std::shared_ptr<const Decomposed> decompose(Factor factor, Index num_predictors, bool intercept,
                                            const Indices* kept = nullptr) {
  auto out = std::make_shared<Decomposed>();
  out->factor = std::move(factor);
  out->basis.decompose(out->factor, num_predictors, intercept, kept);
  return out;
}

void require_solvable(const Factor& factor, Index num_predictors) {
  require(factor.num_levels() == 1 && num_predictors >= 0 && num_predictors < factor.width(),
          "expected a one-level factor with a response");
}

BoundSolution solve_factor(const Factor& factor, bool intercept, int num_threads) {
  const Index last = factor.width() - 1;
  require_solvable(factor, last);
  return run(num_threads, cube(last),
             [&] { return BoundSolution(decompose(factor, last, intercept), last); });
}

// The whole of an in-memory fit in one call. Returns nothing if some value is not finite.
std::optional<BoundSolution> solve_rows(const BoundRows& rows, bool intercept, bool householder) {
  return run(rows, [&]() -> std::optional<BoundSolution> {
    Factor factor = factorize(rows, rows.span, method_of(householder));
    if (!factor.is_finite()) return {};
    BoundSolution solution(decompose(std::move(factor), rows.width - 1, intercept), rows.width - 1);
    if (solution.is_blurred()) refine(rows, solution.basis(), solution.factor(), solution);
    return solution;
  });
}

std::vector<BoundSolution> solve_many(const Factor& factor, Index num_predictors, bool intercept,
                                      int num_threads) {
  require_solvable(factor, num_predictors);
  return run(num_threads, cube(factor.width()), [&] {
    const auto decomposed = decompose(factor, num_predictors, intercept);
    std::vector<BoundSolution> solutions;
    for (Index j = num_predictors; j < factor.width(); ++j) solutions.emplace_back(decomposed, j);
    return solutions;
  });
}

// A saved fit keeps its rank decision and its refined digits, whatever machine opens it.
BoundSolution restore(const Factor& factor, bool intercept, const Vector& coefficients,
                      double residual_norm, double total_norm) {
  const Index last = factor.width() - 1;
  require_solvable(factor, last);
  require(coefficients.size() == last + intercept, "expected one coefficient per column");
  Indices kept;
  for (Index j = 0; j < last; ++j) {
    if (!std::isnan(coefficients[intercept + j])) kept.push_back(j);
  }
  BoundSolution solution(decompose(factor, last, intercept, &kept), last);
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
py::tuple fit_table(Index count, Index size, int num_threads, Fill fill) {
  Doubles coefficients({count, size}), errors({count, size});
  Doubles r_squared(count), observations(count), df_residual(count);
  const FitTable table{coefficients.mutable_data(), errors.mutable_data(), r_squared.mutable_data(),
                       observations.mutable_data(), df_residual.mutable_data()};
  run(num_threads, double(count) * cube(size), [&] { fill(table); });
  return py::make_tuple(coefficients, errors, r_squared, observations, df_residual);
}

template <auto Fit>
py::tuple robust_fit(const BoundRows& rows, const BoundSolution& start, double parameter,
                     double tolerance, Index max_iterations) {
  require(rows.width == start.factor().width(), "the rows are not those of the fit");
  const RobustFit fit = run(
      rows, [&] { return Fit(rows, start.basis(), start, parameter, tolerance, max_iterations); });
  return py::make_tuple(fit.coefficients, fit.residuals, fit.iterations, fit.remaining, fit.scale);
}

void register_solution(py::module_& module) {
  using Self = const BoundSolution&;
  py::class_<BoundSolution>(module, "Solution")
      .def_static("restore", restore)
      .def_readonly("residual_norm", &Solution::residual_norm)
      .def_readonly("total_norm", &Solution::total_norm)
      .def("coefficients", [](Self s) { return scaled_copy(s.coefficients, 1); })
      .def(
          "errors",
          [](Self s) { return scaled_copy(s.basis().unit_errors, s.sigma(s.basis(), s.factor())); })
      .def("unit_errors", [](Self s) { return scaled_copy(s.basis().unit_errors, 1); })
      .def("sigma", [](Self s) { return s.sigma(s.basis(), s.factor()); })
      .def("r_squared", [](Self s) { return s.r_squared(); })
      .def("df_residual", [](Self s) { return s.df_residual(s.basis(), s.factor()); })
      .def("triangle",
           [](Self s) -> RowMatrix {
             const Index rank = s.basis().num_kept();
             return s.basis().triangle.topLeftCorner(rank, rank).triangularView<Eigen::Upper>();
           })
      .def("rank", [](Self s) { return s.basis().rank(); })
      .def("num_aliased", [](Self s) { return s.basis().num_predictors - s.basis().num_kept(); })
      .def("kept", [](Self s) { return s.basis().kept; })
      .def("inverse",
           [](Self s) -> RowMatrix {
             return s.basis().inverse.topLeftCorner(s.basis().num_kept(), s.basis().num_kept());
           })
      .def("effects",
           [](Self s) -> Vector {
             return s.basis().triangle.col(s.response).head(s.basis().num_kept());
           })
      .def("factor",
           [](Self s) {
             Indices columns(s.basis().num_predictors + 1, s.response);
             std::iota(columns.begin(), columns.end() - 1, 0);
             return s.factor().select(columns);
           })
      .def("needs_refinement", &BoundSolution::is_blurred)
      .def("refined", [](BoundSolution solution, const BoundRows& rows) {
        require(rows.width == solution.basis().num_predictors + 1, "the rows are not the fit's");
        run(rows, [&] { refine(rows, solution.basis(), solution.factor(), solution); });
        return solution;
      });
  module.def("solve", solve_factor);
  module.def("solve_rows", solve_rows);
  module.def("solve_many", solve_many);
}

}  // namespace

void register_least_squares(py::module_& module) {
  register_solution(module);
  module.def("solve_groups",
             [](const Factors& factors, const Indices& columns, bool intercept, int num_threads) {
               return fit_table(factors.size(), columns.size() - 1 + intercept, num_threads,
                                [&](const FitTable& table) {
                                  solve_groups(factors, columns, intercept, table);
                                });
             });
  module.def("solve_windows", [](const BoundRows& rows, Index window, bool intercept) {
    return fit_table(rows.span.count, rows.width - 1 + intercept, rows.num_threads,
                     [&](const FitTable& table) { solve_windows(rows, window, intercept, table); });
  });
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
