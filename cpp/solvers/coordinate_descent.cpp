#include "solvers/coordinate_descent.h"

#include <numeric>

#include "base/parallel.h"
#include "simd/triangular.h"
#include "solvers/active_set.h"

namespace lineal {
namespace {

constexpr Index kAndersonDepth = 5;
constexpr Index kMinNewColumns = 24;
constexpr size_t kMaxNewtonSize = 4000;
// A Newton step this cheap is always taken, so that small problems come out exact.
constexpr double kFreeNewtonCost = 2e6;

class Solver {
 public:
  Solver(Columns& columns, const PathOptions& options)
      : slopes(Vector::Zero(columns.size())),
        correlations(columns.size()),
        columns_(columns),
        options_(options),
        newton_(columns),
        all_(columns.size()),
        norms_(columns.squared_norms.cwiseSqrt()),
        residual_(columns.response),
        total_squares_(residual_squares()) {
    std::iota(all_.begin(), all_.end(), 0);
    for (const Index j : all_) move(j, clamped(j, 0));
    if (total_squares_ == 0) total_squares_ = residual_squares();
    columns.correlate(residual_, Vector::Constant(columns.size(), kInfinity), correlations);
  }

  // Returns the relative gap that was reached.
  double solve(double alpha) {
    const double strong_ratio = previous_alpha_ > alpha ? 2 - previous_alpha_ / alpha : 1;
    previous_alpha_ = alpha;
    l1_ = alpha * options_.l1_ratio * options_.penalty_factors;
    l2_ = alpha * (1 - options_.l1_ratio) * options_.penalty_factors;
    sweeps = 0;
    if (total_squares_ == 0) return 0;
    const double target = options_.tolerance * total_squares_;
    double gap = duality_gap(all_);
    for (double ratio = std::max(strong_ratio, 0.5);; ratio = 0.95) {
      // While columns are left waiting there is no use in solving finely.
      const bool is_complete = choose_working_set(ratio);
      solve_working_set(is_complete ? target / 2 : std::max(target / 2, gap / 20));
      refresh_residual();
      columns_.correlate(residual_, l1_, correlations);
      gap = duality_gap(all_);
      if (gap <= target || sweeps >= options_.max_sweeps || std::isnan(gap)) break;
    }
    return gap / total_squares_;
  }

  double residual_squares() const { return std::max(0.0, columns_.inner(residual_, residual_)); }

  // How strongly the residual pulls a slope away from zero in a direction that it may take.
  double pull(Index j) const {
    const double correlation = correlations[j];
    return slopes[j] == (correlation > 0 ? upper(j) : lower(j)) ? 0 : std::abs(correlation);
  }

  void correlate_exactly() {
    const Vector& factors = options_.penalty_factors;
    double largest = 0;
    for (const Index j : all_) {
      if (factors[j] > 0) largest = std::max(largest, pull(j) / factors[j]);
    }
    columns_.correlate(residual_, 0.9 * largest * factors, correlations);
  }

  Vector slopes;
  Vector correlations;
  Index sweeps = 0;

 private:
  double lower(Index j) const { return options_.lower.size() ? options_.lower[j] : -kInfinity; }
  double upper(Index j) const { return options_.upper.size() ? options_.upper[j] : kInfinity; }
  double clamped(Index j, double value) const { return std::clamp(value, lower(j), upper(j)); }

  // What is left of a gradient once a bound that the slope rests on has taken up all that it can.
  double unheld(Index j, double gradient) const {
    const double balance = slopes[j] == 0 ? 0 : std::copysign(l1_[j], slopes[j]);
    return slopes[j] == (gradient > balance ? upper(j) : lower(j)) ? balance : gradient;
  }

  // Where a slope that moves in some direction first meets a bound or the kink at 0.
  double next_stop(Index j, double direction) const {
    if (direction > 0) return l1_[j] > 0 && slopes[j] < 0 ? std::min(upper(j), 0.0) : upper(j);
    return l1_[j] > 0 && slopes[j] > 0 ? std::max(lower(j), 0.0) : lower(j);
  }

  // The non-zero columns, and those most strongly pulled among the ones that pass the strong rule.
  // Returns false if some that should enter did not fit.
  bool choose_working_set(double ratio) {
    working_.clear();
    std::vector<std::pair<double, Index>> candidates;
    for (const Index j : all_) {
      if (norms_[j] == 0) continue;
      if (slopes[j] != 0) {
        working_.push_back(j);
      } else if (pull(j) >= ratio * l1_[j]) {
        candidates.emplace_back((l1_[j] - pull(j)) / norms_[j], j);
      }
    }
    const size_t room = std::max<size_t>(kMinNewColumns, working_.size());
    bool is_complete = true;
    if (candidates.size() > room) {
      std::nth_element(candidates.begin(), candidates.begin() + room, candidates.end());
      is_complete = candidates[room].first >= 0;
      candidates.resize(room);
    }
    for (const auto& candidate : candidates) working_.push_back(candidate.second);
    std::sort(working_.begin(), working_.end());
    return is_complete;
  }

  void solve_working_set(double target) {
    const Index size = Index(working_.size());
    Matrix iterates(size, kAndersonDepth + 1);
    for (Index stored = 0; sweeps < options_.max_sweeps;) {
      if (double(size) * columns_.cost() > 1e5 || sweeps % 64 == 63) check_interrupt();
      sweep();
      if (try_newton_step()) {
        stored = 0;
      } else {
        iterates.col(stored++) = slopes(working_);
        if (stored <= kAndersonDepth) continue;
        extrapolate(iterates);
        stored = 0;
      }
      for (const Index j : working_) correlations[j] = columns_.dot(j, residual_);
      if (!(duality_gap(working_) > target)) return;
    }
  }

  void sweep() {
    for (const Index j : working_) {
      const double free = columns_.dot(j, residual_) + columns_.squared_norms[j] * slopes[j];
      const double size = (std::abs(free) - l1_[j]) / (columns_.squared_norms[j] + l2_[j]);
      move(j, clamped(j, size > 0 ? std::copysign(size, free) : 0));
    }
    ++sweeps;
    credit_ += 2 * double(working_.size()) * columns_.cost();
  }

  void move(Index j, double value) {
    if (value != slopes[j]) columns_.add(j, slopes[j] - value, residual_);
    slopes[j] = value;
  }

  // Moves the working set's slopes, unless that would raise the objective.
  void try_slopes(const Indices& columns, const Vector& values) {
    const Vector old_slopes = slopes(columns), old_residual = residual_;
    const double before = objective();
    for (Index i = 0; i < values.size(); ++i) move(columns[i], clamped(columns[i], values[i]));
    if (objective() <= before * (1 + 16 * kEpsilon)) return;
    slopes(columns) = old_slopes;
    residual_ = old_residual;
  }

  // Heads for the exact minimiser with the present signs, dropping each slope that reaches a stop.
  bool try_newton_step() {
    Indices active;
    std::ranges::copy_if(working_, std::back_inserter(active), [&](Index j) {
      return slopes[j] != 0 && slopes[j] != lower(j) && slopes[j] != upper(j);
    });
    if (active.size() > kMaxNewtonSize) return false;
    const double cost = newton_.update_cost(active, l2_);
    if (cost > 2 * credit_ + kFreeNewtonCost) return false;
    credit_ = 0;
    newton_.update(active, l2_);

    const Indices members = newton_.members();
    Vector values = slopes(members), gradient(values.size());
    Indices places(members.size());  // in `values`, of those that remain
    std::iota(places.begin(), places.end(), 0);
    for (const Index i : places) {
      const Index j = members[i];
      gradient[i] =
          columns_.dot(j, residual_) - std::copysign(l1_[j], slopes[j]) - l2_[j] * slopes[j];
    }
    while (!places.empty()) {
      Vector step = gradient(places);
      newton_.solve(step);
      double length = 1, last_stop = 0;
      Index blocking = -1;
      for (Index k = 0; k < step.size(); ++k) {
        const double stop = next_stop(members[places[k]], step[k]);
        const double reach = (stop - values[places[k]]) / step[k];
        if (reach >= 0 && reach < length) length = reach, blocking = k, last_stop = stop;
      }
      values(places) += length * step;
      if (blocking < 0) break;
      check_interrupt();
      values[places[blocking]] = last_stop;
      gradient *= 1 - length;
      places.erase(places.begin() + blocking);
      newton_.remove(blocking);
    }
    try_slopes(members, values);
    return true;
  }

  void extrapolate(const Matrix& iterates) {
    const Matrix changes = iterates.rightCols(kAndersonDepth) - iterates.leftCols(kAndersonDepth);
    RowMatrix gram = changes.transpose().lazyProduct(changes);
    gram.diagonal() *= 1 + 1e-10;
    if (!cholesky_in_place(gram)) return;
    Vector weights = Vector::Ones(kAndersonDepth);
    solve_upper_transposed(gram, weights.data());
    solve_upper(gram, weights.data());
    const Vector mixed = iterates.rightCols(kAndersonDepth).lazyProduct(weights / weights.sum());
    // A slope that is zero, or would change sign, stays at zero.
    try_slopes(working_, (mixed.array() * iterates.rightCols<1>().array() > 0).select(mixed, 0));
  }

  // Clears the drift of many updates, so that the reported gap belongs to the reported slopes.
  void refresh_residual() {
    residual_ = columns_.response;
    for (const Index j : working_) {
      if (slopes[j] != 0) columns_.add(j, -slopes[j], residual_);
    }
  }

  double objective() const {
    double sum = residual_squares() / 2;
    for (const Index j : working_) {
      sum += l1_[j] * std::abs(slopes[j]) + l2_[j] * square(slopes[j]) / 2;
    }
    return sum;
  }

  // The smaller gap of two dual points. One is the residual scaled until it is feasible for the
  // problem seen as a lasso with extra rows. The other is the residual itself, which is feasible
  // wherever there is a ridge penalty.
  double duality_gap(const Indices& columns) const {
    double reach = std::sqrt(total_squares_);
    for (const Index j : columns) reach += std::abs(slopes[j]) * norms_[j];
    double scale = 1, ridge_squares = 0, l1_penalty = 0, aligned = 0, unscaled_gap = 0;
    for (const Index j : columns) {
      const double slope = slopes[j], correlation = correlations[j];
      if (slope == 0 && std::abs(correlation) <= l1_[j]) continue;
      const double rounding = 64 * kEpsilon * norms_[j] * reach;
      const double gradient = unheld(j, correlation - l2_[j] * slope), size = std::abs(gradient);
      if (size > l1_[j] + rounding) scale = std::min(scale, l1_[j] / size);
      ridge_squares += l2_[j] * square(slope);
      l1_penalty += l1_[j] * std::abs(slope);
      aligned += slope * gradient;
      const double excess = std::max(std::abs(gradient + l2_[j] * slope) - l1_[j], 0.0);
      if (excess > rounding) unscaled_gap += square(excess) / (2 * l2_[j]);
    }
    unscaled_gap += l1_penalty - aligned - ridge_squares / 2;
    const double scaled_gap =
        square(1 - scale) * (residual_squares() + ridge_squares) / 2 + l1_penalty - scale * aligned;
    return std::max(std::min(scaled_gap, unscaled_gap), 0.0);
  }

  Columns& columns_;
  const PathOptions& options_;
  ActiveSet newton_;
  Indices all_, working_;
  Vector norms_, residual_, l1_, l2_;
  double total_squares_;
  double previous_alpha_ = 0;
  double credit_ = 0;  // the multiplications spent on sweeps since the last Newton step
};

}  // namespace

double largest_useful_penalty(Columns& columns, const PathOptions& options) {
  Solver solver(columns, options);
  const Vector& factors = options.penalty_factors;
  if ((factors.array() == 0).any()) solver.solve(1e200);  // fits the unpenalised columns alone
  solver.correlate_exactly();
  double largest = 0;
  for (Index j = 0; j < columns.size(); ++j) {
    if (factors[j] > 0) largest = std::max(largest, solver.pull(j) / factors[j]);
  }
  return largest * (1 + 64 * kEpsilon);
}

void solve_path(Columns& columns, const PathOptions& options, const Vector& alphas,
                const PathOutput& output) {
  Solver solver(columns, options);
  for (Index a = 0; a < alphas.size(); ++a) {
    output.gaps[a] = solver.solve(alphas[a]);
    output.sweeps[a] = double(solver.sweeps);
    Vector::Map(output.slopes + a * columns.size(), columns.size()) = solver.slopes;
  }
}

}  // namespace lineal
