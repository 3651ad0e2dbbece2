// Cells as numbers. The core reads what a `Spelling` makes plain, and lists all other cells for
// the caller to judge: it never guesses, and has no errors of its own.
#pragma once

#include "csv/dates.h"
#include "csv/numbers.h"
#include "csv/records.h"

namespace lineal::csv {

struct Spelling {
  enum class Kind { number, date, other };  // of the last, only gaps are read

  Kind kind = Kind::number;
  NumberStyle style;
  DayOrder day_order = DayOrder::unknown;

  // What is missing, besides an empty cell.
  std::vector<std::string> gaps;
  std::vector<std::string> gaps_in_any_case;  // in lower case, and none starts with a digit
  std::vector<double> gap_values;
};

// A gap is NaN.
std::optional<double> read_value(std::string_view text, const Spelling& spelling);

// A field to read. Its spelling and its values belong to the caller.
struct ValueColumn {
  Index field;
  const Spelling* spelling;
  double* values;  // one for each row of the records. A cell that is not read gets NaN
};

// What one column has besides finite numbers.
struct Leftovers {
  Indices unread;  // rows, in order
  bool is_all_finite = true;
};

// Reads the rows of one block, and returns the leftovers of each column.
std::vector<Leftovers> read_values(const Records& records, const Block& block,
                                   std::span<const ValueColumn> columns);

}  // namespace lineal::csv
