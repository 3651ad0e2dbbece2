#include "factor/groups.h"

#include <numeric>

#include "base/parallel.h"
#include "base/random.h"

namespace lineal {
namespace {

constexpr Index kGroupsPerTask = 64;

// Sorts the span's rows by group, then factors each group through that index.
Factors factorize_piece(const Rows& rows, Span span, const int32_t* groups, Index num_groups,
                        Method method, double cycles) {
  Indices starts(num_groups + 1);
  for (Index i = 0; i < span.count; ++i) ++starts[groups[i] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Indices next = starts;
  std::vector<int64_t> index(span.count);
  for (Index i = 0; i < span.count; ++i) index[next[groups[i]]++] = span[i];

  Factors factors(num_groups);
  const Index per_task = std::clamp<Index>(num_groups / 64, 1, kGroupsPerTask);
  parallel_ranges(num_groups, per_task, cycles, [&](Index first, Index end) {
    for (Index g = first; g < end; ++g) {
      factors[g] = factorize(rows, {starts[g], starts[g + 1] - starts[g], index.data()}, method);
    }
  });
  return factors;
}

}  // namespace

Factors factorize_groups(const Rows& rows, const int32_t* groups, Index num_groups, Method method) {
  // A piece is small enough to stay in cache while each group gathers from it, unless that would
  // leave the groups too few rows to pay for merging.
  const Index group_rows = std::max({Index(1024), 32 * rows.width, 16 * rows.num_levels});
  const Index piece_rows = std::max(group_rows * num_groups, (Index(1) << 19) / (rows.width + 1));
  const Index num_pieces = std::max<Index>(1, rows.span.count / piece_rows / 2 * 2);
  const Index size = ceil_div(rows.span.count, num_pieces);
  const double cycles_per_row = double(rows.width + 2) * (4 + 0.05 * double(rows.width));
  return parallel_reduce(
      num_pieces, double(rows.span.count) * cycles_per_row,
      [&](Index piece) {
        return factorize_piece(rows, rows.span.slice(piece * size, size), groups + piece * size,
                               num_groups, method, double(size) * cycles_per_row);
      },
      [](Factors& left, const Factors& right) {
        for (size_t g = 0; g < left.size(); ++g) left[g].merge(right[g]);
      });
}

Factor merge_all(const Factors& factors) {
  return parallel_reduce(
      Index(factors.size()), double(factors.size()) * std::pow(factors[0].width(), 3) / 8,
      [&](Index i) { return factors[i]; },
      [](Factor& left, const Factor& right) { left.merge(right); });
}

void deal_folds(int64_t first_row, Index count, int num_folds, uint64_t seed, int32_t* out) {
  std::vector<int32_t> order(num_folds);
  for (int64_t run = first_row / num_folds; run * num_folds < first_row + count; ++run) {
    std::iota(order.begin(), order.end(), 0);
    Random(seed, run).shuffle(order.data(), num_folds);
    for (int k = 0; k < num_folds; ++k) {
      const int64_t i = run * num_folds + k - first_row;
      if (i >= 0 && i < count) out[i] = order[k];
    }
  }
}

}  // namespace lineal
