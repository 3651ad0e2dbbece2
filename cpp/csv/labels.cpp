#include "csv/labels.h"

#include "simd/bytes.h"

namespace lineal::csv {
namespace {

// Up to 16 bytes, the two words and the size are the whole field.
struct Key {
  uint64_t head = 0, tail = 0;
  uint32_t size = 0;
};

LINEAL_INLINE uint64_t mix(uint64_t a, uint64_t b) {
  const __uint128_t product = __uint128_t(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xbf58476d1ce4e5b9);
  return uint64_t(product) ^ uint64_t(product >> 64);
}

// Labels differ in length at random, so no branch here depends on it up to 16 bytes.
LINEAL_INLINE Key key_of(std::string_view field, const char* text_end) {
  Key key{0, 0, uint32_t(field.size())};
  if (text_end - field.data() >= 8) [[likely]] {
    const size_t num_bytes = std::min<size_t>(field.size(), 8);
    const uint64_t mask = (uint64_t(1) << 4 * num_bytes << 4 * num_bytes) - 1;
    key.head = load_as<uint64_t>(field.data()) & mask;
    key.tail = load_as<uint64_t>(field.data() + field.size() - num_bytes) & mask;
  } else {
    std::memcpy(&key.head, field.data(), field.size());
    key.tail = key.head;
  }
  return key;
}

// Open addressing, and never more than a quarter full.
class Dictionary {
 public:
  explicit Dictionary(std::string_view text) : text_end_(text.data() + text.size()) {}

  LINEAL_INLINE int32_t code_of(std::string_view field) {
    const Key key = key_of(field, text_end_);
    uint64_t hash = mix(key.head + key.size, key.tail);
    for (size_t at = 8; at + 8 < field.size(); at += 8) {
      hash = mix(hash, load_as<uint64_t>(field.data() + at));
    }
    for (size_t slot = hash;; ++slot) {
      const int32_t code = slots_[slot & (slots_.size() - 1)];
      if (code == kFree) [[unlikely]]
        return add(field, key, hash);
      const Key& known = keys_[code];
      const uint64_t differs = (known.head ^ key.head) | (known.tail ^ key.tail);
      if ((differs | (known.size ^ key.size)) == 0 && (key.size <= 16 || fields_[code] == field)) {
        return code;
      }
    }
  }

  std::vector<std::string_view> release() { return std::move(fields_); }

 private:
  static constexpr int32_t kFree = -1;

  int32_t add(std::string_view field, const Key& key, uint64_t hash) {
    const auto code = int32_t(keys_.size());
    fields_.push_back(field);
    keys_.push_back(key);
    hashes_.push_back(hash);
    const bool must_grow = 4 * keys_.size() > slots_.size();
    if (must_grow) slots_.assign(4 * slots_.size(), kFree);
    for (int32_t own = must_grow ? 0 : code; own <= code; ++own) {
      size_t slot = hashes_[own];
      while (slots_[slot & (slots_.size() - 1)] != kFree) ++slot;
      slots_[slot & (slots_.size() - 1)] = own;
    }
    return code;
  }

  const char* text_end_;
  std::vector<int32_t> slots_ = std::vector<int32_t>(2048, kFree);
  std::vector<Key> keys_;
  std::vector<uint64_t> hashes_;
  std::vector<std::string_view> fields_;
};

}  // namespace

std::vector<std::string_view> read_labels(const Records& records, const LabelColumn& column) {
  Dictionary dictionary(records.text());
  for (const Block& block : records.blocks()) {
    int32_t* codes = column.codes + block.first_row;
    for (size_t row = 0; row < block.rows.size(); ++row) {
      codes[row] = dictionary.code_of(records.field(block, row, column.field));
    }
  }
  return dictionary.release();
}

}  // namespace lineal::csv
