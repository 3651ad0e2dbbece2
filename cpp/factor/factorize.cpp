#include "factor/factorize.h"

#include <bit>

#include "factor/cholesky_qr.h"
#include "factor/householder.h"
#include "factor/sparse_gram.h"
#include "rows/centre.h"
#include "simd/kernels.h"

namespace lineal {
namespace {

// The Gram kernel's standard errors keep 12 digits up to this loss.
constexpr double kMaxPredictorLoss = 2e3;
// A sample's condition only has to show when the Gram kernel is hopeless.
constexpr double kMaxSampleLoss = 1e5;

// With little cancellation in the response, the Gram kernel's coefficients are within a digit of
// Householder's. Nearly orthogonal predictors leave room for more.
bool is_accurate(const CholeskyQr& qr) {
  return qr.predictor_loss() <= kMaxPredictorLoss &&
         qr.response_loss() <= (qr.predictor_loss() <= 16 ? 1e3 : 25);
}

// A square matrix summed over the tiles of [constant, columns], with the rows' tally.
struct Partial {
  RowMatrix matrix;
  Tally tally;
};

// Multiplies mantissas and adds exponents, which takes one logarithm per tile.
double sum_of_logs(const double* values, Index count) {
  using Bits = Lanes<int64_t>::type;
  constexpr int64_t kOne = int64_t(1023) << 52, kMantissa = (int64_t(1) << 52) - 1;
  Packet product = broadcast(1);
  Bits exponents = {};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Bits bits = std::bit_cast<Bits>(load(values + i));
    exponents += (bits >> 52) - 1023;
    product *= std::bit_cast<Packet>((bits & kMantissa) | kOne);
  }
  double mantissa = 1, exponent = 0, rest = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    mantissa *= product[lane];
    exponent += double(exponents[lane]);
  }
  for (; i < count; ++i) rest += std::log(values[i]);
  return std::log(mantissa) + exponent * std::log(2.0) + rest;
}

Tally tally_of(const Rows& rows, Loader& loader) {
  const double count = double(loader.piece().count);
  if (!rows.counts) {
    return {count, count, rows.weights ? sum_of_logs(loader.weights().data(), Index(count)) : 0};
  }
  const auto counts = loader.counts();
  return {count, counts.sum(), rows.weights ? (counts * loader.weights().log()).sum() : 0};
}

template <class Absorb, class Merge>
Partial reduce_rows(const Rows& rows, const PassPlan& plan, const Centre& centre, Absorb absorb,
                    Merge merge) {
  const Index size = round_up(1 + rows.width, kPanel);
  return reduce_tiles(
      rows, plan, [&](Loader&) { return Partial{RowMatrix::Zero(size, size), {}}; },
      [&](Partial& partial, Loader& loader, Index) {
        Tile& tile = centre.load(rows, loader);
        loader.weigh(tile);
        partial.tally += tally_of(rows, loader);
        absorb(partial.matrix, tile, loader.prefetcher());
      },
      [&](Partial& left, Partial& right) {
        merge(left.matrix, right.matrix);
        left.tally += right.tally;
      });
}

PassPlan plan_for(Span span, Index width, double cycles_per_product) {
  const double size = double(width + 2);
  return PassPlan(span, width, size * (1.5 + size * cycles_per_product)).at_least(8 * width);
}

Partial householder_pass(const Rows& rows, Span span, const Centre& centre) {
  return reduce_rows(
      rows, plan_for(span, rows.width, 0.08).limit_tile(96 << 10), centre, absorb_tile,
      [](RowMatrix& left, RowMatrix& right) { absorb_rows(left, right.data(), right.rows(), 0); });
}

// Sums the Gram matrix with `removed`, a fit on the other columns, taken out of the last one.
Partial gram_pass(const Rows& rows, Span span, const Centre& centre, const Vector& removed,
                  bool last_column_only) {
  const Vector negated = -removed;
  const Index first_column = last_column_only ? rows.width / kPanel * kPanel : 0;
  return reduce_rows(
      rows, plan_for(span, rows.width, last_column_only ? 0 : 0.035), centre,
      [&](RowMatrix& gram, Tile& tile, Prefetcher& prefetcher) {
        if (negated.size()) {
          add_combination(tile, 0, rows.width, negated.data(), tile.column(rows.width));
        }
        add_gram(tile, first_column, gram, prefetcher);
      },
      [](RowMatrix& left, const RowMatrix& right) { left += right; });
}

// Such dummies sum to a constant, which rules the Gram kernel out.
bool has_every_dummy(const Rows& rows) {
  return std::ranges::any_of(rows.terms, [](const Term& term) {
    return term.codes && term.factors.empty() && std::ranges::min(term.positions) >= 0;
  });
}

std::optional<Factor> try_sparse_gram(const Rows& rows, Span span, const Centre& centre) {
  std::optional<Factor> factor = factor_by_sparse_gram(rows, span, centre);
  if (!factor) return {};
  factor->tally = reduce_tiles(
      rows, PassPlan(span, 0, rows.is_weighted()), [](Loader&) { return Tally{}; },
      [&](Tally& tally, Loader& loader, Index) { tally += tally_of(rows, loader); },
      [](Tally& left, const Tally& right) { left += right; });
  for (Index j = 0; j < rows.width; ++j) factor->epsilons[j] = rows.epsilon(j);
  return factor;
}

std::optional<Partial> try_cholesky(const Rows& rows, Span span, const Centre& centre) {
  const Index size = 1 + rows.width;
  if (centre.is_tiny || has_every_dummy(rows) || span.count < std::max<Index>(256, 2 * size))
    return {};

  // On long data a sample shows in advance whether this kernel can succeed. Taking the sample's
  // fit out of the response also leaves nothing for a close fit to cancel.
  Vector removed;
  const Index num_samples = std::max<Index>(384, 3 * size);
  if (span.count >= 32 * num_samples) {
    std::vector<int64_t> index(num_samples);
    const Index step = span.count / num_samples;
    for (Index i = 0; i < num_samples; ++i) index[i] = span[i * step + i * i * 7919 % step];
    const CholeskyQr pilot(
        gram_pass(rows, {0, num_samples, index.data()}, centre, removed, false).matrix, size);
    // B-splines nearly sum to the constant, and so would often pass here only to fail below.
    const double max_loss = rows.splines.empty() ? kMaxSampleLoss : kMaxPredictorLoss / 2;
    if (!(pilot.predictor_loss() <= max_loss)) return {};
    removed = pilot.coefficients();
  }

  Partial sums = gram_pass(rows, span, centre, removed, false);
  CholeskyQr qr(std::move(sums.matrix), size);
  if (!(qr.predictor_loss() <= kMaxPredictorLoss)) return {};
  if (!is_accurate(qr)) {
    removed = removed.size() ? Vector(removed + qr.coefficients()) : qr.coefficients();
    qr.set_response(gram_pass(rows, span, centre, removed, true).matrix);
    if (!is_accurate(qr)) return {};
  }
  return Partial{std::move(qr).triangle(removed), sums.tally};
}

// The first row of the triangle of [constant, columns] holds the means, and the rest is centred.
Factor to_factor(const Rows& rows, const Centre& centre, const Partial& partial) {
  const RowMatrix& triangle = partial.matrix;
  Factor factor(rows.width, rows.num_levels);
  factor.tally = partial.tally;
  factor.triangle = triangle.block(1, 1, rows.width, rows.width);
  for (Index j = 0; j < rows.width; ++j) factor.epsilons[j] = rows.epsilon(j);
  if (rows.levels) {
    factor.weights = centre.level_weights;
    factor.means_high = centre.level_means.leftCols(rows.width);
    factor.means_low = centre.level_means_low;
    return factor;
  }
  factor.weights[0] = rows.weights ? square(triangle(0, 0)) : partial.tally.observations;
  for (Index j = 0; j < rows.width; ++j) {
    factor.set_mean(0, j, exact_sum(centre.shift[j], triangle(0, 1 + j) / triangle(0, 0)));
  }
  return factor;
}

// Moves the shift to the means, and returns true, if it was far enough off to have cost digits.
bool recentre(const Factor& factor, Vector& shift) {
  bool was_far = false;
  for (Index j = 0; j < factor.width(); ++j) {
    const double distance = factor.means_high(0, j) - shift[j];
    const double spread = safe_norm(&factor.triangle(0, j), j + 1, factor.width());
    was_far |= std::abs(distance) * std::sqrt(factor.weights[0]) > 4 * spread;
    shift[j] += distance;
  }
  return was_far;
}

}  // namespace

Factor factorize(const Rows& rows, Span span, Method method) {
  if (span.count == 0) return Factor(rows.width, rows.num_levels);
  Centre centre = Centre::guess(rows, span);
  if (method == Method::automatic && suits_sparse_gram(rows, span)) {
    if (std::optional<Factor> factor = try_sparse_gram(rows, span, centre))
      return std::move(*factor);
  }
  if (rows.levels) centre.measure_levels(rows, span);
  for (int attempt = 0;; ++attempt) {
    std::optional<Partial> partial;
    if (method == Method::automatic) partial = try_cholesky(rows, span, centre);
    if (!partial) partial = householder_pass(rows, span, centre);
    Factor factor = to_factor(rows, centre, *partial);
    if (rows.levels || attempt == 2 || !recentre(factor, centre.shift)) return factor;
  }
}

}  // namespace lineal
