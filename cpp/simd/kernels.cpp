#include "simd/kernels.h"

namespace lineal {

void add_combination(const Tile& tile, Index first, Index count, const double* coefficients,
                     double* out) {
  const Index num_rows = tile.padded_rows(), stride = tile.stride();
  for (Index row = 0; row < num_rows; row += kRowStep) {
    Packet sums[4] = {};
    const double* values = tile.column(first) + row;
    for (Index j = 0; j < count; ++j, values += stride) {
      const Packet coefficient = broadcast(coefficients[j]);
      LINEAL_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] = madd(load(values + i * kLanes), coefficient, sums[i]);
    }
    LINEAL_UNROLL
    for (int i = 0; i < 4; ++i) {
      store(out + row + i * kLanes, load(out + row + i * kLanes) + sums[i]);
    }
  }
}

void add_gram(const Tile& tile, Index first_column, RowMatrix& gram, Prefetcher& prefetcher) {
  const Index width = tile.padded_columns(), stride = tile.stride(), num_rows = tile.padded_rows();
  const Index panels = width / kPanel, skipped = first_column / kPanel;
  prefetcher.pace((panels * (panels + 1) - skipped * (skipped + 1)) / 2);
  // A band of columns stays in the second-level cache while every panel before it passes by.
  const Index band = std::max(kPanel, (Index(1) << 15) / stride / kPanel * kPanel);
  for (Index start = first_column; start < width; start += band) {
    const Index end = std::min(width, start + band);
    for (Index i = 0; i < end; i += kPanel) {
      for (Index j = std::max(i, start); j < end; j += kPanel) {
        prefetcher.step();
        double dots[kPanel * kPanel];
        if (i == j) {
          panel_dots<true>(tile.column(i), tile.column(i), stride, num_rows, dots);
        } else {
          panel_dots(tile.column(i), tile.column(j), stride, num_rows, dots);
        }
        using Block = Eigen::Matrix<double, kPanel, kPanel, Eigen::RowMajor>;
        gram.block<kPanel, kPanel>(i, j) += Eigen::Map<Block>(dots);
      }
    }
  }
}

Multiplier::Multiplier(const RowMatrix& matrix) : num_columns_(matrix.cols()) {
  for (Index j = 0; j < matrix.cols(); j += kPanel) {
    const Index width = std::min(kPanel, matrix.cols() - j);
    Index depth = matrix.rows();
    while (depth > 0 && (matrix.row(depth - 1).segment(j, width).array() == 0).all()) --depth;
    panels_.push_back(RowMatrix::Zero(depth, kPanel));
    panels_.back().leftCols(width) = matrix.block(0, j, depth, width);
  }
}

void Multiplier::apply(const Tile& tile, Tile& out, Prefetcher& prefetcher) const {
  out.resize(tile.num_rows());
  prefetcher.pace(Index(panels_.size()) * tile.padded_rows() / kRowStep);
  for (Index row = 0; row < tile.padded_rows(); row += kRowStep) {
    Index j = 0;
    for (const RowMatrix& panel : panels_) {
      prefetcher.step();
      panel_product<false>(tile.column(0) + row, tile.stride(), kRowStep, panel.rows(),
                           panel.data(), kPanel, out.column(j) + row);
      j += kPanel;
    }
  }
}

}  // namespace lineal
