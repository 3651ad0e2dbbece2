#include "rows/spline.h"

#include "simd/edges.h"

namespace lineal {
namespace {

// The B-splines that are not zero from knot `left` to the next, as polynomials in u, where
// x = origin + u * (the distance between those knots). This is Cox and de Boor's recurrence. A
// spline that vanishes at the origin gets an exact zero there, which the rank rule relies on.
Matrix local_polynomials(const Vector& knots, Index degree, Index left, double origin) {
  const double length = knots[left + 1] - knots[left];
  Matrix lower = Matrix::Zero(degree + 1, degree + 1);
  lower(0, 0) = 1;
  for (Index order = 1; order <= degree; ++order) {
    Matrix higher = Matrix::Zero(degree + 1, degree + 1);
    for (Index k = 0; k < order; ++k) {
      const double start = knots[left + k + 1 - order], end = knots[left + k + 1];
      const Vector part = lower.col(k) / (end - start);
      higher.col(k) += (end - origin) * part;
      higher.col(k).tail(degree) -= length * part.head(degree);
      higher.col(k + 1) += (origin - start) * part;
      higher.col(k + 1).tail(degree) += length * part.head(degree);
    }
    lower = higher;
  }
  return lower;
}

// Reflects the columns, as R's QR does, so that only the first two have curvature at the boundary.
void isolate_curvature(RowMatrix& table) {
  const Index constraint_rows[] = {2, table.rows() - 2};
  for (Index k = 0; k < 2; ++k) {
    auto rest = table.rightCols(table.cols() - k);
    Eigen::RowVectorXd normal = rest.row(constraint_rows[k]).normalized();
    normal[0] += normal[0] < 0 ? -1 : 1;
    for (Index i = 0; i < rest.rows(); ++i) {
      rest.row(i) -= rest.row(i).dot(normal) / std::abs(normal[0]) * normal;
    }
  }
}

}  // namespace

SplineBasis::SplineBasis(const Vector& knots, Index degree, bool is_natural) : degree_(degree) {
  const Index count = knots.size(), order = degree + 1;
  Vector padded(count + 2 * degree);
  padded << Vector::Constant(degree, knots[0]), knots, Vector::Constant(degree, knots[count - 1]);
  std::vector<std::pair<Index, double>> starts;  // each piece's left knot in `padded`, and origin
  for (Index left = degree; left + 1 < degree + count; ++left) {
    if (padded[left] == padded[left + 1]) continue;
    if (starts.empty()) starts.emplace_back(left, knots[0]);
    starts.emplace_back(left, padded[left]);
  }
  starts.emplace_back(starts.back().first, knots[count - 1]);

  RowMatrix table = RowMatrix::Zero(Index(starts.size()) * order, count + degree - 1);
  for (const auto& [left, origin] : starts) {
    table.block(Index(pieces_.size()) * order, left - degree, order, order) =
        local_polynomials(padded, degree, left, origin);
    if (!pieces_.empty()) edges_.push_back(origin);
    pieces_.push_back({origin, 1 / (padded[left + 1] - padded[left])});
  }
  table = table.rightCols(table.cols() - 1).eval();
  if (is_natural) {
    isolate_curvature(table);
    table.middleRows(2, 2).setZero();
    table.bottomRows(2).setZero();
  }
  width_ = table.cols() - 2 * is_natural;
  table_.setZero(table.rows(), round_up(width_, kLanes));
  table_.leftCols(width_) = table.rightCols(width_);
}

RowMatrix SplineBasis::piece(Index number) const {
  RowMatrix coefficients = table_.block(number * (degree_ + 1), 0, degree_ + 1, width_);
  for (Index power = 1; power <= degree_; ++power) {
    coefficients.row(power) *= std::pow(pieces_[number].scale, double(power));
  }
  return coefficients;
}

template <class Degree>
void SplineBasis::evaluate(Tile& tile, Index source, Index first, Degree degree) const {
  const Index stride = table_.cols(), width = width_, step = tile.stride();
  const double* x = tile.column(source);
  double* out = tile.column(first);
  for (Index row = 0; row < tile.num_rows(); row += kLanes) {
    const Places places = edges_up_to(edges_, load(x + row));
    const double* coefficients[kLanes];
    Packet u[kLanes];
    LINEAL_UNROLL
    for (int k = 0; k < kLanes; ++k) {
      u[k] = broadcast((x[row + k] - pieces_[places[k]].origin) * pieces_[places[k]].scale);
      coefficients[k] = table_.data() + places[k] * (degree + 1) * stride;
    }
    for (Index column = 0; column < width; column += kLanes) {
      Packet block[kLanes];
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        block[k] = load(coefficients[k] + degree * stride + column);
        for (Index power = degree - 1; power >= 0; --power) {
          block[k] = madd(block[k], u[k], load(coefficients[k] + power * stride + column));
        }
      }
      transpose(block);
      LINEAL_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        if (column + k < width) store(out + (column + k) * step + row, block[k]);
      }
    }
  }
  for (Index j = 0; j < width && tile.num_rows() % kLanes; ++j) {
    std::fill(out + j * step + tile.num_rows(), out + j * step + tile.padded_rows(), 0.0);
  }
}

void SplineBasis::evaluate(Tile& tile, Index source, Index first) const {
  // Nearly all splines are cubic, and a known degree lets the compiler unroll.
  if (degree_ == 3) return evaluate(tile, source, first, std::integral_constant<Index, 3>{});
  evaluate(tile, source, first, degree_);
}

}  // namespace lineal
