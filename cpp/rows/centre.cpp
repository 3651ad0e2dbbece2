#include "rows/centre.h"

#include "simd/double_double.h"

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
  for (Index j = 0; j < rows.width; ++j) {
    const double* v = tile.column(1 + j);
    centre.shift[j] =
        median_of_three(median_of_three(v[0], v[3], v[6]), median_of_three(v[1], v[4], v[7]),
                        median_of_three(v[2], v[5], v[8]));
    const double size = Eigen::Array<double, kSamples, 1>::Map(v).abs().maxCoeff();
    centre.is_tiny |= size > 0 && size < 1e-100;
  }
  return centre;
}

// The sums are compensated, so that a column that is constant within levels comes out as zeros.
void Centre::measure_levels(const Rows& rows, Span span) {
  const Index size = 1 + rows.width, num_packets = ceil_div(size, kLanes);
  using Sums = std::vector<Twofold<Packet>>;
  const Sums sums = reduce_tiles(
      rows, PassPlan(span, rows.width, 4.0 * double(size)).at_least(32 * rows.num_levels),
      [&](Loader&) { return Sums(rows.num_levels * num_packets); },
      [&](Sums& sums, Loader& loader, Index) {
        const Tile& tile = loader.design(shift.data());
        const auto weights = loader.total_weights();
        const Span piece = loader.piece();
        loader.prefetcher().pace(ceil_div(piece.count, kLanes));
        for (Index i = 0; i < piece.count; i += kLanes) {
          loader.prefetcher().step();
          const int count = int(std::min<Index>(kLanes, piece.count - i));
          for (Index packet = 0; packet < num_packets; ++packet) {
            Packet block[kLanes];
            LINEAL_UNROLL
            for (int k = 0; k < kLanes; ++k) {
              block[k] = lineal::load(tile.column(std::min(packet * kLanes + k, size - 1)) + i);
            }
            transpose(block);
            LINEAL_UNROLL
            for (int k = 0; k < kLanes; ++k) {
              if (k == count) break;
              Twofold<Packet>& sum = sums[rows.levels[piece[i + k]] * num_packets + packet];
              sum = sum + weights[i + k] * block[k];
            }
          }
        }
      },
      [](Sums& left, const Sums& right) {
        for (size_t i = 0; i < left.size(); ++i) left[i] = left[i] + right[i];
      });
  level_weights.resize(rows.num_levels);
  level_offsets.setZero(rows.num_levels, round_up(rows.width, kLanes));
  for (Index level = 0; level < rows.num_levels; ++level) {
    const auto sum = [&](Index j) {
      return sums[level * num_packets + j / kLanes].rounded()[j % kLanes];
    };
    const double weight = level_weights[level] = sum(0);
    for (Index j = 0; j < rows.width && weight != 0; ++j) {
      level_offsets(level, j) = sum(1 + j) / weight;
    }
  }
}

Tile& Centre::load(const Rows& rows, Loader& loader) const {
  Tile& tile = loader.design(shift.data());
  if (!rows.levels) return tile;
  const Span piece = loader.piece();
  for (Index i = 0; i < piece.count; i += kLanes) {
    const int count = int(std::min<Index>(kLanes, piece.count - i));
    for (Index j = 0; j < rows.width; j += kLanes) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        block[k] =
            k < count ? lineal::load(&level_offsets(rows.levels[piece[i + k]], j)) : Packet{};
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
