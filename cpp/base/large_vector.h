// A vector for tables that are large and read at random. On Linux it asks for huge pages, which
// take a fraction of the time to touch first, and to find afterwards.
#pragma once

#include <memory>
#include <vector>

namespace lineal {

void advise_huge_pages(void* memory, size_t size);

template <class T>
struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <class Other>
  LargeAllocator(const LargeAllocator<Other>&) {}
  bool operator==(const LargeAllocator&) const = default;

  T* allocate(size_t count) {
    T* memory = std::allocator<T>().allocate(count);
    advise_huge_pages(memory, count * sizeof(T));
    return memory;
  }
  void deallocate(T* memory, size_t count) { std::allocator<T>().deallocate(memory, count); }
};

template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace lineal
