// The columns of a spline, as R's `bs` and `ns` define them. Each is kept as a polynomial for each
// stretch between knots, so that a tile of them is formed in cache and none is ever stored.
// A SplineBasis owns its values and never changes.
#pragma once

#include "simd/tile.h"

namespace lineal {

class SplineBasis {
 public:
  // `knots` is sorted, and begins and ends with the boundary knots, which differ. The first
  // B-spline is left out, for the model's constant. Beyond the boundary, the end pieces go on; a
  // natural spline, which must be cubic, goes on in a straight line.
  SplineBasis(const Vector& knots, Index degree, bool is_natural);

  Index width() const { return width_; }

  // The distinct knots. Piece 0 lies below the first, and piece k starts at edge k - 1.
  const std::vector<double>& edges() const { return edges_; }

  // A piece's coefficients: a row for each power of x less the nearest edge at or below it, or for
  // piece 0 less the first edge.
  RowMatrix piece(Index number) const;

  // Fills `width()` columns of the tile, starting at `first`, from its column `source`.
  void evaluate(Tile& tile, Index source, Index first) const;

 private:
  // Its polynomials are in (x - origin) * scale, which runs from 0 to 1 between two knots.
  struct Piece {
    double origin, scale;
  };

  template <class Degree>
  void evaluate(Tile& tile, Index source, Index first, Degree degree) const;

  Index degree_, width_;
  std::vector<double> edges_;
  std::vector<Piece> pieces_;
  RowMatrix table_;  // a row for each piece and power, padded to whole packets
};

}  // namespace lineal
