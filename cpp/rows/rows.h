// Rows as the caller holds them in memory. Everything here is a view: the caller owns what the
// pointers refer to, and keeps it alive and unchanged while the view, or a copy of it, is in use.
// The core never writes to that memory.
#pragma once

#include <span>

#include "base/types.h"

namespace lineal {

enum class Dtype : uint8_t { f64, f32, f16, extended, i64, i32, i16, i8, u64, u32, u16, u8 };

struct Column {
  const char* data = nullptr;
  Index stride = 0;  // in bytes
  Dtype dtype = Dtype::f64;

  static Column of(const double* values) {
    return {reinterpret_cast<const char*>(values), sizeof(double), Dtype::f64};
  }
  explicit operator bool() const { return data != nullptr; }

  // The relative rounding error of one stored value, where it is coarser than a double's.
  double epsilon() const {
    return dtype == Dtype::f32 ? 0x1p-23 : dtype == Dtype::f16 ? 0x1p-10 : 0;
  }
};

// The rows to visit, in order: a range of source rows, or a range of an index into them.
struct Span {
  Index first = 0;
  Index count = 0;
  const int64_t* index = nullptr;

  Index operator[](Index i) const { return index ? index[first + i] : first + i; }
  Span slice(Index offset, Index size) const {
    return {first + offset, std::clamp<Index>(count - offset, 0, size), index};
  }
};

// A product of columns (1 if there are none), and the design column that receives it.
// With `codes`, each row sends it to positions[codes[row]] instead, or nowhere if that is
// negative. That is how dummy variables and their interactions exist without being stored.
struct Term {
  std::vector<int> factors;
  Index position = 0;
  const int32_t* codes = nullptr;
  std::span<const int32_t> positions;
};

class LevelTable;
class SplineBasis;

// The columns that a basis makes of one stored column. Terms number them after the stored ones.
struct Spline {
  int column;
  const SplineBasis* basis;
};

// An absorbed effect: each source row's level, and what that level takes from each design column.
struct Effect {
  const int32_t* levels;
  const LevelTable* table;
};

struct Rows {
  // Plain rows from columns of `count` adjacent doubles.
  static Rows of(const std::vector<const double*>& columns, Index count) {
    Rows rows{.source_count = count, .span = {0, count}, .width = Index(columns.size())};
    for (const double* values : columns) rows.columns.push_back(Column::of(values));
    return rows;
  }

  Index source_count = 0;
  Span span;
  std::vector<Column> columns;
  std::vector<Spline> splines;  // only with terms
  std::vector<Term> terms;      // empty when the columns themselves are the design
  Index width = 0;              // design columns; a response, if there is one, is the last
  Vector epsilons;              // per design column; empty to take them from the dtypes
  Column weights;
  Column counts;
  const int32_t* levels = nullptr;  // codes of a category that the factor absorbs
  Index num_levels = 1;
  std::vector<Effect> effects;  // subtracted from the design, which makes every column dense

  bool is_plain() const { return terms.empty() && effects.empty(); }
  // Whether each design column is a term of its own.
  bool is_dense() const { return terms.empty() || !effects.empty(); }
  bool is_weighted() const { return weights || counts; }
  Index num_terms() const { return is_dense() ? width : Index(terms.size()); }
  bool is_coded(Index term) const { return !is_dense() && terms[term].codes; }

  // The design column that a term fills in a source row, or a negative number.
  Index position(Index term, Index row) const {
    if (is_dense()) return term;
    const Term& t = terms[term];
    return t.codes ? t.positions[t.codes[row]] : t.position;
  }

  double epsilon(Index column) const {
    return epsilons.size() ? epsilons[column] : terms.empty() ? columns[column].epsilon() : 0;
  }
};

// Compressed sparse columns or rows, as SciPy stores them.
struct SparseMatrix {
  const int64_t* starts;
  const int32_t* indices;
  const double* values;
  Index count;
};

}  // namespace lineal
