#include "lineal/moments.h"

#include "lineal/centre.h"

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
  ErrorSums sums = reduce_tiles(
      rows, PassPlan(rows.span, 2, 1.5), [](Loader&) { return ErrorSums(); },
      [&](ErrorSums& sums, Loader& loader, Index) {
        Tile& tile = loader.design(nullptr);
        const auto add_errors = [&](const auto& weights) {
          const auto errors = (tile.values(1) - tile.values(2)).abs();
          sums.squared += (weights * errors.square()).sum();
          sums.absolute += (weights * errors).sum();
          if (with_relative) sums.relative += (weights * errors / tile.values(1).abs()).sum();
        };
        const double* weights = rows.is_weighted() ? loader.total_weights().data() : nullptr;
        weights ? add_errors(Array::Map(weights, tile.num_rows())) : add_errors(1.0);
        tile.values(1) -= shift;
        add_tile(tile, weights, sums.truth);
      },
      [](ErrorSums& left, const ErrorSums& right) { left.merge(right); });
  sums.truth.means[0] += shift;
  return sums;
}

}  // namespace lineal
