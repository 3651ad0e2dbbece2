// Proximal mini-batch gradient descent on centred, scaled rows, with averaged iterates.
// Since the rows are centred, there is no intercept to learn. A pass updates `state` in place,
// and reads the rows and options only during the call.
#pragma once

#include "rows/rows.h"

namespace lineal {

// An estimate of the inverse Hessian: diag(diagonal) + directions' diag(gains) directions.
// Steps that are multiplied by it are those of a descent on whitened columns.
struct Preconditioner {
  Vector diagonal;  // empty for no preconditioning
  RowMatrix directions;
  Vector gains;
};

struct SgdOptions {
  Vector shift;  // per design column, the response last
  Vector scale;  // multiplies each column after the shift
  double mean_weight = 1;
  Vector l1, l2;  // per slope
  Index batch_size = 1;
  // Zero takes the rate from the curvature met so far, and shortens any step that would overshoot
  // on its own batch, so that it cannot diverge.
  double learning_rate = 0;
  double decay_power = 0;  // the rate is multiplied by (1 + steps / 1000) ^ -decay_power
  bool is_averaged = true;
  bool is_shuffled = true;
  uint64_t seed = 0;
  Preconditioner preconditioner;  // with one, `l1` is ignored: its proximal step has no closed form
};

struct SgdState {
  Vector slopes;
  Vector mean_slopes;    // the estimate: an average that favours late iterates
  Vector mean_gradient;  // of the squared error, negated, averaged likewise
  double steps = 0;
  double curvature = 0;
};

// One pass over the rows, if shuffled in an order drawn from the seed and the steps taken so far.
void descend(const Rows& rows, const SgdOptions& options, SgdState& state);

// The same for compressed sparse rows.
void descend(SparseMatrix matrix, const double* response, const double* weights,
             const SgdOptions& options, SgdState& state);

}  // namespace lineal
