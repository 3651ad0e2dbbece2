#include "base/large_vector.h"

#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace lineal {

void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef __linux__
  constexpr size_t kHugePage = 1 << 21;
  if (size < 2 * kHugePage) return;
  const size_t lead = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  madvise(static_cast<char*>(memory) + lead, (size - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace lineal
