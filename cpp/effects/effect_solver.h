// The least-squares effects of two or more categories, for every column at once, from the sums of
// each level and the weights of the cells. Rows are never read again.
//
// The widest effect is eliminated exactly. The others are found by preconditioned conjugate
// gradients, in rounds that each start from a residual worked out in double-double. So the error
// that is reported was measured, and can be brought far below the columns' own rounding.
#pragma once

#include <memory>

#include "effects/schur.h"
#include "rows/rows.h"

namespace lineal {

// What one pass over the rows collects. It owns all of it.
struct EffectSums {
  explicit EffectSums(Index num_effects)
      : sums(num_effects), counts(num_effects), cells(num_effects) {}

  // Makes room. The first column of the sums is the weight, so `width` counts it too.
  void grow(const Indices& num_levels, Index width);

  // levels[k][i] is effect k's level in row i of the span. Design column j adds to the sums'
  // column positions[j]. The arguments are read only during the call.
  void add(const Rows& rows, const std::vector<const int32_t*>& levels, const Indices& positions);

  Indices num_levels() const;

  std::vector<LevelTable> sums;
  std::vector<std::vector<double>> counts;  // of each level's rows, with their repeats
  Cells cells;
};

class EffectSolver {
 public:
  // Takes the sums over. Rows that are alone in some level are left out, until none is.
  explicit EffectSolver(EffectSums sums);
  EffectSolver(const EffectSolver&) = delete;

  // Goes on until each column's error is `tolerance` times its first one, or far under the
  // rounding of its values, or no longer falls, or `max_iterations` have been taken in all.
  void solve(double tolerance, Index max_iterations);

  const CellGroups& cells() const { return cells_; }
  const LevelTable& sums(Index effect) const { return sums_.at(effect); }
  // Zero for the levels that were left out.
  const std::vector<double>& counts(Index effect) const { return counts_.at(effect); }
  // In the columns of the sums. The widest effect holds the constant.
  const LevelTable& effects(Index effect) const { return effects_.at(effect); }
  // For each of those columns: an estimate of the weighted norm of its fitted values' error.
  Vector errors() const;
  Index iterations() const;

 private:
  // The state of one packet of columns. Sizes are squared, and in `unit`s.
  struct Progress {
    PrecisePackets solution;
    Packets residual;
    Packet unit, floor, first_error, error;
    Index iterations = 0;
  };

  void remove_singletons();
  void start(Index packet);
  void measure(Index packet);
  bool advance(Index packet, double tolerance, Index max_iterations);
  bool correct(Progress& progress, Packet goal, Index max_iterations) const;

  std::vector<LevelTable> sums_, effects_;
  std::vector<std::vector<double>> counts_;
  CellGroups cells_;
  std::unique_ptr<SchurSystem> system_;
  std::vector<Progress> progress_;
};

}  // namespace lineal
