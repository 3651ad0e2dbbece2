#include "csv/numbers.h"

#include <charconv>
#include <cstdlib>

#include "csv/cursor.h"

namespace lineal::csv {
namespace {

constexpr std::string_view kMinusSign = "\xe2\x88\x92";
constexpr std::string_view kApostrophe = "\xe2\x80\x99";
constexpr int64_t kHugeExponent = 1'000'000'000;  // outweighs any digits that a record can hold

// If all the text is a number in C's notation, and in range.
std::optional<double> from_chars([[maybe_unused]] std::string_view text) {
#ifdef __cpp_lib_to_chars
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
#endif
  return {};
}

// The digits times a power of ten.
double scaled(std::string& digits, int64_t exponent) {
  char written[24] = "e";
  digits.append(written, std::to_chars(written + 1, std::end(written), exponent).ptr);
  // strtod rounds what is out of range, and serves libraries with no from_chars for doubles. With
  // no decimal mark in the text, the locale does not matter to it.
  const std::optional<double> value = from_chars(digits);
  return value ? *value : std::strtod(digits.c_str(), nullptr);
}

// 1 or -1, or 0 if there is no sign.
int take_sign(Cursor& cursor) {
  return cursor.take('+') ? 1 : cursor.take('-') || cursor.take(kMinusSign) ? -1 : 0;
}

// Digits, which may be grouped by thousands, or by hundreds above the first thousand as in India.
bool take_whole_part(Cursor& cursor, const NumberStyle& style, std::string& digits) {
  digits = cursor.take_digits();
  if (digits.empty() || digits.size() > 3 || digits[0] == '0') return true;
  const char group_mark = style.decimal == ',' ? '.' : ',';
  size_t last_size = 3;
  int num_groups = 0;
  bool has_mark = false;
  for (Cursor ahead = cursor;; cursor = ahead, ++num_groups) {
    const bool is_mark = style.decimal && ahead.take(group_mark);
    if (!is_mark && !ahead.take('\'') && !ahead.take(kApostrophe) && !ahead.take_space()) break;
    const std::string_view group = ahead.take_digits();
    if (group.size() != 2 && group.size() != 3) break;
    digits += group;
    last_size = group.size();
    has_mark |= is_mark;
  }
  const bool is_unclear = has_mark && num_groups == 1 && cursor.peek() != style.decimal;
  return last_size == 3 && (style.has_groups || !is_unclear);
}

int64_t take_exponent(Cursor& cursor) {
  Cursor ahead = cursor;
  if (!ahead.take_in_any_case("e")) return 0;
  const int sign = take_sign(ahead);
  const std::string_view digits = ahead.take_digits();
  if (digits.empty()) return 0;
  int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(10 * exponent + (digit - '0'), kHugeExponent);
  cursor = ahead;
  return sign < 0 ? -exponent : exponent;
}

std::optional<double> take_magnitude(Cursor& cursor, const NumberStyle& style, int64_t exponent) {
  if (cursor.take_in_any_case("infinity") || cursor.take_in_any_case("inf")) return kInfinity;
  std::string digits;
  if (!take_whole_part(cursor, style, digits)) return {};
  if (style.decimal && cursor.take(style.decimal)) {
    const std::string_view fraction = cursor.take_digits();
    digits += fraction;
    exponent -= int64_t(fraction.size());
  }
  if (digits.empty()) return {};
  return scaled(digits, exponent + take_exponent(cursor));
}

}  // namespace

std::optional<double> read_number(std::string_view text, const NumberStyle& style) {
  const bool is_percentage = style.symbol == "%";
  if (style.decimal == '.' && style.symbol.empty()) {
    if (const auto value = from_chars(text); value && !std::isnan(*value)) return value;
  }

  Cursor cursor{text};
  bool has_symbol = false;
  const auto take_symbol = [&] {
    cursor.skip_spaces();
    has_symbol = has_symbol || (!style.symbol.empty() && cursor.take(style.symbol));
    cursor.skip_spaces();
  };
  // Accounts put a loss in brackets, on either side of the symbol, and write zero as a dash.
  take_symbol();
  const bool is_bracketed = !style.symbol.empty() && cursor.take('(');
  int sign = is_bracketed ? -1 : take_sign(cursor);
  if (!style.symbol.empty()) take_symbol();
  if (sign == 0) sign = take_sign(cursor);
  if (has_symbol && sign < 0 && !is_bracketed && !is_percentage && cursor.is_done()) return 0;

  const std::optional<double> value = take_magnitude(cursor, style, is_percentage ? -2 : 0);
  take_symbol();
  if (is_bracketed && !cursor.take(')')) return {};
  take_symbol();
  if (!value || !cursor.is_done()) return {};
  if (is_percentage && !has_symbol && *value != 0) return {};  // 4 could be 4% or 400%
  return sign < 0 ? -*value : *value;
}

}  // namespace lineal::csv
