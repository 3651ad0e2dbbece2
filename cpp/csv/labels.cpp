#include "csv/labels.h"

#include "simd/bytes.h"

namespace lineal::csv {
namespace {

// Up to 16 bytes, the two words and the size are the whole field.
struct Key {
  uint64_t head = 0, tail = 0;
  uint32_t size = 0;
  int32_t code = 0;
};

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

LINEAL_INLINE uint64_t hash_of(std::string_view field, const Key& key) {
  uint64_t hash = hash_words(key.head + key.size, key.tail);
  for (size_t at = 8; at + 8 < field.size(); at += 8) {
    hash = hash_words(hash, load_as<uint64_t>(field.data() + at));
  }
  return hash;
}

// Open addressing, and never more than half full.
class Dictionary {
 public:
  explicit Dictionary(std::string_view text) : text_end_(text.data() + text.size()) {}

  LINEAL_INLINE int32_t code_of(std::string_view field) {
    const Key key = key_of(field, text_end_);
    for (size_t place = hash_of(field, key);; ++place) {
      const Key& known = slots_[place & mask_];
      const uint64_t differs = (known.head ^ key.head) | (known.tail ^ key.tail);
      if ((differs | (known.size ^ key.size)) == 0) [[likely]] {
        if (key.size <= 16 || fields_[known.code] == field) return known.code;
      }
      if (known.size == kFree.size) return add(field, key, place);
    }
  }

  std::vector<std::string_view> release() { return std::move(fields_); }

 private:
  static constexpr Key kFree{0, 0, ~uint32_t(0)};

  [[gnu::noinline]] int32_t add(std::string_view field, Key key, size_t place) {
    key.code = int32_t(fields_.size());
    fields_.push_back(field);
    slots_[place & mask_] = key;
    if (2 * fields_.size() > slots_.size()) grow();
    return key.code;
  }

  void grow() {
    const std::vector<Key> old = std::exchange(slots_, std::vector<Key>(4 * slots_.size(), kFree));
    mask_ = slots_.size() - 1;
    for (const Key& key : old) {
      if (key.size == kFree.size) continue;
      size_t place = hash_of(fields_[key.code], key);
      while (slots_[place & mask_].size != kFree.size) ++place;
      slots_[place & mask_] = key;
    }
  }

  const char* text_end_;
  std::vector<Key> slots_ = std::vector<Key>(2048, kFree);  // so that a few labels seldom collide
  size_t mask_ = slots_.size() - 1;
  std::vector<std::string_view> fields_;
};

}  // namespace

std::vector<std::string_view> read_labels(const Records& records, const LabelColumn& column) {
  Dictionary dictionary(records.text());
  for (const Block& block : records.blocks()) {
    int32_t* codes = column.codes + block.first_row;
    const char* text = records.text().data();
    const uint32_t* bounds = block.bounds.data() + column.field;
    for (const uint32_t row : block.rows) {
      *codes++ = dictionary.code_of(field_at(text, bounds + row));
    }
  }
  return dictionary.release();
}

}  // namespace lineal::csv
