// libFuzzer's entry to the CSV reader. The first bytes choose the settings, and the rest are text.
#include "tests/csv_agreement.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lineal;
  constexpr size_t kNumSettings = 4;
  if (size < kNumSettings) return 0;
  constexpr const char* kSymbols[] = {"", "", "", "", "", "%", "$", "\xe2\x82\xac"};
  csv::Spelling spelling;
  spelling.kind = data[2] % 4 == 3 ? csv::Spelling::Kind::date : csv::Spelling::Kind::number;
  spelling.style = {".,."[data[2] / 4 % 4], bool(data[2]& 16), kSymbols[data[2] / 32]};
  spelling.day_order = csv::DayOrder(data[3] % 3);
  spelling.gaps_in_any_case = {"na", "-"};
  if (data[3] & 64) spelling.gap_values = {-9};
  const std::string_view text(reinterpret_cast<const char*>(data) + kNumSettings,
                              size - kNumSettings);
  tests::check_agreement(text, ",;\t "[data[0] % 4], 1 + data[0] / 4 % 4, 1 + data[1] * data[1],
                         spelling);
  return 0;
}
