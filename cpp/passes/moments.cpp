#include "passes/moments.h"

#include "rows/centre.h"

namespace lineal {
namespace {

void pool(double weight, double& mean, double& squares, double other_weight, double other_mean,
          double other_squares) {
  if (other_weight == 0) return;
  const double difference = other_mean - mean, share = other_weight / (weight + other_weight);
  mean += share * difference;
  squares += other_squares + weight * share * square(difference);
}

// Adds tile columns 1, 2, ... to as many moments. Each tile is centred on its own mean.
void add_tile(const Tile& tile, const double* weights, Moments& moments) {
  const auto w = Array::Map(weights, weights ? tile.num_rows() : 0);
  const double weight = weights ? w.sum() : double(tile.num_rows());
  for (Index j = 0; j < moments.means.size(); ++j) {
    const auto values = tile.values(1 + j);
    const double mean = (weights ? (w * values).sum() : values.sum()) / weight;
    const double squares =
        weights ? (w * (values - mean).square()).sum() : (values - mean).square().sum();
    pool(moments.weight, moments.means[j], moments.squares[j], weight, mean, squares);
  }
  moments.weight += weight;
}

// The column's own memory if that is already adjacent doubles, and otherwise a copy in `buffer`.
const double* doubles_of(const Column& column, Span span, double* buffer) {
  if (!span.index && column.dtype == Dtype::f64 && column.stride == sizeof(double) &&
      reinterpret_cast<uintptr_t>(column.data) % alignof(double) == 0) {
    return reinterpret_cast<const double*>(column.data) + span.first;
  }
  read_column(column, span, 0, buffer);
  return buffer;
}

struct ErrorPass : ErrorSums {
  template <class T>
  struct Sums {
    T weight{}, offset{}, offset_squared{}, squared{}, absolute{}, relative{};

    template <bool Weighted>
    LINEAL_INLINE void add(T y, T fitted, T w, double origin, bool with_relative) {
      const auto size = [](T value) { return value < 0 ? -value : value; };
      const T error = size(y - fitted), centred = y - origin;
      const T weighted_error = Weighted ? w * error : error;
      const T weighted_centred = Weighted ? w * centred : centred;
      if (Weighted) weight += w;
      offset += weighted_centred;
      offset_squared = madd(weighted_centred, centred, offset_squared);
      squared = madd(weighted_error, error, squared);
      absolute += weighted_error;
      if (with_relative) relative += weighted_error / size(y);
    }
  };

  // The truth is summed about one of the tile's heaviest values, so little cancels.
  template <bool Weighted>
  void add(const double* y, const double* fitted, const double* weights, Index count, double shift,
           bool with_relative) {
    const double origin = y[Weighted ? std::max_element(weights, weights + count) - weights : 0];
    Sums<Packet> many;
    Sums<double> rest;
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      many.add<Weighted>(load(y + i), load(fitted + i), Weighted ? load(weights + i) : Packet{},
                         origin, with_relative);
    }
    for (; i < count; ++i) {
      rest.add<Weighted>(y[i], fitted[i], Weighted ? weights[i] : 0, origin, with_relative);
    }
    const double weight = Weighted ? lane_sum(many.weight) + rest.weight : double(count);
    const double mean = (lane_sum(many.offset) + rest.offset) / weight;
    const double squares =
        lane_sum(many.offset_squared) + rest.offset_squared - weight * square(mean);
    pool(truth.weight, truth.means[0], truth.squares[0], weight, (origin - shift) + mean, squares);
    truth.weight += weight;
    squared += lane_sum(many.squared) + rest.squared;
    absolute += lane_sum(many.absolute) + rest.absolute;
    relative += lane_sum(many.relative) + rest.relative;
  }

  Tile buffer;
};

}  // namespace

void Moments::merge(const Moments& other) {
  for (Index j = 0; j < means.size(); ++j) {
    pool(weight, means[j], squares[j], other.weight, other.means[j], other.squares[j]);
  }
  weight += other.weight;
}

Moments column_moments(const Rows& rows) {
  if (rows.span.count == 0) return Moments(rows.width);
  const Vector shift = Centre::guess(rows, rows.span).shift;
  Moments moments = reduce_tiles(
      rows, PassPlan(rows.span, rows.width, 2.0 * double(rows.width)).limit_tile(32 << 10),
      [&](Loader&) { return Moments(rows.width); },
      [&](Moments& moments, Loader& loader, Index) {
        const Tile& tile = loader.design(shift.data());
        loader.prefetcher().pace(1);
        loader.prefetcher().step();
        add_tile(tile, rows.is_weighted() ? loader.total_weights().data() : nullptr, moments);
      },
      [](Moments& left, const Moments& right) { left.merge(right); });
  moments.means += shift;
  return moments;
}

void ErrorSums::merge(const ErrorSums& other) {
  truth.merge(other.truth);
  squared += other.squared;
  absolute += other.absolute;
  relative += other.relative;
}

ErrorSums error_sums(const Rows& rows, bool with_relative) {
  if (rows.span.count == 0) return {};
  const double shift = Centre::guess(rows, rows.span).shift[0];
  PassPlan plan(rows.span, 2, 1.5);
  plan.tile_rows = 1024;
  plan.prefetches = false;
  ErrorSums sums = reduce_tiles(
      rows, plan, [](Loader& loader) { return ErrorPass{{}, Tile(loader.max_rows(), 2)}; },
      [&](ErrorPass& pass, Loader& loader, Index) {
        const Span piece = loader.piece();
        const double* truth = doubles_of(rows.columns[0], piece, pass.buffer.column(0));
        const double* predicted = doubles_of(rows.columns[1], piece, pass.buffer.column(1));
        if (rows.is_weighted()) {
          pass.add<true>(truth, predicted, loader.total_weights().data(), piece.count, shift,
                         with_relative);
        } else {
          pass.add<false>(truth, predicted, nullptr, piece.count, shift, with_relative);
        }
      },
      [](ErrorSums& left, const ErrorSums& right) { left.merge(right); });
  sums.truth.means[0] += shift;
  return sums;
}

}  // namespace lineal
