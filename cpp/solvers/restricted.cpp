#include "solvers/restricted.h"

#include "base/parallel.h"
#include "factor/householder.h"

namespace lineal {
namespace {

constexpr double kRoundingPull = 16 * kEpsilon;
constexpr double kFirmPull = 1000 * kRoundingPull;

// Zero if the sum is only the rounding error of parts of this size.
double without_rounding(double sum, double parts) {
  return std::abs(sum) <= 1e-12 * parts ? 0 : sum;
}

// What an equality leaves to its pivot, given the other coefficients.
double remainder_of(const RowMatrix& rows, Index k, const Array& values) {
  const Array products = rows.row(k).head(values.size()).transpose().array() * values;
  const double target = rows(k, values.size());
  return without_rounding(target - products.sum(), std::abs(target) + products.abs().sum());
}

// Whether both hold the same coefficients at the same bounds.
bool is_same_choice(const HeldFit& a, const HeldFit& b) {
  return (a.is_held == b.is_held && (!a.is_held || a.values == b.values)).all();
}

class RestrictedSolver {
 public:
  RestrictedSolver(const Factor& factor, bool intercept, const Restrictions& restrictions)
      : factor_(factor),
        lower_(restrictions.lower),
        upper_(restrictions.upper),
        first_(intercept),
        size_(lower_.size()),
        nearest_zero_(clipped(Array::Zero(size_))),
        is_pinned_(lower_ == upper_),
        centred_norms_(size_ + 1),
        norms_(size_ + 1) {
    const double root = std::sqrt(factor.weights[0]);
    centred_norms_[0] = norms_[0] = root;
    for (Index j = 0; j < factor.width(); ++j) {
      centred_norms_[first_ + j] = safe_norm(&factor.triangle(0, j), j + 1, factor.width());
      norms_[first_ + j] = safe_hypot(centred_norms_[first_ + j], root * factor.means_high(0, j));
    }
    RowMatrix rows = restrictions.equalities;
    const Indices pivots = eliminate(rows, is_pinned_);
    Indices independent;
    for (Index k = 0; k < rows.rows(); ++k) {
      if (pivots[k] >= 0) independent.push_back(k);
      if (pivots[k] < 0 && remainder_of(rows, k, nearest_zero_) != 0) is_consistent_ = false;
    }
    equalities_ = rows(independent, Eigen::all);
  }

  std::optional<RestrictedSolution> solve(const std::optional<Array>& start) {
    if (!is_consistent_) return {};
    std::optional<HeldFit> point =
        start ? safe_step(clipped(*start), is_pinned_) : bold_step(nearest_zero_, is_pinned_);
    if (!point) return {};
    Flags is_futile = Flags::Zero(size_);  // its release was tried, and moved nothing
    for (Index round = 0; round < 100 + 10 * size_; ++round) {
      const Array pulls = is_futile.select(0, pulls_at(*point));
      const Flags is_pulled = pulls > kRoundingPull;
      if (!is_pulled.any()) break;
      std::optional<HeldFit> next = bold_step(point->values, point->is_held && !is_pulled);
      if (!next || next->reduced.residual_norm >= point->reduced.residual_norm * (1 - 1e-12)) {
        Index strongest;
        pulls.maxCoeff(&strongest);
        Flags is_held = point->is_held;
        is_held[strongest] = false;
        is_futile[strongest] = true;
        next = safe_step(point->values, is_held);
      }
      if (!next || is_same_choice(*next, *point)) continue;
      is_futile.setZero();
      point = std::move(next);
    }
    const Array pulls = pulls_at(*point);
    const Flags is_firm = pulls < -kFirmPull;
    const Index num_solves = num_solves_;
    HeldFit loose =
        (is_firm == point->is_held).all() ? *point : least(point->values, is_firm).value_or(*point);
    const double gap = size_ ? std::max(pulls.maxCoeff(), 0.0) : 0;
    return RestrictedSolution{std::move(*point), std::move(loose), num_solves, gap};
  }

 private:
  Array clipped(const Array& values) const { return values.max(lower_).min(upper_); }

  // Solves each equality for the coefficient that it moves most cheaply, or -1 if all are held.
  Indices eliminate(RowMatrix& rows, const Flags& is_held) const {
    Indices pivots(rows.rows(), -1);
    for (Index k = 0; k < rows.rows(); ++k) {
      double strongest = 0;
      for (Index j = 0; j < size_; ++j) {
        const double norm = first_ && centred_norms_[j] > 0 ? centred_norms_[j] : norms_[j];
        const double strength = std::abs(rows(k, j)) / (norm > 0 ? norm : 1);
        if (!is_held[j] && strength > strongest) strongest = strength, pivots[k] = j;
      }
      if (pivots[k] < 0) continue;
      rows.row(k) /= double(rows(k, pivots[k]));
      for (Index i = 0; i < rows.rows(); ++i) {
        const double multiple = i == k ? 0 : rows(i, pivots[k]);
        for (Index j = 0; multiple != 0 && j <= size_; ++j) {
          const double change = multiple * rows(k, j);
          rows(i, j) = without_rounding(rows(i, j) - change, std::abs(change));
        }
      }
    }
    return pivots;
  }

  // The factor of combinations of the constant, the predictors and the response, one per column.
  Factor combined(const Matrix& combinations) const {
    const Index width = combinations.cols();
    Factor out(width);
    out.tally = factor_.tally;
    out.weights = factor_.weights;
    Matrix columns = Matrix::Zero(factor_.width(), width);
    Array noises = Array::Zero(width);
    for (Index k = 0; k < width; ++k) {
      DoubleDouble mean{first_ ? combinations(0, k) : 0};
      for (Index j = 0; j < factor_.width(); ++j) {
        const double multiple = combinations(first_ + j, k);
        if (multiple == 0) continue;
        columns.col(k).head(j + 1) += multiple * factor_.triangle.col(j).head(j + 1);
        mean = mean + factor_.mean(0, j) * multiple;
        noises[k] +=
            std::abs(multiple) * norms_[first_ + j] * std::max(factor_.epsilons[j], 8 * kEpsilon);
      }
      out.set_mean(0, k, mean);
    }
    RowMatrix rows = columns;
    absorb_rows(out.triangle, rows.data(), rows.rows(), rows.rows());
    for (Index k = 0; k < width; ++k) {  // each inherits the rounding error of its parts
      const double offset = out.means_high(0, k) * std::sqrt(out.weights[0]);
      const double norm = safe_hypot(safe_norm(&columns(0, k), columns.rows()), offset);
      out.epsilons[k] = norm > 0 ? noises[k] / norm : 0;
    }
    return out;
  }

  // Nothing if those that are held leave an equality no room.
  std::optional<HeldFit> least(const Array& held_values, const Flags& is_held) {
    check_interrupt();
    RowMatrix rows = equalities_;
    const Indices pivots = eliminate(rows, is_held);
    if (std::ranges::count(pivots, -1)) return {};
    // A column that proves aliased stays at its origin, so that is within its bounds.
    Array origin = is_held.select(held_values, nearest_zero_);
    Flags is_free = !is_held;
    for (const Index pivot : pivots) origin[pivot] = 0, is_free[pivot] = false;
    for (Index k = 0; k < rows.rows(); ++k) origin[pivots[k]] = remainder_of(rows, k, origin);
    Indices free;
    for (Index j = 0; j < size_; ++j) {
      if (is_free[j]) free.push_back(j);
    }
    const Index num_free = Index(free.size());
    Matrix combinations = Matrix::Zero(size_ + 1, num_free + 1);
    for (Index k = 0; k < num_free; ++k) {
      combinations(free[k], k) = 1;
      for (Index i = 0; i < rows.rows(); ++i) combinations(pivots[i], k) = -rows(i, free[k]);
    }
    combinations.col(num_free) << -origin, 1;
    const bool is_centred = first_ && is_free[0] && rows.col(0).isZero(0);
    Fit reduced(combined(combinations.rightCols(num_free + 1 - is_centred)), num_free - is_centred,
                is_centred);
    ++num_solves_;

    Matrix basis = combinations.topLeftCorner(size_, num_free);
    const Vector steps = reduced.coefficients.array().isNaN().select(0, reduced.coefficients);
    Array values = origin + (basis * steps).array();
    for (const Array* bound : {&lower_, &upper_}) {  // within rounding of a bound is on it
      values = ((values - *bound).abs() <= 4 * kEpsilon * values.abs()).select(*bound, values);
    }
    return HeldFit{values, is_held, free, std::move(basis), pivots, rows, std::move(reduced)};
  }

  // How much the fit would gain by moving each held coefficient inwards, as a share of the parts
  // that the gradient is summed from.
  Array pulls_at(const HeldFit& point) const {
    const Index width = factor_.width() - 1;
    const bool is_centred = point.reduced.basis().intercept;
    const Array norms = is_centred ? centred_norms_ : norms_;
    Vector weights(size_ + 1);
    weights << -point.values, 1;
    if (is_centred) weights[0] = 0;
    const double unit = (norms * weights.array().abs()).sum();
    if (unit > 0) weights /= unit;
    const Vector residuals = factor_.triangle * weights.tail(width + 1);
    Vector gradient = Vector::Zero(size_);
    gradient.tail(width) = factor_.triangle.leftCols(width).transpose() * residuals;
    if (!is_centred) {
      const auto means = factor_.means_high.row(0);
      const double excess =
          factor_.weights[0] * (means.dot(weights.tail(width + 1)) + (first_ ? weights[0] : 0));
      gradient.head(first_).setConstant(excess);
      gradient.tail(width) += excess * means.head(width).transpose();
    }
    const auto multiples = point.equalities.leftCols(size_).transpose();
    gradient -= multiples * Vector(gradient(point.pivots));
    const Array parts =
        norms.head(size_) + (multiples.cwiseAbs() * norms(point.pivots).matrix()).array();
    const Array inwards = (point.values == lower_).select(gradient, -gradient).array();
    return is_pinned_.select(-kInfinity, (point.is_held && parts > 0).select(inwards / parts, 0));
  }

  // Holds all that pass a bound, until none does.
  std::optional<HeldFit> bold_step(Array values, Flags is_held) {
    while (std::optional<HeldFit> point = least(values, is_held)) {
      values = clipped(point->values);
      const Flags is_outside = !is_held && values != point->values;
      if (!is_outside.any()) return point;
      is_held = is_held || is_outside;
    }
    return {};
  }

  // Goes towards the least squares, and holds each coefficient that meets a bound on the way.
  std::optional<HeldFit> safe_step(Array values, Flags is_held) {
    while (std::optional<HeldFit> point = least(values, is_held)) {
      const Array ends = clipped(point->values), way = point->values - values;
      const Flags is_outside = !is_held && ends != point->values;
      if (!is_outside.any()) return point;
      Index blocker = 0;
      const double share = is_outside.select((ends - values) / way, kInfinity).minCoeff(&blocker);
      if (!std::isfinite(share)) break;
      values = clipped(values + share * way);
      values[blocker] = ends[blocker];
      is_held[blocker] = true;
    }
    return {};
  }

  const Factor& factor_;
  const Array &lower_, &upper_;
  const Index first_, size_;  // the place of the first slope, and the number of coefficients
  const Array nearest_zero_;
  const Flags is_pinned_;
  Array centred_norms_, norms_;  // of the constant, if there is one, and of the factor's columns
  RowMatrix equalities_;         // independent ones
  bool is_consistent_ = true;
  Index num_solves_ = 0;
};

}  // namespace

std::optional<RestrictedSolution> solve_restricted(const Factor& factor, bool intercept,
                                                   const Restrictions& restrictions,
                                                   const std::optional<Array>& start) {
  return RestrictedSolver(factor, intercept, restrictions).solve(start);
}

}  // namespace lineal
