#include "effects/schur.h"

#include <bit>

#include "base/parallel.h"

namespace lineal {
namespace {

Vector inverse_weights(const LevelTable& sums) {
  return Vector::NullaryExpr(sums.num_levels(), [&](Index level) {
    const double weight = sums.at(level, 0).high;
    return weight > 0 ? 1 / weight : 0;
  });
}

PrecisePacket broadcast_both(DoubleDouble value) {
  return {broadcast(value.high), broadcast(value.low)};
}

// The cells, for inner loops. `NumOthers` is zero where it is not known at compile time.
template <int NumOthers, bool IsWeighted>
class CellView {
 public:
  CellView(const CellGroups& cells, const Indices& offsets)
      : levels_(cells.others.data()),
        weights_(cells.weights.data()),
        offsets_(offsets.data()),
        second_offset_(offsets[1]),
        count_(cells.num_others()) {}

  // The sum of the values of a cell's levels.
  template <class T>
  LINEAL_INLINE T gather(const T* values, Index cell) const {
    T sum = values[place(cell, 0)];
    for (Index slot = 1; slot < count(); ++slot) sum = sum + values[place(cell, slot)];
    return sum;
  }

  template <class T>
  LINEAL_INLINE void scatter(T value, T* sums, Index cell) const {
    for (Index slot = 0; slot < count(); ++slot) {
      T& sum = sums[place(cell, slot)];
      sum = sum + value;
    }
  }

  LINEAL_INLINE Packet weighted(Packet value, Index cell) const {
    return IsWeighted ? value * weights_[cell].high : value;
  }
  LINEAL_INLINE PrecisePacket weighted(PrecisePacket value, Index cell) const {
    return IsWeighted ? value * broadcast_both(weights_[cell]) : value;
  }

 private:
  Index count() const { return NumOthers ? NumOthers : count_; }
  Index place(Index cell, Index slot) const {
    const Index offset = slot == 0 ? 0 : slot == 1 ? second_offset_ : offsets_[slot];
    return offset + levels_[cell * count() + slot];
  }

  const int32_t* levels_;
  const DoubleDouble* weights_;
  const Index* offsets_;
  Index second_offset_, count_;
};

}  // namespace

SchurSystem::SchurSystem(const CellGroups& cells, const std::vector<LevelTable>& sums)
    : cells_(cells),
      sums_(sums),
      offsets_{0},
      group_inverses_(inverse_weights(sums[cells.widest])) {
  for (Index slot = 0; slot < cells.num_others(); ++slot) {
    const Vector own = inverse_weights(sums[cells.effect_in(slot)]);
    offsets_.push_back(size() + own.size());
    level_inverses_.conservativeResize(size());
    level_inverses_.tail(own.size()) = own;
  }
  for (Index g = 0; g < cells.num_groups(); ++g) {
    largest_group_ = std::max(largest_group_, cells.starts[g + 1] - cells.starts[g]);
  }
  // Each chunk sums into a vector of its own, which must cost little beside its cells.
  const Index most = cells.num_cells() / std::max<Index>(16 * (size() + largest_group_), 1 << 15);
  const Index count = Index(std::bit_floor(size_t(std::clamp<Index>(most, 1, 32))));
  for (Index chunk = 0; chunk < count; ++chunk) {
    const auto start = std::ranges::lower_bound(cells.starts, cells.num_cells() * chunk / count);
    chunk_starts_.push_back(start - cells.starts.begin());
  }
  chunk_starts_.push_back(cells.num_groups());
}

// Adds up map(cells, first, end), for each chunk's range of groups.
template <class Map>
auto SchurSystem::sum_over_chunks(double cycles_per_cell, Map map) const {
  const auto with_count = [&]<int NumOthers>(Index chunk) {
    const Index first = chunk_starts_[chunk], end = chunk_starts_[chunk + 1];
    return cells_.weights.empty() ? map(CellView<NumOthers, false>(cells_, offsets_), first, end)
                                  : map(CellView<NumOthers, true>(cells_, offsets_), first, end);
  };
  return parallel_reduce(
      Index(chunk_starts_.size()) - 1, cycles_per_cell * double(cells_.num_cells()),
      [&](Index chunk) {
        if (cells_.num_others() == 1) return with_count.template operator()<1>(chunk);
        if (cells_.num_others() == 2) return with_count.template operator()<2>(chunk);
        return with_count.template operator()<0>(chunk);
      },
      [](auto& left, const auto& right) {
        for (size_t i = 0; i < left.size(); ++i) left[i] = left[i] + right[i];
      });
}

template <class View>
Packets SchurSystem::multiply_groups(View cells, const Packets& vector, Index first,
                                     Index end) const {
  const Packet* in = vector.data();
  Packets product(size()), kept(largest_group_);
  Packet *out = product.data(), *values = kept.data();
  for (Index g = first; g < end; ++g) {
    const Index start = cells_.starts[g], size = cells_.starts[g + 1] - start;
    if (size < 2) continue;
    Packet mean = {};
    for (Index i = 0; i < size; ++i) {
      values[i] = cells.gather(in, start + i);
      mean += cells.weighted(values[i], start + i);
    }
    mean *= group_inverses_[g];
    for (Index i = 0; i < size; ++i) {
      cells.scatter(cells.weighted(values[i] - mean, start + i), out, start + i);
    }
  }
  return product;
}

Packets SchurSystem::multiply(const Packets& vector) const {
  return sum_over_chunks(8, [&](auto cells, Index first, Index end) {
    return multiply_groups(cells, vector, first, end);
  });
}

// Sets the widest effect's values in some groups, and sums their fitted values by the other levels.
template <class View>
PrecisePackets SchurSystem::fit_groups(View cells, Index packet, const PrecisePackets& others,
                                       LevelTable& widest, Index first, Index end) const {
  const LevelTable& group_sums = sums_[cells_.widest];
  PrecisePackets sums(size()), kept(largest_group_);
  const PrecisePacket* in = others.empty() ? nullptr : others.data();
  PrecisePacket *out = sums.data(), *values = kept.data();
  for (Index g = first; g < end; ++g) {
    const Index start = cells_.starts[g], size = cells_.starts[g + 1] - start;
    if (size == 0) continue;
    PrecisePacket rest = group_sums.row(g)[packet];
    for (Index i = 0; in && i < size; ++i) {
      values[i] = cells.gather(in, start + i);
      rest = rest - cells.weighted(values[i], start + i);
    }
    const PrecisePacket mean = rest / broadcast_both(group_sums.at(g, 0));
    widest.row(g)[packet] = mean;
    for (Index i = 0; i < size; ++i) {
      cells.scatter(cells.weighted(in ? values[i] + mean : mean, start + i), out, start + i);
    }
  }
  return sums;
}

Packets SchurSystem::residual(Index packet, const PrecisePackets& others,
                              LevelTable& widest) const {
  const PrecisePackets fitted = sum_over_chunks(40, [&](auto cells, Index first, Index end) {
    return fit_groups(cells, packet, others, widest, first, end);
  });
  Packets residual(size());
  for (Index slot = 0; slot < cells_.num_others(); ++slot) {
    const LevelTable& sums = sums_[cells_.effect_in(slot)];
    for (Index level = 0; level < sums.num_levels(); ++level) {
      const Index place = offsets_[slot] + level;
      residual[place] = (sums.row(level)[packet] - fitted[place]).rounded();
    }
  }
  return residual;
}

Packets SchurSystem::precondition(const Packets& residual) const {
  Packets result(size()), own;
  if (parts_.empty()) {
    for (Index i = 0; i < size(); ++i) result[i] = residual[i] * level_inverses_[i];
  }
  for (const auto& [first, second, factor] : parts_) {
    // With the second effect's signs turned, a pair's matrix is a Laplacian too.
    const Index first_size = offsets_[first + 1] - offsets_[first];
    const Index second_size = first == second ? 0 : offsets_[second + 1] - offsets_[second];
    own.assign(&residual[offsets_[first]], &residual[offsets_[first]] + first_size);
    for (Index i = 0; i < second_size; ++i) own.push_back(-residual[offsets_[second] + i]);
    factor.solve(own.data());
    for (Index i = 0; i < first_size; ++i) result[offsets_[first] + i] += own[i];
    for (Index i = 0; i < second_size; ++i) result[offsets_[second] + i] -= own[first_size + i];
  }
  return result;
}

ApproximateCholesky SchurSystem::factor_block(Index slot) const {
  const Index effect = cells_.effect_in(slot);
  ApproximateCholesky factor(cells_.num_levels[effect]);
  std::vector<ApproximateCholesky::Edge> edges;
  for (Index g = 0; g < cells_.num_groups(); ++g) {
    if (g % 1024 == 0) check_interrupt();
    edges.clear();
    for (Index cell = cells_.starts[g]; cell < cells_.starts[g + 1]; ++cell) {
      edges.push_back({cells_.level(g, cell, effect), cells_.weight(cell).high});
    }
    factor.add_eliminated(edges);
  }
  factor.factor();
  return factor;
}

ApproximateCholesky SchurSystem::factor_pair(Index first_slot, Index second_slot) const {
  const Index first = cells_.effect_in(first_slot), second = cells_.effect_in(second_slot);
  const int32_t offset = int32_t(cells_.num_levels[first]);
  ApproximateCholesky factor(offset + cells_.num_levels[second]);
  for (Index cell = 0; cell < cells_.num_cells(); ++cell) {
    if (cell % 16384 == 0) check_interrupt();
    factor.add_edge(cells_.level(0, cell, first), offset + cells_.level(0, cell, second),
                    cells_.weight(cell).high);
  }
  factor.factor();
  return factor;
}

void SchurSystem::strengthen() {
  const Index known = Index(parts_.size());
  for (Index first = 0; first < cells_.num_others(); ++first) {
    for (Index second = first; second < cells_.num_others(); ++second) {
      if ((first == second) == (stage_ == 0))
        parts_.push_back({first, second, ApproximateCholesky(0)});
    }
  }
  parallel_for(Index(parts_.size()) - known, 100 * double(cells_.num_cells()), [&](Index i) {
    auto& [first, second, factor] = parts_[known + i];
    factor = first == second ? factor_block(first) : factor_pair(first, second);
  });
  ++stage_;
}

}  // namespace lineal
