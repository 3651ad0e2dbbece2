#include "csv/values.h"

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

  std::string_view field(int row) const {
    const uint32_t* bound = bounds + rows[row];
    return {text + bound[0], bound[1] - 1 - bound[0]};
  }
};

// What is learnt from one tile of a column for the next. It affects only the speed.
struct Habit {
  int num_words = 1;
  bool is_dressed = false;  // in padding or quotes
  int num_rests = 0;        // tiles that skip the vector path, since it has refused most cells
};

// Returns the greatest length.
template <int Words, bool kIsDressed>
uint64_t gather(const Tile& tile, Decimals& decimals) {
  uint64_t longest = 0;
  for (int row = 0; row < tile.count; ++row) {
    const std::string_view cell = kIsDressed ? content_of(tile.field(row)) : tile.field(row);
    longest = std::max(longest, decimals.set<Words>(row, cell.data(), cell.data() + cell.size()));
  }
  return longest;
}

constexpr int words_for(uint64_t length) {
  return int(std::clamp<uint64_t>((length + 7) / 8, 1, kMaxWords));
}

// Writes each value or NaN, and returns a bit for each row that has NaN.
template <int Words>
uint64_t convert_all(const Decimals& decimals, int count, char mark, double* out) {
  uint64_t refused = 0;
  for (int row = 0; row < count; row += kLanes) {
    const Packet values = convert<Words>(decimals, row, mark);
    if (row + kLanes <= count) {
      store(out + row, values);
    } else {
      std::memcpy(out + row, &values, (count - row) * sizeof(double));
    }
    const uint64_t bits = top_bits(Bytes(values != values));
    if (!bits) continue;
    for (int lane = 0; lane < kLanes; ++lane) refused |= (bits >> 8 * lane & 1) << (row + lane);
  }
  return refused;
}

uint64_t read_decimals(const Tile& tile, char mark, Habit& habit, Decimals& decimals, double* out) {
  constexpr uint64_t (*kGathers[2][kMaxWords])(const Tile&, Decimals&) = {
      {gather<1, false>, gather<2, false>, gather<3, false>},
      {gather<1, true>, gather<2, true>, gather<3, true>}};
  constexpr decltype(&convert_all<1>) kConverts[] = {convert_all<1>, convert_all<2>,
                                                     convert_all<3>};
  const auto gathers = kGathers[habit.is_dressed];
  const int num_words = words_for(gathers[habit.num_words - 1](tile, decimals));
  if (num_words > habit.num_words) gathers[(habit.num_words = num_words) - 1](tile, decimals);
  return kConverts[num_words - 1](decimals, tile.count, mark, out);
}

// Returns a bit for each row that is left to `read_value`.
uint64_t try_vector_path(const Tile& tile, const Spelling& spelling, Habit& habit,
                         Decimals& decimals, double* out) {
  const uint64_t all = ~uint64_t(0) >> (64 - tile.count);
  const std::string_view first = tile.field(0);
  // Its loads reach back from a field's end, so the first bytes of the text are not for it.
  if (first.data() - tile.text < kMaxDecimalBytes) return all;
  if (spelling.kind != Spelling::Kind::number || !spelling.style.symbol.empty()) return all;
  if (habit.num_rests > 0 && habit.num_rests--) return all;
  habit.is_dressed |= content_of(first).size() < first.size();
  const uint64_t refused = read_decimals(tile, spelling.style.decimal, habit, decimals, out) & all;
  if (refused == all) habit.num_rests = 8;
  return refused;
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

void read_values(const Records& records, const Block& block, std::span<const ValueColumn> columns,
                 std::vector<UnreadCell>& unread) {
  Decimals decimals;
  std::vector<Habit> habits(columns.size());
  const Index num_rows = Index(block.rows.size());
  // All the columns of a few rows come before further rows, so that their text stays in cache.
  for (Index first = 0; first < num_rows; first += Decimals::kCapacity) {
    const int count = int(std::min<Index>(Decimals::kCapacity, num_rows - first));
    for (size_t j = 0; j < columns.size(); ++j) {
      const Spelling& spelling = *columns[j].spelling;
      const Tile tile{records.text().data(), block.bounds.data() + columns[j].field,
                      block.rows.data() + first, count};
      double* out = columns[j].values + block.first_row + first;
      uint64_t left = try_vector_path(tile, spelling, habits[j], decimals, out);
      if (std::popcount(left) < count) {
        for (const double gap : spelling.gap_values) std::replace(out, out + count, gap, kNaN);
      }
      for (; left; left &= left - 1) {
        const int row = std::countr_zero(left);
        const std::optional<double> value = read_value(content_of(tile.field(row)), spelling);
        out[row] = value.value_or(kNaN);
        if (!value) unread.push_back({Index(j), block.first_row + first + row});
      }
    }
  }
}

}  // namespace lineal::csv
