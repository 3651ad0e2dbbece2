#include "factor/factor.h"

#include <numeric>

#include "factor/householder.h"

namespace lineal {
namespace {

// Reused between calls: single rows and rolling windows cannot afford an allocation each.
double* scratch(Index size, std::vector<double>& fallback) {
  thread_local std::vector<double> small;
  std::vector<double>& memory = size <= 4096 ? small : fallback;
  if (Index(memory.size()) < size) memory.resize(size);
  return memory.data();
}

// Pools another group of rows into a level. The scatter that centring both on their common mean
// adds is one row, which goes to `between`.
template <class OtherMean>
LINEAL_INLINE void pool(Factor& factor, Index level, double other_weight, OtherMean other_mean,
                        double* between) {
  const double weight = factor.weights[level], total = weight + other_weight;
  const double share = total > 0 ? other_weight / total : 0;
  const double scale = std::sqrt(weight * share);
  factor.weights[level] = total;
  for (Index j = 0; j < factor.width(); ++j) {
    const DoubleDouble own = factor.mean(level, j), other = other_mean(j);
    const double difference = (other - own).rounded();
    between[j] = scale * difference;
    // Stepping from the heavier side keeps a light, far-off group from blurring the mean.
    factor.set_mean(level, j,
                    share <= 0.5 ? own + share * difference : other + -weight / total * difference);
  }
}

// All of a merge but the triangle, which has yet to absorb `rows`: one per level, then the other's.
void pool_all(Factor& factor, const Factor& other, double* rows) {
  const Index width = factor.width();
  for (Index level = 0; level < factor.num_levels(); ++level) {
    pool(
        factor, level, other.weights[level], [&](Index j) { return other.mean(level, j); },
        rows + level * width);
  }
  std::copy_n(other.triangle.data(), other.triangle.size(), rows + factor.num_levels() * width);
  factor.tally += other.tally;
  factor.epsilons = factor.epsilons.cwiseMax(other.epsilons);
}

}  // namespace

void Factor::reset(Index width, Index num_levels) {
  tally = {};
  weights.setZero(num_levels);
  means_high.setZero(num_levels, width);
  means_low.setZero(num_levels, width);
  triangle.setZero(width, width);
  epsilons.setZero(width);
}

void Factor::set_mean(Index level, Index column, DoubleDouble value) {
  value = normalized(value);
  means_high(level, column) = value.high;
  means_low(level, column) = value.low;
}

bool Factor::is_finite() const {
  return std::isfinite(weights.sum() + (means_high.array() * 0).sum() +
                       (triangle.array() * 0).sum());
}

Vector Factor::residual_norms(const Vector& centre, const RowMatrix& slopes, double offset) const {
  const Vector means = (means_high - centre.transpose() + means_low).transpose();
  Vector norms(slopes.rows()), combination(width()), residuals(width() + 1);
  for (Index i = 0; i < slopes.rows(); ++i) {
    combination << slopes.row(i).transpose(), -1;
    const double bias = (means.dot(combination) + offset) * std::sqrt(weights[0]);
    residuals << triangle.lazyProduct(combination), bias;
    norms[i] = safe_norm(residuals.data(), residuals.size());
  }
  return norms;
}

void Factor::add_row(const double* values, double weight, double count, Index level) {
  std::vector<double> memory;
  double* row = scratch(width(), memory);
  pool(*this, level, weight * count, [&](Index j) { return DoubleDouble{values[j]}; }, row);
  absorb_rows(triangle, row, 1, 1);
  tally += {1, count, weight == 1 ? 0 : count * std::log(weight)};
}

void Factor::merge(const Factor& other) {
  if (other.tally.rows == 0) return;
  if (tally.rows == 0) {
    *this = other;
    return;
  }
  const Index num_rows = num_levels() + width();
  std::vector<double> memory;
  double* rows = scratch(num_rows * width(), memory);
  pool_all(*this, other, rows);
  absorb_rows(triangle, rows, num_rows, num_levels());
}

void Factor::merge_pairs(Factor* partners, const Factor* others, Index count) {
  const auto is_empty = [](const Factor& factor) { return factor.tally.rows == 0; };
  if (count < kLanes || std::any_of(partners, partners + kLanes, is_empty) ||
      std::any_of(others, others + kLanes, is_empty)) {
    for (Index i = 0; i < count; ++i) partners[i].merge(others[i]);
    return;
  }
  const Index size = (1 + others->width()) * others->width();
  std::vector<double> memory;
  double* rows = scratch(kLanes * size, memory);
  RowMatrix* triangles[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    pool_all(partners[lane], others[lane], rows + lane * size);
    triangles[lane] = &partners[lane].triangle;
  }
  absorb_in_lanes(triangles, rows);
}

void Factor::scale_weights(double scale) {
  weights *= scale;
  triangle *= std::sqrt(scale);
}

Factor Factor::spread(const Indices& column_positions, Index new_width,
                      const Indices& level_positions, Index new_num_levels) const {
  Factor out(new_width, new_num_levels);
  out.tally = tally;
  RowMatrix rows = RowMatrix::Zero(width(), new_width);
  for (Index j = 0; j < width(); ++j) {
    const Index position = column_positions[j];
    out.epsilons[position] = epsilons[j];
    rows.col(position) = triangle.col(j);
  }
  for (Index level = 0; level < Index(level_positions.size()); ++level) {
    out.weights[level_positions[level]] = weights[level];
    for (Index j = 0; j < width(); ++j) {
      out.set_mean(level_positions[level], column_positions[j], mean(level, j));
    }
  }
  if (std::is_sorted(column_positions.begin(), column_positions.end())) {
    for (Index j = 0; j < width(); ++j) out.triangle.row(column_positions[j]) = rows.row(j);
  } else {
    absorb_rows(out.triangle, rows.data(), width(), width());
  }
  return out;
}

Factor Factor::select(const Indices& columns) const {
  const Index new_width = Index(columns.size());
  Indices identity(width());
  std::iota(identity.begin(), identity.end(), 0);
  if (num_levels() == 1 && columns == identity) return *this;

  // Levels pool from the last selected to the first, which leaves their rows a staircase.
  Indices order;
  std::vector<bool> is_listed(num_levels());
  const auto list = [&](Index level) {
    if (level >= 0 && !is_listed[level]) order.push_back(level), is_listed[level] = true;
  };
  for (const Index column : columns) list(column - width());
  for (Index level = 0; level < num_levels(); ++level) list(level);

  Factor out(new_width);
  out.tally = tally;
  RowMatrix rows = RowMatrix::Zero(num_levels() + width(), new_width);
  for (Index i = num_levels() - 1; i >= 0; --i) {
    const Index level = order[i];
    const auto level_mean = [&](Index j) {
      const Index column = columns[j];
      if (column >= 0 && column < width()) return mean(level, column);
      return DoubleDouble{double(column - width() == level)};
    };
    pool(out, 0, weights[level], level_mean, rows.data() + i * new_width);
  }
  for (Index j = 0; j < new_width; ++j) {
    if (columns[j] < 0 || columns[j] >= width()) continue;
    rows.col(j).tail(width()) = triangle.col(columns[j]);
    out.epsilons[j] = epsilons[columns[j]];
  }
  absorb_rows(out.triangle, rows.data(), rows.rows(), rows.rows());
  return out;
}

}  // namespace lineal
