// How coordinate descent sees X: through a few products with one column at a time. Columns are
// already centred, weighted and scaled as far as the solver can tell. A Columns object may cache
// what it reads, so it serves one solver at a time.
#pragma once

#include <memory>

#include "passes/moments.h"

namespace lineal {

class Columns {
 public:
  virtual ~Columns() = default;

  Index size() const { return squared_norms.size(); }

  virtual double dot(Index column, const Vector& residual) = 0;
  // residual += scale * column.
  virtual void add(Index column, double scale, Vector& residual) = 0;
  // The inner product of two residuals.
  virtual double inner(const Vector& a, const Vector& b) const { return a.dot(b); }
  // The cost of `dot`, in multiplications of adjacent values.
  virtual double cost() const { return double(response.size()); }

  // All the dot products. One that is certainly below its threshold in size may be approximate.
  virtual void correlate(const Vector& residual, const Vector& thresholds, Vector& out);

  Vector squared_norms;
  Vector response;  // the residual at zero
};

// The columns of a small matrix, the response last. For tall data that is the factor's triangle.
// The result owns the matrix.
std::unique_ptr<Columns> dense_columns(Matrix matrix);

// Compressed sparse columns, less means[j] times `unit`, a unit vector, without densifying.
// The memory of `matrix` must outlive the result, which copies the vectors.
std::unique_ptr<Columns> sparse_columns(SparseMatrix matrix, Vector means, const Vector& response,
                                        const Vector& unit);

// Columns that are measured first, so that the caller can choose their scales.
struct ScalableColumns : Columns {
  // Multiplies each column and the response. Call it once, before any other use.
  virtual void set_scales(const Vector& scales) = 0;
};

// The columns of plain rows, the response last, with weights that sum to one. Only columns that
// come near the model are ever copied in full. Overwrites `moments` with theirs. The result refers
// to `rows`, which must outlive it.
std::unique_ptr<ScalableColumns> screened_columns(const Rows& rows, bool intercept,
                                                  Moments& moments);

}  // namespace lineal
