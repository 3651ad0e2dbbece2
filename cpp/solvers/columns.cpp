#include "solvers/columns.h"

#include "rows/loader.h"

namespace lineal {
namespace {

constexpr Index kColumnsPerTask = 256;

template <class Work>
void for_each_column(Index count, double cycles_each, Work work) {
  parallel_ranges(count, kColumnsPerTask, double(count) * cycles_each, [&](Index first, Index end) {
    for (Index j = first; j < end; ++j) work(j);
  });
}

class DenseColumns final : public Columns {
 public:
  explicit DenseColumns(Matrix matrix) : matrix_(std::move(matrix)) {
    squared_norms = matrix_.leftCols(matrix_.cols() - 1).colwise().squaredNorm();
    response = matrix_.rightCols<1>();
    for (const auto column : matrix_.colwise()) {
      Index length = column.size();
      while (length > 0 && column[length - 1] == 0) --length;
      lengths_.push_back(std::min(column.size(), round_up(length, kLanes)));
    }
  }

  double dot(Index j, const Vector& residual) override {
    return matrix_.col(j).head(lengths_[j]).dot(residual.head(lengths_[j]));
  }
  void add(Index j, double scale, Vector& residual) override {
    residual.head(lengths_[j]) += scale * matrix_.col(j).head(lengths_[j]);
  }

 private:
  Matrix matrix_;
  Indices lengths_;  // past which a column is zero, as half of a triangle is
};

// A residual is stored uncentred, followed by its component along the unit vector.
class SparseColumns final : public Columns {
 public:
  SparseColumns(SparseMatrix matrix, Vector means, const Vector& y, const Vector& unit)
      : matrix_(matrix), means_(std::move(means)), num_rows_(y.size()) {
    response.resize(num_rows_ + 1);
    response << y, y.dot(unit);
    squared_norms.resize(matrix.count);
    for (Index j = 0; j < matrix.count; ++j) {
      const Index start = matrix.starts[j], length = matrix.starts[j + 1] - start;
      const double squares = Vector::Map(matrix.values + start, length).squaredNorm();
      squared_norms[j] = std::max(0.0, squares - square(means_[j]));
    }
  }
  double dot(Index j, const Vector& residual) override {
    double even = -means_[j] * residual[num_rows_], odd = 0;
    int64_t k = matrix_.starts[j];
    for (; k + 1 < matrix_.starts[j + 1]; k += 2) {
      even += matrix_.values[k] * residual[matrix_.indices[k]];
      odd += matrix_.values[k + 1] * residual[matrix_.indices[k + 1]];
    }
    if (k < matrix_.starts[j + 1]) even += matrix_.values[k] * residual[matrix_.indices[k]];
    return even + odd;
  }
  void add(Index j, double scale, Vector& residual) override {
    for (int64_t k = matrix_.starts[j]; k < matrix_.starts[j + 1]; ++k) {
      residual[matrix_.indices[k]] += scale * matrix_.values[k];
    }
    residual[num_rows_] += scale * means_[j];
  }
  double inner(const Vector& a, const Vector& b) const override {
    return a.head(num_rows_).dot(b.head(num_rows_)) - a[num_rows_] * b[num_rows_];
  }
  double cost() const override {
    return 60 + 6 * double(matrix_.starts[matrix_.count]) / double(matrix_.count);
  }

 private:
  SparseMatrix matrix_;
  Vector means_;
  Index num_rows_;
};

// Checking every column against the residual is bound by memory. A 16-bit sketch of X is a quarter
// of the size, and its error has a known bound, so only columns near their threshold are read.
class ScreenedColumns final : public ScalableColumns {
 public:
  ScreenedColumns(const Rows& rows, bool intercept, Moments& moments)
      : rows_(rows),
        num_rows_(rows.span.count),
        padded_rows_(round_up(num_rows_, 8 * kLanes)),
        roots_(read_or_ones(rows.weights, rows.span) * read_or_ones(rows.counts, rows.span)),
        centres_(rows.width),
        steps_(rows.width),
        sketch_(new int16_t[padded_rows_ * rows.width]),
        exact_(rows.width) {
    moments = Moments(rows.width);
    moments.weight = roots_.sum();
    const Array weights = roots_ / moments.weight;
    roots_ = weights.sqrt();
    squared_norms.resize(rows.width);
    read_slabs([&](Index j, Eigen::Map<Array> values) {
      const double first = values[0], mean = first + (weights * (values - first)).sum();
      const double variance = (weights * (values - mean).square()).sum();
      moments.means[j] = mean;
      moments.squares[j] = variance * moments.weight;
      centres_[j] = intercept ? mean : 0;
      squared_norms[j] = variance + square(mean - centres_[j]);
      values = (values - centres_[j]) * roots_;
      const double largest = values.abs().maxCoeff();
      steps_[j] = largest / 32000;
      const bool has_range = largest > 1e-300 && std::isfinite(variance);
      write_sketch(j, values.data(), has_range ? 32000 / largest : 0);
    });
  }

  void set_scales(const Vector& scales) override {
    scales_ = scales;
    steps_.array() *= scales.array();
    squared_norms.array() *= scales.array().square();
    squared_norms.conservativeResize(rows_.width - 1);
    response = column(rows_.width - 1);
  }

  double dot(Index j, const Vector& residual) override { return column(j).dot(residual); }
  void add(Index j, double scale, Vector& residual) override { residual += scale * column(j); }

  void correlate(const Vector& residual, const Vector& thresholds, Vector& out) override {
    const double norm = std::max(residual.norm(), 1e-300);
    Eigen::VectorXf unit = Eigen::VectorXf::Zero(padded_rows_);
    unit.head(num_rows_) = (residual / norm).cast<float>();
    const double float_error = 0x1p-23 * double(padded_rows_ / (8 * kLanes) + 2 * kLanes + 4);
    for_each_column(size(), double(num_rows_) / 8, [&](Index j) {
      out[j] = sketch_dot(j, unit.data()) * steps_[j] * norm;
      const double error =
          steps_[j] * std::sqrt(double(num_rows_)) + float_error * std::sqrt(squared_norms[j]);
      if (std::abs(out[j]) + error * norm >= thresholds[j]) out[j] = dot(j, residual);
    });
  }

 private:
  // A slab of adjacent columns at a time, so that a row-major X is read in whole cache lines.
  template <class Visit>
  void read_slabs(Visit visit) {
    const Index slab = std::clamp<Index>((1 << 16) / num_rows_ / 8 * 8, 8, 64);
    const Index width = rows_.width;
    parallel_ranges(width, 8 * slab, 2.0 * double(width * num_rows_), [&](Index begin, Index end) {
      Tile tile(num_rows_, slab);
      tile.resize(num_rows_);
      Prefetcher prefetcher;
      const auto reader_at = [&](Index first) {
        first = std::min(first, width);
        return ColumnReader(std::span(rows_.columns).subspan(first, std::min(slab, width - first)),
                            rows_.source_count);
      };
      for (Index first = begin; first < end; first += slab) {
        reader_at(first).read(rows_.span, nullptr, tile, 0);
        prefetcher.clear();
        reader_at(first + slab).announce(rows_.span, prefetcher);
        prefetcher.pace(slab);
        for (Index j = first; j < std::min(width, first + slab); ++j) {
          prefetcher.step();
          visit(j, tile.values(j - first));
        }
      }
    });
  }

  void write_sketch(Index j, const double* values, double scale) {
    int16_t* out = sketch_.get() + j * padded_rows_;
    const Index count = scale > 0 ? num_rows_ : 0;
    for (Index i = 0; i < count; ++i) out[i] = int16_t(int32_t(values[i] * scale));
    std::fill(out + count, out + padded_rows_, 0);
  }

  double sketch_dot(Index j, const float* unit) const {
    constexpr int kFloats = 2 * kLanes;
    typedef float Floats __attribute__((vector_size(4 * kFloats)));
    typedef int32_t Ints __attribute__((vector_size(4 * kFloats)));
    typedef int16_t Shorts __attribute__((vector_size(2 * kFloats)));
    const int16_t* sketch = sketch_.get() + j * padded_rows_;
    Floats sums[4] = {};
    for (Index row = 0; row < padded_rows_; row += 4 * kFloats) {
      LINEAL_UNROLL
      for (int i = 0; i < 4; ++i) {
        Shorts shorts;
        Floats floats;
        std::memcpy(&shorts, sketch + row + i * kFloats, sizeof shorts);
        std::memcpy(&floats, unit + row + i * kFloats, sizeof floats);
        sums[i] += __builtin_convertvector(__builtin_convertvector(shorts, Ints), Floats) * floats;
      }
    }
    using Native = Eigen::internal::packet_traits<float>::type;
    return Eigen::internal::predux(Native((sums[0] + sums[1]) + (sums[2] + sums[3])));
  }

  const Vector& column(Index j) {
    Vector& values = exact_[j];
    if (values.size() == 0) {
      values.resize(num_rows_);
      read_column(rows_.columns[j], rows_.span, centres_[j], values.data());
      values.array() *= roots_ * scales_[j];
    }
    return values;
  }

  const Rows& rows_;
  Index num_rows_, padded_rows_;
  Array roots_;
  Vector centres_, scales_, steps_;
  std::unique_ptr<int16_t[]> sketch_;
  std::vector<Vector> exact_;
};

}  // namespace

void Columns::correlate(const Vector& residual, const Vector&, Vector& out) {
  for_each_column(size(), cost() / 4, [&](Index j) { out[j] = dot(j, residual); });
}

std::unique_ptr<Columns> dense_columns(Matrix matrix) {
  return std::make_unique<DenseColumns>(std::move(matrix));
}

std::unique_ptr<Columns> sparse_columns(SparseMatrix matrix, Vector means, const Vector& response,
                                        const Vector& unit) {
  return std::make_unique<SparseColumns>(matrix, std::move(means), response, unit);
}

std::unique_ptr<ScalableColumns> screened_columns(const Rows& rows, bool intercept,
                                                  Moments& moments) {
  return std::make_unique<ScreenedColumns>(rows, intercept, moments);
}

}  // namespace lineal
