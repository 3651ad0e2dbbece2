// One date, with any time of day and zone.
#pragma once

#include <optional>
#include <string_view>

namespace lineal::csv {

// Of a date such as 03/04/2020. While it is unknown, one is read only if both orders agree.
enum class DayOrder { unknown, day_first, month_first };

// Days since 1970 in UTC, to the microsecond, if `text` is a date in one of these forms:
//   2020-04-03, 2020/4/3, 2020.04.03, 2020-04, 03/04/2020, 3.4.20, 3 Apr 2020, 3-Apr-20,
//   April 3, 2020 or Apr 2020. A year of two digits is read from 1969 to 2039, and not between.
// A time may follow: 9:30, T09:30:15.25, 9:30 PM, and then Z, UTC, +01, +0100 or +01:00.
std::optional<double> read_date(std::string_view text, DayOrder order);

}  // namespace lineal::csv
