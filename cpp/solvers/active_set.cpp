#include "solvers/active_set.h"

#include "base/parallel.h"
#include "simd/triangular.h"

namespace lineal {
namespace {

// Keeps dependent columns solvable. A step along their dependence is then very long, and ends
// where one of them reaches zero, which is what the penalty wants.
constexpr double kDamping = 1e-13;

}  // namespace

bool ActiveSet::has_ridge(const Vector& ridge) const {
  for (size_t i = 0; i < members_.size(); ++i) {
    if (ridges_[i] != ridge[members_[i]]) return false;
  }
  return true;
}

double ActiveSet::update_cost(const Indices& active, const Vector& ridge) const {
  const double size = double(active.size());
  const auto entering = std::ranges::count_if(active, [&](Index j) { return !is_member_[j]; });
  const auto leaving = Index(members_.size()) + entering - Index(active.size());
  const double mean_size = size - double(entering) / 2;
  return double(entering) * mean_size * (columns_.cost() + mean_size) +
         double(leaving + 2) * size * size + (has_ridge(ridge) ? 0 : size * size * size / 16);
}

void ActiveSet::update(const Indices& active, const Vector& ridge) {
  for (Index place = Index(members_.size()) - 1; place >= 0; --place) {
    if (!std::ranges::binary_search(active, members_[place])) remove(place);
  }
  if (!has_ridge(ridge)) {
    const Index size = Index(members_.size());
    for (Index i = 0; i < size; ++i) {
      ridges_[i] = ridge[members_[i]];
      triangle_.col(i).head(i + 1) = Vector::Map(gram_columns_[i].data(), i + 1);
      triangle_(i, i) += ridges_[i];
    }
    if (!cholesky_in_place(triangle_.topLeftCorner(size, size))) {
      for (Index i = 0; i < size; ++i) extend_factor(i);
    }
  }
  for (const Index j : active) {
    if (!is_member_[j]) append(j, ridge[j]);
  }
}

void ActiveSet::append(Index column, double ridge) {
  check_interrupt();
  const Index place = Index(members_.size());
  if (place == triangle_.rows()) {
    const Index capacity = place + std::max<Index>(16, place / 2);
    triangle_.conservativeResize(capacity, capacity);
  }
  Vector values = Vector::Zero(columns_.response.size());
  columns_.add(column, 1, values);
  std::vector<double> products(place + 1, columns_.squared_norms[column] * (1 + kDamping));
  for (Index i = 0; i < place; ++i) products[i] = columns_.dot(members_[i], values);
  members_.push_back(column);
  is_member_[column] = true;
  ridges_.push_back(ridge);
  gram_columns_.push_back(std::move(products));
  extend_factor(place);
}

void ActiveSet::extend_factor(Index place) {
  const double diagonal = gram_columns_[place][place];
  Vector above = Vector::Map(gram_columns_[place].data(), place);
  solve_upper_transposed(triangle_.topLeftCorner(place, place), above.data());
  triangle_.col(place).head(place) = above;
  triangle_(place, place) =
      std::sqrt(std::max(diagonal + ridges_[place] - above.squaredNorm(), kDamping * diagonal));
}

void ActiveSet::remove(Index place) {
  const Index size = Index(members_.size());
  for (Index i = 0; i < size; ++i) {
    double* row = &triangle_(i, 0);
    const Index first = std::max(place + 1, i);
    std::copy(row + first, row + size, row + first - 1);
  }
  for (Index i = place; i + 1 < size; ++i) {
    rotate_rows(&triangle_(i, 0), &triangle_(i + 1, 0), i, size - 1);
  }
  is_member_[members_[place]] = false;
  members_.erase(members_.begin() + place);
  ridges_.erase(ridges_.begin() + place);
  gram_columns_.erase(gram_columns_.begin() + place);
  for (Index i = place; i + 1 < size; ++i) gram_columns_[i].erase(gram_columns_[i].begin() + place);
}

void ActiveSet::solve(Vector& values) const {
  const auto triangle = triangle_.topLeftCorner(values.size(), values.size());
  solve_upper_transposed(triangle, values.data());
  solve_upper(triangle, values.data());
}

}  // namespace lineal
