// Describes NumPy memory to the core, and predicts single rows without describing anything.
#include <bit>

#include "bindings/bindings.h"
#include "rows/column_reader.h"
#include "rows/level_table.h"
#include "rows/spline.h"

namespace lineal::bindings {
namespace {

std::optional<Dtype> dtype_of(const py::array& array) {
  const py::dtype dtype = array.dtype();
  if (dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<')) return {};
  const Index size = dtype.itemsize();
  const auto by_size = [&](Dtype one, Dtype two, Dtype four, Dtype eight) {
    return size == 8 ? eight : size == 4 ? four : size == 2 ? two : one;
  };
  switch (dtype.kind()) {
    case 'f':
      return by_size(Dtype::extended, Dtype::f16, Dtype::f32, Dtype::f64);
    case 'i':
      return by_size(Dtype::i8, Dtype::i16, Dtype::i32, Dtype::i64);
    case 'u':
    case 'b':
      return by_size(Dtype::u8, Dtype::u16, Dtype::u32, Dtype::u64);
    default:
      return {};
  }
}

// Subclasses are left to Python: a masked array's mask would be lost here.
bool is_plain_array(py::handle object) {
  return Py_TYPE(object.ptr()) == py::detail::npy_api::get().PyArray_Type_;
}

Column first_column(BoundRows& rows, py::handle object) {
  if (object.is_none()) return {};
  require(py::isinstance<py::array>(object), "expected an array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  const std::optional<Dtype> dtype = dtype_of(array);
  require(dtype && array.ndim() >= 1 && array.ndim() <= 2 && array.shape(0) == rows.source_count,
          "expected a numeric array with one entry per row");
  rows.owners.push_back(array);
  return {static_cast<const char*>(array.data()), array.strides(0), *dtype};
}

template <class T>
std::span<const T> keep(BoundRows& rows, py::handle object) {
  const auto array = object.cast<Contiguous<T>>();
  rows.owners.push_back(array);
  return {array.data(), size_t(array.size())};
}

const int32_t* keep_codes(BoundRows& rows, py::handle object) {
  const std::span<const int32_t> codes = keep<int32_t>(rows, object);
  require(Index(codes.size()) == rows.source_count, "expected one code per row");
  return codes.data();
}

BoundRows make_rows(const py::list& arrays, Index count, py::handle weights, py::handle counts,
                    int num_threads) {
  BoundRows rows;
  rows.source_count = count;
  rows.span = {0, count};
  rows.num_threads = num_threads;
  rows.owners.reserve(arrays.size() + 2);
  rows.columns.reserve(16);
  for (const py::handle object : arrays) {
    Column column = first_column(rows, object);
    const auto array = py::reinterpret_borrow<py::array>(object);
    if (array.ndim() == 1) rows.columns.push_back(column);
    for (Index j = 0; array.ndim() == 2 && j < array.shape(1); ++j) {
      rows.columns.push_back({column.data + j * array.strides(1), column.stride, column.dtype});
    }
  }
  rows.width = Index(rows.columns.size());
  rows.weights = first_column(rows, weights);
  rows.counts = first_column(rows, counts);
  return rows;
}

// Each term is (factors, position, None) or (factors, positions, codes).
BoundRows with_terms(BoundRows rows, const py::list& terms, Index width) {
  rows.width = width;
  rows.terms.clear();
  for (const py::handle item : terms) {
    const auto parts = item.cast<py::tuple>();
    Term term;
    term.factors = parts[0].cast<std::vector<int>>();
    if (parts[2].is_none()) {
      term.position = parts[1].cast<Index>();
    } else {
      term.positions = keep<int32_t>(rows, parts[1]);
      term.codes = keep_codes(rows, parts[2]);
    }
    rows.terms.push_back(std::move(term));
  }
  return rows;
}

// level + (row - centre) . slopes, for latency rather than throughput.
class Predictor {
 public:
  Predictor(Vector centre, Vector slopes, double level)
      : centre_(std::move(centre)), slopes_(std::move(slopes)), level_(level) {}

  std::optional<double> one(py::handle row) const {
    Eigen::Matrix<double, Eigen::Dynamic, 1, 0, 64> small(std::min<Index>(slopes_.size(), 64));
    Vector large(slopes_.size() > 64 ? slopes_.size() : 0);
    double* values = large.size() ? large.data() : small.data();
    if (!read_row(row, slopes_.size(), values)) return {};
    return level_ + (Vector::Map(values, slopes_.size()) - centre_).dot(slopes_);
  }

  // Serves a small matrix of finite doubles, and leaves all else to the general path.
  py::object few(py::handle matrix) const {
    if (!is_plain_array(matrix)) return py::none();
    const auto array = py::reinterpret_borrow<py::array>(matrix);
    const Index width = slopes_.size();
    if (array.ndim() != 2 || array.shape(1) != width || array.size() > 4096 ||
        dtype_of(array) != Dtype::f64) {
      return py::none();
    }
    Doubles out = new_vector(array.shape(0));
    double* values = out.mutable_data();
    const Index row_stride = array.strides(0), column_stride = array.strides(1);
    for (Index i = 0; i < array.shape(0); ++i) {
      const char* row = static_cast<const char*>(array.data()) + i * row_stride;
      double sum = 0;
      for (Index j = 0; j < width; ++j) {
        double value;
        std::memcpy(&value, row + j * column_stride, sizeof value);
        sum += (value - centre_[j]) * slopes_[j];
      }
      if (!std::isfinite(values[i] = level_ + sum)) return py::none();
    }
    return out;
  }

 private:
  Vector centre_, slopes_;
  double level_;
};

bool read_number(PyObject* object, double& out) {
  if (PyFloat_Check(object)) {
    out = PyFloat_AS_DOUBLE(object);
  } else if (PyLong_Check(object)) {
    out = PyLong_AsDouble(object);
    if (out == -1 && PyErr_Occurred()) return PyErr_Clear(), false;
  } else {
    return false;
  }
  return std::isfinite(out);
}

}  // namespace

std::optional<double> read_row(py::handle row, Index size, double* out) {
  PyObject* object = row.ptr();
  if (is_plain_array(row)) {
    const auto array = py::reinterpret_borrow<py::array>(row);
    const std::optional<Dtype> dtype = dtype_of(array);
    if (!dtype || array.ndim() != 1 || array.shape(0) != size) return {};
    const Column column{static_cast<const char*>(array.data()), array.strides(0), *dtype};
    read_column(column, {0, size}, 0, out);
    if ((Array::Map(out, size) * 0).sum() != 0) return {};
    return column.epsilon();
  }
  if (PyList_Check(object) || PyTuple_Check(object)) {
    if (PySequence_Fast_GET_SIZE(object) != size) return {};
    for (Index j = 0; j < size; ++j) {
      if (!read_number(PySequence_Fast_GET_ITEM(object, j), out[j])) return {};
    }
    return 0;
  }
  if (size == 1 && read_number(object, *out)) return 0;
  return {};
}

void register_rows(py::module_& module) {
  py::class_<BoundRows> bound(module, "Rows");
  bound.def(py::init(&make_rows))
      .def("__len__", [](const BoundRows& rows) { return rows.span.count; })
      .def_readonly("width", &BoundRows::width)
      .def("with_terms", with_terms)
      .def("weights", [](const BoundRows& rows) { return read_or_ones(rows.weights, rows.span); })
      .def("counts", [](const BoundRows& rows) { return read_or_ones(rows.counts, rows.span); });
  bound.def("with_spline", [](BoundRows rows, int column, const py::object& basis) {
    require(column >= 0 && column < int(rows.columns.size()), "no such column");
    rows.owners.push_back(basis);
    rows.splines.push_back({column, &basis.cast<const SplineBasis&>()});
    return rows;
  });
  bound.def("with_epsilons", [](BoundRows rows, const Vector& epsilons) {
    require(epsilons.size() == rows.width, "expected one epsilon per column");
    rows.epsilons = epsilons;
    return rows;
  });
  bound.def("with_levels", [](BoundRows rows, py::handle codes, Index num_levels) {
    rows.levels = keep_codes(rows, codes);
    rows.num_levels = num_levels;
    return rows;
  });
  bound.def("less_effect", [](BoundRows rows, const Codes& codes, const py::object& table) {
    const auto& own = table.cast<const LevelTable&>();
    require(own.width() == rows.width, "the effects and the rows differ in width");
    require_codes(codes, rows.source_count, own.num_levels());
    rows.owners.push_back(table);
    rows.effects.push_back({keep_codes(rows, codes), &own});
    return rows;
  });
  bound.def("unabsorbed", [](BoundRows rows) {
    rows.effects.clear();
    return rows;
  });
  bound.def("epsilons", [](const BoundRows& rows) -> Vector {
    return Vector::NullaryExpr(rows.width, [&](Index j) { return rows.epsilon(j); });
  });
  bound.def("take", [](BoundRows rows, const Contiguous<int64_t>& places) {
    Contiguous<int64_t> index = places;
    if (rows.span.index) {
      index = Contiguous<int64_t>(places.size());
      std::transform(places.data(), places.data() + places.size(), index.mutable_data(),
                     [&](Index place) { return rows.span[place]; });
    }
    rows.span = {0, index.size(), keep<int64_t>(rows, index).data()};
    return rows;
  });

  py::class_<Predictor>(module, "Predictor")
      .def(py::init<Vector, Vector, double>())
      .def("one", &Predictor::one)
      .def("few", &Predictor::few);
}

}  // namespace lineal::bindings
