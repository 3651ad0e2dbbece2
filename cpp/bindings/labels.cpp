// Work on lists of labels, which may be too long for a loop in Python.
#include <charconv>

#include "bindings/bindings.h"
#include "effects/key_index.h"

namespace lineal::bindings {
namespace {

using Words = Contiguous<int64_t>;

// Text with a lone surrogate has no UTF-8 of its own, and is encoded into `spare`.
std::string_view bytes_of(PyObject* text, py::list& spare) {
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text, &size)) return {bytes, size_t(size)};
  PyErr_Clear();
  const py::bytes encoded = py::handle(text).attr("encode")("utf-8", "surrogatepass");
  spare.append(encoded);
  return encoded;
}

Codes look_up_labels(KeyIndex& index, const py::list& labels, bool adds) {
  Codes codes(labels.size());
  py::list spare;
  const auto label_at = [&](Index i) { return bytes_of(PyList_GET_ITEM(labels.ptr(), i), spare); };
  index.look_up(codes.size(), label_at, adds, codes.mutable_data());
  return codes;
}

py::list labels_of(const KeyIndex& index) {
  py::list labels(index.size());
  for (Index code = 0; code < index.size(); ++code) {
    const std::string_view key = index.key(code);
    PyObject* text = PyUnicode_DecodeUTF8(key.data(), Index(key.size()), "surrogatepass");
    if (!text) throw py::error_already_set();
    PyList_SET_ITEM(labels.ptr(), code, text);
  }
  return labels;
}

Codes add_words(KeyIndex& index, const Words& words) {
  Codes codes(words.size());
  const char* bytes = reinterpret_cast<const char*>(words.data());
  int32_t* out = codes.mutable_data();
  const Index count = words.size();
  run(1, double(count), [&] {
    index.look_up(count, [&](Index i) { return std::string_view(bytes + 8 * i, 8); }, true, out);
  });
  return codes;
}

Words words_of(const KeyIndex& index) {
  Words words(index.size());
  for (Index code = 0; code < index.size(); ++code) {
    require(index.key(code).size() == 8, "the keys are not words");
    std::memcpy(words.mutable_data() + code, index.key(code).data(), 8);
  }
  return words;
}

// Each is from 0 to 1, and the same in every process.
Doubles label_hashes(const py::list& labels) {
  Doubles hashes = new_vector(Index(labels.size()));
  double* out = hashes.mutable_data();
  py::list spare;
  for (const py::handle label : labels) {
    *out++ = double(KeyIndex::hash(bytes_of(label.ptr(), spare)) >> 11) * 0x1p-53;
  }
  return hashes;
}

py::array_t<bool> codes_present(const Codes& codes, Index size) {
  py::array_t<bool> flags(size);
  bool* out = flags.mutable_data();
  std::fill_n(out, size, false);
  for (const int32_t code : std::span(codes.data(), codes.size())) {
    if (code >= 0 && code < size) out[code] = true;
  }
  return flags;
}

// A negative code gets `missing`. If no code would change, the array itself is returned.
Codes recode(const Codes& codes, const Codes& new_codes, int32_t missing) {
  const int32_t *in = codes.data(), *table = new_codes.data();
  const Index count = codes.size(), size = new_codes.size();
  Index num_unchanged = 0;
  while (num_unchanged < size && table[num_unchanged] == num_unchanged) ++num_unchanged;
  if (num_unchanged == size && missing == -1) return codes;
  Codes result(count);
  int32_t* out = result.mutable_data();
  require(count == 0 || Eigen::ArrayXi::Map(in, count).maxCoeff() < size, "no such code");
  run(1, double(count), [&] {
    for (Index i = 0; i < count; ++i) out[i] = in[i] < 0 ? missing : table[in[i]];
  });
  return result;
}

py::list integer_labels(const Words& values) {
  py::list labels(values.size());
  char digits[24];
  for (Index i = 0; i < values.size(); ++i) {
    const char* end = std::to_chars(digits, digits + sizeof digits, values.data()[i]).ptr;
    PyList_SET_ITEM(labels.ptr(), i, ascii_text({digits, end}).release().ptr());
  }
  return labels;
}

}  // namespace

py::str ascii_text(std::string_view bytes) {
  PyObject* text = PyUnicode_New(Index(bytes.size()), 127);
  if (!text) throw py::error_already_set();
  std::copy(bytes.begin(), bytes.end(), PyUnicode_1BYTE_DATA(text));
  return py::reinterpret_steal<py::str>(text);
}

void register_labels(py::module_& module) {
  py::class_<KeyIndex>(module, "KeyIndex")
      .def(py::init<>())
      .def("__len__", &KeyIndex::size)
      .def("look_up", look_up_labels)
      .def("labels", labels_of)
      .def("add_words", add_words)
      .def("words", words_of);

  module.def("codes_present", codes_present);
  module.def("recode", recode);
  module.def("label_hashes", label_hashes);
  module.def("integer_labels", integer_labels);
}

}  // namespace lineal::bindings
