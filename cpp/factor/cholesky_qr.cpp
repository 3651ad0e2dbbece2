#include "factor/cholesky_qr.h"

#include "simd/triangular.h"

namespace lineal {

CholeskyQr::CholeskyQr(RowMatrix gram, Index size)
    : num_leading_(size - 1), matrix_(std::move(gram)) {
  const Index k = num_leading_;
  for (Index j = 0; j < k; ++j) {
    if (matrix_(j, j) != 0 && !is_safe_square(matrix_(j, j))) return;
  }
  norms_ = matrix_.diagonal().head(k).cwiseSqrt();
  // A column that is constant in these rows is all zeros here. Its mean carries it, so it stands
  // in as a unit vector and takes no part in the test.
  const Eigen::RowVectorXd scales = (norms_.array() > 0).select(norms_.cwiseInverse(), 0);
  for (Index i = 0; i < k; ++i) {
    for (Index j = i + 1; j < k; ++j) matrix_(i, j) *= scales[i] * scales[j];
    matrix_(i, i) = 1;
  }
  if (!cholesky_in_place(matrix_.topLeftCorner(k, k))) return;
  predictor_loss_ = estimate_predictor_loss();
  set_response(matrix_);
}

// Inverse iteration from an irregular start, which no pattern in real columns is orthogonal to.
double CholeskyQr::estimate_predictor_loss() const {
  const auto triangle = matrix_.topLeftCorner(num_leading_, num_leading_);
  double loss = 1 / square(triangle.diagonal().minCoeff());
  Vector probe(num_leading_);
  for (Index j = 0; j < num_leading_; ++j) probe[j] = double((j * j + 3) * 40503 % 1021) - 510.3;
  for (int round = 0; round < 2; ++round) {
    probe.normalize();
    solve_upper_transposed(triangle, probe.data());
    solve_upper(triangle, probe.data());
    loss = std::max(loss, probe.norm());
  }
  return std::isfinite(probe.sum()) ? loss : kInfinity;
}

void CholeskyQr::set_response(const RowMatrix& gram) {
  const Index k = num_leading_;
  const auto triangle = matrix_.topLeftCorner(k, k);
  const double squares = gram(k, k);
  effects_ = (norms_.array() > 0).select(gram.col(k).head(k).cwiseQuotient(norms_), 0);
  solve_upper_transposed(triangle, effects_.data());
  coefficients_ = effects_;
  solve_upper(triangle, coefficients_.data());
  const double remainder = squares - effects_.squaredNorm();
  residual_norm_ = std::sqrt(std::max(remainder, 0.0));
  if (squares == 0) {
    response_loss_ = 1;
  } else if (is_safe_square(remainder)) {
    response_loss_ = (squares + coefficients_.squaredNorm()) / remainder;
  } else {
    response_loss_ = kInfinity;
  }
  coefficients_ = (norms_.array() > 0).select(coefficients_.cwiseQuotient(norms_), 0);
}

RowMatrix CholeskyQr::triangle(const Vector& removed) && {
  const Index k = num_leading_;
  for (Index i = 0; i < k; ++i) {
    auto row = matrix_.row(i).segment(i, k - i);
    row.array() *= norms_.tail(k - i).transpose().array();
    matrix_(i, k) = effects_[i] + (removed.size() ? row.dot(removed.tail(k - i)) : 0);
  }
  matrix_.row(k).head(k).setZero();
  matrix_(k, k) = residual_norm_;
  return std::move(matrix_);
}

}  // namespace lineal
