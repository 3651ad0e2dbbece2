#include "effects/key_index.h"

#include <stdexcept>
#include <utility>

#include "simd/bytes.h"

namespace lineal {

KeyIndex::Slot KeyIndex::slot_of(std::string_view key) {
  const char* bytes = key.data();
  const size_t size = key.size();
  Slot slot{0, uint32_t(size)};
  if (size > 8) {
    for (size_t at = 0; at < size; at += 8) {
      slot.word = hash_words(slot.word, load_as<uint64_t>(bytes + std::min(at, size - 8)));
    }
  } else if (size >= 4) {
    slot.word = load_as<uint32_t>(bytes) | uint64_t(load_as<uint32_t>(bytes + size - 4)) << 32;
  } else {
    for (const char byte : key) slot.word = slot.word << 8 | uint8_t(byte);
  }
  return slot;
}

uint64_t KeyIndex::hash(std::string_view key) {
  const Slot slot = slot_of(key);
  return hash_words(hash_words(slot.word, slot.size), 0);
}

size_t KeyIndex::home_of(const Slot& slot) const {
  return hash_words(slot.word, slot.size) & (slots_.size() - 1);
}

void KeyIndex::look_up_group(const std::string_view* keys, Index count, bool adds, int32_t* codes) {
  if (adds && 2 * size_t(size() + count) > slots_.size()) grow();
  Slot wanted[kGroup];
  size_t homes[kGroup];
  for (Index i = 0; i < count; ++i) {
    wanted[i] = slot_of(keys[i]);
    homes[i] = home_of(wanted[i]);
    __builtin_prefetch(&slots_[homes[i]]);
  }
  for (Index i = 0; i < count; ++i) {
    const auto ends_search = [&](const Slot& slot) {
      return slot.code < 0 || (slot.word == wanted[i].word && slot.size == wanted[i].size &&
                               (slot.size <= 8 || key(slot.code) == keys[i]));
    };
    size_t place = homes[i];
    while (!ends_search(slots_[place])) place = (place + 1) & (slots_.size() - 1);
    if (slots_[place].code < 0 && adds) {
      slots_[place] = {wanted[i].word, wanted[i].size, int32_t(size())};
      bytes_ += keys[i];
      ends_.push_back(bytes_.size());
    }
    codes[i] = slots_[place].code;
  }
}

void KeyIndex::grow() {
  if (size() > 1 << 29) throw std::length_error("over 500 million levels or combinations");
  const size_t factor = size() < 1 << 18 ? 4 : 2;
  const LargeVector<Slot> old = std::exchange(slots_, LargeVector<Slot>(factor * slots_.size()));
  for (const Slot& slot : old) {
    if (slot.code < 0) continue;
    size_t place = home_of(slot);
    while (slots_[place].code >= 0) place = (place + 1) & (slots_.size() - 1);
    slots_[place] = slot;
  }
}

}  // namespace lineal
