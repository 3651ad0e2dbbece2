// The normal equations of the other effects, once the widest is eliminated through its means.
//
// With D the other effects' indicators, and M the projection off the widest, the matrix is
// S = D'WMD. It is applied from the cells and never formed. A vector has a packet of right-hand
// sides for each level of the other effects, one effect after another.
#pragma once

#include "effects/approximate_cholesky.h"
#include "effects/cells.h"
#include "rows/level_table.h"

namespace lineal {

using Packets = std::vector<Packet>;
using PrecisePackets = std::vector<PrecisePacket>;

// It refers to the cells and to each effect's sums, whose first column is the weight. Both must
// outlive it. Its const methods may run on several threads.
class SchurSystem {
 public:
  SchurSystem(const CellGroups& cells, const std::vector<LevelTable>& sums);

  Index size() const { return offsets_.back(); }
  Index offset(Index slot) const { return offsets_[slot]; }
  // Whether one product is shared among threads.
  bool is_threaded() const { return chunk_starts_.size() > 4; }

  Packets multiply(const Packets& vector) const;

  // For one packet of the columns: sets the widest effect's values that go with those of the
  // others, and returns what the others' equations then lack. It works in double-double, and each
  // packet of `widest` may be set by another thread. Empty `others` stand for zeros.
  Packets residual(Index packet, const PrecisePackets& others, LevelTable& widest) const;

  Packets precondition(const Packets& residual) const;

  // The preconditioner starts as the levels' weights. The first call replaces it by a factor of
  // each effect's own block, and the second adds one for each pair of them.
  void strengthen();
  int stage() const { return stage_; }
  bool can_strengthen() const { return stage_ < (cells_.num_others() > 1 ? 2 : 1); }

 private:
  template <class View>
  Packets multiply_groups(View cells, const Packets& vector, Index first, Index end) const;
  template <class View>
  PrecisePackets fit_groups(View cells, Index packet, const PrecisePackets& others,
                            LevelTable& widest, Index first, Index end) const;
  template <class Map>
  auto sum_over_chunks(double cycles_per_cell, Map map) const;
  ApproximateCholesky factor_block(Index slot) const;
  ApproximateCholesky factor_pair(Index first_slot, Index second_slot) const;

  struct Part {
    Index first_slot, second_slot;  // the same for an effect's own block
    ApproximateCholesky factor;
  };

  const CellGroups& cells_;
  const std::vector<LevelTable>& sums_;
  Indices offsets_;
  Indices chunk_starts_;                    // in groups
  Vector group_inverses_, level_inverses_;  // of the weights, or zero
  std::vector<Part> parts_;
  Index largest_group_ = 0;
  int stage_ = 0;
};

}  // namespace lineal
