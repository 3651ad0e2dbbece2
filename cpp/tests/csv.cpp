#include "tests/csv_agreement.h"

namespace lineal::tests {

TEST(csv_fast_paths_agree_with_plain_ones_on_damaged_text) {
  const std::string cells[] = {
      "1",  "-2.5", "\"3.25\"",      " 4e-3",        "",
      "NA", "5\"",  "\"a,\n\"\"b\"", "1234567.8901", "0.12345678901234567"};
  Random random(1, 2);
  csv::Spelling spelling;
  spelling.gaps_in_any_case = {"na"};
  spelling.gap_values = {1};
  Index num_read = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const char separator = ",\t "[trial % 3];
    const Index width = 1 + random.next() % 4;
    const size_t num_kinds = 1 + random.next() % std::size(cells);
    std::string text;
    for (Index cell = 1; cell <= 100 * width; ++cell) {
      text += cells[(trial + random.next() % num_kinds) % std::size(cells)];
      text += cell % width ? std::string(1, separator) : trial % 2 ? "\n" : "\r\n";
    }
    if (trial % 5 == 0) text[random.next() % text.size()] = "\",\n\r .-e"[random.next() % 8];
    num_read += check_agreement(text, separator, width, 1 + random.next() % 3000, spelling);
  }
  CHECK(num_read > 100'000);
}

TEST(csv_numbers_are_the_nearest_doubles) {
  CHECK(csv::read_number("9007199254740993", {}) == 9007199254740992.0);
  CHECK(csv::read_number("9007199254740993.0000000000000001", {}) == 9007199254740994.0);
  CHECK(csv::read_number("2,4703282292062328e-324", {','}) == 4.9406564584124654e-324);
  CHECK(csv::read_number("1e-400", {}) == 0.0 && csv::read_number("-1e999", {}) == -kInfinity);
  CHECK(csv::read_number("($1,230.5)", {'.', false, "$"}) == -1230.5);
  CHECK(!csv::read_number("1,230", {}) && !csv::read_number("nan(1)", {}));
}

}  // namespace lineal::tests
