#include "solvers/group_influence.h"

#include "rows/loader.h"
#include "solvers/least_squares.h"

namespace lineal {
namespace {

void describe_fit(const Factor& factor, const Basis& basis, const Solution& solution,
                  Eigen::Map<Vector> centre, Eigen::Map<RowMatrix> matrix) {
  const Index width = factor.width(), first = basis.intercept, size = width - 1 + first;
  const Index rank = basis.num_kept();
  auto whitener = matrix.middleCols(1, size), influence = matrix.rightCols(size);
  matrix(width, 0) = 1;
  for (Index k = 0; k < rank; ++k) {
    const Index j = basis.kept[k];
    matrix(1 + j, 0) = -solution.coefficients[first + j];
    whitener.row(1 + j).segment(first + k, rank - k) = basis.inverse.row(k).segment(k, rank - k);
  }
  if (basis.intercept) {
    centre = factor.means_high.row(0);
    matrix(0, 0) = -factor.means_low.row(0).dot(matrix.col(0).tail(width));
    whitener(0, 0) = 1 / std::sqrt(factor.weights[0]);
  }
  influence = whitener.lazyProduct(whitener.middleRows(1 - first, size).transpose());
  for (Index j = 1; first && j < size; ++j) influence.col(0) -= centre[j - 1] * influence.col(j);
}

}  // namespace

void describe_groups(const Factors& factors, const Indices& columns, bool intercept,
                     const GroupPlanes<double>& planes) {
  const Index count = Index(factors.size()), width = planes.width, length = 1 + 2 * planes.size;
  parallel_ranges(count, 64, double(count * width * width) * 40, [&](Index first, Index end) {
    Basis basis;
    Solution solution;
    for (Index g = first; g < end; ++g) {
      auto centre = Vector::Map(planes.centres + g * width, width);
      auto matrix = RowMatrix::Map(planes.matrices + g * (1 + width) * length, 1 + width, length);
      centre.setZero();
      matrix.setZero();
      if (factors[g].tally.rows == 0) continue;
      const Factor factor = factors[g].select(columns);
      basis.decompose(factor, width - 1, intercept);
      solution.solve(basis, factor, width - 1);
      describe_fit(factor, basis, solution, centre, matrix);
    }
  });
}

void group_influence(const Rows& rows, const int32_t* groups,
                     const GroupPlanes<const double>& planes, double* out) {
  const Index width = planes.width, size = planes.size, length = 1 + 2 * size;
  const Index count = rows.span.count;
  const PassPlan plan(rows.span, width, double(width * length));
  for_each_tile(rows, plan, 0, [&](Tile&, Loader& loader, Index offset) {
    const Tile& tile = loader.design(nullptr);
    Vector product(length);
    for (Index i = 0; i < tile.num_rows(); ++i) {
      const Index row = offset + i;
      const double* centre = planes.centres + groups[row] * width;
      const double* matrix = planes.matrices + groups[row] * (1 + width) * length;
      product = Vector::Map(matrix, length);
      for (Index j = 0; j < width; ++j) {
        const double value = tile.column(1 + j)[i] - centre[j];
        product += value * Vector::Map(matrix + (1 + j) * length, length);
      }
      out[row] = product[0];
      out[count + row] = product.segment(1, size).squaredNorm();
      for (Index k = 0; k < size; ++k) out[(2 + k) * count + row] = product[1 + size + k];
    }
  });
}

}  // namespace lineal
