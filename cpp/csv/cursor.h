// Steps through the text of one cell. Each `take` moves on only if it finds what it is asked for.
#pragma once

#include "csv/fields.h"

namespace lineal::csv {

// No-break, narrow no-break and thin spaces, in UTF-8.
inline constexpr std::string_view kWideSpaces[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89"};

// `lower` is in lower case. Only ASCII letters have another.
inline bool equals_in_any_case(std::string_view text, std::string_view lower) {
  const auto matches = [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a + 32 : a) == b; };
  return text.size() == lower.size() &&
         std::equal(text.begin(), text.end(), lower.begin(), matches);
}

struct Cursor {
  std::string_view rest;

  bool is_done() const { return rest.empty(); }
  char peek() const { return rest.empty() ? '\0' : rest.front(); }

  bool take(char wanted) { return !rest.empty() && rest.front() == wanted && skip(1); }
  bool take(std::string_view wanted) { return rest.starts_with(wanted) && skip(wanted.size()); }
  bool take_in_any_case(std::string_view lower) {
    return equals_in_any_case(rest.substr(0, lower.size()), lower) && skip(lower.size());
  }

  bool take_space() {
    if (peek() & 0x80) {
      return std::any_of(std::begin(kWideSpaces), std::end(kWideSpaces),
                         [&](std::string_view space) { return take(space); });
    }
    return is_padding(peek()) && skip(1);
  }

  void skip_spaces() {
    while (take_space()) continue;
  }

  std::string_view take_digits() {
    size_t count = 0;
    while (count < rest.size() && is_digit(rest[count])) ++count;
    const std::string_view digits(rest.data(), count);
    skip(count);
    return digits;
  }

  bool skip(size_t count) {
    rest.remove_prefix(count);
    return true;
  }
};

}  // namespace lineal::csv
