#include "effects/effect_solver.h"

#include "rows/loader.h"

namespace lineal {
namespace {

// Of the norm of a column's level means. The rank rule takes 3.5e-15 of its norm for rounding.
constexpr double kFloor = 1e-19;
// What one round asks of plain doubles.
constexpr double kRoundReduction = 1e-12;
// A preconditioner is too weak if so many iterations gain less than this, in the squared error.
constexpr Index kWindow = 6;
constexpr double kLeastGains[] = {1e3, 10};
// Rounding has taken over once the error has made no new low for this long.
constexpr Index kPatience = 1000;

using Mask = decltype(Packet{} > Packet{});

bool any(Mask mask) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if (mask[lane]) return true;
  }
  return false;
}

Packet larger(Packet a, Packet b) { return a > b ? a : b; }

Packet dot(const Packets& a, const Packets& b) {
  Packet sum = {};
  for (size_t i = 0; i < a.size(); ++i) sum = madd(a[i], b[i], sum);
  return sum;
}

void add_to_levels(const Rows& rows, const int32_t* levels, const Indices& positions,
                   LevelTable& sums, std::vector<double>& counts) {
  const Index tile_rows = PassPlan(rows.span, rows.width, 0).tile_rows;
  Loader loader(rows, std::min(tile_rows, rows.span.count));
  std::vector<const double*> columns(sums.width());
  for (Index first = 0; first < rows.span.count; first += tile_rows) {
    check_interrupt();
    loader.move_to(rows.span.slice(first, tile_rows));
    const Tile& tile = loader.design(nullptr);
    columns[0] = tile.column(0);
    for (Index j = 0; j < rows.width; ++j) columns[positions[j]] = tile.column(1 + j);
    const double* weights = rows.is_weighted() ? loader.total_weights().data() : nullptr;
    sums.add_rows(columns, levels + first, weights, tile.num_rows());
    const auto repeats = loader.counts();
    for (Index i = 0; i < tile.num_rows(); ++i) counts[levels[first + i]] += repeats[i];
  }
}

CellBlock cells_of(const Rows& rows, const std::vector<const int32_t*>& levels) {
  CellBlock block = CellBlock::of(levels, rows.span.count);
  if (rows.is_weighted()) {
    const Array weights =
        read_or_ones(rows.weights, rows.span) * read_or_ones(rows.counts, rows.span);
    block.weights.reserve(weights.size());
    for (const double weight : weights) block.weights.push_back({weight});
  }
  return block;
}

}  // namespace

void EffectSums::grow(const Indices& num_levels, Index width) {
  for (size_t k = 0; k < sums.size(); ++k) {
    sums[k].grow(num_levels[k], width);
    counts[k].resize(sums[k].num_levels());
  }
}

Indices EffectSums::num_levels() const {
  Indices sizes;
  for (const LevelTable& table : sums) sizes.push_back(table.num_levels());
  return sizes;
}

void EffectSums::add(const Rows& rows, const std::vector<const int32_t*>& levels,
                     const Indices& positions) {
  const Index count = cells.num_effects();
  const double cycles = double(rows.span.count * count * (8 + 2 * rows.width));
  parallel_for(count + 1, cycles, [&](Index k) {
    if (k == count) return cells.add(cells_of(rows, levels), num_levels());
    add_to_levels(rows, levels[k], positions, sums[k], counts[k]);
  });
}

EffectSolver::EffectSolver(EffectSums sums)
    : sums_(std::move(sums.sums)), counts_(std::move(sums.counts)), cells_(sums.cells.grouped()) {
  sums.cells = Cells(cells_.num_effects);
  cells_.merge_repeats();
  remove_singletons();
  system_ = std::make_unique<SchurSystem>(cells_, sums_);
  for (const LevelTable& table : sums_) effects_.emplace_back(table.num_levels(), table.width());
  progress_.resize(sums_[0].num_packets());
}

// A lone row is all of its level's sums, so those are what its other levels lose.
void EffectSolver::remove_singletons() {
  const Index count = cells_.num_effects;
  std::vector<std::pair<Index, Index>> lone;  // effects and levels
  for (Index k = 0; k < count; ++k) {
    for (Index level = 0; level < cells_.num_levels[k]; ++level) {
      if (counts_[k][level] == 1) lone.emplace_back(k, level);
    }
  }
  if (lone.empty()) return;
  // The exclusive or of a level's cells is the cell itself, once only one is left.
  std::vector<Indices> last_cells;
  for (Index k = 0; k < count; ++k) {
    Indices& own = last_cells.emplace_back(cells_.num_levels[k]);
    for (Index g = 0; g < cells_.num_groups(); ++g) {
      for (Index cell = cells_.starts[g]; cell < cells_.starts[g + 1]; ++cell) {
        own[cells_.level(g, cell, k)] ^= cell;
      }
    }
    check_interrupt();
  }
  std::vector<bool> is_removed(cells_.num_cells());
  for (size_t next = 0; next < lone.size(); ++next) {
    const auto [effect, lone_level] = lone[next];
    if (counts_[effect][lone_level] != 1) continue;
    const Index cell = last_cells[effect][lone_level];
    const Index group = std::ranges::upper_bound(cells_.starts, cell) - cells_.starts.begin() - 1;
    const PrecisePacket* own = sums_[effect].row(lone_level);
    const PrecisePackets row(own, own + sums_[effect].num_packets());
    is_removed[cell] = true;
    for (Index k = 0; k < count; ++k) {
      const Index level = cells_.level(group, cell, k);
      const double left = --counts_[k][level];
      PrecisePacket* sums = sums_[k].row(level);
      for (size_t j = 0; j < row.size(); ++j) {
        sums[j] = left > 0 ? normalized(sums[j] - row[j]) : PrecisePacket{};
      }
      last_cells[k][level] ^= cell;
      if (left == 1) lone.emplace_back(k, level);
    }
  }
  cells_.remove(is_removed);
}

void EffectSolver::start(Index packet) {
  Progress& progress = progress_[packet];
  const auto for_each_mean = [&](auto visit) {
    for (const LevelTable& table : sums_) {
      for (Index level = 0; level < table.num_levels(); ++level) {
        const double weight = table.row(level)->high[0];
        if (weight > 0) visit(table.row(level)[packet].rounded() / weight, weight);
      }
    }
  };
  Packet largest = {}, squares = {};
  for_each_mean([&](Packet mean, double) { largest = larger(largest, larger(mean, -mean)); });
  const Packet unit = largest > 0 ? largest : broadcast(1);
  for_each_mean(
      [&](Packet mean, double weight) { squares += mean / unit * (mean / unit) * weight; });
  progress.unit = unit;
  progress.floor = square(kFloor) * squares;
  measure(packet);
  progress.solution.resize(system_->size());
  progress.first_error = progress.error;
}

void EffectSolver::measure(Index packet) {
  Progress& progress = progress_[packet];
  progress.residual = system_->residual(packet, progress.solution, effects_[cells_.widest]);
  for (Packet& value : progress.residual) value /= progress.unit;
  progress.error = dot(progress.residual, system_->precondition(progress.residual));
}

// One round of conjugate gradients. It returns false if it broke off for a better preconditioner.
bool EffectSolver::correct(Progress& progress, Packet goal, Index max_iterations) const {
  Packets residual = progress.residual, direction = system_->precondition(residual);
  Packets change(residual.size()), best_change = change;
  Packet error = dot(residual, direction), best = error, window_start = error;
  goal = larger(goal / 4, square(kRoundReduction) * error);
  Mask is_active = error > goal;
  bool is_slow = false;
  for (Index step = 1, last_low = 0; any(is_active) && !is_slow; ++step) {
    if (progress.iterations == max_iterations || step - last_low > kPatience) break;
    check_interrupt();
    ++progress.iterations;
    const Packets product = system_->multiply(direction);
    const Packet curvature = dot(direction, product);
    is_active &= curvature > 0;
    const Packet length = is_active ? error / curvature : Packet{};
    for (size_t i = 0; i < change.size(); ++i) {
      change[i] += length * direction[i];
      residual[i] -= length * product[i];
    }
    const Packets preconditioned = system_->precondition(residual);
    const Packet new_error = dot(residual, preconditioned);
    const Packet carried = is_active ? new_error / error : Packet{};
    const Mask is_low = new_error < best;
    for (size_t i = 0; i < change.size(); ++i) {
      direction[i] = preconditioned[i] + carried * direction[i];
      best_change[i] = is_low ? change[i] : best_change[i];
    }
    if (any(is_low)) last_low = step;
    error = new_error;
    best = is_low ? error : best;
    // The equations are singular, so once rounding has made them inconsistent the error grows.
    is_active &= (error > goal) & (error < 1e10 * best);
    if (step % kWindow == 0 && system_->can_strengthen()) {
      const Packet expected = window_start / kLeastGains[system_->stage()];
      is_slow = any(is_active & (best > expected) & (best > 1e4 * goal));
      window_start = best;
    }
  }
  for (size_t i = 0; i < change.size(); ++i) {
    progress.solution[i] = normalized(progress.solution[i] + best_change[i] * progress.unit);
  }
  return !is_slow;
}

// Returns false if a better preconditioner is needed.
bool EffectSolver::advance(Index packet, double tolerance, Index max_iterations) {
  Progress& progress = progress_[packet];
  if (progress.solution.empty()) start(packet);
  Packet goal = larger(square(tolerance) * progress.first_error, progress.floor);
  while (any(progress.error > goal) && progress.iterations < max_iterations) {
    const Packet before = progress.error;
    const bool is_fast = correct(progress, goal, max_iterations);
    measure(packet);
    if (!is_fast) return false;
    goal = progress.error < before / 4 ? goal : broadcast(kInfinity);
  }
  return true;
}

void EffectSolver::solve(double tolerance, Index max_iterations) {
  const Index num_packets = Index(progress_.size());
  const double cycles = system_->is_threaded() ? 0 : 100 * double(cells_.num_cells() * num_packets);
  while (true) {
    std::atomic<bool> is_done{true};
    parallel_for(num_packets, cycles, [&](Index packet) {
      if (!advance(packet, tolerance, max_iterations)) is_done = false;
    });
    if (is_done) break;
    system_->strengthen();
    for (Progress& own : progress_)
      own.error = dot(own.residual, system_->precondition(own.residual));
  }
  for (Index slot = 0; slot < cells_.num_others(); ++slot) {
    LevelTable& table = effects_[cells_.effect_in(slot)];
    for (Index level = 0; level < table.num_levels(); ++level) {
      for (Index packet = 0; packet < num_packets; ++packet) {
        table.row(level)[packet] = progress_[packet].solution[system_->offset(slot) + level];
      }
    }
  }
}

Vector EffectSolver::errors() const {
  return Vector::NullaryExpr(sums_[0].width(), [&](Index j) {
    const Progress& progress = progress_[j / kLanes];
    return std::sqrt(std::abs(progress.error[j % kLanes])) * progress.unit[j % kLanes];
  });
}

Index EffectSolver::iterations() const {
  return std::ranges::max_element(progress_, {}, &Progress::iterations)->iterations;
}

}  // namespace lineal
