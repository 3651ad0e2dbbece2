#include "solvers/subsets.h"

#include <numeric>

#include "base/parallel.h"
#include "solvers/least_squares.h"

namespace lineal {
namespace {

// A node is an ordered list of terms whose first `num_fixed` stay in. One triangle gives the fit
// of each of its leading lists, and each child drops one later term. No subset fits better than
// a list that contains it, which is the bound.
class Search {
 public:
  Search(const Factor& factor, const std::vector<Indices>& terms, bool intercept, Index max_size)
      : best(max_size), factor_(factor), terms_(terms), intercept_(intercept) {}

  void visit(Indices order, Index num_fixed) {
    check_interrupt();
    // With the most useful terms first, leading lists are good and most children are cut off.
    const Vector bounds = norms_without(order);
    std::stable_sort(order.begin() + num_fixed, order.end(),
                     [&](Index a, Index b) { return bounds[a] > bounds[b]; });
    record_leading_lists(order, num_fixed);
    for (Index i = std::min(order.size() - 1, best.size()); i-- > num_fixed;) {
      if (bounds[order[i]] >= best[i].residual_norm) continue;
      Indices child = order;
      child.erase(child.begin() + i);
      visit(std::move(child), i);
    }
  }

  std::vector<Subset> best;

 private:
  void fit(const Indices& order) {
    Indices columns;
    for (const Index term : order) {
      columns.insert(columns.end(), terms_[term].begin(), terms_[term].end());
    }
    const Index num_predictors = Index(columns.size());
    columns.push_back(factor_.width() - 1);
    const Factor selected = factor_.select(columns);
    basis_.decompose(selected, num_predictors, intercept_);
    solution_.solve(basis_, selected, num_predictors);
  }

  // For each term, a lower bound on the residual norm once it is dropped.
  Vector norms_without(const Indices& order) {
    fit(order);
    Vector bounds = Vector::Constant(terms_.size(), solution_.residual_norm);
    if (basis_.num_kept() < basis_.num_predictors) return bounds;
    Index slot = intercept_;
    for (const Index term : order) {
      for (size_t i = 0; i < terms_[term].size(); ++i, ++slot) {
        const double loss = solution_.coefficients[slot] / basis_.unit_errors[slot];
        bounds[term] = std::max(bounds[term], safe_hypot(solution_.residual_norm, loss));
      }
    }
    return bounds;
  }

  void record_leading_lists(const Indices& order, Index num_fixed) {
    fit(order);
    Index num_columns = basis_.num_predictors, rank = basis_.num_kept();
    double norm = solution_.residual_norm;
    for (Index size = Index(order.size()); size > num_fixed; --size) {
      if (size <= Index(best.size()) && norm < best[size - 1].residual_norm) {
        best[size - 1] = {{order.begin(), order.begin() + size}, norm, rank + intercept_};
      }
      num_columns -= Index(terms_[order[size - 1]].size());
      for (; rank > 0 && basis_.kept[rank - 1] >= num_columns; --rank) {
        norm = safe_hypot(norm, basis_.triangle(rank - 1, basis_.num_predictors));
      }
    }
  }

  const Factor& factor_;
  const std::vector<Indices>& terms_;
  bool intercept_;
  Basis basis_;
  Solution solution_;
};

}  // namespace

std::vector<Subset> best_subsets(const Factor& factor, const std::vector<Indices>& terms,
                                 bool intercept, Index max_size) {
  Indices all(terms.size());
  std::iota(all.begin(), all.end(), 0);
  Search search(factor, terms, intercept, max_size);
  if (!all.empty()) search.visit(all, 0);
  return search.best;
}

}  // namespace lineal
