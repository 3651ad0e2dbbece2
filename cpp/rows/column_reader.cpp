#include "rows/column_reader.h"

#include <type_traits>

namespace lineal {
namespace {

constexpr Index kCacheLine = 64;

struct Half {
  uint16_t bits;

  explicit operator double() const {
    return float(Eigen::half(Eigen::half_impl::raw_uint16_to_half(bits)));
  }
};

template <class Visitor>
void visit_dtype(Dtype dtype, Visitor visit) {
  switch (dtype) {
    case Dtype::f64:
      return visit(double{});
    case Dtype::f32:
      return visit(float{});
    case Dtype::f16:
      return visit(Half{});
    case Dtype::extended:
      return visit(0.0L);
    case Dtype::i64:
      return visit(int64_t{});
    case Dtype::i32:
      return visit(int32_t{});
    case Dtype::i16:
      return visit(int16_t{});
    case Dtype::i8:
      return visit(int8_t{});
    case Dtype::u64:
      return visit(uint64_t{});
    case Dtype::u32:
      return visit(uint32_t{});
    case Dtype::u16:
      return visit(uint16_t{});
    case Dtype::u8:
      return visit(uint8_t{});
  }
}

template <class T>
constexpr bool kHasPackets = std::is_arithmetic_v<T> && !std::is_same_v<T, long double>;

template <class T>
LINEAL_INLINE double read_value(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return double(value);
}

// What is read goes to a sink: `put` takes one column's values for a packet of rows or for one
// row, and `finish` follows the last column of a packet.
struct TileSink {
  double* out;
  Index stride;

  LINEAL_INLINE void put(Index j, Index row, Packet values) {
    store(out + j * stride + row, values);
  }
  LINEAL_INLINE void put(Index j, Index row, double value) { out[j * stride + row] = value; }
  LINEAL_INLINE void finish(Index) {}
  LINEAL_INLINE void look_ahead(const char*) {}  // kernels prefetch for tiles
};

struct SumSink {
  double* out;
  const double* coefficients;
  Packet sum = {};

  LINEAL_INLINE void put(Index j, Index, Packet values) {
    sum = madd(values, broadcast(coefficients[j]), sum);
  }
  LINEAL_INLINE void put(Index j, Index row, double value) {
    out[row] = madd(value, coefficients[j], out[row]);
  }
  LINEAL_INLINE void finish(Index row) {
    store(out + row, load(out + row) + sum);
    sum = Packet{};
  }
  LINEAL_INLINE void look_ahead(const char* address) { __builtin_prefetch(address); }
};

// Reads rows `row` onwards of one column, as the sink's column j.
template <class T, class Sink>
void read_values(const char* data, Index stride, Span span, Index row, double shift, Index j,
                 Sink sink) {
  if (span.index) {
    const int64_t* index = span.index + span.first;
    for (; row < span.count; ++row)
      sink.put(j, row, read_value<T>(data + index[row] * stride) - shift);
    return;
  }
  data += span.first * stride;
  if constexpr (kHasPackets<T>) {
    for (; stride == sizeof(T) && row + kLanes <= span.count; row += kLanes) {
      sink.put(j, row, load<T>(data + row * sizeof(T)) - shift);
      sink.finish(row);
    }
  }
  for (; row < span.count; ++row) sink.put(j, row, read_value<T>(data + row * stride) - shift);
}

// Reads kLanes rows at a time of adjacent columns, by transposing square blocks. A row's last
// block may reach past the run, which is safe for rows that start at or before `last_safe_row`.
// Returns the number of rows read.
template <class T, class Sink>
Index read_transposed(const Column& column, Index count, const char* last_safe_row, Span span,
                      const double* shifts, Index first, Sink sink) {
  const Index ahead = round_up(ceil_div(4096, std::abs(column.stride)), kLanes);
  Index row = 0;
  for (; row + kLanes <= span.count; row += kLanes) {
    const char *starts[kLanes], *later[kLanes];
    bool is_safe = true;
    LINEAL_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      starts[i] = column.data + span[row + i] * column.stride;
      later[i] = column.data + span[std::min(row + i + ahead, span.count - 1)] * column.stride;
      is_safe &= starts[i] <= last_safe_row;
    }
    if (!is_safe) break;
    for (Index j = 0; j < count; j += kLanes) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        block[i] = load<T>(starts[i] + j * sizeof(T));
        sink.look_ahead(later[i] + j * sizeof(T));
      }
      transpose(block);
      LINEAL_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (j + i >= count) break;
        const Index target = first + j + i;
        sink.put(target, row, block[i] - (shifts ? shifts[target] : 0.0));
      }
    }
    sink.finish(row);
  }
  return row;
}

}  // namespace

void read_column(const Column& column, Span span, double shift, double* out) {
  visit_dtype(column.dtype, [&]<class T>(T) {
    read_values<T>(column.data, column.stride, span, 0, shift, 0, TileSink{out, 0});
  });
}

Array read_or_ones(const Column& column, Span span) {
  Array values = Array::Ones(span.count);
  if (column) read_column(column, span, 0, values.data());
  return values;
}

ColumnReader::ColumnReader(std::span<const Column> columns, Index source_count)
    : source_count_(source_count) {
  runs_.reserve(2);
  for (const Column& column : columns) {
    if (!runs_.empty()) {
      Run& run = runs_.back();
      const Index distance = intptr_t(column.data) - intptr_t(run.column.data);
      const Index step = run.count == 1 ? distance : run.step;
      if (column.dtype == run.column.dtype && column.stride == run.column.stride && step > 0 &&
          distance == step * run.count && distance < std::abs(column.stride)) {
        run.step = step;
        ++run.count;
        continue;
      }
    }
    runs_.push_back({column, 1, 0});
  }
}

template <class Sink>
void ColumnReader::read_into(Span span, const double* shifts, Sink sink) const {
  if (span.count == 0) return;
  Index first = 0;
  for (const Run& run : runs_) {
    visit_dtype(run.column.dtype, [&]<class T>(T) {
      const Column& column = run.column;
      Index done = 0;
      if constexpr (kHasPackets<T>) {
        const Index top_row = std::max<Index>(0, (source_count_ - 1) * column.stride);
        const char* last_safe_row = column.data + top_row - kLanes * sizeof(T);
        if (run.count > 2 && run.step == sizeof(T)) {
          done = read_transposed<T>(column, run.count, last_safe_row, span, shifts, first, sink);
        }
      }
      for (Index j = 0; j < run.count && done < span.count; ++j) {
        read_values<T>(column.data + j * run.step, column.stride, span, done,
                       shifts ? shifts[first + j] : 0.0, first + j, sink);
      }
    });
    first += run.count;
  }
}

void ColumnReader::read(Span span, const double* shifts, Tile& tile, Index first) const {
  read_into(span, shifts, TileSink{tile.column(first), tile.stride()});
}

void ColumnReader::add_combination(Span span, const double* shifts, const double* coefficients,
                                   double* out) const {
  read_into(span, shifts, SumSink{out, coefficients});
}

void ColumnReader::announce(Span span, Prefetcher& prefetcher) const {
  if (span.count == 0) return;
  for (const Run& run : runs_) {
    const Index stride = run.column.stride, row_bytes = run.step * (run.count - 1) + 1;
    if (!span.index && std::abs(stride) <= row_bytes + kCacheLine) {
      const Index lowest_row = stride < 0 ? span[span.count - 1] : span[0];
      prefetcher.add(run.column.data + lowest_row * stride,
                     ceil_div(span.count * std::abs(stride), kCacheLine), kCacheLine);
    } else if (run.count > 1) {
      const Index step = std::max(kCacheLine, run.step);
      for (Index i = 0; i < span.count; ++i) {
        prefetcher.add(run.column.data + span[i] * stride, ceil_div(row_bytes + step / 2, step),
                       step);
      }
    }
  }
}

}  // namespace lineal
