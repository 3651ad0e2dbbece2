// Turns rows into tiles of design columns, and drives the one pass that all work on rows shares.
#pragma once

#include "base/parallel.h"
#include "rows/column_reader.h"

namespace lineal {

// Holds one tile of rows at a time. Tile column 0 is the constant; the others follow it.
// It refers to `rows`, which must outlive it, and serves one thread. It owns the tiles and arrays
// that it returns, and the next call of the same method overwrites them.
class Loader {
 public:
  Loader(const Rows& rows, Index max_rows);

  // Makes `piece` the rows to read, and lists the memory of `next` for prefetching.
  void move_to(Span piece, Span next = {});
  Span piece() const { return piece_; }
  Index max_rows() const { return max_rows_; }
  const ColumnReader& reader() const { return reader_; }
  Prefetcher& prefetcher() { return prefetcher_; }

  // The design columns less `shift`, which may be null.
  Tile& design(const double* shift);

  // One column per term: compact however many levels a category has. Only terms without codes
  // are shifted.
  Tile& terms(const double* shift);

  // What rounding took from the products in `terms(nullptr)`. The rows must not be dense.
  const Tile& term_errors();

  // Per row: the weight, the count, and their product. Each is 1 where the rows have none.
  Eigen::Map<const Array> weights() { return read_or_ones(rows_.weights, 0); }
  Eigen::Map<const Array> counts() { return read_or_ones(rows_.counts, 1); }
  Eigen::Map<const Array> total_weights();

  // Multiplies each row of `tile` by the square root of its total weight.
  void weigh(Tile& tile);

 private:
  Eigen::Map<const Array> read_or_ones(const Column& column, Index slot);
  void read_raw();
  Tile& encode(const double* shift);
  void subtract_effects(Tile& tile, const double* shift) const;
  void multiply_factors(const Term& term, double shift, double* out);
  Tile& prepare(Tile& tile, Index width);

  const Rows& rows_;
  Index max_rows_;
  ColumnReader reader_;
  Prefetcher prefetcher_;
  Span piece_;
  Tile design_, terms_, errors_, raw_, scratch_;
};

// How a span is cut: into chunks, which threads take, and those into tiles.
struct PassPlan {
  // `width` is that of the tiles in use, and `cycles_per_row` a rough cost.
  PassPlan(Span span, Index width, double cycles_per_row);

  // For kernels that sweep a tile many times: keeps it within `num_values`.
  PassPlan& limit_tile(Index num_values);
  // For passes with a large state to set up and merge.
  PassPlan& at_least(Index rows_per_chunk);

  Index num_chunks() const;

  Span span;
  Index width;
  double cycles;
  Index tile_rows;
  Index chunk_rows;
  // Worth it only where there is arithmetic to overlap with, and the rows are not yet in cache.
  bool prefetches;
};

// Calls visit(state, loader, offset) on each tile, where `offset` is its place in the span. Each
// chunk has a state from make_state(loader), and merge(left, right) combines them in order.
template <class MakeState, class Visit, class Merge>
auto reduce_tiles(const Rows& rows, const PassPlan& plan, MakeState make_state, Visit visit,
                  Merge merge) {
  const Index num_chunks = plan.num_chunks();
  const Index chunk_rows = round_up(ceil_div(plan.span.count, num_chunks), 32);
  const auto reduce_chunk = [&](Index chunk_number) {
    const Index start = chunk_number * chunk_rows;
    const Span chunk = plan.span.slice(start, chunk_rows);
    Loader loader(rows, std::min(plan.tile_rows, chunk.count));
    auto state = make_state(loader);
    for (Index offset = 0; offset < chunk.count; offset += plan.tile_rows) {
      if (plan.width > 256) check_interrupt();
      loader.move_to(chunk.slice(offset, plan.tile_rows),
                     chunk.slice(offset + plan.tile_rows, plan.prefetches ? plan.tile_rows : 0));
      visit(state, loader, start + offset);
    }
    return state;
  };
  return parallel_reduce(num_chunks, plan.cycles, reduce_chunk, merge);
}

// The same pass for work that writes one result per row. Each chunk has a scratch tile.
template <class Visit>
void for_each_tile(const Rows& rows, const PassPlan& plan, Index scratch_width, Visit visit) {
  reduce_tiles(
      rows, plan, [&](Loader& loader) { return Tile(loader.max_rows(), scratch_width); }, visit,
      [](Tile&, Tile&) {});
}

}  // namespace lineal
