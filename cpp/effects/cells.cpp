#include "effects/cells.h"

#include <bit>
#include <numeric>

#include "base/parallel.h"
#include "simd/bytes.h"

namespace lineal {
namespace {

// Finds the earlier cell of a group that has the same levels as a later one.
class RepeatFinder {
 public:
  explicit RepeatFinder(const CellGroups& groups) : groups_(groups) {}

  void start(Index group) {
    const Index size = groups_.starts[group + 1] - groups_.starts[group];
    slots_.assign(std::bit_ceil(size_t(2 * size + 1)), -1);
  }

  // The number that was given with the first such cell.
  Index first_like(Index cell, Index number) {
    const Index count = groups_.num_others();
    const int32_t* levels = &groups_.others[cell * count];
    uint64_t hash = 0;
    for (Index slot = 0; slot < count; ++slot) hash = hash_words(hash, levels[slot]);
    numbers_.resize(slots_.size());
    for (;; ++hash) {
      const size_t place = hash & (slots_.size() - 1);
      if (slots_[place] < 0) slots_[place] = cell, numbers_[place] = number;
      if (std::equal(levels, levels + count, &groups_.others[slots_[place] * count])) {
        return numbers_[place];
      }
    }
  }

 private:
  const CellGroups& groups_;
  Indices slots_, numbers_;
};

// The share of the cells that are distinct, in a sample of the groups.
double distinct_share(const CellGroups& groups) {
  RepeatFinder finder(groups);
  double num_cells = 0, num_distinct = 0;
  for (Index g = 0; g < groups.num_groups(); g += groups.num_groups() / 1000 + 1) {
    finder.start(g);
    for (Index cell = groups.starts[g]; cell < groups.starts[g + 1]; ++cell, ++num_cells) {
      num_distinct += finder.first_like(cell, cell) == cell;
    }
  }
  return num_cells > 0 ? num_distinct / num_cells : 1;
}

int32_t root_of(std::vector<int32_t>& parents, int32_t node) {
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

}  // namespace

CellBlock CellBlock::of(const std::vector<const int32_t*>& levels, Index count) {
  const Index size = Index(levels.size());
  CellBlock block{LargeVector<int32_t>(count * size)};
  for (Index k = 0; k < size; ++k) {
    for (Index i = 0; i < count; ++i) block.levels[i * size + k] = levels[k][i];
  }
  return block;
}

bool CellGroups::merge_repeats() {
  // A sample can miss a few huge groups, which the count of possible cells cannot.
  double possible = 1;
  for (const Index count : num_levels) possible *= double(count);
  const double share = std::min(distinct_share(*this), possible / double(num_cells() + 1));
  if (share > (weights.empty() ? 0.3 : 0.7)) return false;
  RepeatFinder finder(*this);
  Indices new_starts{0};
  LargeVector<int32_t> new_others;
  LargeVector<DoubleDouble> sums;
  for (Index g = 0; g < num_groups(); ++g) {
    if (g % 4096 == 0) check_interrupt();
    finder.start(g);
    for (Index cell = starts[g]; cell < starts[g + 1]; ++cell) {
      const Index place = finder.first_like(cell, Index(sums.size()));
      if (place == Index(sums.size())) {
        const auto levels = others.begin() + cell * num_others();
        new_others.insert(new_others.end(), levels, levels + num_others());
        sums.emplace_back();
      }
      sums[place] = normalized(sums[place] + weight(cell));
    }
    new_starts.push_back(Index(sums.size()));
  }
  starts = std::move(new_starts);
  others = std::move(new_others);
  weights = std::move(sums);
  return true;
}

void CellGroups::remove(const std::vector<bool>& is_removed) {
  Index kept = 0, cell = 0;
  for (Index g = 0; g < num_groups(); ++g) {
    for (; cell < starts[g + 1]; ++cell) {
      if (is_removed[cell]) continue;
      for (Index slot = 0; slot < num_others(); ++slot) {
        others[kept * num_others() + slot] = others[cell * num_others() + slot];
      }
      if (!weights.empty()) weights[kept] = weights[cell];
      ++kept;
    }
    starts[g + 1] = kept;
  }
}

std::vector<int32_t> CellGroups::connected_sets(Index first, Index second) const {
  const int32_t offset = int32_t(num_levels[first]);
  std::vector<int32_t> parents(offset + num_levels[second]), sets(parents.size(), -1);
  std::iota(parents.begin(), parents.end(), 0);
  std::vector<bool> is_joined(parents.size());
  Index num_apart = Index(parents.size());
  const bool has_widest = first == widest || second == widest;
  for (Index g = 0; g < num_groups() && num_apart > 1; ++g) {
    if (g % 4096 == 0) check_interrupt();
    // Once all else is one set, any one cell of a group joins it to that.
    const bool is_settled = has_widest && num_apart == 1 + num_groups() - g;
    const Index end = is_settled ? std::min(starts[g] + 1, starts[g + 1]) : starts[g + 1];
    for (Index cell = starts[g]; cell < end; ++cell) {
      const int32_t a = root_of(parents, level(g, cell, first));
      const int32_t b = root_of(parents, offset + level(g, cell, second));
      if (a == b) continue;
      parents[std::max(a, b)] = std::min(a, b);
      is_joined[a] = is_joined[b] = true;
      --num_apart;
    }
  }
  int32_t num_sets = 0;
  for (int32_t node = 0; node < int32_t(sets.size()); ++node) {
    if (is_joined[node]) sets[node] = parents[node] == node ? num_sets++ : sets[parents[node]];
  }
  return sets;
}

void Cells::add(CellBlock block, const Indices& num_levels) {
  if (size_ >= next_compaction_) compact();
  num_levels_ = num_levels;
  size_ += Index(block.levels.size()) / num_effects();
  blocks_.push_back(std::move(block));
}

void Cells::compact() {
  CellGroups groups = grouped();
  if (groups.merge_repeats()) {
    blocks_.assign(1, {});
    LargeVector<int32_t>& levels = blocks_[0].levels;
    size_ = groups.num_cells();
    levels.reserve(size_ * num_effects());
    for (Index g = 0; g < groups.num_groups(); ++g) {
      for (Index cell = groups.starts[g]; cell < groups.starts[g + 1]; ++cell) {
        for (Index k = 0; k < num_effects(); ++k) levels.push_back(groups.level(g, cell, k));
      }
    }
    blocks_[0].weights = std::move(groups.weights);
  }
  next_compaction_ = std::max(next_compaction_, 3 * size_);
}

CellGroups Cells::grouped() const {
  const Index count = num_effects();
  const Index widest = std::ranges::max_element(num_levels_) - num_levels_.begin();
  CellGroups groups{count, widest, num_levels_, Indices(num_levels_[widest] + 1)};
  for (const CellBlock& block : blocks_) {
    for (size_t i = widest; i < block.levels.size(); i += count)
      ++groups.starts[block.levels[i] + 1];
    if (!block.weights.empty()) groups.weights.resize(size_, {1});
  }
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  groups.others.resize(size_ * (count - 1));
  Indices next = groups.starts;
  for (const CellBlock& block : blocks_) {
    check_interrupt();
    for (Index i = 0; i < Index(block.levels.size()) / count; ++i) {
      const int32_t* levels = &block.levels[i * count];
      const Index cell = next[levels[widest]]++;
      for (Index slot = 0; slot < count - 1; ++slot) {
        groups.others[cell * (count - 1) + slot] = levels[groups.effect_in(slot)];
      }
      if (!block.weights.empty()) groups.weights[cell] = block.weights[i];
    }
  }
  return groups;
}

}  // namespace lineal
