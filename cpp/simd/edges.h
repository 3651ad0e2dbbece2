// Places values among a few sorted edges. Counting has no branch to mispredict, as a search has.
#pragma once

#include <span>

#include "simd/packet.h"

namespace lineal {

using Places = Lanes<int64_t>::type;

// For each lane, the number of edges that are at most its value. NaN has none.
LINEAL_INLINE Places edges_up_to(std::span<const double> edges, Packet values) {
  Places count = {};
  for (const double edge : edges) count = values >= broadcast(edge) ? count + 1 : count;
  return count;
}

}  // namespace lineal
