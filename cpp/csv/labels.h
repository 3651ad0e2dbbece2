// Cells as codes into their distinct texts.
#pragma once

#include "csv/records.h"

namespace lineal::csv {

// A field to read. Its codes belong to the caller.
struct LabelColumn {
  Index field;
  int32_t* codes;  // one for each row of the records
};

// The distinct fields, in the order that they first occur, as views of the records' text. They are
// told apart by their bytes, padding and quotes included.
std::vector<std::string_view> read_labels(const Records& records, const LabelColumn& column);

}  // namespace lineal::csv
