// The fast QR kernel: R from the Gram matrix, with a measure of the digits that this cost.
#pragma once

#include "base/types.h"

namespace lineal {

// Works on columns [constant, predictors, response]. The response is factored apart, because a
// close fit cancels its digits alone, and it can be summed again cheaply with the fit taken out.
class CholeskyQr {
 public:
  // Reads the upper triangle of the first `size` rows and columns, and takes over the memory.
  CholeskyQr(RowMatrix gram, Index size);

  // Replaces the response by the one in another Gram matrix of the same predictors.
  void set_response(const RowMatrix& gram);

  // The factors by which rounding error is magnified: the reciprocal of the smallest eigenvalue
  // of the scaled predictors' Gram matrix, and the cancellation in the residual sum of squares.
  // Either is infinite where the factorisation broke down.
  double predictor_loss() const { return predictor_loss_; }
  double response_loss() const { return response_loss_; }

  // The regression of the response on the other columns. Valid until this object changes.
  const Vector& coefficients() const { return coefficients_; }

  // R, in the top left corner, for the response plus the predictors times `removed`.
  RowMatrix triangle(const Vector& removed) &&;

 private:
  double estimate_predictor_loss() const;

  Index num_leading_;
  RowMatrix matrix_;  // the triangle of the leading columns, scaled to unit norms
  Vector norms_;
  Vector effects_;
  Vector coefficients_;
  double residual_norm_ = 0;
  double predictor_loss_ = kInfinity;
  double response_loss_ = kInfinity;
};

}  // namespace lineal
