#include "passes/row_products.h"

#include "rows/loader.h"
#include "simd/kernels.h"

namespace lineal {
namespace {

// The part of the centre that Loader::terms leaves in: that of the coded columns, after a zero.
Vector coded_centre(const Rows& rows, const Vector& centre) {
  Vector left_in = Vector::Zero(1 + rows.width);
  for (const Term& term : rows.terms) {
    for (const int32_t position : term.positions) {
      if (position >= 0) left_in[1 + position] = centre[position];
    }
  }
  return left_in;
}

// Where dummies dominate, a row's few non-zero values are cheaper than a dense product.
bool is_sparse(const Rows& rows) { return rows.width > 48 && rows.width > 6 * rows.num_terms(); }

// `matrix` for rows from Loader::terms.
RowMatrix uncentred(const Rows& rows, const Vector& centre, RowMatrix matrix) {
  const Vector left_in = coded_centre(rows, centre);
  for (Index j = 1; j < matrix.rows(); ++j) matrix.row(0) -= left_in[j] * matrix.row(j);
  return matrix;
}

// The non-zero entries of one z_i.
struct SparseRow {
  Indices slots;
  Vector values;

  template <class Visit>
  void for_each_pair(Visit visit) const {
    for (Index a = 0; a < values.size(); ++a) {
      for (Index b = 0; b < values.size(); ++b) visit(slots[a], slots[b], values[a] * values[b]);
    }
  }

  Eigen::RowVectorXd times(const RowMatrix& matrix) const {
    Eigen::RowVectorXd product = Eigen::RowVectorXd::Zero(matrix.cols());
    for (Index a = 0; a < values.size(); ++a) product += values[a] * matrix.row(slots[a]);
    return product;
  }
};

// Sums over pairs of entries square any cancellation, as between dummies and a date. A result that
// is this many times smaller than its parts is worked out again from the rows' own products.
constexpr double kMostCancellation = 1e4;

// Calls visit(i, row) for each z_i of the loader's piece.
template <class Visit>
void for_each_sparse_row(const Rows& rows, Loader& loader, const Vector& centre, Visit visit) {
  const Tile& tile = loader.terms(centre.data());
  SparseRow row{Indices(tile.num_columns()), Vector::Ones(tile.num_columns())};
  for (Index i = 0; i < tile.num_rows(); ++i) {
    for (Index term = 0; term < rows.num_terms(); ++term) {
      const Index position = rows.position(term, loader.piece()[i]);
      row.slots[1 + term] = std::max<Index>(1 + position, 0);
      row.values[1 + term] = position >= 0 ? tile.column(1 + term)[i] : 0;
    }
    visit(i, row);
  }
}

PassPlan compact_plan(const Rows& rows) {
  return PassPlan(rows.span, rows.num_terms(), 2.0 * double(rows.num_terms() + 1))
      .limit_tile(32 << 10);
}

PassPlan product_plan(const Rows& rows, Index num_columns) {
  return PassPlan(rows.span, rows.width, double(rows.width + 1) * (2 + 0.1 * double(num_columns)))
      .limit_tile(32 << 10);
}

// `by_term` holds the coefficients of the terms without codes. The others are looked up by row.
void add_terms(const Rows& rows, Loader& loader, const Vector& centre, const Vector& coefficients,
               const Vector& by_term, double* out) {
  const Tile& tile = loader.terms(centre.data());
  loader.prefetcher().pace(1);
  loader.prefetcher().step();
  add_combination(tile, 1, rows.num_terms(), by_term.data() + 1, out);
  for (Index term = 0; term < rows.num_terms(); ++term) {
    for (Index i = 0; rows.is_coded(term) && i < tile.num_rows(); ++i) {
      const Index position = rows.position(term, loader.piece()[i]);
      if (position >= 0) out[i] += tile.column(1 + term)[i] * coefficients[1 + position];
    }
  }
}

void sparse_squared_norms(const Rows& rows, const Vector& centre, const RowMatrix& root,
                          double* out) {
  const RowMatrix form = root * root.transpose();
  for_each_tile(rows, compact_plan(rows), 0, [&](Tile&, Loader& loader, Index offset) {
    for_each_sparse_row(rows, loader, centre, [&](Index i, const SparseRow& row) {
      double sum = 0, parts = 0;
      row.for_each_pair([&](Index a, Index b, double value) {
        sum += value * form(a, b);
        parts += std::abs(value * form(a, b));
      });
      out[offset + i] = parts > kMostCancellation * sum ? row.times(root).squaredNorm() : sum;
    });
  });
}

// A matrix with a row for each slot, to which add(sums, row, scale^2) adds each of the rows.
template <class Add>
RowMatrix sum_sparse_rows(const Rows& rows, const Vector& centre, const double* scales, Index width,
                          Add add) {
  const Index size = 1 + rows.width;
  return reduce_tiles(
      rows, compact_plan(rows).at_least(size * size / 4),
      [&](Loader&) { return RowMatrix(RowMatrix::Zero(size, width)); },
      [&](RowMatrix& sums, Loader& loader, Index offset) {
        for_each_sparse_row(rows, loader, centre, [&](Index i, const SparseRow& row) {
          add(sums, row, square(scales[offset + i]));
        });
      },
      [](RowMatrix& left, const RowMatrix& right) { left += right; });
}

RowMatrix sparse_scatter(const Rows& rows, const Vector& centre, const RowMatrix& root,
                         const double* scales) {
  const auto add_pairs = [](RowMatrix& sums, const SparseRow& row, double weight) {
    row.for_each_pair([&](Index a, Index b, double value) { sums(a, b) += weight * value; });
  };
  const RowMatrix gram = sum_sparse_rows(rows, centre, scales, root.rows(), add_pairs);
  RowMatrix half = gram * root;
  Indices cancelled;
  for (Index k = 0; k < root.cols(); ++k) {
    const double parts = root.col(k).cwiseAbs2().dot(gram.diagonal());
    if (parts > kMostCancellation * root.col(k).dot(half.col(k))) cancelled.push_back(k);
  }
  if (!cancelled.empty()) {
    const RowMatrix columns = root(Eigen::all, cancelled);
    const auto add_products = [&](RowMatrix& sums, const SparseRow& row, double weight) {
      const Eigen::RowVectorXd product = row.times(columns);
      for (Index a = 0; a < row.values.size(); ++a) {
        sums.row(row.slots[a]) += weight * row.values[a] * product;
      }
    };
    half(Eigen::all, cancelled) =
        sum_sparse_rows(rows, centre, scales, columns.cols(), add_products);
  }
  const RowMatrix whole = root.transpose() * half;
  return (whole + whole.transpose()) / 2;
}

}  // namespace

bool project(const Rows& rows, const Vector& centre, const Vector& coefficients, double* out) {
  const Index num_terms = rows.num_terms();
  Vector by_term = Vector::Zero(1 + num_terms);
  by_term[0] = coefficients[0];
  if (!rows.is_dense()) by_term[0] -= coded_centre(rows, centre).dot(coefficients);
  for (Index term = 0; term < num_terms; ++term) {
    if (!rows.is_coded(term)) by_term[1 + term] = coefficients[1 + rows.position(term, 0)];
  }
  std::atomic<bool> is_finite{true};
  PassPlan plan = compact_plan(rows);
  if (rows.is_plain()) plan.tile_rows = 2048, plan.prefetches = false;
  for_each_tile(rows, plan, 1, [&](Tile& sums, Loader& loader, Index offset) {
    const Span piece = loader.piece();
    sums.resize(piece.count);
    sums.values(0) = 0;
    if (rows.is_plain()) {
      loader.reader().add_combination(piece, centre.data(), by_term.data() + 1, sums.column(0));
    } else {
      add_terms(rows, loader, centre, coefficients, by_term, sums.column(0));
    }
    Array::Map(out + offset, piece.count) = sums.values(0) + by_term[0];
    if ((sums.values(0) * 0).sum() != 0) is_finite = false;
  });
  return is_finite;
}

void transform(const Rows& rows, const Vector& centre, const RowMatrix* matrix, double* out) {
  const Multiplier multiplier(matrix ? *matrix : RowMatrix());
  const Index width = matrix ? matrix->cols() : rows.width;
  for_each_tile(rows, product_plan(rows, multiplier.num_columns()), multiplier.num_columns(),
                [&](Tile& product, Loader& loader, Index offset) {
                  const Tile& tile = loader.design(centre.data());
                  multiplier.apply(tile, product, loader.prefetcher());
                  for (Index j = 0; j < width; ++j) {
                    std::copy_n(matrix ? product.column(j) : tile.column(1 + j), tile.num_rows(),
                                out + j * rows.span.count + offset);
                  }
                });
}

void squared_norms(const Rows& rows, const Vector& centre, const RowMatrix& matrix, double* out) {
  if (is_sparse(rows) && rows.span.count > 2 * rows.width) {
    return sparse_squared_norms(rows, centre, uncentred(rows, centre, matrix), out);
  }
  const Multiplier multiplier(matrix);
  for_each_tile(rows, product_plan(rows, matrix.cols()), matrix.cols(),
                [&](Tile& product, Loader& loader, Index offset) {
                  multiplier.apply(loader.design(centre.data()), product, loader.prefetcher());
                  auto sums = Array::Map(out + offset, product.num_rows());
                  sums = 0;
                  for (Index j = 0; j < matrix.cols(); ++j) sums += product.values(j).square();
                });
}

RowMatrix scatter(const Rows& rows, const Vector& centre, const RowMatrix& matrix,
                  const double* scales) {
  if (is_sparse(rows)) return sparse_scatter(rows, centre, uncentred(rows, centre, matrix), scales);
  struct Sums {
    RowMatrix gram;
    Tile product;
  };
  const Multiplier multiplier(matrix);
  const Index width = matrix.cols(), size = round_up(width, kPanel);
  const Sums sums = reduce_tiles(
      rows, product_plan(rows, 2 * width).at_least(8 * width),
      [&](Loader& loader) {
        return Sums{RowMatrix::Zero(size, size), Tile(loader.max_rows(), width)};
      },
      [&](Sums& sums, Loader& loader, Index offset) {
        multiplier.apply(loader.design(centre.data()), sums.product, loader.prefetcher());
        const auto tile_scales = Array::Map(scales + offset, sums.product.num_rows());
        for (Index j = 0; j < width; ++j) sums.product.values(j) *= tile_scales;
        add_gram(sums.product, 0, sums.gram, loader.prefetcher());
      },
      [](Sums& left, const Sums& right) { left.gram += right.gram; });
  return sums.gram.topLeftCorner(width, width).selfadjointView<Eigen::Upper>();
}

RowMatrix group_sums(const Rows& rows, const Vector& centre, const double* scales,
                     const int32_t* groups, Index num_groups) {
  const Index size = 1 + rows.width, num_terms = rows.num_terms();
  RowMatrix sums = reduce_tiles(
      rows, compact_plan(rows).at_least(16 * num_groups * size / (num_terms + 1)),
      [&](Loader&) { return RowMatrix(RowMatrix::Zero(num_groups, size)); },
      [&](RowMatrix& sums, Loader& loader, Index offset) {
        const Tile& tile = loader.terms(centre.data());
        const auto tile_scales = Array::Map(scales + offset, tile.num_rows());
        loader.prefetcher().pace(1 + num_terms);
        for (Index j = 0; j <= num_terms; ++j) {
          loader.prefetcher().step();
          const bool is_coded = j > 0 && rows.is_coded(j - 1);
          Index slot = j == 0 || is_coded ? 0 : 1 + rows.position(j - 1, 0);
          if (!groups && !is_coded) {
            sums(0, slot) += (tile.values(j) * tile_scales).sum();
            continue;
          }
          for (Index i = 0; i < tile.num_rows(); ++i) {
            if (is_coded && (slot = 1 + rows.position(j - 1, loader.piece()[i])) <= 0) continue;
            sums(groups ? groups[offset + i] : 0, slot) += tile.column(j)[i] * tile_scales[i];
          }
        }
      },
      [](RowMatrix& left, const RowMatrix& right) { left += right; });
  if (!rows.is_dense()) {
    const Vector left_in = coded_centre(rows, centre);
    for (Index g = 0; g < num_groups; ++g) sums.row(g) -= sums(g, 0) * left_in.transpose();
  }
  return sums;
}

}  // namespace lineal
