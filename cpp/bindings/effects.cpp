// The sums of absorbed effects, and their solver.
#include "bindings/bindings.h"
#include "effects/effect_solver.h"

namespace lineal::bindings {
namespace {

using TableView = Eigen::Ref<const RowMatrix>;

py::tuple parts_of(const LevelTable& table) {
  Doubles high({table.num_levels(), table.width()}), low({table.num_levels(), table.width()});
  double *highs = high.mutable_data(), *lows = low.mutable_data();
  for (Index level = 0; level < table.num_levels(); ++level) {
    for (Index j = 0; j < table.width(); ++j) {
      const DoubleDouble value = table.at(level, j);
      *highs++ = value.high;
      *lows++ = value.low;
    }
  }
  return py::make_tuple(high, low);
}

// Column j is columns[j] of the parts, or zero if that is negative.
LevelTable make_table(const TableView& high, const TableView& low, const Indices& columns) {
  require(high.rows() == low.rows() && high.cols() == low.cols(), "the parts differ in size");
  for (const Index column : columns) require(column < high.cols(), "no such column");
  LevelTable table(high.rows(), Index(columns.size()));
  for (Index level = 0; level < high.rows(); ++level) {
    for (Index j = 0; j < table.width(); ++j) {
      if (columns[j] >= 0) table.set(level, j, {high(level, columns[j]), low(level, columns[j])});
    }
  }
  return table;
}

void require_positions(const EffectSums& own, const Indices& positions, Index count) {
  require(Index(positions.size()) == count, "expected a position for each column");
  for (const Index j : positions) require(j >= 0 && j < own.sums[0].width(), "no such column");
}

std::vector<const int32_t*> levels_of(const EffectSums& own, const std::vector<Codes>& codes,
                                      Index count) {
  require(codes.size() == own.sums.size(), "expected codes for each effect");
  std::vector<const int32_t*> levels;
  for (size_t k = 0; k < codes.size(); ++k) {
    require_codes(codes[k], count, own.sums[k].num_levels());
    levels.push_back(codes[k].data());
  }
  return levels;
}

// The next three take in what `parts` gave out, so that sums can travel and merge.
void add_sums(EffectSums& own, size_t effect, const Codes& levels, const Indices& positions,
              const TableView& high, const TableView& low, const Vector& counts) {
  LevelTable& table = own.sums.at(effect);
  require_codes(levels, high.rows(), table.num_levels());
  require_positions(own, positions, high.cols());
  require(low.rows() == high.rows() && low.cols() == high.cols() && counts.size() == high.rows(),
          "the parts differ in size");
  for (Index i = 0; i < high.rows(); ++i) {
    const Index level = levels.data()[i];
    own.counts[effect][level] += counts[i];
    for (Index j = 0; j < high.cols(); ++j) {
      table.add(level, positions[j], {high(i, j), low(i, j)});
    }
  }
}

void add_cells(EffectSums& own, const std::vector<Codes>& codes, const TableView& weights) {
  const Index count = codes.at(0).size();
  const std::vector<const int32_t*> levels = levels_of(own, codes, count);
  require(weights.cols() == 2 && (weights.rows() == 0 || weights.rows() == count), "bad weights");
  CellBlock block = CellBlock::of(levels, count);
  for (Index i = 0; i < weights.rows(); ++i)
    block.weights.push_back({weights(i, 0), weights(i, 1)});
  run(1, kInfinity, [&] { own.cells.add(std::move(block), own.num_levels()); });
}

py::tuple parts(const EffectSums& own) {
  py::list tables, blocks;
  for (size_t k = 0; k < own.sums.size(); ++k) {
    tables.append(py::make_tuple(parts_of(own.sums[k]), as_array(own.counts[k])));
  }
  for (const CellBlock& block : own.cells.blocks()) {
    const auto* weights = reinterpret_cast<const double*>(block.weights.data());
    blocks.append(py::make_tuple(as_array(block.levels),
                                 Doubles({Index(block.weights.size()), Index(2)}, weights)));
  }
  return py::make_tuple(tables, blocks);
}

py::list connected_sets(const EffectSolver& solver,
                        const std::vector<std::pair<Index, Index>>& pairs, int num_threads) {
  const CellGroups& cells = solver.cells();
  for (const auto& [first, second] : pairs) {
    require(0 <= first && first < second && second < cells.num_effects, "no such pair");
  }
  std::vector<std::vector<int32_t>> sets(pairs.size());
  const double cost = 10 * double(cells.num_cells()) * double(pairs.size());
  run(num_threads, cost, [&] {
    parallel_for(Index(pairs.size()), cost,
                 [&](Index i) { sets[i] = cells.connected_sets(pairs[i].first, pairs[i].second); });
  });
  py::list out;
  for (const auto& own : sets) out.append(as_array(own));
  return out;
}

}  // namespace

void register_effects(py::module_& module) {
  py::class_<LevelTable>(module, "LevelTable").def(py::init(&make_table));

  py::class_<EffectSums> sums(module, "EffectSums");
  sums.def(py::init([](Index num_effects) {
    require(num_effects >= 2, "expected at least two effects");
    return EffectSums(num_effects);
  }));
  sums.def("grow", [](EffectSums& own, const Indices& num_levels, Index width) {
    require(num_levels.size() == own.sums.size(), "expected a size for each effect");
    own.grow(num_levels, width);
  });
  sums.def("add", [](EffectSums& own, const BoundRows& rows, const std::vector<Codes>& codes,
                     const Indices& positions) {
    require_positions(own, positions, rows.width);
    const std::vector<const int32_t*> levels = levels_of(own, codes, rows.span.count);
    run(rows, [&] { own.add(rows, levels, positions); });
  });
  sums.def("add_sums", add_sums).def("add_cells", add_cells).def("parts", parts);

  using Self = const EffectSolver&;
  py::class_<EffectSolver> solver(module, "EffectSolver");
  solver.def(py::init([](EffectSums& own) {
    EffectSums taken = std::exchange(own, EffectSums(own.cells.num_effects()));
    require(taken.sums[0].num_levels() > 0, "there are no rows");
    return run(1, kInfinity, [&] { return std::make_unique<EffectSolver>(std::move(taken)); });
  }));
  solver.def("solve", [](EffectSolver& own, double tolerance, Index max_iterations, int threads) {
    run(threads, kInfinity, [&] { own.solve(tolerance, max_iterations); });
  });
  solver.def("totals", [](Self own) -> Vector {
    const LevelTable& table = own.sums(own.cells().widest);
    Vector totals = Vector::Zero(table.width());
    for (Index level = 0; level < table.num_levels(); ++level) {
      for (Index j = 0; j < table.width(); ++j) totals[j] += table.at(level, j).high;
    }
    return totals;
  });
  solver.def("counts", [](Self own, Index effect) { return as_array(own.counts(effect)); })
      .def("effects", [](Self own, Index effect) { return parts_of(own.effects(effect)); })
      .def("errors", &EffectSolver::errors)
      .def("iterations", &EffectSolver::iterations)
      .def("connected_sets", connected_sets);
}

}  // namespace lineal::bindings
