#include "csv/dates.h"

#include <chrono>

#include "csv/cursor.h"
#include "simd/bytes.h"

namespace lineal::csv {
namespace {

constexpr int kNone = -1;  // for a part that is not there
constexpr int64_t kSecond = 1'000'000, kMinute = 60 * kSecond, kDay = 24 * 60 * kMinute;
constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};

struct Date {
  int year = kNone, month = kNone, day = kNone;
};

struct Time {
  int hour = 0, minute = 0, second = 0;
};

int take_number(Cursor& cursor, size_t fewest_digits, size_t most_digits) {
  size_t count = 0;
  int value = 0;
  for (; count < most_digits && is_digit(cursor.peek()); ++count, cursor.skip(1)) {
    value = 10 * value + (cursor.peek() - '0');
  }
  return count < fewest_digits ? kNone : value;
}

int take_last_year(Cursor& cursor) {
  const size_t size = cursor.rest.size();
  const int year = take_number(cursor, 2, 4);
  if (size - cursor.rest.size() == 4) return year;
  if (size - cursor.rest.size() != 2) return kNone;
  return year < 40 ? 2000 + year : year >= 69 ? 1900 + year : kNone;
}

int take_month_name(Cursor& cursor) {
  for (int month = 0; month < 12; ++month) {
    if (!cursor.take_in_any_case(kMonths[month].substr(0, 3))) continue;
    if (!cursor.take_in_any_case(kMonths[month].substr(3)) && month == 8) cursor.take('t');
    return month + 1;
  }
  return kNone;
}

constexpr bool is_date_mark(char c) { return c == '-' || c == '/' || c == '.'; }

Date take_year_first(Cursor& cursor) {
  Date date{take_number(cursor, 4, 4)};
  const char mark = cursor.peek();
  cursor.skip(1);
  const bool is_month_alone = cursor.rest.size() == 2 && mark != '.';
  date.month = take_number(cursor, is_month_alone ? 2 : 1, 2);
  date.day = is_month_alone ? 1 : cursor.take(mark) ? take_number(cursor, 1, 2) : kNone;
  return date;
}

Date take_name_first(Cursor& cursor) {
  Date date{kNone, take_month_name(cursor), 1};
  cursor.take('.');
  if (!cursor.take(' ') && !cursor.take('-')) return {};
  if (cursor.rest.size() > 4) {
    date.day = take_number(cursor, 1, 2);
    cursor.take(',');
    if (!cursor.take(' ') && !cursor.take('-')) return {};
  }
  date.year = take_number(cursor, 4, 4);
  return date;
}

Date take_year_last(Cursor& cursor, DayOrder order) {
  Date date{kNone, kNone, take_number(cursor, 1, 2)};
  const char mark = cursor.peek();
  if (!is_date_mark(mark) && mark != ' ') return {};
  cursor.skip(1);
  if (!is_digit(cursor.peek())) {
    date.month = take_month_name(cursor);
  } else if (mark != ' ') {
    date.month = take_number(cursor, 1, 2);
    if (order == DayOrder::unknown && date.month != date.day) return {};
    if (order == DayOrder::month_first) std::swap(date.month, date.day);
  }
  if (cursor.take(mark)) date.year = take_last_year(cursor);
  return date;
}

Date take_date(Cursor& cursor, DayOrder order) {
  const size_t num_digits = Cursor(cursor).take_digits().size();
  if (num_digits == 0) return take_name_first(cursor);
  if (num_digits != 4) return take_year_last(cursor, order);
  return cursor.rest.size() > 4 && is_date_mark(cursor.rest[4]) ? take_year_first(cursor) : Date{};
}

Time take_time(Cursor& cursor) {
  Time time{take_number(cursor, 1, 2)};
  time.minute = cursor.take(':') ? take_number(cursor, 2, 2) : kNone;
  if (cursor.take(':')) time.second = take_number(cursor, 2, 2);
  return time;
}

// The usual 2020-04-03 09:30:15, checked and converted eight bytes at a time.
bool take_full_iso(Cursor& cursor, Date& date, Time& time) {
  const std::string_view text = cursor.rest;
  if (text.size() < 19 || (text[10] != ' ' && text[10] != 'T')) return false;
  uint64_t excess = 0;
  // Against its pattern, a digit leaves at most 9 and a mark nothing. Returns each byte's value
  // as the first of two digits.
  const auto pairs = [&](size_t place, const char* pattern, uint64_t room) {
    const uint64_t digits = load_as<uint64_t>(&text[place]) ^ load_as<uint64_t>(pattern);
    excess |= digits | (digits + room);
    return digits * 10 + (digits >> 8);
  };
  const uint64_t year_month = pairs(0, "0000-00-", 0x7f76767f76767676);
  const uint64_t month_day = pairs(2, "00-00-00", 0x76767f76767f7676);
  const uint64_t clock = pairs(11, "00:00:00", 0x76767f76767f7676);
  if (excess & 0x8080808080808080) return false;
  const auto at = [](uint64_t word, int byte) { return int(word >> 8 * byte & 0xff); };
  date = {100 * at(year_month, 0) + at(year_month, 2), at(month_day, 3), at(month_day, 6)};
  time = {at(clock, 0), at(clock, 3), at(clock, 6)};
  return cursor.skip(19);
}

// What follows the time: a fraction of a second, AM or PM, and a zone. Returns the microseconds
// to add.
std::optional<int64_t> take_ending(Cursor& cursor, Time& time) {
  int64_t shift = 0;
  if (cursor.take('.') || cursor.take(',')) {
    constexpr int64_t kUnits[] = {100'000, 10'000, 1'000, 100, 10, 1};
    const std::string_view digits = cursor.take_digits().substr(0, 6);
    if (digits.empty()) return {};
    for (size_t i = 0; i < digits.size(); ++i) shift += (digits[i] - '0') * kUnits[i];
  }
  if (cursor.is_done() || cursor.take('Z')) return shift;
  cursor.skip_spaces();
  if (const bool is_pm = cursor.take_in_any_case("pm"); is_pm || cursor.take_in_any_case("am")) {
    if (time.hour < 1 || time.hour > 12) return {};
    time.hour = time.hour % 12 + 12 * is_pm;
    cursor.skip_spaces();
  }
  if (cursor.take('Z') || cursor.take("UTC") || cursor.take("GMT")) return shift;
  if (const bool is_west = cursor.take('-'); is_west || cursor.take('+')) {
    const int hours = take_number(cursor, 2, 2);
    const int minutes = cursor.take(':') || !cursor.is_done() ? take_number(cursor, 2, 2) : 0;
    if (unsigned(hours) > 23 || unsigned(minutes) > 59) return {};
    shift += (is_west ? kMinute : -kMinute) * (60 * hours + minutes);
  }
  return shift;
}

}  // namespace

std::optional<double> read_date(std::string_view text, DayOrder order) {
  Cursor cursor{text};
  Date date;
  Time time;
  if (!take_full_iso(cursor, date, time)) {
    date = take_date(cursor, order);
    if (!cursor.is_done()) {
      if (!cursor.take('T') && !cursor.take(' ') && !cursor.take(", ")) return {};
      time = take_time(cursor);
    }
  }
  const std::optional<int64_t> shift = cursor.is_done() ? 0 : take_ending(cursor, time);
  if (!shift || !cursor.is_done() || date.year < 1 || date.month < 1 || date.day < 1) return {};
  if (unsigned(time.hour) > 23 || unsigned(time.minute) > 59 || unsigned(time.second) > 59) {
    return {};
  }
  const auto day = std::chrono::year(date.year) / date.month / date.day;
  if (!day.ok()) return {};
  const int64_t days = std::chrono::sys_days(day).time_since_epoch().count();
  const int64_t seconds = (60 * time.hour + time.minute) * 60 + time.second;
  return double(days * kDay + seconds * kSecond + *shift) / double(kDay);
}

}  // namespace lineal::csv
