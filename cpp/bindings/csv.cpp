// CSV text as records, and cells as numbers or labels.
#include "bindings/bindings.h"
#include "csv/columns.h"

namespace lineal::bindings {
namespace {

using csv::Spelling;

// Holding the buffer keeps its text alive, and stops a bytearray from being resized.
struct BoundRecords : csv::Records {
  using Records::Records;
  int num_threads = 0;
  py::buffer_info buffer;
  py::list pool;  // of vectors for values, shared with the other records of one file
};

// Fresh memory would cost a third as much as the parsing, so that of an earlier read serves again
// once nothing else refers to it.
py::array_t<double> new_matrix(BoundRecords& records, Index num_columns) {
  constexpr size_t kMaxPooled = 5;
  const Index size = num_columns * records.num_rows();
  py::handle free;
  for (const py::handle own : records.pool) {
    if (own.ref_count() == 1 && Index(py::len(own)) >= size) free = own;
  }
  const auto values = free ? py::reinterpret_borrow<Doubles>(free) : new_vector(size + size / 16);
  if (!free) records.pool.append(values);
  if (records.pool.size() > kMaxPooled) records.pool.attr("pop")(0);
  return py::array_t<double>({num_columns, records.num_rows()}, values.data(), values);
}

void require_field(const csv::Records& records, Index field) {
  require(field >= 0 && field < records.num_fields(), "there is no such field");
}

std::string_view text_of(const py::buffer_info& buffer) {
  require(buffer.ndim == 1 && buffer.strides[0] == 1, "expected bytes");
  require(buffer.size <= csv::kMaxTextBytes, "the text is too long");
  return {static_cast<const char*>(buffer.ptr), size_t(buffer.size)};
}

void split(BoundRecords& records, const py::buffer& text) {
  py::buffer_info buffer = text.request();
  const std::string_view view = text_of(buffer);
  records.buffer = std::move(buffer);
  run(records.num_threads, double(view.size()), [&] { records.split(view); });
}

// Whether a text needs neither decoding nor stripping.
bool is_bare(std::string_view text) {
  const auto is_ascii = [](char byte) { return uint8_t(byte) < 128; };
  return text.empty() ||
         (std::ranges::all_of(text, is_ascii) && text[0] > ' ' && text.back() > ' ');
}

// A field's codes, its distinct texts, which of those are quoted, and the places of those that are
// left as bytes. Last comes what all the texts are, if they are their own labels: "digits", or
// "words", which have no colon and so are no times.
py::tuple as_labels(const Codes& codes, const std::vector<std::string_view>& fields) {
  py::list texts(fields.size()), undecoded;
  py::array_t<bool> are_quoted(fields.size());
  bool* quoted = are_quoted.mutable_data();
  std::string unquoted;
  bool are_words = true, are_digits = true;
  for (size_t code = 0; code < fields.size(); ++code) {
    std::string_view text = fields[code];
    quoted[code] = csv::is_quoted(csv::without_padding(text));
    if (quoted[code] || !is_bare(text)) {
      unquoted.clear();
      csv::append_text(text, false, unquoted);
      text = unquoted;
    }
    if (!is_bare(text)) undecoded.append(code);
    // Two fields that are quoted alike, and not padded, differ in their texts too.
    are_words &= quoted[code] == quoted[0] && text.size() + 2 * quoted[0] == fields[code].size() &&
                 !text.empty() && is_bare(text) && text.find(':') == text.npos;
    are_digits &= std::ranges::all_of(text, [](char byte) { return byte >= '0' && byte <= '9'; });
    py::object own = is_bare(text) ? py::object(ascii_text(text)) : py::bytes(text);
    PyList_SET_ITEM(texts.ptr(), code, own.release().ptr());
  }
  return py::make_tuple(codes, texts, are_quoted, undecoded,
                        !are_words   ? ""
                        : are_digits ? "digits"
                                     : "words");
}

py::tuple read_columns(BoundRecords& records,
                       const std::vector<std::pair<Index, const Spelling*>>& spelled_fields,
                       const Indices& label_fields) {
  const Index num_rows = records.num_rows();
  py::array_t<double> matrix = new_matrix(records, Index(spelled_fields.size()));
  std::vector<csv::ValueColumn> values;
  for (const auto& [field, spelling] : spelled_fields) {
    require_field(records, field);
    values.push_back({field, spelling, matrix.mutable_data() + num_rows * Index(values.size())});
  }
  std::vector<Codes> codes;
  std::vector<csv::LabelColumn> labels;
  for (const Index field : label_fields) {
    require_field(records, field);
    labels.push_back({field, codes.emplace_back(num_rows).mutable_data()});
  }
  const double num_cells = double(num_rows) * double(values.size() + labels.size());
  const csv::ColumnResults results = run(
      records.num_threads, num_cells, [&] { return csv::read_columns(records, values, labels); });

  py::list unread, are_finite, coded;
  for (const auto& [rows, is_all_finite] : results.leftovers) {
    are_finite.append(is_all_finite);
    unread.append(rows.empty() ? py::object(py::none()) : as_array(rows));
  }
  for (size_t j = 0; j < labels.size(); ++j) coded.append(as_labels(codes[j], results.distinct[j]));
  return py::make_tuple(matrix, unread, are_finite, coded);
}

py::tuple read_texts(const std::vector<std::string_view>& texts, const Spelling& spelling) {
  Doubles values = new_vector(Index(texts.size()));
  Indices unread;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::optional<double> value = csv::read_value(texts[i], spelling);
    values.mutable_data()[i] = value.value_or(kNaN);
    if (!value) unread.push_back(Index(i));
  }
  return py::make_tuple(values, unread);
}

py::list sample_records(std::string_view text, char separator, Index max_records, Index max_cells) {
  require(Index(text.size()) <= csv::kMaxTextBytes, "the text is too long");
  py::list records;
  for (const auto& record : csv::sample_records(text, separator, max_records, max_cells)) {
    py::list cells;
    for (const std::string& cell : record.cells) cells.append(cell);
    records.append(py::make_tuple(cells, record.num_quoted, record.last_line));
  }
  return records;
}

Spelling make_spelling(const std::string& kind, const std::string& decimal, bool has_groups,
                       const std::string& symbol, std::optional<bool> is_day_first,
                       const std::vector<std::string>& gaps,
                       const std::vector<std::string>& gaps_in_any_case) {
  using csv::DayOrder;
  Spelling spelling;
  if (kind != "number")
    spelling.kind = kind == "date" ? Spelling::Kind::date : Spelling::Kind::other;
  spelling.style = {decimal.empty() ? '\0' : decimal[0], has_groups, symbol};
  if (is_day_first)
    spelling.day_order = *is_day_first ? DayOrder::day_first : DayOrder::month_first;
  spelling.gaps = gaps;
  spelling.gaps_in_any_case = gaps_in_any_case;
  for (const std::string& gap : gaps) {
    // A user may write the number as the file does, or as Python does.
    std::optional<double> value = csv::read_number(gap, {});
    if (value && symbol == "%") value = csv::read_number(gap + "%", {'.', false, "%"});
    if (!value) value = csv::read_number(gap, spelling.style);
    if (value) spelling.gap_values.push_back(*value);
  }
  return spelling;
}

}  // namespace

void register_csv(py::module_& module) {
  py::class_<Spelling>(module, "Spelling").def(py::init(&make_spelling));
  module.def("read_texts", read_texts);
  module.def("sample_records", sample_records);
  module.def("likely_start", [](const py::buffer& text, size_t place, char separator, Index width) {
    return csv::likely_start(text_of(text.request()), std::max<size_t>(place, 1), separator, width);
  });

  py::class_<BoundRecords>(module, "Records")
      .def(py::init([](char separator, Index num_fields, int num_threads, Index block_bytes,
                       const py::list& pool) {
        require(separator != '"' && separator != '\n' && separator != '\r', "a bad separator");
        require(num_fields > 0 && block_bytes >= 0, "expected sizes");
        auto records = std::make_unique<BoundRecords>(
            separator, num_fields, block_bytes ? block_bytes : csv::block_bytes_for(num_fields));
        records->num_threads = num_threads;
        records->pool = pool;
        return records;
      }))
      .def("split", split)
      .def("read_columns", read_columns)
      .def("joined_texts",
           [](const BoundRecords& records, Index field) {
             require_field(records, field);
             return py::bytes(run(1, double(records.num_rows()),
                                  [&] { return csv::joined_texts(records, field); }));
           })
      .def("keep_rows",
           [](BoundRecords& records, Index count) { records.keep_rows(std::max<Index>(count, 0)); })
      .def("start_of", [](const BoundRecords& records, Index row) { return records.start_of(row); })
      .def("extra_lines",
           [](const BoundRecords& records) {
             return as_array(records.gather(&csv::Block::extra_lines));
           })
      .def("empty_records",
           [](const BoundRecords& records) {
             return as_array(records.gather(&csv::Block::empty_records));
           })
      .def_property_readonly("num_rows", [](const BoundRecords& own) { return own.num_rows(); })
      .def_property_readonly("end", [](const BoundRecords& own) { return own.last_block().end; })
      .def_property_readonly(
          "num_fields_found",
          [](const BoundRecords& own) { return own.last_block().num_fields_found; })
      .def_property_readonly("flaw", [](const BoundRecords& own) {
        constexpr const char* kNames[] = {"", "field count", "misplaced quote", "unfinished"};
        return kNames[int(own.last_block().flaw)];
      });
}

}  // namespace lineal::bindings
