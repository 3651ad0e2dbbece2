// Reads the needed fields of some records, on several threads.
#pragma once

#include "csv/labels.h"
#include "csv/values.h"

namespace lineal::csv {

struct ColumnResults {
  std::vector<Leftovers> leftovers;                     // for each column of values
  std::vector<std::vector<std::string_view>> distinct;  // as `read_labels`, for each of labels
};

ColumnResults read_columns(const Records& records, std::span<const ValueColumn> values,
                           std::span<const LabelColumn> labels);

// The text of a field in every row, with its padding, and with a zero byte after each.
std::string joined_texts(const Records& records, Index field);

}  // namespace lineal::csv
