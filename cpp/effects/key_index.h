// Numbers distinct byte strings, such as labels or pairs of codes, in the order that they are met.
// The index owns copies of its keys. Any number of threads may look up, while none adds.
#pragma once

#include <string>
#include <string_view>

#include "base/large_vector.h"
#include "base/types.h"

namespace lineal {

class KeyIndex {
 public:
  Index size() const { return Index(ends_.size()) - 1; }

  static uint64_t hash(std::string_view key);

  // Valid until the next key is added.
  std::string_view key(Index code) const {
    return {bytes_.data() + ends_[code], ends_[code + 1] - ends_[code]};
  }

  // codes[i] is the number of key_at(i). A new key gets the next one if `adds`, and otherwise -1.
  template <class KeyAt>
  void look_up(Index count, KeyAt key_at, bool adds, int32_t* codes) {
    std::string_view keys[kGroup];
    for (Index first = 0; first < count; first += kGroup) {
      const Index size = std::min(kGroup, count - first);
      for (Index i = 0; i < size; ++i) keys[i] = key_at(first + i);
      look_up_group(keys, size, adds, codes + first);
    }
  }

 private:
  // The slots of so many keys are fetched from memory together.
  static constexpr Index kGroup = 64;

  // Up to 8 bytes, the word and the size are the whole key. A longer one has its hash there.
  struct Slot {
    uint64_t word = 0;
    uint32_t size = 0;
    int32_t code = -1;
  };

  static Slot slot_of(std::string_view key);
  size_t home_of(const Slot& slot) const;
  void look_up_group(const std::string_view* keys, Index count, bool adds, int32_t* codes);
  void grow();

  LargeVector<Slot> slots_ = LargeVector<Slot>(4 * kGroup);  // never more than half full
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
};

}  // namespace lineal
