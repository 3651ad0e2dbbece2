#include "csv/fields.h"

namespace lineal::csv {

RecordEnd scan_record(std::string_view text, size_t start, char separator,
                      std::vector<uint32_t>& bounds) {
  const size_t size = text.size();
  const auto is_delimiter = [&](char c) {
    return c == separator || c == '\n' || (separator == kBlanks && is_padding(c));
  };
  for (size_t at = start;;) {
    while (at < size && is_padding(text[at]) && (text[at] != separator || separator == kBlanks)) {
      ++at;
    }
    if (at < size && text[at] == '"') {
      do {
        at = text.find('"', at + 1);
        if (at == text.npos) return {size, Flaw::unfinished};
        ++at;
      } while (at < size && text[at] == '"');
      while (at < size && is_padding(text[at]) && !is_delimiter(text[at])) ++at;
      if (at < size && !is_delimiter(text[at])) return {at, Flaw::misplaced_quote};
    }
    while (at < size && !is_delimiter(text[at])) ++at;
    if (at == size) return {size, Flaw::unfinished};
    bounds.push_back(uint32_t(at + 1));
    if (text[at++] == '\n') return {at, Flaw::none};
  }
}

void append_text(std::string_view field, bool keeps_padding, std::string& out) {
  const std::string_view bare = without_padding(field);
  if (!is_quoted(bare)) {
    while (field.ends_with('\r')) field.remove_suffix(1);
    out += keeps_padding ? field : bare;
    return;
  }
  std::string_view rest = content_of(bare);
  for (size_t quote; (quote = rest.find("\"\"")) != rest.npos; rest.remove_prefix(quote + 2)) {
    out += rest.substr(0, quote + 1);
  }
  out += rest;
}

std::vector<SampleRecord> sample_records(std::string_view text, char separator, Index max_records,
                                         Index max_cells) {
  std::vector<SampleRecord> records;
  std::vector<uint32_t> bounds;
  Index line = 0;
  for (size_t start = 0; Index(records.size()) < max_records && max_cells > 0;) {
    bounds.assign(1, uint32_t(start));
    auto [end, flaw] = scan_record(text, start, separator, bounds);
    SampleRecord record;
    if (flaw != Flaw::none) {
      end = text.find('\n', start) + 1;
      if (end == 0) break;
      record.cells.emplace_back(without_padding(text.substr(start, end - 1 - start)));
      bounds.clear();
    }
    for (size_t j = 1; j < bounds.size(); ++j) {
      const auto field = without_padding(text.substr(bounds[j - 1], bounds[j] - 1 - bounds[j - 1]));
      if (separator == kBlanks && field.empty()) continue;
      append_text(field, false, record.cells.emplace_back());
      record.num_quoted += is_quoted(field);
    }
    line += std::count(text.begin() + start, text.begin() + end, '\n');
    record.last_line = line;
    start = end;
    const auto is_filled = [](const std::string& cell) { return !without_padding(cell).empty(); };
    if (std::none_of(record.cells.begin(), record.cells.end(), is_filled)) continue;
    max_cells -= Index(record.cells.size());
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace lineal::csv
