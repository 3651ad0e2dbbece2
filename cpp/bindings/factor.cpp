// Factors, alone and in groups. Apart from `add_row`, every operation returns a new object.
#include "bindings/bindings.h"

namespace lineal::bindings {
namespace {

Factor make_factor(const std::array<double, 3>& tally, Vector weights, RowMatrix means_high,
                   RowMatrix means_low, RowMatrix triangle, Vector epsilons) {
  const Index width = epsilons.size(), num_levels = weights.size();
  const auto has_shape = [&](const RowMatrix& matrix, Index num_rows) {
    return matrix.rows() == num_rows && matrix.cols() == width;
  };
  require(num_levels > 0 && has_shape(means_high, num_levels) && has_shape(means_low, num_levels) &&
              has_shape(triangle, width),
          "the parts of the factor differ in size");
  Factor factor;
  factor.tally = {tally[0], tally[1], tally[2]};
  factor.weights = std::move(weights);
  factor.means_high = std::move(means_high);
  factor.means_low = std::move(means_low);
  factor.triangle = triangle.triangularView<Eigen::Upper>();
  factor.epsilons = std::move(epsilons);
  return factor;
}

// Returns false, and changes nothing, unless the predictors and the response are plain numbers.
bool add_row(Factor& factor, py::handle predictors, py::handle response, double decay,
             Index level) {
  const Index last = factor.width() - 1;
  Vector values(last + 1);
  const std::optional<double> epsilon = read_row(predictors, last, values.data());
  if (!epsilon || !PyNumber_Check(response.ptr()) || !read_row(response, 1, &values[last])) {
    return false;
  }
  require(level >= 0 && level < factor.num_levels(), "no such level");
  if (*epsilon > 0) factor.epsilons.head(last) = factor.epsilons.head(last).cwiseMax(*epsilon);
  if (decay != 1) factor.scale_weights(decay);
  factor.add_row(values.data(), 1, 1, level);
  return true;
}

void require_alike(const Factor& a, const Factor& b) {
  require(a.width() == b.width() && a.num_levels() == b.num_levels(), "the factors differ in size");
}

template <class Change>
Factors map_factors(const Factors& factors, int num_threads, Change change) {
  const Index count = Index(factors.size()), step = count / 256 + 1;
  const double cost = count ? double(count) * (cube(factors[0].width()) / 8 + 500) : 0;
  return run(num_threads, cost, [&] {
    Factors out(count);
    parallel_ranges(count, step, cost, [&](Index first, Index end) {
      for (Index g = first; g < end; ++g) out[g] = change(g);
    });
    return out;
  });
}

void require_columns(const Factor& factor, const Indices& columns) {
  for (const Index column : columns) {
    require(column < factor.width() + factor.num_levels(), "no such column");
  }
}

auto tally_of(const Factor& factor) {
  return std::tuple(factor.tally.rows, factor.tally.observations, factor.tally.log_weights);
}

// For each group: whether each column has a value that is not zero, and each level a row.
py::array_t<bool> occupied(const Factors& factors) {
  const Index width = factors.at(0).width(), size = width + factors[0].num_levels();
  py::array_t<bool> flags({Index(factors.size()), size});
  bool* out = flags.mutable_data();
  for (const Factor& factor : factors) {
    for (Index j = 0; j < width; ++j) {
      *out++ = (factor.means_high.col(j).array() != 0).any() ||
               (factor.triangle.col(j).array() != 0).any();
    }
    for (const double weight : factor.weights) *out++ = weight > 0;
  }
  return flags;
}

Factors merged(const Factors& older, const Factors& newer, double older_scale, int num_threads) {
  require(older.size() == newer.size(), "the groups differ in number");
  require_alike(older.at(0), newer.at(0));
  return map_factors(older, num_threads, [&](Index g) {
    Factor factor = older[g];
    if (older_scale != 1) factor.scale_weights(older_scale);
    factor.merge(newer[g]);
    return factor;
  });
}

}  // namespace

void register_factor(py::module_& module) {
  py::class_<Factor>(module, "Factor")
      .def(py::init<Index, Index>())
      .def_static("from_parts", make_factor)
      .def_property_readonly("width", &Factor::width)
      .def_property_readonly("tally", tally_of)
      .def_property_readonly("rows", [](const Factor& f) { return f.tally.rows; })
      .def_property_readonly("observations", [](const Factor& f) { return f.tally.observations; })
      .def_property_readonly("log_weights", [](const Factor& f) { return f.tally.log_weights; })
      .def_readonly("weights", &Factor::weights)
      .def_readonly("means_high", &Factor::means_high)
      .def_readonly("means_low", &Factor::means_low)
      .def_readonly("triangle", &Factor::triangle)
      .def_readonly("epsilons", &Factor::epsilons)
      .def("is_finite", &Factor::is_finite)
      .def("add_row", add_row)
      .def("residual_norms", &Factor::residual_norms)
      .def("select", [](const Factor& factor, const Indices& columns) {
        require_columns(factor, columns);
        return run(1, cube(columns.size()), [&] { return factor.select(columns); });
      });
  module.def("factorize", [](const BoundRows& rows, bool householder) {
    return run(rows, [&] { return factorize(rows, rows.span, method_of(householder)); });
  });

  py::class_<Factors> groups(module, "Factors");
  groups.def(py::init([](const py::list& items) {
    Factors factors;
    for (const py::handle item : items) factors.push_back(item.cast<Factor>());
    for (const Factor& factor : factors) require_alike(factor, factors[0]);
    return factors;
  }));
  groups.def("__len__", &Factors::size).def("merged", merged);
  groups.def("__getitem__", [](const Factors& factors, size_t i) { return factors.at(i); });
  groups.def("is_finite",
             [](const Factors& f) { return std::ranges::all_of(f, &Factor::is_finite); });
  groups.def("occupied", occupied);
  groups.def("total", [](const Factors& factors, int num_threads) {
    const double cost = double(factors.size()) * cube(factors.at(0).width());
    return run(num_threads, cost, [&] { return merge_all(factors); });
  });
  groups.def("select", [](const Factors& factors, const Indices& columns, int num_threads) {
    require_columns(factors.at(0), columns);
    return map_factors(factors, num_threads, [&](Index g) { return factors[g].select(columns); });
  });
  groups.def("spread", [](const Factors& factors, const Indices& columns, Index width,
                          const Indices& levels, Index num_levels) {
    const auto spread = [&](Index g) {
      return factors[g].spread(columns, width, levels, num_levels);
    };
    return map_factors(factors, 1, spread);
  });
  groups.def("regrouped", [](const Factors& factors, const Indices& positions, Index num_groups) {
    Factors out(num_groups, Factor(factors.at(0).width(), factors[0].num_levels()));
    for (size_t g = 0; g < positions.size(); ++g) out.at(positions[g]) = factors.at(g);
    return out;
  });
  module.def("factorize_groups", [](const BoundRows& rows, const Codes& codes, Index num_groups,
                                    bool householder) {
    require(codes.size() == rows.span.count, "expected one group per row");
    const Method method = method_of(householder);
    return run(rows, [&] { return factorize_groups(rows, codes.data(), num_groups, method); });
  });
  module.def("deal_folds", [](int64_t first_row, Index count, int num_folds, uint64_t seed) {
    Codes folds(count);
    int32_t* out = folds.mutable_data();
    run(1, double(count), [&] { deal_folds(first_row, count, num_folds, seed, out); });
    return folds;
  });
}

}  // namespace lineal::bindings
