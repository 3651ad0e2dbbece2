#include "solvers/refine.h"

#include "rows/loader.h"
#include "simd/triangular.h"

namespace lineal {
namespace {

constexpr int kMaxSteps = 10;
// Up to this many values a pass takes a microsecond or two, so even one digit is worth it.
constexpr double kCheapValues = 4096;
constexpr double kWellConditioned = 12;  // a mean variance inflation of about 150

using Precise = std::vector<DoubleDouble>;  // the constant's entry, then one per design column

struct Gradient {
  Precise sums;        // of weight * residual * column
  double squares = 0;  // of weight * residual^2
  Tile scratch;
};

// One tile in double-double. Terms are numbered as its columns are: 0 is the constant.
class PreciseTile {
 public:
  PreciseTile(const Rows& rows, Loader& loader, Tile& scratch)
      : rows_(rows),
        loader_(loader),
        values_(loader.terms(nullptr)),
        errors_(rows.is_dense() ? nullptr : &loader.term_errors()),
        scratch_(scratch) {
    scratch.resize(values_.num_rows());
    loader.prefetcher().pace(2 * values_.num_columns());
  }

  // Leaves scale * weight * residual in scratch columns 0 and 1, and returns the squares.
  double form_residuals(const Precise& coefficients, double scale) {
    scratch_.values(0) = 0;
    scratch_.values(1) = 0;
    for (Index term = 0; term < values_.num_columns(); ++term) {
      loader_.prefetcher().step();
      if (is_coded(term)) {
        for (Index i = 0; i < values_.num_rows(); ++i) {
          const Index slot = slot_of(term, i);
          scratch_.column(2)[i] = slot > 0 ? coefficients[slot].high : 0;
          scratch_.column(3)[i] = slot > 0 ? coefficients[slot].low : 0;
        }
        for_each_packet(
            [&](Index row) { put(0, row, get(0, row) + times(term, row, get(2, row))); });
      } else {
        const DoubleDouble b = coefficients[slot_of(term, 0)];
        const PrecisePacket factor{broadcast(b.high), broadcast(b.low)};
        for_each_packet([&](Index row) { put(0, row, get(0, row) + times(term, row, factor)); });
      }
    }
    const double* weights = loader_.total_weights().data();
    Packet squares = {};
    for_each_packet([&](Index row) {
      const PrecisePacket residual = normalized(get(0, row)) * broadcast(scale);
      const PrecisePacket weighted = residual * load(weights + row);
      squares = madd(residual.high, weighted.high, squares);
      put(0, row, weighted);
    });
    return lane_sum(squares);
  }

  void add_gradient(Precise& sums) {
    for (Index term = 0; term < values_.num_columns(); ++term) {
      loader_.prefetcher().step();
      if (is_coded(term)) {
        for_each_packet([&](Index row) { put(2, row, times(term, row, get(0, row))); });
        for (Index i = 0; i < values_.num_rows(); ++i) {
          const Index slot = slot_of(term, i);
          const DoubleDouble product{scratch_.column(2)[i], scratch_.column(3)[i]};
          if (slot > 0) sums[slot] = normalized(sums[slot] + product);
        }
      } else {
        PrecisePacket lanes;
        for_each_packet([&](Index row) { lanes = lanes + times(term, row, get(0, row)); });
        DoubleDouble& sum = sums[slot_of(term, 0)];
        for (int lane = 0; lane < kLanes; ++lane) sum = sum + lanes.high[lane];
        sum = normalized(DoubleDouble{sum.high, sum.low + lane_sum(lanes.low)});
      }
    }
  }

 private:
  bool is_coded(Index term) const { return term > 0 && rows_.is_coded(term - 1); }
  Index slot_of(Index term, Index i) const {
    return term == 0 ? 0 : 1 + rows_.position(term - 1, loader_.piece()[i]);
  }

  template <class Visit>
  LINEAL_INLINE void for_each_packet(Visit visit) const {
    const Index num_rows = values_.num_rows();
    for (Index row = 0; row < num_rows; row += kLanes) visit(row);
  }
  LINEAL_INLINE PrecisePacket get(Index pair, Index row) const {
    return {load(scratch_.column(pair) + row), load(scratch_.column(pair + 1) + row)};
  }
  LINEAL_INLINE void put(Index pair, Index row, PrecisePacket value) {
    store(scratch_.column(pair) + row, value.high);
    store(scratch_.column(pair + 1) + row, value.low);
  }
  LINEAL_INLINE PrecisePacket times(Index term, Index row, PrecisePacket factor) const {
    const Packet value = load(values_.column(term) + row);
    if (!errors_ || term == 0) return factor * value;
    return factor * PrecisePacket{value, load(errors_->column(term) + row)};
  }

  const Rows& rows_;
  Loader& loader_;
  const Tile& values_;
  const Tile* errors_;
  Tile& scratch_;
};

// `coefficients` combine the constant and the design columns, response included, to the residual.
Gradient precise_gradient(const Rows& rows, const Precise& coefficients, double scale) {
  const Index num_terms = rows.num_terms();
  return reduce_tiles(
      rows, PassPlan(rows.span, num_terms, 3.0 * double(num_terms + 2)).limit_tile(32 << 10),
      [&](Loader& loader) {
        return Gradient{Precise(1 + rows.width), 0, Tile(loader.max_rows(), 4)};
      },
      [&](Gradient& gradient, Loader& loader, Index) {
        PreciseTile tile(rows, loader, gradient.scratch);
        gradient.squares += tile.form_residuals(coefficients, scale);
        tile.add_gradient(gradient.sums);
      },
      [](Gradient& left, const Gradient& right) {
        for (size_t j = 0; j < left.sums.size(); ++j) left.sums[j] = left.sums[j] + right.sums[j];
        left.squares += right.squares;
      });
}

// The Frobenius norm of the inverse of the triangle with unit columns, per column: 1 if they are
// orthogonal, and about their condition number otherwise.
double condition(const Basis& basis) {
  double sum = 0;
  for (const Index j : basis.kept) {
    sum += square(basis.unit_errors[basis.intercept + j] * basis.norms[j]);
  }
  return std::sqrt(sum / double(std::max<Index>(1, basis.num_kept())));
}

}  // namespace

bool needs_refinement(const Basis& basis, const Factor& factor, const Solution& solution,
                      bool has_rounded_columns) {
  if (solution.total_norm == 0 || basis.rank() == 0) return false;
  const Vector& coefficients = solution.coefficients;
  // Rounding acts as an error in the response of about this norm.
  double signal = square(solution.residual_norm / solution.total_norm * condition(basis)) + 1;
  for (const Index j : basis.kept) {
    signal += square(coefficients[basis.intercept + j] * basis.norms[j] / solution.total_norm);
  }
  const double error = kEpsilon / 2 * std::sqrt(signal) * solution.total_norm;
  if (error > 1e-10 * solution.residual_norm) return true;
  if (has_rounded_columns && condition(basis) < 30) return false;

  // On long, well-conditioned data a coefficient is measured against the size that would explain
  // the response, so that one that is merely near zero does not cost a pass.
  const bool is_strict = factor.tally.rows * double(factor.width()) <= kCheapValues ||
                         condition(basis) > kWellConditioned;
  const auto is_blurred = [&](Index slot, double column_norm) {
    const double size = std::abs(coefficients[slot]);
    return error * basis.unit_errors[slot] >
           (is_strict ? 2e-15 * size : 2e-13 * std::max(size, solution.total_norm / column_norm));
  };
  if (basis.intercept && is_blurred(0, std::sqrt(factor.weights[0]))) return true;
  return std::any_of(basis.kept.begin(), basis.kept.end(),
                     [&](Index j) { return is_blurred(basis.intercept + j, basis.norms[j]); });
}

void refine(const Rows& rows, const Basis& basis, const Factor& factor, Solution& solution) {
  const Index rank = basis.num_kept();
  const auto triangle = basis.triangle.topLeftCorner(rank, rank);
  const double weight = factor.weights[0];
  // A power of two that keeps the residuals' products clear of overflow and underflow.
  const double scale = std::ldexp(1.0, -std::ilogb(solution.total_norm));
  const double contraction = 4 * kEpsilon * condition(basis) * std::sqrt(double(rank));

  Precise negated(1 + rows.width);
  negated[rows.width] = {1};
  if (basis.intercept) negated[0] = {-solution.coefficients[0]};
  for (const Index j : basis.kept) negated[1 + j] = {-solution.coefficients[basis.intercept + j]};

  Vector step(rank);
  double previous_size = kInfinity;
  for (int round = 0; round < kMaxSteps; ++round) {
    const Gradient gradient = precise_gradient(rows, negated, scale);
    const DoubleDouble residual_sum = basis.intercept ? gradient.sums[0] : DoubleDouble{};
    for (Index k = 0; k < rank; ++k) {
      const Index j = basis.kept[k];
      step[k] = (gradient.sums[1 + j] - factor.mean(0, j) * residual_sum).rounded();
    }
    solve_upper_transposed(triangle, step.data());
    const double gain = step.squaredNorm() + square(residual_sum.rounded()) / weight;
    const double size = std::sqrt(gain) / scale;  // of the change in the fitted values
    if (!(size < previous_size)) break;
    previous_size = size;
    step /= scale;
    solve_upper(triangle, step.data());

    // What this step leaves uncorrected is about `contraction` times its size.
    bool is_settled = true;
    const auto update = [&](Index entry, Index slot, DoubleDouble change) {
      negated[entry] = normalized(negated[entry] - change);
      const double value = solution.coefficients[slot] = 0.0 - negated[entry].high;
      const double remaining = std::max(contraction, kEpsilon) * size;
      is_settled &= remaining * basis.unit_errors[slot] <= kEpsilon * std::abs(value) ||
                    remaining <= square(kEpsilon) * solution.total_norm;
    };
    DoubleDouble intercept_step{residual_sum.rounded() / weight / scale};
    for (Index k = 0; k < rank; ++k) {
      update(1 + basis.kept[k], basis.intercept + basis.kept[k], {step[k]});
      intercept_step = intercept_step - factor.mean(0, basis.kept[k]) * step[k];
    }
    if (basis.intercept) update(0, 0, intercept_step);

    // The step removes `gain` from the squares. While that is most of them, the difference is
    // rounding error: the fit is exact, or another pass will measure what is left.
    const double remainder = gradient.squares - gain;
    const bool is_resolved = remainder > 1e-3 * gradient.squares;
    const bool is_exact = std::sqrt(gradient.squares) < 1e-26;
    if (factor.tally.rows > double(basis.rank())) {
      solution.residual_norm = is_exact ? 0 : std::sqrt(std::max(remainder, 0.0)) / scale;
    }
    if (is_settled && (is_resolved || is_exact)) break;
  }
}

}  // namespace lineal
