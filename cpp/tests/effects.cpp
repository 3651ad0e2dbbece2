#include "effects/effect_solver.h"
#include "effects/key_index.h"
#include "factor/factorize.h"
#include "factor/sparse_gram.h"
#include "tests/harness.h"

namespace lineal::tests {
namespace {

// One column that is exactly the sum of whole effects. Returns what the solver leaves of it.
double largest_remainder(const std::vector<std::vector<int32_t>>& levels, Index max_iterations) {
  const Index count = Index(levels[0].size());
  Vector values = Vector::Constant(count, 1e9);
  EffectSums sums(Index(levels.size()));
  Indices sizes;
  std::vector<const int32_t*> codes;
  for (const auto& own : levels) {
    for (Index i = 0; i < count; ++i) values[i] += double(Random(sizes.size(), own[i]).next() % 99);
    sizes.push_back(1 + std::ranges::max(own));
    codes.push_back(own.data());
  }
  sums.grow(sizes, 2);
  sums.add(Rows::of({values.data()}, count), codes, {1});
  EffectSolver solver(std::move(sums));
  solver.solve(0, max_iterations);
  double largest = 0;
  for (Index i = 0; i < count; ++i) {
    DoubleDouble rest{values[i]};
    for (size_t k = 0; k < levels.size(); ++k) rest = rest - solver.effects(k).at(levels[k][i], 1);
    largest = std::max(largest, std::abs(rest.rounded()));
  }
  return largest / 1e9 / kEpsilon;
}

template <class LevelOf>
std::vector<int32_t> levels_by(Index count, LevelOf level_of) {
  std::vector<int32_t> levels(count);
  for (Index i = 0; i < count; ++i) levels[i] = int32_t(level_of(i));
  return levels;
}

TEST(effects_on_a_long_chain_are_found_in_few_steps) {
  const auto first = levels_by(40'000, [](Index i) { return i / 4; });
  const auto second = levels_by(40'000, [](Index i) { return (i + 2) / 4; });
  CHECK(largest_remainder({first, second}, 30) < 0.01);
  CHECK(largest_remainder({first, second}, 3) > 100);
}

TEST(three_mixed_effects_are_found) {
  Random random(1, 2);
  const auto draw = [&](Index size) {
    return levels_by(20'000, [&](Index) { return random.next() % size; });
  };
  CHECK(largest_remainder({draw(7), draw(1000), draw(90)}, 100) < 0.01);
}

TEST(keys_keep_their_numbers_as_the_index_grows) {
  std::vector<std::string> keys;
  for (int i = 0; i < 5000; ++i) keys.push_back(std::string(i % 19, '\0') + std::to_string(i / 19));
  KeyIndex index;
  std::vector<int32_t> codes(keys.size());
  const auto key_at = [&](Index i) { return std::string_view(keys[i]); };
  index.look_up(4000, key_at, true, codes.data());
  index.look_up(5000, key_at, false, codes.data());
  for (int i = 0; i < 5000; ++i) CHECK(codes[i] == (i < 4000 ? i : -1));
  CHECK(index.key(1234) == keys[1234]);
}

TEST(the_sparse_gram_kernel_agrees_with_householder) {
  const Planted planted(3000, 2, 3, 1e6);
  const auto codes = levels_by(3000, [](Index i) { return i * i % 41; });
  const auto positions = levels_by(41, [](Index level) { return level ? level + 1 : -1; });
  Rows rows = planted.rows();
  rows.terms = {{{0}, 0}, {{1}, 1}, {{}, 0, codes.data(), positions}, {{2}, 42}};
  rows.width = 43;
  CHECK(suits_sparse_gram(rows, rows.span));
  const auto scatter = [&](Method method) {
    const RowMatrix triangle = factorize(rows, rows.span, method).triangle;
    return Vector(Matrix(triangle.transpose() * triangle).reshaped());
  };
  CHECK(epsilons_apart(scatter(Method::automatic), scatter(Method::householder)) < 16);
}

}  // namespace
}  // namespace lineal::tests
