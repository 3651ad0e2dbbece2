// One number, in any of the ways that people write it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lineal::csv {

struct NumberStyle {
  char decimal = '.';       // or a comma. While it is zero, no number with either mark is read
  bool has_groups = false;  // the other mark groups thousands even in 1,234, which alone is unclear
  std::string symbol;       // a currency before or after the number, or "%", in UTF-8
};

// The double nearest to what `text` says, if it is a number in this style. The text is UTF-8.
std::optional<double> read_number(std::string_view text, const NumberStyle& style);

}  // namespace lineal::csv
