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
    if (factor.tally.rows == 0) return write_nothing(row, 0);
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

  void write_nothing(Index row, double observations) {
    for (Index j = 0; j < size(); ++j) blank(row, j);
    table_.r_squared[row] = table_.df_residual[row] = kNaN;
    table_.observations[row] = observations;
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

// Short enough that adding rows one by one gathers no more error than the rank rule allows for.
constexpr Index kMaxBlock = 256;

// Consecutive rows, ready to be added to a factor one at a time.
class RowBuffer {
 public:
  RowBuffer(const Rows& rows, Index max_rows)
      : loader_(rows, max_rows), values_(max_rows, rows.width) {}

  void load(Span piece) {
    loader_.move_to(piece);
    const Tile& tile = loader_.design(nullptr);
    for (Index j = 0; j < values_.cols(); ++j)
      values_.col(j).head(tile.num_rows()) = tile.values(1 + j);
    weights_ = loader_.weights().data();
    counts_ = loader_.counts().data();
  }

  void add_to(Factor& factor, Index i) const {
    if (weights_[i] * counts_[i] > 0) factor.add_row(&values_(i, 0), weights_[i], counts_[i]);
  }

 private:
  Loader loader_;
  RowMatrix values_;
  const double* weights_ = nullptr;
  const double* counts_ = nullptr;
};

// One run of rows. For long windows, a binary tree holds the factors of its whole blocks.
struct Run {
  Span span;
  std::vector<Factors> tree;
};

// Windows only ever gain rows: subtracting old ones would leave their rounding error behind.
//
// The windows that end in one block of rows share a middle part. Each is the merge of a suffix,
// grown backwards from that middle, and a prefix of the block. Middles come from the run's tree,
// so the cost per window does not grow with its length. One object serves one thread.
class Windows {
 public:
  Windows(const Rows& rows, Index window)
      : window_(window), block_(block_for(window)), empty_(rows.width), buffer_(rows, block_) {
    for (Index j = 0; j < rows.width; ++j) empty_.epsilons[j] = rows.epsilon(j);
  }

  static Index block_for(Index window) {
    return window > 0 ? std::min(window, kMaxBlock) : kMaxBlock;
  }

  Factor of_block(const Run& run, Index start) {
    Factor factor = empty_;
    add_rows(factor, run, start, start + block_);
    return factor;
  }

  // Calls visit(end, factor) for the window that ends at each row of the block at `start`.
  template <class Visit>
  void for_each(const Run& run, Index start, Visit visit) {
    const bool has_suffixes = window_ > 0 && start > 0;
    if (has_suffixes) grow_suffixes(run, start);
    prefix_ = empty_;
    if (window_ == 0) add_range(prefix_, run, 0, start);
    const Span block = run.span.slice(start, block_);
    buffer_.load(block);
    if (!has_suffixes) {
      for (Index i = 0; i < block.count; ++i) {
        buffer_.add_to(prefix_, i);
        visit(start + i, prefix_);
      }
      return;
    }
    for (Index first = 0; first < block.count; first += kLanes) {
      const Index count = std::min<Index>(kLanes, block.count - first);
      for (Index k = 0; k < count; ++k) {
        buffer_.add_to(prefix_, first + k);
        prefixes_[k] = prefix_;
      }
      Factor::merge_pairs(&suffixes_[first], prefixes_, count);
      for (Index k = 0; k < count; ++k) visit(start + first + k, suffixes_[first + k]);
    }
  }

 private:
  void add_rows(Factor& factor, const Run& run, Index first, Index end) {
    if (first >= end) return;
    buffer_.load(run.span.slice(first, end - first));
    for (Index i = 0; i < end - first; ++i) buffer_.add_to(factor, i);
  }

  // `end` is a multiple of the block length.
  void add_range(Factor& factor, const Run& run, Index first, Index end) {
    Index low = ceil_div(first, block_), high = end / block_;
    add_rows(factor, run, first, low * block_);
    for (size_t depth = 0; low < high; ++depth, low /= 2, high /= 2) {
      if (low & 1) factor.merge(run.tree[depth][low++]);
      if (high & 1) factor.merge(run.tree[depth][--high]);
    }
  }

  // suffixes_[i] becomes the part, before `start`, of the window that ends at start + i.
  void grow_suffixes(const Run& run, Index start) {
    const Index middle = std::max<Index>(0, start + block_ - window_);
    const Index oldest = std::max<Index>(0, start + 1 - window_);
    suffixes_.resize(block_);
    suffixes_.back() = empty_;
    add_range(suffixes_.back(), run, middle, start);
    buffer_.load(run.span.slice(oldest, middle - oldest));
    for (Index row = middle - 1, i = block_ - 2; i >= 0; --row, --i) {
      suffixes_[i] = suffixes_[i + 1];
      if (row >= oldest) buffer_.add_to(suffixes_[i], row - oldest);
    }
  }

  Index window_, block_;
  Factor empty_, prefix_, prefixes_[kLanes];
  Factors suffixes_;
  RowBuffer buffer_;
};

// Calls visit(run, start) for each block that begins between two places in the whole span.
template <class Visit>
void for_each_block(std::vector<Run>& runs, const Indices& starts, Index block, Index first,
                    Index end, Visit visit) {
  size_t number = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
  for (; number < runs.size() && starts[number] < end; ++number) {
    const Index low = round_up(std::max<Index>(first - starts[number], 0), block);
    const Index high = std::min(end - starts[number], runs[number].span.count);
    for (Index start = low; start < high; start += block) {
      check_interrupt();
      visit(runs[number], start);
    }
  }
}

void add_parents(std::vector<Factors>& tree) {
  while (!tree.empty() && tree.back().size() > 1) {
    Factors parents;
    for (size_t i = 0; i + 1 < tree.back().size(); i += 2) {
      parents.push_back(tree.back()[i]);
      parents.back().merge(tree.back()[i + 1]);
    }
    tree.push_back(std::move(parents));
  }
}

}  // namespace

void solve_groups(const Factors& factors, const Indices& columns, bool intercept,
                  const FitTable& table) {
  const Index count = Index(factors.size()), width = Index(columns.size());
  parallel_ranges(count, 64, double(count * width * width) * 40, [&](Index first, Index end) {
    TableWriter writer(table, width - 1, intercept);
    for (Index g = first; g < end; ++g) writer.write(g, factors[g].select(columns));
  });
}

void solve_windows(const Rows& rows, const Indices& starts, const WindowOptions& options,
                   const FitTable& table) {
  const Index count = rows.span.count, window = options.length, block = Windows::block_for(window);
  const Index rows_per_task = block * ceil_div(4096, block);
  const double cycles = double(count) * 40 * square(double(rows.width + 1));
  std::vector<Run> runs(starts.size());
  for (size_t k = 0; k < runs.size(); ++k) {
    const Index end = k + 1 < runs.size() ? starts[k + 1] : count;
    runs[k].span = rows.span.slice(starts[k], end - starts[k]);
  }

  if (window == 0 || window >= 2 * block) {
    for (Run& run : runs) {
      if (run.span.count > block) run.tree.emplace_back((run.span.count - 1) / block);
    }
    parallel_ranges(count, rows_per_task, cycles / 8, [&](Index first, Index end) {
      Windows windows(rows, window);
      for_each_block(runs, starts, block, first, end, [&](Run& run, Index start) {
        if (start + block < run.span.count)
          run.tree[0][start / block] = windows.of_block(run, start);
      });
    });
    for (Run& run : runs) add_parents(run.tree);
  }

  parallel_ranges(count, rows_per_task, cycles, [&](Index first, Index end) {
    TableWriter writer(table, rows.width - 1, options.intercept);
    Windows windows(rows, window);
    for_each_block(runs, starts, block, first, end, [&](const Run& run, Index start) {
      windows.for_each(run, start, [&](Index last, const Factor& factor) {
        const double observations = factor.tally.observations;
        if (options.min_rows == 0 && last + 1 < window) {
          writer.write_nothing(run.span[last], 0);
        } else if (observations < double(options.min_rows)) {
          writer.write_nothing(run.span[last], observations);
        } else {
          writer.write(run.span[last], factor);
        }
      });
    });
  });
}

}  // namespace lineal
