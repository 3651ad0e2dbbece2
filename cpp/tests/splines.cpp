#include "passes/regions.h"
#include "rows/spline.h"
#include "tests/harness.h"

namespace lineal::tests {

TEST(a_spline_without_inner_knots_is_the_bernstein_basis) {
  const SplineBasis basis(Eigen::Vector2d(2, 6), 3, false);
  Tile tile(37, 4);
  tile.resize(37);
  for (Index i = 0; i < tile.padded_rows(); ++i) tile.column(0)[i] = double(i) / 4;
  basis.evaluate(tile, 0, 1);
  for (Index i = 0; i < 37; ++i) {
    const double u = (double(i) / 4 - 2) / 4;
    CHECK(tile.column(1)[i] == 3 * u * (1 - u) * (1 - u));
    CHECK(tile.column(2)[i] == 3 * u * u * (1 - u));
    CHECK(tile.column(3)[i] == u * u * u);
  }
}

TEST(regions_count_every_finite_value_once) {
  std::vector<double> values(200'003);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i < 3 ? kNaN : double(i % 10);
  const std::vector<double> edges{2, 4.5};
  const Regions regions = count_regions(values, nullptr, edges, {false, true, false});
  CHECK(regions.counts == 20'000 * (Vector(5) << 2, 1, 2, 0, 5).finished());
  CHECK(regions.values.size() == 40'000 && regions.values[0] == 3);
  CHECK(regions.low == 0 && regions.high == 9);
}

}  // namespace lineal::tests
