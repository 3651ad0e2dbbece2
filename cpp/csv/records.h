// Finds the records in a block of CSV text and checks their field counts. Values are not parsed.
// The text is read only during the call: a scan holds offsets into it, and no pointers.
#pragma once

#include <string_view>

#include "base/types.h"

namespace lineal {

// Lines count from 0 at the start of the block.
struct RecordScan {
  Index end = 0;          // the byte after the last complete record
  Index num_records = 0;  // before `end`, as are all that follow
  Index num_lines = 0;
  Indices blank;   // byte ranges, as start and end, of records with nothing in any field
  Indices ragged;  // the line and field count of the first record with the wrong count
  bool has_stray_quote = false;  // one in the middle of a field, which makes the rest unreliable
};

// With `record_lines`, also lists the line on which each record that is not blank starts.
RecordScan scan_records(std::string_view text, char separator, Index num_fields,
                        Indices* record_lines);

}  // namespace lineal
