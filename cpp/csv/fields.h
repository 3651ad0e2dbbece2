// The grammar of one record, a byte at a time. The vector scan in records.cpp must agree with it.
//
// A record ends at a line feed, and a field at the separator. A field is quoted if its first byte
// after any padding is a quote. It then runs to a quote that is not doubled, and only padding may
// follow. Any other quote is plain text, as in `5" pipe`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace lineal::csv {

// As a separator, this stands for any run of padding. One that starts or ends a line is ignored.
inline constexpr char kBlanks = ' ';

constexpr bool is_padding(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

enum class Flaw { none, field_count, misplaced_quote, unfinished };

struct RecordEnd {
  size_t end;  // after its line feed, or where the flaw was found
  Flaw flaw;
};

// Reads the record at `start`, and appends to `bounds` the place after each field's delimiter.
// With kBlanks, padding before the line feed makes one more field, which is blank.
RecordEnd scan_record(std::string_view text, size_t start, char separator,
                      std::vector<uint32_t>& bounds);

inline std::string_view without_padding(std::string_view field) {
  while (!field.empty() && is_padding(field.back())) field.remove_suffix(1);
  while (!field.empty() && is_padding(field.front())) field.remove_prefix(1);
  return field;
}

// Only for a field without its padding.
inline bool is_quoted(std::string_view field) { return field.size() > 1 && field.front() == '"'; }

// What a field holds, except that quotes within it stay doubled.
inline std::string_view content_of(std::string_view field) {
  field = without_padding(field);
  return is_quoted(field) ? std::string_view(field.data() + 1, field.size() - 2) : field;
}

// Appends what a field holds. Padding is kept only if it is wanted and the field is not quoted.
void append_text(std::string_view field, bool keeps_padding, std::string& out);

// A record as the layout of a file is judged from it.
struct SampleRecord {
  std::vector<std::string> cells;  // the whole line, if it has a flaw
  Index num_quoted = 0;            // of the cells
  Index last_line = 0;             // counted from 1
};

// The first records that are whole, of any number of fields, until there are `max_cells` in all
// or `max_records`. Those with nothing in any field are left out.
std::vector<SampleRecord> sample_records(std::string_view text, char separator, Index max_records,
                                         Index max_cells);

}  // namespace lineal::csv
