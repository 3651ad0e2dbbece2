#include "factor/sparse_gram.h"

#include "rows/level_table.h"

namespace lineal {
namespace {

// A pivot under this share of its column's squares is the sums' own rounding.
constexpr double kLeastPivot = 1e-28;
constexpr Index kBlockRows = 32;

// Tile column 0 is the constant, and column 1 + t is term t.
struct Layout {
  explicit Layout(const Rows& rows) {
    for (Index term = 0; term < rows.num_terms(); ++term) {
      (rows.is_coded(term) ? coded : dense).push_back(1 + term);
    }
  }
  Indices dense{0};  // the tile columns that every row has
  Indices coded;
};

// Products with the dense columns are kept apart, so that they are adjacent.
struct Sums {
  Sums(const Rows& rows, Index num_dense)
      : gram(rows.width, rows.width),
        levels(rows.num_levels, rows.width),
        dense_by_dense(num_dense, num_dense),
        dense_by_column(rows.width, num_dense),
        dense_by_level(rows.num_levels, num_dense),
        largest(Array::Zero(1 + rows.num_terms())) {}

  void merge(const Sums& other) {
    gram.merge(other.gram);
    levels.merge(other.levels);
    dense_by_dense.merge(other.dense_by_dense);
    dense_by_column.merge(other.dense_by_column);
    dense_by_level.merge(other.dense_by_level);
    largest = largest.max(other.largest);
  }

  LevelTable gram;  // its upper triangle
  LevelTable levels, dense_by_dense, dense_by_column, dense_by_level;
  Array largest;  // in size, of the weights and of each term
};

// Each value times its row's weight, with no rounding: that of a large value would be an error.
struct Weighted {
  Weighted(const double* values, const double* weights, const Tile& tile, Tile& scratch)
      : high(weights ? scratch.column(0) : values), low(weights ? scratch.column(1) : nullptr) {
    for (Index i = 0; weights && i < tile.padded_rows(); i += kLanes) {
      const PrecisePacket product = exact_product(load(weights + i), load(values + i));
      store(scratch.column(0) + i, product.high);
      store(scratch.column(1) + i, product.low);
    }
  }
  DoubleDouble at(Index i) const { return {high[i], low ? low[i] : 0}; }

  const double *high, *low;
};

DoubleDouble precise_dot(const Weighted& a, const double* b, Index padded_rows) {
  PrecisePacket sums[4];
  Packet lows = {};
  for (Index i = 0; i < padded_rows; i += kRowStep) {
    LINEAL_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Index row = i + k * kLanes;
      sums[k] = sums[k] + exact_product(load(a.high + row), load(b + row));
      if (a.low) lows = madd(load(a.low + row), load(b + row), lows);
    }
  }
  const PrecisePacket lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  DoubleDouble sum{0, lane_sum(lows + lanes.low)};
  for (int lane = 0; lane < kLanes; ++lane) sum = sum + lanes.high[lane];
  return sum;
}

void add_tile(const Rows& rows, const Layout& layout, Loader& loader, Tile& tile, Sums& sums) {
  const Span piece = loader.piece();
  const Index count = piece.count, num_dense = Index(layout.dense.size());
  const double* weights = rows.is_weighted() ? loader.total_weights().data() : nullptr;
  for (Index j = 0; j < tile.num_columns(); ++j) {
    const double largest =
        j == 0 && weights ? Array::Map(weights, count).maxCoeff() : tile.values(j).abs().maxCoeff();
    sums.largest[j] = std::max(sums.largest[j], largest);
  }
  Tile scratch(count, 2);
  std::vector<const double*> dense;
  for (Index a = 0; a < num_dense; ++a) {
    dense.push_back(tile.column(layout.dense[a]));
    const Weighted weighted(dense[a], weights, tile, scratch);
    for (Index b = 0; b <= a; ++b) {
      sums.dense_by_dense.add(b, a, precise_dot(weighted, dense[b], tile.padded_rows()));
    }
  }
  std::vector<int32_t> levels(count), positions(count * layout.coded.size());
  for (Index i = 0; rows.levels && i < count; ++i) levels[i] = rows.levels[piece[i]];
  sums.dense_by_level.add_rows(dense, levels.data(), weights, count);
  for (size_t t = 0; t < layout.coded.size(); ++t) {
    const Term& term = rows.terms[layout.coded[t] - 1];
    int32_t* own = &positions[t * count];
    double* values = tile.column(layout.coded[t]);
    for (Index i = 0; i < count; ++i) {
      own[i] = term.positions[term.codes[piece[i]]];
      if (own[i] < 0) own[i] = 0, values[i] = 0;
      __builtin_prefetch(sums.levels.row(levels[i]) + own[i] / kLanes);
    }
    const Weighted weighted(values, weights, tile, scratch);
    sums.dense_by_column.add_rows(dense, own, weighted.high, count);
    if (weights && !term.factors.empty())
      sums.dense_by_column.add_rows(dense, own, weighted.low, count);
    for (Index i = 0; i < count; ++i) sums.levels.add(levels[i], own[i], weighted.at(i));
    for (size_t u = 0; u <= t; ++u) {
      const int32_t* other = &positions[u * count];
      const double* other_values = tile.column(layout.coded[u]);
      for (Index i = 0; i < count; ++i) {
        const auto [first, last] = std::minmax(own[i], other[i]);
        sums.gram.add(first, last, weighted.at(i) * other_values[i]);
      }
    }
  }
}

// Moves the products with dense columns to their places.
void gather(const Rows& rows, const Layout& layout, Sums& sums) {
  const auto position = [&](size_t a) { return rows.position(layout.dense[a] - 1, 0); };
  const auto add = [&](Index j, Index k, DoubleDouble value) {
    sums.gram.add(std::min(j, k), std::max(j, k), value);
  };
  for (size_t a = 1; a < layout.dense.size(); ++a) {
    for (size_t b = 1; b <= a; ++b) add(position(b), position(a), sums.dense_by_dense.at(b, a));
    for (Index j = 0; j < rows.width; ++j) add(j, position(a), sums.dense_by_column.at(j, a));
    for (Index level = 0; level < rows.num_levels; ++level) {
      sums.levels.set(level, position(a), sums.dense_by_level.at(level, a));
    }
  }
}

// From rows first ... end - 1 of the upper triangle, subtracts s s' / divisor, for a row s.
void subtract_square(const LevelTable& table, Index row, DoubleDouble divisor, LevelTable& gram,
                     Index first, Index end) {
  if (!(divisor.high > 0)) return;
  const PrecisePacket* source = table.row(row);
  const Index num_packets = gram.num_packets();
  for (Index i = first; i < end; ++i) {
    if (source[i / kLanes].high[i % kLanes] == 0) continue;
    const DoubleDouble share = table.at(row, i) / divisor;
    const PrecisePacket factor{broadcast(-share.high), broadcast(-share.low)};
    PrecisePacket* target = gram.row(i);
    for (Index j = i / kLanes; j < num_packets; ++j)
      target[j] = tidied(target[j] + factor * source[j]);
  }
}

// The same from all rows after `first`, for the rows from ... to - 1 of the table.
void subtract_squares(const LevelTable& table, Index from, Index to,
                      const std::vector<DoubleDouble>& divisors, LevelTable& gram, Index first) {
  const Index count = gram.width() - first;
  const double cycles = double(to - from) * square(double(count));
  parallel_ranges(count, kBlockRows, cycles, [&](Index start, Index end) {
    for (Index row = from; row < to; ++row) {
      if (row % 1024 == 1023) check_interrupt();
      subtract_square(table, row, divisors[row], gram, first + start, first + end);
    }
  });
}

// Cholesky's method, in which a column that depends on earlier ones has a row of zeros.
void factor_gram(LevelTable& gram, const Vector& squares, RowMatrix& triangle) {
  const Index width = gram.width();
  std::vector<DoubleDouble> pivots(width);
  for (Index first = 0; first < width; first += kBlockRows) {
    check_interrupt();
    const Index end = std::min(width, first + kBlockRows);
    for (Index k = first; k < end; ++k) {
      if (!(gram.at(k, k).high > kLeastPivot * squares[k])) continue;
      pivots[k] = gram.at(k, k);
      const double root = std::sqrt(pivots[k].high);
      for (Index j = k; j < width; ++j) triangle(k, j) = gram.at(k, j).high / root;
      subtract_square(gram, k, pivots[k], gram, k + 1, end);
    }
    subtract_squares(gram, first, end, pivots, gram, end);
  }
}

}  // namespace

bool suits_sparse_gram(const Rows& rows, Span span) {
  return rows.width > std::max<Index>(24, 3 * rows.num_terms()) && span.count > 4 * rows.width;
}

std::optional<Factor> factor_by_sparse_gram(const Rows& rows, Span span, const Centre& centre) {
  const Layout layout(rows);
  // Only a column that lies far from zero is shifted, since there the subtraction is exact.
  Vector shift = Vector::Zero(rows.width);
  for (const Term& term : rows.terms) {
    const Index j = term.position;
    if (!term.codes && std::abs(centre.shift[j]) > 100 * centre.spread[j])
      shift[j] = centre.shift[j];
  }
  const Index size = 1 + rows.num_terms(), state_size = (rows.width + rows.num_levels) * rows.width;
  Sums sums = reduce_tiles(
      rows, PassPlan(span, size, 2 * square(double(size))).at_least(state_size / 2),
      [&](Loader&) { return Sums(rows, Index(layout.dense.size())); },
      [&](Sums& sums, Loader& loader, Index) {
        check_interrupt();
        add_tile(rows, layout, loader, loader.terms(shift.data()), sums);
      },
      [](Sums& left, const Sums& right) { left.merge(right); });
  if (!(sums.largest == 0 || (sums.largest > 1e-60 && sums.largest < 1e60)).all()) return {};
  gather(rows, layout, sums);

  Factor factor(rows.width, rows.num_levels);
  std::vector<DoubleDouble> weights(rows.num_levels);
  for (Index level = 0; level < rows.num_levels; ++level) {
    weights[level] = sums.dense_by_level.at(level, 0);
    factor.weights[level] = weights[level].high;
    for (Index j = 0; j < rows.width && weights[level].high > 0; ++j) {
      const DoubleDouble sum = sums.levels.at(level, j);
      if (sum.high != 0 || shift[j] != 0)
        factor.set_mean(level, j, sum / weights[level] + shift[j]);
    }
  }
  const Vector squares =
      Vector::NullaryExpr(rows.width, [&](Index j) { return sums.gram.at(j, j).high; });
  if (!squares.allFinite()) return {};
  subtract_squares(sums.levels, 0, rows.num_levels, weights, sums.gram, 0);
  factor_gram(sums.gram, squares, factor.triangle);
  return factor;
}

}  // namespace lineal
