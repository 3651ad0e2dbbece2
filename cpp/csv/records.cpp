#include "csv/records.h"

#include <bit>

#include "base/parallel.h"
#include "simd/bytes.h"

namespace lineal::csv {
namespace {

// Bit i is set where an odd number of bits up to and including i are set.
LINEAL_INLINE uint64_t running_parity(uint64_t bits) {
  LINEAL_UNROLL
  for (int shift = 1; shift < kSearchBytes; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Moves a mask on by one byte, from each 64 bytes into the next.
class Follower {
 public:
  explicit Follower(uint64_t carry = 0) : carry_(carry) {}
  uint64_t after(uint64_t bits) { return bits << 1 | std::exchange(carry_, bits >> 63); }
  bool is_pending() const { return carry_; }

 private:
  uint64_t carry_;
};

// Writes the place after each set bit, and up to 8 values more. Spare writes cost less than the
// branches that would avoid them.
LINEAL_INLINE uint32_t* write_bounds(uint64_t bits, uint32_t base, uint32_t* out) {
  uint32_t* const end = out + std::popcount(bits);
  const auto write = [&](int count) {
    LINEAL_UNROLL
    for (int i = 0; i < count; ++i, bits &= bits - 1) *out++ = base + 1 + std::countr_zero(bits);
  };
  write(8);
  while (out < end) write(4);
  return end;
}

// Fills one block.
class Scanner {
 public:
  Scanner(std::string_view text, char separator, Index num_fields, Block& block)
      : text_(text), separator_(separator), num_fields_(num_fields), block_(block) {}

  void scan(size_t begin) {
    block_.rows.clear();
    block_.extra_lines.clear();
    block_.empty_records.clear();
    block_.begin = block_.end = begin;
    block_.flaw = Flaw::none;
    *reserve(0, 1) = uint32_t(begin);
    while (block_.end < text_.size() && block_.flaw == Flaw::none) {
      separator_ == kBlanks ? scan_regular<true>() : scan_regular<false>();
      if (block_.end < text_.size() && block_.flaw == Flaw::none) scan_one();
    }
  }

 private:
  // Room for `count` bounds from `first` on. The vector only grows, so it is seldom filled.
  uint32_t* reserve(size_t first, size_t count) {
    if (block_.bounds.size() < first + count) block_.bounds.resize(first + count + first / 4);
    return block_.bounds.data() + first;
  }

  // Takes records by the parity of their quotes, until one has a quote that is not at the very
  // edge of a field.
  template <bool kHasBlanks>
  void scan_regular() {
    constexpr size_t kRoom = kSearchBytes + 8;
    const size_t size = text_.size();
    const char separator = separator_;
    uint32_t* out = reserve(first_bound_ + 1, kRoom);
    uint32_t* bounds = block_.bounds.data();
    const uint32_t* full = bounds + block_.bounds.size() - kRoom;
    Follower delimiter(1), closing, closing_return;
    uint64_t in_quotes = 0;  // all ones while a quote is open
    Index num_breaks = 0;    // inside the quotes of the present record
    for (size_t base = block_.end; base < size; base += kSearchBytes) {
      const char* bytes = text_.data() + base;
      char padded[kSearchBytes];
      if (size - base < kSearchBytes) [[unlikely]] {
        std::memset(padded, '"', kSearchBytes);  // the one byte that cannot be a separator
        bytes = static_cast<char*>(std::memcpy(padded, bytes, size - base));
      }
      const uint64_t quotes = find_bytes(bytes, '"');
      uint64_t feeds = find_bytes(bytes, '\n');
      uint64_t marks = find_bytes(bytes, separator) | feeds;
      if (kHasBlanks) marks |= find_bytes(bytes, '\t') | find_bytes(bytes, '\r');
      const uint64_t delimiters = marks, field_starts = delimiter.after(delimiters);
      if (kHasBlanks) marks = (marks & ~field_starts) | feeds;

      uint64_t breaks = 0, strays = 0;
      if (quotes || in_quotes || closing.is_pending() || closing_return.is_pending()) {
        const uint64_t quoted = running_parity(quotes) ^ in_quotes;
        in_quotes = uint64_t(int64_t(quoted) >> 63);
        const uint64_t closed = closing.after(quotes & ~quoted);
        const uint64_t returns = kHasBlanks ? 0 : closed & find_bytes(bytes, '\r');
        strays = quotes & quoted & ~(field_starts | closed);
        strays |= closed & ~(delimiters | quotes | returns);
        strays |= closing_return.after(returns) & ~feeds;
        breaks = feeds & quoted;
        marks &= ~quoted & (strays - 1) & ~strays;
        feeds &= marks;
      }

      if (out > full) [[unlikely]] {
        out = reserve(out - bounds, kRoom);
        bounds = block_.bounds.data();
        full = bounds + block_.bounds.size() - kRoom;
      }
      const size_t before = out - bounds;
      out = write_bounds(marks, uint32_t(base), out);
      for (; feeds; feeds &= feeds - 1) {
        const uint64_t through = feeds ^ (feeds - 1);
        num_breaks += std::popcount(breaks & through);
        breaks &= ~through;
        const size_t last_bound = before + std::popcount(marks & through) - 1;
        if (!take(last_bound, base + std::popcount(through), std::exchange(num_breaks, 0))) return;
      }
      num_breaks += std::popcount(breaks);
      if (strays) return;
    }
  }

  void scan_one() {
    spare_.clear();
    const auto [end, flaw] = scan_record(text_, block_.end, separator_, spare_);
    if ((block_.flaw = flaw) != Flaw::none) return;
    std::copy(spare_.begin(), spare_.end(), reserve(first_bound_ + 1, spare_.size()));
    const Index num_breaks = std::count(&text_[block_.end], &text_[end - 1], '\n');
    take(first_bound_ + spare_.size(), end, num_breaks);
  }

  bool is_filler(char c) const { return c == separator_ || c == '"' || is_padding(c); }

  // Sorts the next record into the block's lists. False if it has a flaw.
  LINEAL_INLINE bool take(size_t last_bound, size_t end, Index num_breaks) {
    const char *first = text_.data() + block_.end, *const feed = text_.data() + end - 1;
    Index count = Index(last_bound - first_bound_);
    if (separator_ == kBlanks && count > 1 && is_padding(feed[-1])) --count;
    while (is_filler(*first)) ++first;
    if (first == feed) [[unlikely]] {
      const auto place = uint32_t(block_.rows.size());
      if (count == num_fields_) block_.empty_records.push_back(place);
      block_.extra_lines.push_back(place);
    } else if (count == num_fields_) [[likely]] {
      block_.rows.push_back(uint32_t(first_bound_));
      for (; num_breaks; --num_breaks) block_.extra_lines.push_back(uint32_t(block_.rows.size()));
    } else {
      block_.flaw = Flaw::field_count;
      block_.num_fields_found = count;
      return false;
    }
    first_bound_ = last_bound;
    block_.end = end;
    return true;
  }

  const std::string_view text_;
  const char separator_;
  const Index num_fields_;
  Block& block_;
  size_t first_bound_ = 0;  // of the record at block_.end
  std::vector<uint32_t> spare_;
};

}  // namespace

void Records::split(std::string_view text) {
  text_ = text;
  std::vector<size_t> cuts{0};
  do {
    const size_t feed = text.find('\n', cuts.back() + block_bytes_ - 1);
    cuts.push_back(feed == text.npos ? text.size() : feed + 1);
  } while (cuts.back() < text.size());
  const size_t count = cuts.size() - 1;
  blocks_.resize(std::max(blocks_.size(), count));
  const auto scan = [&](size_t number, size_t begin) {
    // Neighbours in the vector share cache lines, so the work is done on a block of its own.
    Block block = std::move(blocks_[number]);
    Scanner(text.substr(0, cuts[number + 1]), separator_, num_fields_, block).scan(begin);
    blocks_[number] = std::move(block);
  };
  parallel_for(count, 0.5 * double(text.size()), [&](Index number) { scan(number, cuts[number]); });

  for (num_blocks_ = 1; num_blocks_ < count; ++num_blocks_) {
    const Flaw flaw = last_block().flaw;
    if (flaw != Flaw::none && flaw != Flaw::unfinished) break;
    if (flaw == Flaw::unfinished) scan(num_blocks_, last_block().end);
    blocks_[num_blocks_].first_row = num_rows();
    check_interrupt();
  }
}

void Records::keep_rows(Index count) {
  while (num_blocks_ > 1 && last_block().first_row >= count) --num_blocks_;
  Block& block = blocks_[num_blocks_ - 1];
  const size_t num_kept = std::min<size_t>(block.rows.size(), count - block.first_row);
  block.rows.resize(num_kept);
  std::erase_if(block.empty_records, [&](uint32_t place) { return place >= num_kept; });
  block.flaw = Flaw::none;
}

size_t Records::start_of(Index row) const {
  for (const Block& block : blocks()) {
    const size_t own = row - block.first_row;
    if (own < block.rows.size()) return block.bounds[block.rows[own]];
  }
  return last_block().end;
}

Indices Records::gather(std::vector<uint32_t> Block::* list) const {
  Indices rows;
  for (const Block& block : blocks()) {
    for (const uint32_t row : block.*list) rows.push_back(block.first_row + row);
  }
  return rows;
}

}  // namespace lineal::csv
