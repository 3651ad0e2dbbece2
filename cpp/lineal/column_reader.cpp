#include "lineal/column_reader.h"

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

template <class T>
void read_values(const char* data, Index stride, Span span, double shift, double* out) {
  if (span.index) {
    const int64_t* index = span.index + span.first;
    for (Index i = 0; i < span.count; ++i) out[i] = read_value<T>(data + index[i] * stride) - shift;
    return;
  }
  data += span.first * stride;
  Index i = 0;
  if constexpr (kHasPackets<T>) {
    if (stride == sizeof(T)) {
      for (; i + kLanes <= span.count; i += kLanes) {
        store(out + i, load<T>(data + i * sizeof(T)) - shift);
      }
    }
  }
  for (; i < span.count; ++i) out[i] = read_value<T>(data + i * stride) - shift;
}

// Reads kLanes rows at a time by transposing square blocks, where the columns are `Step` values
// apart. A row's last block may reach past the run, which is safe for rows that start at or
// before `last_safe_row`. Returns the number of rows read.
template <class T, int Step>
Index read_transposed(const Column& column, Index count, const char* last_safe_row, Span span,
                      const double* shifts, double* out, Index out_stride) {
  constexpr int kPerBlock = kLanes / Step;
  Index row = 0;
  for (; row + kLanes <= span.count; row += kLanes) {
    const char* starts[kLanes];
    bool is_safe = true;
    LINEAL_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      starts[i] = column.data + span[row + i] * column.stride;
      is_safe &= starts[i] <= last_safe_row;
    }
    if (!is_safe) break;
    for (Index j = 0; j < count; j += kPerBlock) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int i = 0; i < kLanes; ++i) block[i] = load<T>(starts[i] + j * Step * sizeof(T));
      transpose(block);
      LINEAL_UNROLL
      for (int i = 0; i < kPerBlock; ++i) {
        if (j + i >= count) break;
        store(out + (j + i) * out_stride + row, block[i * Step] - (shifts ? shifts[j + i] : 0.0));
      }
    }
  }
  return row;
}

}  // namespace

void read_column(const Column& column, Span span, double shift, double* out) {
  visit_dtype(column.dtype,
              [&]<class T>(T) { read_values<T>(column.data, column.stride, span, shift, out); });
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

void ColumnReader::read(Span span, const double* shifts, Tile& tile, Index first) const {
  if (span.count == 0) return;
  for (const Run& run : runs_) {
    visit_dtype(run.column.dtype, [&]<class T>(T) {
      const Column& column = run.column;
      Index done = 0;
      if constexpr (kHasPackets<T>) {
        const Index top_row = std::max<Index>(0, (source_count_ - 1) * column.stride);
        const char* last_safe_row = column.data + top_row - kLanes * sizeof(T);
        if (run.count > 2 && run.step == sizeof(T)) {
          done = read_transposed<T, 1>(column, run.count, last_safe_row, span, shifts,
                                       tile.column(first), tile.stride());
        } else if (run.count > 2 && run.step == 2 * sizeof(T)) {
          done = read_transposed<T, 2>(column, run.count, last_safe_row, span, shifts,
                                       tile.column(first), tile.stride());
        }
      }
      if (done == span.count) return;
      for (Index j = 0; j < run.count; ++j) {
        read_values<T>(column.data + j * run.step, column.stride, span.slice(done, span.count),
                       shifts ? shifts[j] : 0.0, tile.column(first + j) + done);
      }
    });
    first += run.count;
    if (shifts) shifts += run.count;
  }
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
