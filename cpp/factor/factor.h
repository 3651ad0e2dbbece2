// All that least squares needs to know about a set of rows, in O(width^2) memory.
// A Factor is a value: it owns its matrices, and keeps no reference to rows or to other factors.
#pragma once

#include "simd/double_double.h"

namespace lineal {

// Counts that add up over rows.
struct Tally {
  double rows = 0;          // rows as stored
  double observations = 0;  // rows with their repeats
  double log_weights = 0;   // the sum of log(weight) over the observations

  Tally& operator+=(const Tally& other) {
    rows += other.rows;
    observations += other.observations;
    log_weights += other.log_weights;
    return *this;
  }
};

// The weight and the column means of each level, and the upper triangle R of the columns centred
// within level: R'R is their weighted scatter matrix. Without a category there is one level.
//
// Means are double-double, because merging takes their differences: at an offset of 1.7e9 plain
// doubles would keep 7 digits.
struct Factor {
  Factor() = default;
  explicit Factor(Index width, Index num_levels = 1) { reset(width, num_levels); }

  // Empties the factor, and keeps its memory if the size is the same.
  void reset(Index width, Index num_levels = 1);

  Index width() const { return triangle.cols(); }
  Index num_levels() const { return weights.size(); }
  DoubleDouble mean(Index level, Index column) const {
    return {means_high(level, column), means_low(level, column)};
  }
  void set_mean(Index level, Index column, DoubleDouble value);
  bool is_finite() const;

  // Of a one-level factor's last column, about the plane y - centre = offset + (x - centre) . b,
  // for each row b of `slopes`.
  Vector residual_norms(const Vector& centre, const RowMatrix& slopes, double offset) const;

  // Adds `width()` values with a positive weight.
  void add_row(const double* values, double weight = 1, double count = 1, Index level = 0);

  // Adds the rows of a factor with the same columns and levels.
  void merge(const Factor& other);

  // Merges each of up to `kLanes` one-level factors into its own partner, faster than in turn.
  static void merge_pairs(Factor* partners, const Factor* others, Index count);

  // Multiplies the weight of every row so far.
  void scale_weights(double scale);

  // The same rows with more columns and levels. Each old one moves to the position given for it,
  // and the others are zero or empty.
  Factor spread(const Indices& column_positions, Index new_width, const Indices& level_positions,
                Index new_num_levels) const;

  // The one-level factor of some columns, in the order given. Column width() + l is the indicator
  // of level l, and a negative column is zero.
  Factor select(const Indices& columns) const;

  Tally tally;
  Vector weights;
  RowMatrix means_high;
  RowMatrix means_low;
  RowMatrix triangle;
  Vector epsilons;  // the precision that each column was stored with
};

}  // namespace lineal
