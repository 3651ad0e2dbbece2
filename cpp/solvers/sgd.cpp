#include "solvers/sgd.h"

#include <numeric>

#include "base/random.h"
#include "rows/loader.h"

namespace lineal {
namespace {

// A shuffled order of rows that is generated a piece at a time. Long data is shuffled in runs of
// adjacent rows, which share cache lines; runs are interleaved so that a batch draws on many.
class Shuffle {
 public:
  Shuffle(Span span, const SgdOptions& options, const SgdState& state)
      : span_(span),
        run_(options.is_shuffled && span.count > (1 << 15) ? 8 : 1),
        runs_(span.count / run_) {
    std::iota(runs_.begin(), runs_.end(), 0);
    if (!options.is_shuffled) return;
    Random(options.seed, uint64_t(state.steps)).shuffle(runs_.data(), Index(runs_.size()));
  }

  // The rows at places first ... first + count - 1, valid until `index` is next used.
  Span piece(Index first, Index count, std::vector<int64_t>& index) const {
    constexpr Index kInterleaved = 32, kGroup = 8 * kInterleaved;
    const Index in_runs = Index(runs_.size()) * run_, in_groups = in_runs / kGroup * kGroup;
    index.resize(std::clamp<Index>(span_.count - first, 0, count));
    for (Index i = 0; i < Index(index.size()); ++i) {
      const Index place = first + i;
      Index row = place;
      if (run_ == 1) {
        row = runs_[place];
      } else if (place < in_groups) {
        row = 8 * runs_[place / kGroup * kInterleaved + place % kInterleaved] +
              place % kGroup / kInterleaved;
      } else if (place < in_runs) {
        row = 8 * runs_[place / 8] + place % 8;
      }
      index[i] = span_[row];
    }
    return {0, Index(index.size()), index.data()};
  }

 private:
  Span span_;
  Index run_;
  std::vector<int64_t> runs_;
};

// A batch that fits in the cache is one tile, so that its second visit does not gather it again.
Index tile_rows_for(Index batch_size, Index width) {
  if (batch_size <= 256) return 256 / batch_size * batch_size;
  return batch_size <= (1 << 18) / width ? batch_size : 256;
}

// Both kinds of batches offer, over the rows at places first ... end - 1 of the shuffle:
//   gradient(first, end, b, out): out = sum of weight * (y - x . b) * x;
//   squared_norm(first, end, d):  the sum of weight * (x . d)^2.
class DenseBatches {
 public:
  DenseBatches(const Rows& rows, const SgdOptions& options, const Shuffle& shuffle)
      : options_(options),
        shuffle_(shuffle),
        num_slopes_(rows.width - 1),
        tile_rows_(tile_rows_for(options.batch_size, rows.width)),
        loader_(rows, std::min(tile_rows_, rows.span.count)),
        scales_(options.scale / std::sqrt(options.mean_weight)) {}

  void gradient(Index first, Index end, const Vector& slopes, Vector& out) {
    out.setZero();
    for_each_part(first, end, [&]<int Count, class T>(const double* rows, T) {
      T residuals[Count];
      combine<Count>(rows, slopes, residuals);
      for (int i = 0; i < Count; ++i) {
        residuals[i] = at<T>(rows, num_slopes_, i) - residuals[i];
      }
      for (Index j = 0; j < num_slopes_; ++j) {
        T sum = {};
        for (int i = 0; i < Count; ++i) sum = madd(at<T>(rows, j, i), residuals[i], sum);
        out[j] += total(sum);
      }
    });
  }

  double squared_norm(Index first, Index end, const Vector& direction) {
    double result = 0;
    for_each_part(first, end, [&]<int Count, class T>(const double* rows, T) {
      T products[Count], sum = {};
      combine<Count>(rows, direction, products);
      for (int i = 0; i < Count; ++i) sum = madd(products[i], products[i], sum);
      result += total(sum);
    });
    return result;
  }

 private:
  static double total(double value) { return value; }
  static double total(Packet value) { return lane_sum(value); }

  template <class T>
  LINEAL_INLINE T at(const double* rows, Index column, int i) const {
    if constexpr (std::is_same_v<T, double>) {
      return rows[column * stride_];
    } else {
      return load(rows + column * stride_ + i * kLanes);
    }
  }

  template <int Count, class T>
  LINEAL_INLINE void combine(const double* rows, const Vector& slopes, T* out) const {
    for (int i = 0; i < Count; ++i) out[i] = T{};
    for (Index j = 0; j < num_slopes_; ++j) {
      for (int i = 0; i < Count; ++i) out[i] = madd(at<T>(rows, j, i), slopes[j] - T{}, out[i]);
    }
  }

  // Visits the rows as blocks of four packets where it can, and singly otherwise.
  template <class Visit>
  LINEAL_INLINE void for_each_part(Index first, Index end, Visit visit) {
    while (first < end) {
      if (first < start_ || first >= start_ + count_) load_tile(first);
      const Index stop = std::min(end, start_ + count_);
      for (; first + kRowStep <= stop; first += kRowStep) {
        loader_.prefetcher().step();
        visit.template operator()<4>(values_ + first - start_, Packet{});
      }
      if (first < stop) loader_.prefetcher().step();
      for (; first < stop; ++first) visit.template operator()<1>(values_ + first - start_, 0.0);
    }
  }

  void load_tile(Index first) {
    check_interrupt();
    if (first == start_ + count_ && !next_index_.empty()) {
      index_.swap(next_index_);
    } else {
      shuffle_.piece(first, tile_rows_, index_);
    }
    start_ = first;
    count_ = Index(index_.size());
    loader_.move_to({0, count_, index_.data()},
                    shuffle_.piece(first + count_, tile_rows_, next_index_));
    // Each block of rows is visited twice: for the gradient, and for the curvature.
    loader_.prefetcher().pace(ceil_div(count_, kRowStep) * (options_.learning_rate > 0 ? 1 : 2));
    Tile& tile = loader_.design(options_.shift.data());
    for (Index j = 0; j <= num_slopes_; ++j) tile.values(1 + j) *= scales_[j];
    loader_.weigh(tile);
    values_ = tile.column(1);
    stride_ = tile.stride();
  }

  const SgdOptions& options_;
  const Shuffle& shuffle_;
  Index num_slopes_, tile_rows_;
  Loader loader_;
  Vector scales_;
  std::vector<int64_t> index_, next_index_;
  Index start_ = 0, count_ = 0, stride_ = 0;
  const double* values_ = nullptr;
};

// Shifts and scales are folded into the slopes, so only stored values are touched.
class SparseBatches {
 public:
  SparseBatches(SparseMatrix matrix, const double* response, const double* weights,
                const SgdOptions& options, const Shuffle& shuffle)
      : matrix_(matrix),
        response_(response),
        weights_(weights),
        options_(options),
        shuffle_(shuffle),
        num_slopes_(options.shift.size() - 1) {}

  void gradient(Index first, Index end, const Vector& slopes, Vector& out) {
    check_interrupt();
    out.setZero();
    double sum = 0;
    for_each_row(first, end, slopes, [&](Index row, double weight, double fitted) {
      const double y = (response_[row] - options_.shift[num_slopes_]) * options_.scale[num_slopes_];
      const double residual = weight * (y - fitted);
      sum += residual;
      for (int64_t k = matrix_.starts[row]; k < matrix_.starts[row + 1]; ++k) {
        out[matrix_.indices[k]] += residual * matrix_.values[k];
      }
    });
    out = (out - sum * options_.shift.head(num_slopes_))
              .cwiseProduct(options_.scale.head(num_slopes_));
  }

  double squared_norm(Index first, Index end, const Vector& direction) {
    double sum = 0;
    for_each_row(first, end, direction,
                 [&](Index, double weight, double product) { sum += weight * square(product); });
    return sum;
  }

 private:
  template <class Visit>
  void for_each_row(Index first, Index end, const Vector& slopes, Visit visit) {
    raw_slopes_ = slopes.cwiseProduct(options_.scale.head(num_slopes_));
    const double offset = raw_slopes_.dot(options_.shift.head(num_slopes_));
    shuffle_.piece(first, end - first, index_);
    for (const int64_t row : index_) {
      double product = -offset;
      for (int64_t k = matrix_.starts[row]; k < matrix_.starts[row + 1]; ++k) {
        product += matrix_.values[k] * raw_slopes_[matrix_.indices[k]];
      }
      visit(row, weights_[row] / options_.mean_weight, product);
    }
  }

  SparseMatrix matrix_;
  const double *response_, *weights_;
  const SgdOptions& options_;
  const Shuffle& shuffle_;
  Index num_slopes_;
  Vector raw_slopes_;
  std::vector<int64_t> index_;
};

// The change in the slopes for one batch's gradient, at any rate.
class Step {
 public:
  Step(const SgdOptions& options, const Vector& slopes)
      : options_(options),
        slopes_(slopes),
        is_preconditioned_(options.preconditioner.diagonal.size() > 0),
        is_penalised_((options.l1.array() > 0).any() || (options.l2.array() > 0).any()) {}

  void aim(const Vector& gradient) {
    if (!is_preconditioned_) {
      direction_ = gradient;
      return;
    }
    const auto& [diagonal, directions, gains] = options_.preconditioner;
    force_ = gradient - options_.l2.cwiseProduct(slopes_);
    components_.noalias() = directions * force_;
    components_.array() *= gains.array();
    direction_ = diagonal.cwiseProduct(force_);
    direction_.noalias() += directions.transpose() * components_;
  }

  // Returns the squared length of the change, in the metric that the descent works in.
  double set_rate(double rate) {
    change = rate * direction_;
    if (is_preconditioned_) return rate * force_.dot(change);
    if (is_penalised_) {
      const auto moved = (slopes_ + change).array();
      const auto threshold = rate * options_.l1.array();
      change = (moved - moved.min(threshold).max(-threshold)) / (1 + rate * options_.l2.array()) -
               slopes_.array();
    }
    return change.squaredNorm();
  }

  // What the penalty adds to the curvature. A proximal step has already allowed for it.
  double penalty_squares() const {
    return is_preconditioned_ ? options_.l2.dot(change.cwiseAbs2()) : 0;
  }

  Vector change;

 private:
  const SgdOptions& options_;
  const Vector& slopes_;
  bool is_preconditioned_, is_penalised_;
  Vector force_, components_, direction_;
};

template <class Batches>
void run_epoch(Batches& batches, Index num_rows, const SgdOptions& options, SgdState& state) {
  Vector gradient(state.slopes.size());
  Step step(options, state.slopes);
  // A short last batch takes a short step, so that every row counts the same.
  const double share = 1 / double(std::min(options.batch_size, num_rows));
  for (Index first = 0; first < num_rows; first += options.batch_size) {
    const Index end = std::min(num_rows, first + options.batch_size);
    batches.gradient(first, end, state.slopes, gradient);
    gradient *= share;
    step.aim(gradient);

    const double age = 1 + state.steps / 1000;
    const double decay =
        options.decay_power == 0.5 ? 1 / std::sqrt(age) : std::pow(age, -options.decay_power);
    if (options.learning_rate > 0) {
      step.set_rate(options.learning_rate * decay);
    } else {
      double rate = state.curvature > 0 ? decay / state.curvature : 1;
      if (options.is_averaged) rate /= 2;
      for (int attempt = 0; attempt < 8; ++attempt) {
        const double length = step.set_rate(rate);
        if (!(length > 0)) break;
        const double squares = share * batches.squared_norm(first, end, step.change);
        const double curvature = (squares + step.penalty_squares()) / length;
        if (attempt == 0) {
          const double memory = state.curvature > 0 ? std::min(1 + state.steps, 100.0) : 1;
          state.curvature += (curvature - state.curvature) / memory;
        }
        if (rate * curvature <= 1.5) break;
        rate = 1 / curvature;
      }
    }
    state.slopes += step.change;
    const double weight = options.is_averaged ? 4 / (state.steps + 4) : 1;
    state.mean_slopes += weight * (state.slopes - state.mean_slopes);
    state.mean_gradient += weight * (gradient - state.mean_gradient);
    ++state.steps;
  }
}

}  // namespace

void descend(const Rows& rows, const SgdOptions& options, SgdState& state) {
  const Shuffle shuffle(rows.span, options, state);
  DenseBatches batches(rows, options, shuffle);
  run_epoch(batches, rows.span.count, options, state);
}

void descend(SparseMatrix matrix, const double* response, const double* weights,
             const SgdOptions& options, SgdState& state) {
  const Shuffle shuffle({0, matrix.count}, options, state);
  SparseBatches batches(matrix, response, weights, options, shuffle);
  run_epoch(batches, matrix.count, options, state);
}

}  // namespace lineal
