#include "rows/centre.h"

#include "rows/level_table.h"

namespace lineal {
namespace {

double median_of_three(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

}  // namespace

Centre Centre::guess(const Rows& rows, Span span) {
  constexpr Index kSamples = 9;
  int64_t index[kSamples];
  for (Index i = 0; i < kSamples; ++i) index[i] = span[(2 * i + 1) * span.count / (2 * kSamples)];
  Loader loader(rows, kSamples);
  loader.move_to({0, kSamples, index});
  const Tile& tile = loader.design(nullptr);

  Centre centre;
  centre.shift.resize(rows.width);
  if (!rows.is_dense()) centre.spread.resize(rows.width);
  for (Index j = 0; j < rows.width; ++j) {
    const double* v = tile.column(1 + j);
    centre.shift[j] =
        median_of_three(median_of_three(v[0], v[3], v[6]), median_of_three(v[1], v[4], v[7]),
                        median_of_three(v[2], v[5], v[8]));
    const auto samples = Eigen::Array<double, kSamples, 1>::Map(v);
    if (!rows.is_dense()) centre.spread[j] = (samples - centre.shift[j]).abs().maxCoeff();
    const double size = samples.abs().maxCoeff();
    centre.is_tiny |= size > 0 && size < 1e-100;
  }
  return centre;
}

// The sums are compensated, so that a column that is constant within levels comes out as zeros.
void Centre::measure_levels(const Rows& rows, Span span) {
  const Index size = 1 + rows.width;
  const LevelTable sums = reduce_tiles(
      rows, PassPlan(span, rows.width, 4.0 * double(size)).at_least(8 * rows.num_levels),
      [&](Loader&) { return LevelTable(rows.num_levels, size); },
      [&](LevelTable& sums, Loader& loader, Index) {
        const Tile& tile = loader.design(nullptr);
        const Span piece = loader.piece();
        loader.prefetcher().pace(1);
        loader.prefetcher().step();
        std::vector<const double*> columns(size);
        for (Index j = 0; j < size; ++j) columns[j] = tile.column(j);
        std::vector<int32_t> levels(piece.count);
        for (Index i = 0; i < piece.count; ++i) levels[i] = rows.levels[piece[i]];
        const double* weights = rows.is_weighted() ? loader.total_weights().data() : nullptr;
        sums.add_rows(columns, levels.data(), weights, piece.count);
      },
      [](LevelTable& left, const LevelTable& right) { left.merge(right); });
  level_weights.resize(rows.num_levels);
  level_means.setZero(rows.num_levels, round_up(rows.width, kLanes));
  level_means_low.setZero(rows.num_levels, rows.width);
  for (Index level = 0; level < rows.num_levels; ++level) {
    const DoubleDouble weight = sums.at(level, 0);
    level_weights[level] = weight.high;
    for (Index j = 0; j < rows.width && weight.high != 0; ++j) {
      const DoubleDouble mean = sums.at(level, 1 + j) / weight;
      level_means(level, j) = mean.high;
      level_means_low(level, j) = mean.low;
    }
  }
}

Tile& Centre::load(const Rows& rows, Loader& loader) const {
  if (!rows.levels) return loader.design(shift.data());
  Tile& tile = loader.design(nullptr);
  const Span piece = loader.piece();
  for (Index i = 0; i < piece.count; i += kLanes) {
    const int count = int(std::min<Index>(kLanes, piece.count - i));
    for (Index j = 0; j < rows.width; j += kLanes) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        block[k] = k < count ? lineal::load(&level_means(rows.levels[piece[i + k]], j)) : Packet{};
      }
      transpose(block);
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        if (j + k == rows.width) break;
        double* values = tile.column(1 + j + k) + i;
        store(values, lineal::load(values) - block[k]);
      }
    }
  }
  return tile;
}

}  // namespace lineal
