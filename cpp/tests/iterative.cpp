// Each solver runs alone from zero or from a wrong start, so none passes without taking its steps.
#include "solvers/coordinate_descent.h"
#include "solvers/ridge.h"
#include "solvers/robust.h"
#include "solvers/sgd.h"
#include "tests/harness.h"

namespace lineal::tests {
namespace {

// Replaces the response, so that the planted slopes are the optimum under a penalty whose gradient
// there is `pull`: the residual r is chosen with X'r = pull.
void plant_penalty(Planted& data, const Vector& pull) {
  const Matrix x = data.values.leftCols(pull.size());
  const Matrix gram = x.transpose().lazyProduct(x);
  Vector weights = Vector::Zero(pull.size());
  for (int sweep = 0; sweep < 200; ++sweep) {
    for (Index j = 0; j < pull.size(); ++j) {
      weights[j] += (pull[j] - gram.col(j).dot(weights)) / gram(j, j);
    }
  }
  data.response() = x.lazyProduct(data.slopes() + weights);
}

SgdOptions plain_descent(Index num_slopes) {
  return {.shift = Vector::Zero(num_slopes + 1),
          .scale = Vector::Constant(num_slopes + 1, 1.0 / 32),
          .l1 = Vector::Zero(num_slopes),
          .l2 = Vector::Zero(num_slopes),
          .batch_size = 32};
}

Vector descend_from_zero(const Planted& data, const SgdOptions& options, int epochs) {
  const Vector zeros = Vector::Zero(options.l1.size());
  SgdState state{zeros, zeros, zeros};
  for (int epoch = 0; epoch < epochs; ++epoch) descend(data.rows(), options, state);
  return state.slopes;
}

}  // namespace

TEST(ridge_finds_a_planted_solution) {
  Planted data(80, 6, 0);
  const Vector penalties = Vector::LinSpaced(6, 1e3, 1e5);
  plant_penalty(data, penalties.cwiseProduct(data.slopes()));
  const Fit through_origin = fit(data.rows(), {.intercept = false}).value();
  CHECK(epsilons_apart(solve_ridge(through_origin.basis().triangle, penalties), data.slopes()) <=
        32);
}

TEST(coordinate_descent_finds_a_planted_sparse_solution) {
  for (const double l1_ratio : {1.0, 0.5}) {
    Planted data(200, 12, 0);
    data.coefficients.tail(5).setZero();
    const double alpha = 2e4;
    Vector pull = alpha * (l1_ratio * data.slopes().cwiseSign() + (1 - l1_ratio) * data.slopes());
    pull.tail(5).setConstant(0.9 * alpha * l1_ratio);
    plant_penalty(data, pull);
    Vector slopes(12);
    double gap, sweeps;
    solve_path(*dense_columns(data.values), {l1_ratio, Vector::Ones(12), {}, {}, 1e-12, 100},
               Vector::Constant(1, alpha), {slopes.data(), &gap, &sweeps});
    CHECK(epsilons_apart(slopes, data.slopes()) <= 1000);
    CHECK(slopes.tail(5).isZero(0) && gap <= 1e-12 && sweeps >= 1);
  }
}

TEST(coordinate_descent_rests_on_planted_bounds) {
  Planted data(200, 12, 0);
  const double alpha = 2e4;
  Vector pull = alpha * data.slopes().cwiseSign();
  Vector lower = Vector::Constant(12, -kInfinity), upper = Vector::Constant(12, 9);
  for (Index j = 0; j < 8; ++j) {
    (j % 2 ? lower : upper)[j] = data.slopes()[j];
    pull[j] += j % 2 ? -3 * alpha : 3 * alpha;
  }
  plant_penalty(data, pull);
  Vector slopes(12);
  double gap, sweeps;
  solve_path(*dense_columns(data.values), {1, Vector::Ones(12), lower, upper, 1e-12, 100},
             Vector::Constant(1, alpha), {slopes.data(), &gap, &sweeps});
  CHECK(epsilons_apart(slopes, data.slopes()) <= 1000);
  CHECK(slopes.head(8) == data.slopes().head(8) && gap <= 1e-12);
}

TEST(gradient_descent_finds_a_planted_solution) {
  const Planted data(1000, 5, 0);
  CHECK(epsilons_apart(descend_from_zero(data, plain_descent(5), 20), data.slopes()) <= 64);
}

TEST(whitened_steps_cross_a_narrow_valley_that_plain_ones_do_not) {
  Planted data(1000, 2, 0);
  data.values.col(1) = data.values.col(0) + data.values.col(1) / 1024;
  data.response() = data.values.leftCols(2).lazyProduct(data.slopes());
  SgdOptions options = plain_descent(2);
  CHECK((descend_from_zero(data, options, 20) - data.slopes()).norm() > 0.1);
  const RowMatrix directions{{1, 0}, {-1024, 1024}};
  options.preconditioner = {Vector::Zero(2), directions, Vector::Ones(2)};
  CHECK(epsilons_apart(descend_from_zero(data, options, 20), data.slopes()) <= 1e4);
}

TEST(robust_fits_find_the_plane_that_most_rows_lie_near) {
  Planted data(301, 3);
  // Equal and opposite errors on repeated rows leave the planted plane the optimum of both.
  data.values.bottomRows(100) = data.values.topRows(100);
  data.response().head(100).array() += 1;
  data.response().tail(100).array() -= 1;
  data.response().head(20).array() += 500;
  data.response().segment(201, 20).array() -= 50;
  const Fit start = fit(data.rows(), {}).value();
  CHECK((start.coefficients - data.coefficients).norm() > 10);
  const RobustFit median = fit_quantile(data.rows(), start, {0.5, 1e-11, 200});
  CHECK(epsilons_apart(median.coefficients, data.coefficients) <= 64 && median.gap <= 1e-11);
  const RobustFit huber = fit_huber(data.rows(), start, {1.345, 1e-12, 200});
  CHECK(epsilons_apart(huber.coefficients, data.coefficients) <= 1e4 && huber.gap <= 1e-12);
}

}  // namespace lineal::tests
