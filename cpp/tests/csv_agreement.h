// Holds the CSV reader's fast paths to its plain ones, on any bytes. The tests and the fuzzer share
// it.
#pragma once

#include <bit>
#include <memory>

#include "csv/columns.h"
#include "tests/harness.h"

namespace lineal::tests {

using Fields = std::vector<std::string_view>;

// The rows by `scan_record` alone, and where they end.
inline std::pair<std::vector<Fields>, csv::RecordEnd> plain_rows(std::string_view text,
                                                                 char separator, size_t width) {
  const char fillers[] = {separator, '"', ' ', '\t', '\r', '\0'};
  std::vector<Fields> rows;
  size_t start = 0;
  while (start < text.size()) {
    std::vector<uint32_t> bounds{uint32_t(start)};
    const auto [end, flaw] = csv::scan_record(text, start, separator, bounds);
    if (flaw != csv::Flaw::none) return {rows, {start, flaw}};
    Fields fields;
    for (size_t j = 1; j < bounds.size(); ++j) {
      const auto field = text.substr(bounds[j - 1], bounds[j] - 1 - bounds[j - 1]);
      if (separator != csv::kBlanks || !csv::without_padding(field).empty())
        fields.push_back(field);
    }
    if (text.find_first_not_of(fillers, start) < end - 1) {
      if (fields.size() != width) return {rows, {start, csv::Flaw::field_count}};
      rows.push_back(fields);
    }
    start = end;
  }
  return {rows, {start, csv::Flaw::none}};
}

// Returns the number of cells that were read as numbers.
inline Index check_agreement(std::string_view given, char separator, Index width, Index block_bytes,
                             const csv::Spelling& spelling) {
  // With no slack round it, a sanitizer sees any read outside the text.
  const auto memory = std::make_unique<char[]>(given.size());
  const std::string_view text(memory.get(), given.copy(memory.get(), given.size()));
  const auto [rows, ending] = plain_rows(text, separator, width);
  csv::Records records(separator, width, block_bytes);
  records.split(text);
  CHECK(records.num_rows() == Index(rows.size()));
  CHECK(records.last_block().end == ending.end && records.last_block().flaw == ending.flaw);
  const Index num_lines = std::count(text.begin(), text.begin() + ending.end, '\n');
  CHECK(records.num_rows() + Index(records.gather(&csv::Block::extra_lines).size()) == num_lines);

  Index num_read = 0;
  for (Index field = 0; field < width; ++field) {
    std::vector<double> values(rows.size());
    std::vector<int32_t> codes(rows.size());
    const csv::ValueColumn as_values{field, &spelling, values.data()};
    const csv::LabelColumn as_labels{field, codes.data()};
    const auto results = csv::read_columns(records, {&as_values, 1}, {&as_labels, 1});
    Indices unread;
    bool is_all_finite = true;
    std::string joined;
    for (size_t row = 0; row < rows.size(); ++row) {
      CHECK(results.distinct[0][codes[row]] == rows[row][field]);
      const auto expected = csv::read_value(csv::content_of(rows[row][field]), spelling);
      const double value = expected.value_or(kNaN);
      CHECK(std::bit_cast<uint64_t>(values[row]) == std::bit_cast<uint64_t>(value));
      if (!expected) unread.push_back(Index(row));
      is_all_finite &= std::isfinite(value);
      num_read += std::isfinite(value);
      csv::append_text(rows[row][field], separator != csv::kBlanks, joined);
      joined += '\0';
    }
    CHECK(results.leftovers[0].unread == unread);
    CHECK(results.leftovers[0].is_all_finite == is_all_finite);
    CHECK(csv::joined_texts(records, field) == joined);
    Fields distinct = results.distinct[0];
    std::sort(distinct.begin(), distinct.end());
    CHECK(std::adjacent_find(distinct.begin(), distinct.end()) == distinct.end());
  }
  CHECK(csv::sample_records(text, separator, 50, 500).size() <= 50);
  return num_read;
}

}  // namespace lineal::tests
