#include "csv/values.h"

#include <array>

#include "csv/cursor.h"
#include "csv/decimals.h"

namespace lineal::csv {
namespace {

// One field of up to Decimals::kCapacity rows.
struct Tile {
  const char* text;
  const uint32_t* bounds;  // moved on to the field
  const uint32_t* rows;
  int count;

  std::string_view field(int row) const { return field_at(text, bounds + rows[row]); }
};

// Reading wide rows by columns hides from the processor that all of them are wanted.
void prefetch(const void* begin, const void* end) {
  constexpr size_t kLine = 64;
  const char* bytes = static_cast<const char*>(begin);
  const size_t size = static_cast<const char*>(end) - bytes;
  for (size_t at = 0; at < size; at += kLine) __builtin_prefetch(bytes + at, 0, 2);
}

constexpr uint64_t all_rows(int count) { return ~uint64_t(0) >> (64 - count); }

// Each form is read by steps that also serve those before it.
enum Form { kBare, kDressed, kWithExponent };  // dressed is in padding or quotes

// What is learnt from one tile of a column for the next. It affects only the speed.
struct Habit {
  int num_words = 1;
  Form form = kBare;
  int num_rests = 0;  // tiles that skip the vector path, since it has refused every cell
};

constexpr int kMaxExponent = 22;
constexpr auto kPowersOfTen = [] {
  std::array<double, kMaxExponent + 1> powers{1};
  for (int i = 1; i <= kMaxExponent; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// Removes an ending such as e-05, E+5 or e5, if it is within range.
LINEAL_INLINE int take_exponent(std::string_view& cell) {
  if (cell.size() < 5 || !is_digit(cell.back())) return 0;
  const char* end = cell.data() + cell.size();
  const int num_digits = 1 + is_digit(end[-2]);
  const char sign = end[-1 - num_digits];
  const int size = 1 + (sign == '-' || sign == '+') + num_digits;
  const int exponent = (num_digits - 1) * 10 * (end[-2] - '0') + (end[-1] - '0');
  if ((end[-size] | 0x20) != 'e' || exponent > kMaxExponent) return 0;
  cell.remove_suffix(size);
  return sign == '-' ? -exponent : exponent;
}

template <int Words, Form kForm>
void gather(const Tile tile, Decimals& decimals) {
#pragma GCC unroll 4
  for (int row = 0; row < tile.count; ++row) {
    if constexpr (kForm == kBare) {
      const uint32_t* bound = tile.bounds + tile.rows[row];
      decimals.set<Words>(row, tile.text, bound[0], bound[1]);
    } else {
      std::string_view cell = content_of(tile.field(row));
      if constexpr (kForm == kWithExponent) {
        const int exponent = take_exponent(cell);
        decimals.multipliers[row] = kPowersOfTen[std::max(exponent, 0)];
        decimals.divisors[row] = kPowersOfTen[std::max(-exponent, 0)];
      }
      const auto start = uint32_t(cell.data() - tile.text);
      decimals.set<Words>(row, tile.text, start, start + uint32_t(cell.size()) + 1);
    }
  }
  // The rest of the last register must not ask for more words.
  for (int row = tile.count; row % kLanes; ++row) decimals.lengths[row] = 2;
}

uint64_t find_nans(const double* values) {
  static_assert(Decimals::kCapacity == kSearchBytes);
  char flags[Decimals::kCapacity];
  for (int row = 0; row < Decimals::kCapacity; ++row) flags[row] = std::isnan(values[row]);
  return find_bytes(flags, 1);
}

// Writes each value or NaN, and returns a bit for each row that has NaN.
uint64_t read_decimals(const Tile& tile, char mark, Habit& habit, Decimals& decimals, double* out) {
  constexpr void (*kGathers[][kMaxWords])(Tile, Decimals&) = {
      {gather<1, kBare>, gather<2, kBare>, gather<3, kBare>},
      {gather<1, kDressed>, gather<2, kDressed>, gather<3, kDressed>},
      {gather<1, kWithExponent>, gather<2, kWithExponent>, gather<3, kWithExponent>}};
  constexpr decltype(&Decimals::convert<1>) kConverts[] = {
      &Decimals::convert<1>, &Decimals::convert<2>, &Decimals::convert<3>};
  int num_words = habit.num_words;
  do {
    habit.num_words = num_words;
    kGathers[habit.form][habit.num_words - 1](tile, decimals);
    num_words = decimals.measure(tile.count);
  } while (num_words > habit.num_words);
  const auto convert = [&](double* values) {
    return (decimals.*kConverts[num_words - 1])(tile.count, mark, habit.form == kWithExponent,
                                                values);
  };
  if (tile.count == Decimals::kCapacity) return convert(out) ? find_nans(out) : 0;
  double spare[Decimals::kCapacity] = {};
  convert(spare);
  std::copy_n(spare, tile.count, out);
  return find_nans(spare);
}

// Returns a bit for each row that is left to `read_value`.
uint64_t try_vector_path(const Tile& tile, const Spelling& spelling, Habit& habit,
                         Decimals& decimals, double* out) {
  const uint64_t all = all_rows(tile.count);
  // Its loads reach back from a field's end, so the first bytes of the text are not for it.
  if (tile.field(0).data() - tile.text < kMaxDecimalBytes) return all;
  if (spelling.kind != Spelling::Kind::number || !spelling.style.symbol.empty()) return all;
  if (habit.num_rests > 0 && habit.num_rests--) return all;
  while (true) {
    const uint64_t refused =
        read_decimals(tile, spelling.style.decimal, habit, decimals, out) & all;
    if (4 * std::popcount(refused) <= tile.count) return refused;
    const std::string_view field = tile.field(std::countr_zero(refused));
    std::string_view cell = content_of(field);
    const size_t dressed_size = cell.size();
    take_exponent(cell);
    const Form form = cell.size() < dressed_size ? kWithExponent : Form(cell.size() < field.size());
    if (form <= habit.form) {
      if (refused == all) habit.num_rests = 8;
      return refused;
    }
    habit.form = form;
  }
}

}  // namespace

std::optional<double> read_value(std::string_view text, const Spelling& spelling) {
  text = without_padding(text);
  if (text.empty()) return kNaN;
  for (const std::string& gap : spelling.gaps) {
    if (text == gap) return kNaN;
  }
  if (!is_digit(text[0]) && !is_digit(text.back())) {
    for (const std::string& gap : spelling.gaps_in_any_case) {
      if (equals_in_any_case(text, gap)) return kNaN;
    }
  }
  if (spelling.kind == Spelling::Kind::other) return {};
  if (spelling.kind == Spelling::Kind::date) return read_date(text, spelling.day_order);
  const std::optional<double> value = read_number(text, spelling.style);
  const auto& gaps = spelling.gap_values;
  return value && std::find(gaps.begin(), gaps.end(), *value) != gaps.end() ? kNaN : value;
}

std::vector<Leftovers> read_values(const Records& records, const Block& block,
                                   std::span<const ValueColumn> columns) {
  std::vector<Leftovers> leftovers(columns.size());
  Decimals decimals;
  std::vector<Habit> habits(columns.size());
  const Index num_rows = Index(block.rows.size());
  const bool is_wide = columns.size() > 32 && 8 * Index(columns.size()) > records.num_fields();
  // All the columns of a few rows come before further rows, so that their text stays in cache.
  for (Index first = 0; first < num_rows; first += Decimals::kCapacity) {
    const int count = int(std::min<Index>(Decimals::kCapacity, num_rows - first));
    if (is_wide) {
      const uint32_t* begin = &block.bounds[block.rows[first]];
      const uint32_t* end = &block.bounds[block.rows[first + count - 1] + records.num_fields()];
      prefetch(begin, end);
      prefetch(records.text().data() + *begin, records.text().data() + *end);
    }
    for (size_t j = 0; j < columns.size(); ++j) {
      const Spelling& spelling = *columns[j].spelling;
      const Tile tile{records.text().data(), block.bounds.data() + columns[j].field,
                      block.rows.data() + first, count};
      double* out = columns[j].values + block.first_row + first;
      uint64_t left = try_vector_path(tile, spelling, habits[j], decimals, out);
      for (const double gap : spelling.gap_values) {
        // Such cells join those that are left, where they are found to be gaps.
        for (int row = 0; row < count && left != all_rows(count); ++row) {
          left |= uint64_t(out[row] == gap) << row;
        }
      }
      for (; left; left &= left - 1) {
        const int row = std::countr_zero(left);
        const std::optional<double> value = read_value(content_of(tile.field(row)), spelling);
        out[row] = value.value_or(kNaN);
        leftovers[j].is_all_finite &= std::isfinite(out[row]);
        if (!value) leftovers[j].unread.push_back(block.first_row + first + row);
      }
    }
  }
  return leftovers;
}

}  // namespace lineal::csv
