#include "solvers/many_fits.h"

#include "rows/loader.h"
#include "solvers/least_squares.h"

namespace lineal {
namespace {

// Writes fits to a table, reusing one solver's memory.
class TableWriter {
 public:
  TableWriter(const FitTable& table, Index num_predictors, bool intercept)
      : table_(table), num_predictors_(num_predictors), intercept_(intercept) {}

  void write(Index row, const Factor& factor) {
    if (factor.tally.rows == 0) return write_nothing(row);
    basis_.decompose(factor, num_predictors_, intercept_);
    solution_.solve(basis_, factor, num_predictors_);
    const double sigma = solution_.sigma(basis_, factor);
    for (Index j = 0; j < size(); ++j) {
      table_.coefficients[row * size() + j] = solution_.coefficients[j];
      table_.errors[row * size() + j] = sigma * basis_.unit_errors[j];
    }
    table_.r_squared[row] = solution_.r_squared();
    table_.observations[row] = factor.tally.observations;
    table_.df_residual[row] = solution_.df_residual(basis_, factor);
    if (basis_.num_kept() < num_predictors_) blank_stand_ins(row, factor);
  }

  void write_nothing(Index row) {
    for (Index j = 0; j < size(); ++j) blank(row, j);
    table_.r_squared[row] = table_.df_residual[row] = kNaN;
    table_.observations[row] = 0;
  }

 private:
  Index size() const { return num_predictors_ + intercept_; }

  void blank(Index row, Index j) {
    table_.coefficients[row * size() + j] = table_.errors[row * size() + j] = kNaN;
  }

  // Regresses each aliased dummy that has rows on the kept columns, to see which make it up.
  void blank_stand_ins(Index row, const Factor& factor) {
    Indices columns = basis_.kept;
    const Index num_kept = basis_.num_kept();
    for (const Index j : table_.dummies) {
      const bool has_rows = basis_.norms[j] > 0 || factor.means_high(0, j) != 0;
      if (has_rows && std::isnan(solution_.coefficients[intercept_ + j])) columns.push_back(j);
    }
    if (Index(columns.size()) == num_kept) return;
    const Factor chosen = factor.select(columns);
    basis_.decompose(chosen, num_kept, intercept_);
    for (Index j = num_kept; j < chosen.width(); ++j) {
      solution_.solve(basis_, chosen, j);
      const Array coefficients = solution_.coefficients.array().abs();
      const double noise =
          basis_.noise[j] +
          (coefficients.tail(num_kept) * basis_.noise.head(num_kept).array()).sum();
      // Without a column that takes part, more than rounding error would be left of the dummy.
      for (Index k = 0; k < coefficients.size(); ++k) {
        if (!(coefficients[k] > 10 * noise * basis_.unit_errors[k])) continue;
        blank(row, k < intercept_ ? 0 : intercept_ + columns[k - intercept_]);
      }
    }
  }

  const FitTable& table_;
  Index num_predictors_;
  bool intercept_;
  Basis basis_;
  Solution solution_;
};

// Consecutive rows, ready to be added to a factor one at a time.
class RowBuffer {
 public:
  RowBuffer(const Rows& rows, Index max_rows)
      : rows_(rows), loader_(rows, max_rows), values_(max_rows, rows.width) {}

  void load(Index first, Index count) {
    loader_.move_to(rows_.span.slice(first, count));
    const Tile& tile = loader_.design(nullptr);
    for (Index j = 0; j < rows_.width; ++j)
      values_.col(j).head(tile.num_rows()) = tile.values(1 + j);
    weights_ = loader_.weights().data();
    counts_ = loader_.counts().data();
  }

  void add_to(Factor& factor, Index i) const {
    if (weights_[i] * counts_[i] > 0) factor.add_row(&values_(i, 0), weights_[i], counts_[i]);
  }

 private:
  const Rows& rows_;
  Loader loader_;
  RowMatrix values_;
  const double* weights_ = nullptr;
  const double* counts_ = nullptr;
};

// Windows only ever gain rows: subtracting old ones would leave their rounding error behind.
//
// The windows that end in one block of rows share a middle part. Each is the merge of a suffix,
// grown backwards from that middle, and a prefix of the block. Middles come from a binary tree of
// whole blocks, so the cost per window does not grow with its length.
class Windows {
 public:
  Windows(const Rows& rows, Index window)
      : rows_(rows),
        window_(window),
        block_(window > 0 ? std::min(window, kMaxBlock) : kMaxBlock),
        empty_(rows.width) {
    for (Index j = 0; j < rows.width; ++j) empty_.epsilons[j] = rows.epsilon(j);
    if (window == 0 || window >= 2 * block_) build_tree();
  }

  void solve(bool intercept, const FitTable& table) const {
    const Index count = rows_.span.count, rows_per_task = block_ * ceil_div(4096, block_);
    parallel_ranges(count, rows_per_task, cycles(), [&](Index first, Index end) {
      TableWriter writer(table, rows_.width - 1, intercept);
      RowBuffer buffer(rows_, block_);
      Factors suffixes(window_ > 0 ? block_ : 1, empty_);
      Factor prefix;
      for (Index start = first; start < end; start += block_) {
        check_interrupt();
        if (window_ > 0) grow_suffixes(start, buffer, suffixes);
        prefix = empty_;
        if (window_ == 0) add_range(prefix, 0, start, buffer);
        buffer.load(start, block_);
        for (Index i = 0; i < std::min(block_, count - start); ++i) {
          buffer.add_to(prefix, i);
          if (window_ == 0) {
            writer.write(start + i, prefix);
          } else if (start + i + 1 < window_) {
            writer.write_nothing(start + i);
          } else {
            suffixes[i].merge(prefix);
            writer.write(start + i, suffixes[i]);
          }
        }
      }
    });
  }

 private:
  // Short enough that adding rows one by one gathers no more error than the rank rule allows for.
  static constexpr Index kMaxBlock = 256;

  double cycles() const { return double(rows_.span.count) * 40 * square(double(rows_.width + 1)); }

  void build_tree() {
    tree_.emplace_back(rows_.span.count / block_, empty_);
    Factors& leaves = tree_[0];
    parallel_ranges(Index(leaves.size()), 32, cycles() / 8, [&](Index first, Index end) {
      RowBuffer buffer(rows_, block_);
      for (Index leaf = first; leaf < end; ++leaf) {
        add_rows(leaves[leaf], leaf * block_, (leaf + 1) * block_, buffer);
      }
    });
    while (tree_.back().size() > 1) {
      Factors parents;
      for (size_t i = 0; i + 1 < tree_.back().size(); i += 2) {
        parents.push_back(tree_.back()[i]);
        parents.back().merge(tree_.back()[i + 1]);
      }
      tree_.push_back(std::move(parents));
    }
  }

  void add_rows(Factor& factor, Index first, Index end, RowBuffer& buffer) const {
    if (first >= end) return;
    buffer.load(first, end - first);
    for (Index i = 0; i < end - first; ++i) buffer.add_to(factor, i);
  }

  // `end` is a multiple of the block length.
  void add_range(Factor& factor, Index first, Index end, RowBuffer& buffer) const {
    Index low = ceil_div(first, block_), high = end / block_;
    add_rows(factor, first, low * block_, buffer);
    for (size_t depth = 0; low < high; ++depth, low /= 2, high /= 2) {
      if (low & 1) factor.merge(tree_[depth][low++]);
      if (high & 1) factor.merge(tree_[depth][--high]);
    }
  }

  // suffixes[i] becomes the part, before `start`, of the window that ends at start + i.
  void grow_suffixes(Index start, RowBuffer& buffer, Factors& suffixes) const {
    const Index middle = start + block_ - window_, oldest = std::max<Index>(0, middle - block_ + 1);
    if (middle < 0) return;
    suffixes.back() = empty_;
    add_range(suffixes.back(), middle, start, buffer);
    buffer.load(oldest, middle - oldest);
    for (Index row = middle - 1, i = block_ - 2; row >= oldest; --row, --i) {
      suffixes[i] = suffixes[i + 1];
      buffer.add_to(suffixes[i], row - oldest);
    }
  }

  const Rows& rows_;
  Index window_;
  Index block_;
  Factor empty_;
  std::vector<Factors> tree_;
};

}  // namespace

void solve_groups(const Factors& factors, const Indices& columns, bool intercept,
                  const FitTable& table) {
  const Index count = Index(factors.size()), width = Index(columns.size());
  parallel_ranges(count, 64, double(count * width * width) * 40, [&](Index first, Index end) {
    TableWriter writer(table, width - 1, intercept);
    for (Index g = first; g < end; ++g) writer.write(g, factors[g].select(columns));
  });
}

void solve_windows(const Rows& rows, Index window, bool intercept, const FitTable& table) {
  Windows(rows, window).solve(intercept, table);
}

}  // namespace lineal
