#include "passes/regions.h"

#include "base/parallel.h"
#include "simd/edges.h"

namespace lineal {
namespace {

constexpr Index kChunkRows = 1 << 16;
constexpr Index kBlockRows = 1024;

// Gives each value its region, or `unused` if it is not finite, and widens the range to hold it.
void place_block(std::span<const double> values, std::span<const double> edges, int64_t unused,
                 int64_t* regions, Regions& sums) {
  const Index count = Index(values.size());
  Packet low = broadcast(sums.low), high = broadcast(sums.high);
  for (Index i = 0; i < count; i += kLanes) {
    Packet x = broadcast(kNaN);
    if (i + kLanes <= count) {
      x = load(&values[i]);
    } else {
      std::memcpy(&x, &values[i], (count - i) * sizeof(double));
    }
    const Places is_finite = x * 0 == 0;
    Places places = {};
    for (const double edge : edges) {
      places = x >= broadcast(edge) ? places + 1 : places;
      places = x > broadcast(edge) ? places + 1 : places;
    }
    places = is_finite ? places : unused;
    std::memcpy(regions + i, &places, sizeof places);
    low = (is_finite & (x < low)) ? x : low;
    high = (is_finite & (x > high)) ? x : high;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    sums.low = std::min(sums.low, low[lane]);
    sums.high = std::max(sums.high, high[lane]);
  }
}

}  // namespace

Regions count_regions(std::span<const double> values, const double* repeats,
                      std::span<const double> edges, const std::vector<bool>& is_gap_wanted) {
  const Index count = Index(values.size()), unused = 2 * Index(edges.size()) + 1;
  std::vector<uint8_t> is_wanted(unused + 1);
  for (size_t gap = 0; gap <= edges.size(); ++gap) is_wanted[2 * gap] = is_gap_wanted[gap];

  const auto count_chunk = [&](Index chunk) {
    Regions sums;
    // Neighbouring rows count apart, so that a run in one region does not wait on itself.
    Eigen::Matrix<double, 8, Eigen::Dynamic> counts = Matrix::Zero(8, unused + 1);
    const Index end = std::min(count, (chunk + 1) * kChunkRows);
    for (Index first = chunk * kChunkRows; first < end; first += kBlockRows) {
      const Index size = std::min(kBlockRows, end - first);
      int64_t regions[kBlockRows];
      place_block(values.subspan(first, size), edges, unused, regions, sums);
      for (Index i = 0; i < size; ++i) {
        counts(i & 7, regions[i]) += repeats ? repeats[first + i] : 1;
      }
      const auto keep = [&](const double* column, std::vector<double>& out) {
        double kept[kBlockRows];
        Index num_kept = 0;
        for (Index i = 0; i < size; ++i) {
          kept[num_kept] = column[first + i];
          num_kept += is_wanted[regions[i]];
        }
        out.insert(out.end(), kept, kept + num_kept);
      };
      keep(values.data(), sums.values);
      if (repeats) keep(repeats, sums.repeats);
    }
    sums.counts = counts.leftCols(unused).colwise().sum();
    return sums;
  };
  const auto merge = [](Regions& left, const Regions& right) {
    left.counts += right.counts;
    left.values.insert(left.values.end(), right.values.begin(), right.values.end());
    left.repeats.insert(left.repeats.end(), right.repeats.begin(), right.repeats.end());
    left.low = std::min(left.low, right.low);
    left.high = std::max(left.high, right.high);
  };
  const double cycles = double(count) * (3 + double(edges.size()) / 4);
  return parallel_reduce(ceil_div(count, kChunkRows), cycles, count_chunk, merge);
}

}  // namespace lineal
