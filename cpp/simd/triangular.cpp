#include "simd/triangular.h"

#include "base/parallel.h"
#include "simd/packet.h"

namespace lineal {
namespace {

// Below this size, plain loops beat the set-up of a blocked product.
constexpr Index kSmall = 32;
constexpr Index kSlab = 128;

// Cuts the columns of a block operation into slabs of a fixed width for the threads.
template <class Work>
void for_each_slab(Index num_columns, double flops, Work work) {
  parallel_ranges(num_columns, kSlab, flops / 16,
                  [&](Index first, Index end) { work(first, end - first); });
}

LINEAL_INLINE void subtract_scaled(const double* __restrict values, double scale, Index count,
                                   double* __restrict out) {
  for (Index j = 0; j < count; ++j) out[j] = madd(-scale, values[j], out[j]);
}

}  // namespace

bool cholesky_in_place(TriangleRef matrix) {
  const Index size = matrix.rows();
  if (size <= kSmall) {
    for (Index k = 0; k < size; ++k) {
      if (!(matrix(k, k) > 0)) return false;
      double* row = &matrix(k, 0);
      const double diagonal = std::sqrt(row[k]), scale = 1 / diagonal;
      std::fill_n(row, k, 0.0);
      row[k] = diagonal;
      for (Index j = k + 1; j < size; ++j) row[j] *= scale;
      for (Index i = k + 1; i < size; ++i)
        subtract_scaled(row + i, row[i], size - i, &matrix(i, i));
    }
    return true;
  }
  const Index half = size / 2, rest = size - half;
  auto top = matrix.topLeftCorner(half, half), corner = matrix.topRightCorner(half, rest);
  auto bottom = matrix.bottomRightCorner(rest, rest);
  if (!cholesky_in_place(top)) return false;
  const double flops = double(half) * double(half) * double(rest);
  for_each_slab(rest, flops, [&](Index first, Index count) {
    top.triangularView<Eigen::Upper>().transpose().solveInPlace(corner.middleCols(first, count));
  });
  for_each_slab(rest, flops, [&](Index first, Index count) {
    bottom.block(0, first, first + count, count).noalias() -=
        corner.leftCols(first + count).transpose() * corner.middleCols(first, count);
  });
  matrix.bottomLeftCorner(rest, half).setZero();
  return cholesky_in_place(bottom);
}

void invert_upper(ConstTriangleRef triangle, TriangleRef out) {
  const Index size = triangle.rows();
  if (size <= kSmall) {
    for (Index i = size - 1; i >= 0; --i) {
      const double scale = 1 / triangle(i, i);
      out(i, i) = scale;
      for (Index j = i + 1; j < size; ++j) {
        double sum = 0;
        for (Index k = i + 1; k <= j; ++k) sum = madd(triangle(i, k), out(k, j), sum);
        out(i, j) = -scale * sum;
      }
    }
    return;
  }
  const Index half = size / 2, rest = size - half;
  const auto top = triangle.topLeftCorner(half, half);
  invert_upper(top, out.topLeftCorner(half, half));
  invert_upper(triangle.bottomRightCorner(rest, rest), out.bottomRightCorner(rest, rest));
  for_each_slab(rest, 2 * double(half) * double(half * rest), [&](Index first, Index count) {
    auto slab = out.block(0, half + first, half, count);
    slab.noalias() -= triangle.block(0, half, half, first + count) *
                      out.block(half, half + first, first + count, count);
    top.triangularView<Eigen::Upper>().solveInPlace(slab);
  });
}

void solve_upper(ConstTriangleRef triangle, double* values) {
  const Index size = triangle.rows();
  for (Index i = size - 1; i >= 0; --i) {
    const double* row = triangle.data() + i * triangle.outerStride();
    const Index count = size - i - 1;
    double sum = 0;
    if (count > 16) {
      sum = Vector::Map(row + i + 1, count).dot(Vector::Map(values + i + 1, count));
    } else {
      for (Index j = size - 1; j > i; --j) sum = madd(row[j], values[j], sum);
    }
    values[i] = (values[i] - sum) / row[i];
  }
}

void solve_upper_transposed(ConstTriangleRef triangle, double* values) {
  const Index size = triangle.rows();
  for (Index i = 0; i < size; ++i) {
    const double* row = triangle.data() + i * triangle.outerStride();
    values[i] /= row[i];
    subtract_scaled(row + i + 1, values[i], size - i - 1, values + i + 1);
  }
}

}  // namespace lineal
