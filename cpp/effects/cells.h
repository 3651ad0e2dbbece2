// The combinations of levels that rows have, and their weights: all that the effects' normal
// equations need. A combination may be listed more than once, and its weights then add up.
// Everything here owns its memory.
#pragma once

#include "base/large_vector.h"
#include "simd/double_double.h"

namespace lineal {

// Cells in any order. With no weights, each has weight 1.
struct CellBlock {
  // From `count` levels of each effect.
  static CellBlock of(const std::vector<const int32_t*>& levels, Index count);

  LargeVector<int32_t> levels;  // for each cell, one per effect
  LargeVector<DoubleDouble> weights;
};

// Cells sorted by their level of the effect that has the most levels, which is their group.
struct CellGroups {
  Index num_groups() const { return Index(starts.size()) - 1; }
  Index num_cells() const { return starts.back(); }
  Index num_others() const { return num_effects - 1; }
  Index effect_in(Index slot) const { return slot + (slot >= widest); }
  DoubleDouble weight(Index cell) const {
    return weights.empty() ? DoubleDouble{1} : weights[cell];
  }
  int32_t level(Index group, Index cell, Index effect) const {
    return effect == widest ? int32_t(group)
                            : others[cell * num_others() + effect - (effect > widest)];
  }

  // Lists each combination once, if that saves enough to pay for the weights. True if it did.
  bool merge_repeats();

  // Leaves out the cells that are marked.
  void remove(const std::vector<bool>& is_removed);

  // For each level of one effect and then of another, the number of its connected set: levels are
  // connected by the cells that have both. A level with no cell has -1.
  std::vector<int32_t> connected_sets(Index first, Index second) const;

  Index num_effects = 0;
  Index widest = 0;
  Indices num_levels;           // of each effect
  Indices starts;               // of each group's cells, and their end
  LargeVector<int32_t> others;  // for each cell, its level of each other effect, by slot
  LargeVector<DoubleDouble> weights;
};

// Collects cells in memory that follows the number of distinct ones.
class Cells {
 public:
  explicit Cells(Index num_effects) : num_levels_(num_effects) {}

  Index num_effects() const { return Index(num_levels_.size()); }
  const std::vector<CellBlock>& blocks() const { return blocks_; }

  // `num_levels` has the count of each effect's levels so far.
  void add(CellBlock block, const Indices& num_levels);

  CellGroups grouped() const;

 private:
  void compact();

  Indices num_levels_;
  std::vector<CellBlock> blocks_;
  Index size_ = 0;
  Index next_compaction_ = 1 << 21;
};

}  // namespace lineal
