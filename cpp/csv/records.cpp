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
  uint64_t pending() const { return carry_; }

 private:
  uint64_t carry_;
};

// Masks for a stretch of text, with a bit for each byte. Each step on them is a loop of its own,
// and so keeps all that it needs in registers.
struct Masks {
  static constexpr int kMaxWords = 64;

  size_t base = 0;  // the place of the stretch in the text
  int num_words = 0;
  uint64_t marks[kMaxWords];  // delimiters, and in the end only those that end a field
  uint64_t feeds[kMaxWords];
  uint64_t quotes[kMaxWords];
};

// Returns whether there is a quote.
template <bool kHasBlanks>
[[gnu::noinline]] bool find_masks(const char* bytes, char separator, Masks& masks) {
  uint64_t any_quotes = 0;
  for (int i = 0, count = masks.num_words; i < count; ++i, bytes += kSearchBytes) {
    const uint64_t quotes = find_bytes(bytes, '"'), feeds = find_bytes(bytes, '\n');
    uint64_t marks = find_bytes(bytes, separator) | feeds;
    if (kHasBlanks) marks |= find_bytes(bytes, '\t') | find_bytes(bytes, '\r');
    masks.marks[i] = marks;
    masks.feeds[i] = feeds;
    masks.quotes[i] = quotes;
    any_quotes |= quotes;
  }
  return any_quotes;
}

// What each stretch leaves open for the next.
struct Quoting {
  uint64_t inside = 0;  // all ones while a quote is open
  Follower delimiter{1}, closing, closing_return;

  bool is_pending() const { return inside | closing.pending() | closing_return.pending(); }
};

// Clears the delimiters that are inside quotes or follow a blank, and lists the quoted line feeds.
// At a quote that is not at the very edge of a field, it cuts the masks short and returns false.
template <bool kHasBlanks>
[[gnu::noinline]] bool apply_quotes(const char* bytes, Masks& masks, Quoting& carried,
                                    std::vector<uint32_t>& breaks) {
  Quoting state = carried;
  uint64_t inner_feeds[Masks::kMaxWords], strays = 0;
  int count = 0;
  for (; count < masks.num_words && !strays; ++count, bytes += kSearchBytes) {
    const uint64_t quotes = masks.quotes[count], feeds = masks.feeds[count];
    const uint64_t delimiters = masks.marks[count], starts = state.delimiter.after(delimiters);
    const uint64_t returns = kHasBlanks ? 0 : find_bytes(bytes, '\r');
    const uint64_t quoted = running_parity(quotes) ^ state.inside;
    state.inside = uint64_t(int64_t(quoted) >> 63);
    const uint64_t closed = state.closing.after(quotes & ~quoted);
    strays = quotes & quoted & ~(starts | closed);
    strays |= closed & ~(delimiters | quotes | returns);
    strays |= state.closing_return.after(closed & returns) & ~feeds;
    const uint64_t is_kept = ~quoted & (strays - 1) & ~strays;
    masks.marks[count] = (kHasBlanks ? (delimiters & ~starts) | feeds : delimiters) & is_kept;
    masks.feeds[count] = feeds & is_kept;
    inner_feeds[count] = feeds & quoted;
  }
  for (int i = 0; i < count; ++i) {
    for (uint64_t rest = inner_feeds[i]; rest; rest &= rest - 1) {
      breaks.push_back(uint32_t(masks.base + i * kSearchBytes + std::countr_zero(rest)));
    }
  }
  masks.num_words = count;
  carried = state;
  return !strays;
}

// Writes `value(word, bits)` for each set bit in some words, where `bits` lacks the lower ones.
// Loops that stopped at each word's last bit would be mispredicted, so all run to the most bits
// in any. That leaves up to 64 spare values after the end, which is returned.
template <int kStep, class Value>
[[gnu::noinline]] uint32_t* write_for_bits(const uint64_t* words, int num_words, uint32_t* out,
                                           Value value) {
  int most = 0;
  for (int i = 0; i < num_words; ++i) most = std::max(most, std::popcount(words[i]));
  for (int i = 0; i < num_words; ++i) {
    uint64_t bits = words[i];
    const int count = std::popcount(bits);
    for (int k = 0; k < most; k += kStep) {
      LINEAL_UNROLL
      for (int next = 0; next < kStep; ++next, bits &= bits - 1) {
        uint32_t own = value(i, bits);
        asm("" : "+r"(own));  // or GCC packs the two into a vector, which costs more than it saves
        out[k + next] = own;
      }
    }
    out += count;
  }
  return out;
}

// Room in a vector for `count` values from `first` on. It only grows, so it is seldom filled.
uint32_t* reserve(std::vector<uint32_t>& values, size_t first, size_t count) {
  if (values.size() < first + count) values.resize(first + count + first / 4);
  return values.data() + first;
}

// Fills one block. Until `sort_records`, its `rows` has each record's first bound, and one more.
class Scanner {
 public:
  Scanner(std::string_view text, char separator, Block& block)
      : text_(text), separator_(separator), block_(block) {}

  void scan(size_t begin, Index num_fields) {
    block_.flaw = Flaw::none;
    *reserve(block_.bounds, 0, 1) = uint32_t(begin);
    *reserve(block_.rows, 0, 1) = 0;
    while (end() < text_.size() && block_.flaw == Flaw::none) {
      separator_ == kBlanks ? scan_regular<true>() : scan_regular<false>();
      if (end() < text_.size()) scan_one();
    }
    sort_records(num_fields);
  }

 private:
  size_t last_bound() const { return block_.rows[num_records_]; }
  size_t end() const { return block_.bounds[last_bound()]; }

  // Takes records by the parity of their quotes, until one has a quote that is not at the very
  // edge of a field.
  template <bool kHasBlanks>
  void scan_regular() {
    Masks masks;
    Quoting quoting;
    char padded[kSearchBytes];
    size_t num_bounds = last_bound() + 1;
    // Where every record has a stray quote, a long first stretch would be wasted.
    int max_words = 1;
    bool is_regular = true;
    for (masks.base = end(); masks.base < text_.size() && is_regular;) {
      const size_t num_left = text_.size() - masks.base;
      const char* bytes = text_.data() + masks.base;
      if (num_left < kSearchBytes) {
        std::memset(padded, '"', kSearchBytes);  // a byte that cannot end a field
        bytes = static_cast<char*>(std::memcpy(padded, bytes, num_left));
      }
      masks.num_words = int(std::clamp<size_t>(num_left / kSearchBytes, 1, max_words));
      if (find_masks<kHasBlanks>(bytes, separator_, masks) || kHasBlanks || quoting.is_pending()) {
        is_regular = apply_quotes<kHasBlanks>(bytes, masks, quoting, breaks_);
      } else {
        quoting.delimiter.after(masks.marks[masks.num_words - 1]);
      }
      num_bounds = append(masks, num_bounds);
      masks.base += masks.num_words * kSearchBytes;
      max_words = std::min(4 * max_words, Masks::kMaxWords);
    }
    while (!breaks_.empty() && breaks_.back() >= end()) breaks_.pop_back();
  }

  // Adds the bounds and records of a stretch after `num_bounds`, and returns their new number.
  size_t append(const Masks& masks, size_t num_bounds) {
    const size_t room = (masks.num_words + 1) * kSearchBytes;
    write_for_bits<2>(masks.marks, masks.num_words, reserve(block_.bounds, num_bounds, room),
                      [after = uint32_t(masks.base + 1)](int word, uint64_t bits) {
                        return after + word * kSearchBytes + std::countr_zero(bits);
                      });
    uint32_t before[Masks::kMaxWords];
    for (int i = 0; i < masks.num_words; ++i) {
      before[i] = uint32_t(num_bounds);
      num_bounds += std::popcount(masks.marks[i]);
    }
    uint32_t* first = reserve(block_.rows, num_records_ + 1, room);
    const auto last_bound = [&](int word, uint64_t bits) {
      return before[word] + std::popcount(masks.marks[word] & (bits - 1) & ~bits);
    };
    num_records_ += write_for_bits<1>(masks.feeds, masks.num_words, first, last_bound) - first;
    return num_bounds;
  }

  void scan_one() {
    spare_.clear();
    const auto [record_end, flaw] = scan_record(text_, end(), separator_, spare_);
    if ((block_.flaw = flaw) != Flaw::none) return;
    for (size_t at = end(); (at = text_.find('\n', at)) < record_end - 1; ++at) {
      breaks_.push_back(uint32_t(at));
    }
    const size_t last = last_bound();
    std::copy(spare_.begin(), spare_.end(), reserve(block_.bounds, last + 1, spare_.size()));
    *reserve(block_.rows, ++num_records_, 1) = uint32_t(last + spare_.size());
  }

  // Keeps the records that are rows, up to the first with a wrong number of fields.
  void sort_records(Index num_fields) {
    block_.extra_lines.clear();
    block_.empty_records.clear();
    breaks_.push_back(std::numeric_limits<uint32_t>::max());
    const char separator = separator_;
    const char* text = text_.data();
    const uint32_t *bounds = block_.bounds.data(), *next_break = breaks_.data();
    uint32_t* rows = block_.rows.data();
    uint32_t num_rows = 0, first_bound = 0;
    for (size_t record = 1; record <= num_records_; ++record) {
      const uint32_t last_bound = rows[record], record_end = bounds[last_bound];
      const char *first = text + bounds[first_bound], *feed = text + record_end - 1;
      Index count = last_bound - first_bound;
      if (separator == kBlanks && count > 1 && is_padding(feed[-1])) --count;
      while (*first == separator || *first == '"' || is_padding(*first)) ++first;
      if (first == feed) [[unlikely]] {
        if (count == num_fields) block_.empty_records.push_back(num_rows);
        block_.extra_lines.push_back(num_rows);
      } else if (count == num_fields) [[likely]] {
        rows[num_rows++] = first_bound;
        for (; *next_break < record_end; ++next_break) block_.extra_lines.push_back(num_rows);
      } else {
        block_.flaw = Flaw::field_count;
        block_.num_fields_found = count;
        break;
      }
      first_bound = last_bound;
    }
    block_.end = bounds[first_bound];
    block_.rows.resize(num_rows);
  }

  const std::string_view text_;
  const char separator_;
  Block& block_;
  size_t num_records_ = 0;
  std::vector<uint32_t> breaks_;  // the places of line feeds inside quotes
  std::vector<uint32_t> spare_;
};

}  // namespace

size_t likely_start(std::string_view text, size_t place, char separator, Index num_fields) {
  constexpr int kMaxTries = 8;
  constexpr size_t kMaxLook = 4096;
  std::vector<uint32_t> bounds;
  for (int tries = 1;; ++tries, ++place) {
    const size_t feed = text.find('\n', place - 1);
    if (feed == text.npos) return text.size();
    place = feed + 1;
    bounds.clear();
    const Flaw flaw = scan_record(text.substr(0, place + kMaxLook), place, separator, bounds).flaw;
    const bool is_row = flaw == Flaw::none && Index(bounds.size()) >= num_fields;
    const bool is_long = flaw == Flaw::unfinished && !bounds.empty();
    if (is_row || is_long || tries == kMaxTries) return place;
  }
}

void Records::split(std::string_view text) {
  text_ = text;
  std::vector<size_t> cuts{0};
  do {
    cuts.push_back(likely_start(text, cuts.back() + block_bytes_, separator_, num_fields_));
  } while (cuts.back() < text.size());
  const size_t count = cuts.size() - 1;
  blocks_.resize(std::max(blocks_.size(), count));
  const auto scan = [&](size_t number, size_t begin, size_t end) {
    // Neighbours in the vector share cache lines, so the work is done on a block of its own.
    Block block = std::move(blocks_[number]);
    Scanner(text.substr(0, end), separator_, block).scan(begin, num_fields_);
    blocks_[number] = std::move(block);
  };
  parallel_for(count, 0.5 * double(text.size()),
               [&](Index number) { scan(number, cuts[number], cuts[number + 1]); });

  size_t num_tried = 0;  // the bytes of an unfinished record that were last scanned in vain
  for (num_blocks_ = 1; num_blocks_ < count; ++num_blocks_) {
    const Flaw flaw = last_block().flaw;
    if (flaw != Flaw::none && flaw != Flaw::unfinished) break;
    Block& block = blocks_[num_blocks_];
    const size_t begin = last_block().end, end = cuts[num_blocks_ + 1];
    if (flaw == Flaw::unfinished && end - begin < 2 * num_tried && end < text.size()) {
      // Scanning a long record again for every block would take the square of its length.
      scan(num_blocks_, begin, begin);
      block.flaw = Flaw::unfinished;
    } else if (flaw == Flaw::unfinished) {
      scan(num_blocks_, begin, end);
      num_tried = end - block.end;
    }
    block.first_row = num_rows();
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
