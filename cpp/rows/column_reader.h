// Copies columns of any dtype and stride into tiles. This is the only code that reads user memory.
#pragma once

#include "rows/rows.h"
#include "simd/tile.h"

namespace lineal {

// out[i] = column[span[i]] - shift. The caller provides room for span.count values.
void read_column(const Column& column, Span span, double shift, double* out);

// The values of weights or counts, which are all 1 if the column is not set.
Array read_or_ones(const Column& column, Span span);

// Copies the columns' descriptions. The memory that they describe must outlive the reader.
class ColumnReader {
 public:
  ColumnReader(std::span<const Column> columns, Index source_count);

  // Column j, less shifts[j] if there are shifts, goes to tile column first + j.
  void read(Span span, const double* shifts, Tile& tile, Index first) const;

  // out += (the columns less their shifts) * coefficients, with no tile in between.
  void add_combination(Span span, const double* shifts, const double* coefficients,
                       double* out) const;

  // Lists the cache lines that `read` will need.
  void announce(Span span, Prefetcher& prefetcher) const;

 private:
  // Columns that lie `step` bytes apart in each row, as those of a row-major matrix do.
  struct Run {
    Column column;
    Index count;
    Index step;
  };

  template <class Sink>
  void read_into(Span span, const double* shifts, Sink sink) const;

  std::vector<Run> runs_;
  Index source_count_;
};

}  // namespace lineal
