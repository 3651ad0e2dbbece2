#include "base/parallel.h"
#include "solvers/fit.h"
#include "solvers/restricted.h"
#include "tests/harness.h"

namespace lineal::tests {

TEST(fit_finds_a_planted_solution_with_either_kernel) {
  for (const Method method : {Method::automatic, Method::householder}) {
    for (const Index num_rows : {12, 257, 40'001}) {
      const Planted data(num_rows, 7);
      const Fit line = fit(data.rows(), {.method = method}).value();
      CHECK(epsilons_apart(line.coefficients, data.coefficients) <= 4);
      CHECK(line.basis().rank() == 8);
    }
  }
}

TEST(fit_keeps_its_digits_at_a_large_offset) {
  const Planted data(500, 3, 3, 1.7e9);
  CHECK(epsilons_apart(fit(data.rows(), {})->coefficients, data.coefficients) <= 4);
}

TEST(a_restricted_fit_rests_on_a_planted_bound_and_meets_its_equality) {
  Planted data(200, 4, 3, 1000);
  const Factor exact = fit(data.rows(), {})->factor();
  Restrictions restrictions{Array::Constant(5, -kInfinity), Array::Constant(5, kInfinity),
                            RowMatrix::Zero(1, 6)};
  restrictions.equalities << 0, 1, 0, 0, 1, 0;  // as the planted slopes do
  restrictions.upper[2] = -1;                   // which the planted slope passes
  const RestrictedSolution solved = solve_restricted(exact, true, restrictions).value();

  data.values.col(0) -= data.values.col(3);
  data.response() += data.values.col(1);
  const auto columns = {&data.values(0, 0), &data.values(0, 2), &data.values(0, 4)};
  const Vector same = fit(Rows::of({columns.begin(), columns.end()}, 200), {})->coefficients;
  const Vector expected = (Vector(5) << same[0], same[1], -1, same[2], -same[1]).finished();
  CHECK(epsilons_apart(solved.best.values.matrix(), expected) <= 64);
  CHECK(solved.best.is_held.count() == 1 && solved.gap < 1e-12);

  restrictions.lower[1] = restrictions.lower[4] = 1;
  CHECK(!solve_restricted(exact, true, restrictions));
}

TEST(fit_can_pass_through_the_origin) {
  const Planted data(90, 4, 0);
  CHECK(epsilons_apart(fit(data.rows(), {.intercept = false})->coefficients, data.slopes()) <= 4);
}

TEST(fit_sets_a_dependent_column_aside) {
  Planted data(60, 4);
  data.values.col(2) = data.values.col(0) - 3 * data.values.col(1);
  const Fit line = fit(data.rows(), {}).value();
  CHECK(line.basis().kept == (Indices{0, 1, 3}));
  CHECK(std::isnan(line.coefficients[3]));
}

TEST(fit_returns_nothing_for_no_rows_or_a_bad_value) {
  Planted data(30, 2);
  CHECK(!fit(Rows::of({data.values.data(), data.values.data()}, 0), {}));
  data.values(7, 1) = kNaN;
  CHECK(!fit(data.rows(), {}));
}

TEST(a_fit_outlives_its_rows_and_shares_its_decomposition) {
  const Fit line = fit(Planted(50, 2).rows(), {}).value().of_response(2);
  CHECK(epsilons_apart(line.coefficients, Planted(50, 2).coefficients) <= 64);
}

TEST(merged_factors_give_the_whole_fit) {
  const Planted data(3000, 5);
  const Rows rows = data.rows();
  Factor factor = factorize(rows, rows.span.slice(0, 2), Method::automatic);
  factor.merge(factorize(rows, rows.span.slice(2, 2998), Method::automatic));
  CHECK(factor.tally.rows == 3000);
  CHECK(epsilons_apart(Fit(factor, 5, true).coefficients, data.coefficients) <= 64);
}

TEST(the_thread_count_changes_no_bit) {
  Planted data(200'000, 6);
  data.response() += data.values.col(0).cwiseAbs();
  const auto fit_on = [&](int num_threads) {
    const Job job(num_threads, nullptr);
    return fit(data.rows(), {})->coefficients;
  };
  CHECK(fit_on(1) == fit_on(3));
}

}  // namespace lineal::tests
