#include "rows/loader.h"

#include <bit>

#include "rows/level_table.h"
#include "rows/spline.h"

namespace lineal {

Loader::Loader(const Rows& rows, Index max_rows)
    : rows_(rows), max_rows_(max_rows), reader_(rows.columns, rows.source_count) {}

void Loader::move_to(Span piece, Span next) {
  piece_ = piece;
  prefetcher_.clear();
  reader_.announce(next, prefetcher_);
  if (rows_.weights && !next.index && rows_.weights.stride == sizeof(double)) {
    prefetcher_.add(rows_.weights.data + next.first * sizeof(double), next.count / 8, 64);
  }
}

// Allocates on first use, since a pass needs only some of the tiles.
Tile& Loader::prepare(Tile& tile, Index width) {
  if (tile.stride() == 0) tile = Tile(max_rows_, width);
  tile.resize(piece_.count);
  return tile;
}

void Loader::read_raw() {
  Index first = Index(rows_.columns.size()), width = first;
  for (const Spline& spline : rows_.splines) width += spline.basis->width();
  reader_.read(piece_, nullptr, prepare(raw_, width), 0);
  for (const auto& [column, basis] : rows_.splines) {
    basis->evaluate(raw_, column, first);
    first += basis->width();
  }
}

void Loader::multiply_factors(const Term& term, double shift, double* out) {
  Eigen::Map<Array> product(out, piece_.count);
  const std::vector<int>& factors = term.factors;
  if (factors.empty()) {
    product = 1 - shift;
  } else if (factors.size() == 1) {
    product = raw_.values(factors[0]) - shift;
  } else if (factors.size() == 2) {
    product = raw_.values(factors[0]) * raw_.values(factors[1]) - shift;
  } else {
    product = raw_.values(factors[0]);
    for (size_t k = 1; k < factors.size(); ++k) product *= raw_.values(factors[k]);
    product -= shift;
  }
}

// The effects are summed in double-double, since they may be far larger than what they leave.
void Loader::subtract_effects(Tile& tile, const double* shift) const {
  constexpr Index kAhead = 16;
  for (Index i = 0; i < piece_.count; i += kLanes) {
    const int count = int(std::min<Index>(kLanes, piece_.count - i));
    for (Index first = 0; first < rows_.width; first += kLanes) {
      PrecisePacket sums[kLanes];
      for (const auto& [levels, table] : rows_.effects) {
        LINEAL_UNROLL
        for (int k = 0; k < kLanes; ++k) {
          if (k == count) break;
          const Index later = piece_[std::min(i + k + kAhead, piece_.count - 1)];
          __builtin_prefetch(table->row(levels[later]) + first / kLanes);
          sums[k] = sums[k] + table->row(levels[piece_[i + k]])[first / kLanes];
        }
      }
      Packet high[kLanes], low[kLanes];
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) high[k] = sums[k].high, low[k] = sums[k].low;
      transpose(high);
      transpose(low);
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        if (first + k == rows_.width) break;
        double* values = tile.column(1 + first + k) + i;
        store(values, load(values) - high[k] - low[k]);
      }
    }
  }
  for (Index j = 0; shift && j < rows_.width; ++j) tile.values(1 + j) -= shift[j];
}

Tile& Loader::design(const double* shift) {
  if (rows_.effects.empty()) return encode(shift);
  Tile& tile = encode(nullptr);
  subtract_effects(tile, shift);
  return tile;
}

Tile& Loader::encode(const double* shift) {
  Tile& tile = prepare(design_, 1 + rows_.width);
  tile.values(0) = 1;
  if (rows_.terms.empty()) {
    reader_.read(piece_, shift, tile, 1);
    return tile;
  }
  read_raw();
  for (const Term& term : rows_.terms) {
    if (!term.codes) {
      multiply_factors(term, shift ? shift[term.position] : 0, tile.column(1 + term.position));
      continue;
    }
    for (const int32_t position : term.positions) {
      if (position >= 0) tile.values(1 + position) = shift ? -shift[position] : 0;
    }
    double* product = prepare(scratch_, 4).column(3);
    multiply_factors(term, 0, product);
    for (Index i = 0; i < piece_.count; ++i) {
      const Index position = term.positions[term.codes[piece_[i]]];
      if (position >= 0) tile.column(1 + position)[i] += product[i];
    }
  }
  return tile;
}

Tile& Loader::terms(const double* shift) {
  if (rows_.is_dense()) return design(shift);
  Tile& tile = prepare(terms_, 1 + rows_.num_terms());
  tile.values(0) = 1;
  read_raw();
  Index j = 1;
  for (const Term& term : rows_.terms) {
    multiply_factors(term, shift && !term.codes ? shift[term.position] : 0, tile.column(j++));
  }
  return tile;
}

const Tile& Loader::term_errors() {
  Tile& errors = prepare(errors_, 1 + rows_.num_terms());
  Index j = 1;
  for (const Term& term : rows_.terms) {
    for (Index row = 0; row < errors.padded_rows(); row += kLanes) {
      Twofold<Packet> product{broadcast(1), Packet{}};
      for (const int factor : term.factors) product = product * load(raw_.column(factor) + row);
      store(errors.column(j) + row, product.low);
    }
    ++j;
  }
  return errors;
}

Eigen::Map<const Array> Loader::read_or_ones(const Column& column, Index slot) {
  if (scratch_.stride() == 0) scratch_ = Tile(max_rows_, 4);
  Eigen::Map<Array> values(scratch_.column(slot), round_up(piece_.count, kRowStep));
  if (column) {
    read_column(column, piece_, 0, values.data());
  } else {
    values.head(piece_.count) = 1;
  }
  values.tail(values.size() - piece_.count) = 0;
  return {values.data(), piece_.count};
}

Eigen::Map<const Array> Loader::total_weights() {
  const auto product = read_or_ones(rows_.weights ? rows_.weights : rows_.counts, 2);
  if (rows_.weights && rows_.counts) {
    Eigen::Map<Array>(scratch_.column(2), piece_.count) *= counts();
  }
  return product;
}

void Loader::weigh(Tile& tile) {
  if (!rows_.is_weighted()) return;
  const double* weights = total_weights().data();
  const Index num_columns = tile.num_columns(), stride = tile.stride();
  for (Index row = 0; row < tile.padded_rows(); row += kRowStep) {
    using Step = Eigen::Array<double, kRowStep, 1>;
    const Step roots = Eigen::Map<const Step>(weights + row).sqrt();
    double* values = tile.column(0) + row;
    for (Index j = 0; j < num_columns; ++j) Eigen::Map<Step>(values + j * stride) *= roots;
  }
}

PassPlan::PassPlan(Span span, Index width, double cycles_per_row)
    : span(span),
      width(width + 1),
      cycles(double(span.count) * cycles_per_row),
      tile_rows(256),
      chunk_rows(std::max<Index>(4096, (1 << 18) / (width + 2))),
      prefetches(span.index || span.count * width >= (1 << 16)) {
  limit_tile(1 << 19);
}

PassPlan& PassPlan::limit_tile(Index num_values) {
  tile_rows = std::clamp<Index>(num_values / width / 32 * 32, 32, tile_rows);
  return *this;
}

PassPlan& PassPlan::at_least(Index rows_per_chunk) {
  chunk_rows = std::max(chunk_rows, rows_per_chunk);
  return *this;
}

Index PassPlan::num_chunks() const {
  // A few chunks share out evenly only if their number is a power of two.
  Index count = ceil_div(span.count, chunk_rows);
  if (count <= 1) return cycles > 6e5 && span.count >= 8 * width ? 2 : 1;
  return count > 32 ? count : Index(std::bit_ceil(uint64_t(count)));
}

}  // namespace lineal
