// An approximate Cholesky factor of a graph's Laplacian, after Gao, Kyng and Spielman.
//
// Eliminating a node joins all its neighbours to each other. Here a random tree with the same
// expected weights takes the place of that clique, so the graph never gains edges. The factor is
// exact on trees and chains. The random numbers are seeded, and the object owns its memory.
#pragma once

#include "base/random.h"
#include "simd/packet.h"

namespace lineal {

class ApproximateCholesky {
 public:
  struct Edge {
    int32_t node;
    double weight;
  };

  explicit ApproximateCholesky(Index num_nodes);

  void add_edge(int32_t a, int32_t b, double weight);

  // Adds what is left when a further node, which has these edges, is eliminated. They are
  // overwritten.
  void add_eliminated(std::vector<Edge>& edges);

  // Eliminates every node, fewest edges first. No edge may be added afterwards.
  void factor();

  // Solves in place, for a value per node. The last node of each connected set gets zero.
  void solve(Packet* values) const;

 private:
  struct Pivot {
    int32_t node;
    double inverse_weight;
    size_t end;  // of its entries in `shares_`
  };

  void merge_parallel(std::vector<Edge>& edges);
  void join(std::vector<Edge>& edges);

  std::vector<std::vector<Edge>> edges_;
  std::vector<int32_t> degrees_;  // with the parallel edges that are not yet merged
  std::vector<int32_t> places_;   // scratch, all -1 between calls
  std::vector<bool> is_eliminated_;
  std::vector<double> tails_;
  std::vector<Pivot> pivots_;
  std::vector<Edge> shares_;
  Random random_{0, 0};
};

}  // namespace lineal
