#include "factor/householder.h"

#include "base/parallel.h"
#include "simd/kernels.h"

namespace lineal {
namespace {

// I - tau * v * v' with v = (1, scale * tail), which takes (head, tail) to (diagonal, 0).
struct Reflector {
  double diagonal;
  double tau;
  double scale;
};

// `tail_squares` is the plain sum of the tail's squares. A negligible tail gives tau = 0.
LINEAL_INLINE Reflector make_reflector(double head, double tail_squares, const double* tail,
                                       Index count, Index stride) {
  double norm;
  if (is_safe_square(tail_squares) && std::abs(head) < 1e140) [[likely]] {
    norm = std::sqrt(madd(head, head, tail_squares));
  } else {
    const double tail_norm = safe_norm(tail, count, stride);
    if (tail_norm < 1e-300) return {head, 0, 0};
    norm = std::hypot(head, tail_norm);
  }
  const double diagonal = -std::copysign(norm, head);
  return {diagonal, (diagonal - head) / diagonal, 1 / (head - diagonal)};
}

// Triangularises the panel at column k, and leaves the reflectors' tails in its place.
void factor_panel(RowMatrix& triangle, Tile& tile, Index k, double* taus) {
  const Index num_rows = tile.padded_rows(), end = std::min(k + kPanel, tile.num_columns());
  for (Index i = k; i < end; ++i) {
    double* tail = tile.column(i);
    const Reflector reflector =
        make_reflector(triangle(i, i), column_dot(tail, tail, num_rows), tail, tile.num_rows(), 1);
    triangle(i, i) = reflector.diagonal;
    taus[i - k] = reflector.tau;
    for (Index row = 0; row < num_rows; row += kLanes) {
      store(tail + row, load(tail + row) * reflector.scale);
    }
    double steps[kPanel];
    for (Index j = i + 1; j < end; ++j) {
      steps[j - k] = -reflector.tau * (triangle(i, j) + column_dot(tail, tile.column(j), num_rows));
      triangle(i, j) += steps[j - k];
    }
    for (Index j = i + 1; j < end; ++j) add_scaled(tail, steps[j - k], num_rows, tile.column(j));
  }
}

// One reflector at a time, on row-major rows: the faster way for few rows or few columns.
void absorb_few_rows(RowMatrix& triangle, double* rows, Index num_rows, Index num_dense) {
  const Index width = triangle.cols();
  for (Index k = 0; k < width; ++k) {
    const Index count = std::min(num_rows, num_dense + k + 1);
    double* __restrict head = &triangle(k, 0);
    double squares = 0;
    for (Index i = 0; i < count; ++i) squares += square(rows[i * width + k]);
    if (count == 1 && is_safe_square(squares) && std::abs(head[k]) < 1e140) {
      // For one row, a rotation has a shorter chain of dependent steps.
      const double norm = std::sqrt(madd(head[k], head[k], squares));
      const double cosine = head[k] / norm, sine = rows[k] / norm;
      head[k] = norm;
      for (Index j = k + 1; j < width; ++j) {
        const double top = head[j], bottom = rows[j];
        head[j] = madd(cosine, top, sine * bottom);
        rows[j] = madd(cosine, bottom, -sine * top);
      }
      continue;
    }
    const Reflector reflector = make_reflector(head[k], squares, rows + k, count, width);
    if (reflector.tau == 0) continue;
    head[k] = reflector.diagonal;
    for (Index i = 0; i < count; ++i) rows[i * width + k] *= reflector.scale;
    for (Index j = k + 1; j < width; ++j) {
      double dot = head[j];
      for (Index i = 0; i < count; ++i) dot = madd(rows[i * width + k], rows[i * width + j], dot);
      const double step = -reflector.tau * dot;
      head[j] += step;
      for (Index i = 0; i < count; ++i) {
        rows[i * width + j] = madd(step, rows[i * width + k], rows[i * width + j]);
      }
    }
  }
}

// As above, with one dense row. False if some lane's squares are out of range.
bool absorb_packets(Packet* __restrict triangle, Packet* __restrict rows, Index width) {
  for (Index k = 0; k < width; ++k) {
    Packet* head = triangle + k * width;
    Packet squares = {}, size = {}, norm;
    for (Index i = 0; i <= k + 1; ++i) {
      const Packet value = rows[i * width + k];
      squares = madd(value, value, squares);
      size += value < 0 ? -value : value;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      const bool is_safe = is_safe_square(squares[lane]) && std::abs(head[k][lane]) < 1e140;
      if (!is_safe && size[lane] != 0) return false;
    }
    const Packet total = madd(head[k], head[k], squares);
    for (int lane = 0; lane < kLanes; ++lane) norm[lane] = std::sqrt(total[lane]);
    const Packet diagonal = head[k] < 0 ? norm : -norm;
    const Packet tau = size == 0 ? size : (diagonal - head[k]) / diagonal;
    const Packet scale = size == 0 ? size : 1 / (head[k] - diagonal);
    head[k] = size == 0 ? head[k] : diagonal;
    for (Index i = 0; i <= k + 1; ++i) rows[i * width + k] *= scale;
    for (Index j = k + 1; j < width; ++j) {
      Packet dot = head[j];
      for (Index i = 0; i <= k + 1; ++i) dot = madd(rows[i * width + k], rows[i * width + j], dot);
      const Packet step = -tau * dot;
      head[j] += step;
      for (Index i = 0; i <= k + 1; ++i) {
        rows[i * width + j] = madd(step, rows[i * width + k], rows[i * width + j]);
      }
    }
  }
  return true;
}

}  // namespace

void absorb_in_lanes(RowMatrix* const* triangles, double* rows) {
  constexpr Index kMaxWidth = 24;
  const Index width = triangles[0]->cols(), size = (width + 1) * width;
  if (width <= kMaxWidth) {
    Packet triangle[kMaxWidth * kMaxWidth], below[(kMaxWidth + 1) * kMaxWidth];
    const auto for_each_entry = [&](Index num_dense, auto visit) {
      for (Index i = 0; i < width + num_dense; ++i) {
        for (Index j = std::max<Index>(i - num_dense, 0); j < width; ++j) {
          LINEAL_UNROLL
          for (int lane = 0; lane < kLanes; ++lane) visit(i * width + j, lane);
        }
      }
    };
    for_each_entry(0,
                   [&](Index at, int lane) { triangle[at][lane] = triangles[lane]->data()[at]; });
    for_each_entry(1, [&](Index at, int lane) { below[at][lane] = rows[lane * size + at]; });
    if (absorb_packets(triangle, below, width)) {
      for_each_entry(0,
                     [&](Index at, int lane) { triangles[lane]->data()[at] = triangle[at][lane]; });
      return;
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    absorb_rows(*triangles[lane], rows + lane * size, width + 1, 1);
  }
}

void absorb_tile(RowMatrix& triangle, Tile& tile, Prefetcher& prefetcher) {
  using Quad = Eigen::Array<double, kPanel, 1>;
  const Index width = tile.padded_columns(), stride = tile.stride(), num_rows = tile.padded_rows();
  prefetcher.pace(width / kPanel * (width / kPanel + 1) / 2);
  for (Index k = 0; k < width; k += kPanel) {
    prefetcher.step();
    double taus[kPanel] = {};
    factor_panel(triangle, tile, k, taus);
    if (k + kPanel == width || (Eigen::Map<Quad>(taus) == 0).all()) continue;

    // Each later panel takes all four reflectors in one sweep. A reflector's step depends on the
    // earlier ones' through the overlaps of their tails.
    const double* tails = tile.column(k);
    double overlaps[kPanel * kPanel], steps[kPanel * kPanel];
    panel_dots<true>(tails, tails, stride, num_rows, overlaps);
    for (Index j = k + kPanel; j < width; j += kPanel) {
      prefetcher.step();
      panel_dots(tails, tile.column(j), stride, num_rows, steps);
      LINEAL_UNROLL
      for (int i = 0; i < kPanel; ++i) {
        Eigen::Map<Quad> head(&triangle(k + i, j)), step(steps + kPanel * i);
        Quad dot = step + head;
        LINEAL_UNROLL
        for (int earlier = 0; earlier < i; ++earlier) {
          dot += overlaps[kPanel * earlier + i] * Eigen::Map<Quad>(steps + kPanel * earlier);
        }
        step = -taus[i] * dot;
        head += step;
      }
      panel_product<true>(tails, stride, num_rows, kPanel, steps, kPanel, tile.column(j));
    }
  }
}

void absorb_rows(RowMatrix& triangle, double* rows, Index num_rows, Index num_dense) {
  const Index width = triangle.cols();
  if (num_rows <= 1 || num_rows * width <= 200) {
    return absorb_few_rows(triangle, rows, num_rows, num_dense);
  }
  const Index tile_rows = std::min<Index>(num_rows, width > 256 ? 96 : 128);
  Tile tile(tile_rows, width);
  RowMatrix padded = RowMatrix::Zero(tile.padded_columns(), tile.padded_columns());
  padded.topLeftCorner(width, width) = triangle;
  const Eigen::Map<const RowMatrix> source(rows, num_rows, width);
  Prefetcher nothing_to_fetch;
  // From the bottom up, the leading zeros of staircase-shaped rows stay zero and are skipped.
  for (Index end = num_rows; end > 0; end -= tile_rows) {
    if (width > 256) check_interrupt();
    const Index count = std::min(end, tile_rows);
    tile.resize(count);
    for (Index j = 0; j < width; ++j) tile.values(j) = source.col(j).segment(end - count, count);
    absorb_tile(padded, tile, nothing_to_fetch);
  }
  triangle = padded.topLeftCorner(width, width);
}

}  // namespace lineal
