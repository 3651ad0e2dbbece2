#include "effects/approximate_cholesky.h"

#include <queue>

#include "base/parallel.h"

namespace lineal {

ApproximateCholesky::ApproximateCholesky(Index num_nodes)
    : edges_(num_nodes), degrees_(num_nodes), places_(num_nodes, -1), is_eliminated_(num_nodes) {}

// Also drops the edges to eliminated nodes.
void ApproximateCholesky::merge_parallel(std::vector<Edge>& edges) {
  int32_t count = 0;
  for (const Edge edge : edges) {
    if (is_eliminated_[edge.node]) continue;
    if (places_[edge.node] >= 0) {
      edges[places_[edge.node]].weight += edge.weight;
    } else {
      edges[places_[edge.node] = count++] = edge;
    }
  }
  edges.resize(count);
  for (const Edge& edge : edges) places_[edge.node] = -1;
}

void ApproximateCholesky::add_edge(int32_t a, int32_t b, double weight) {
  for (const auto& [from, to] : {std::pair{a, b}, std::pair{b, a}}) {
    std::vector<Edge>& edges = edges_[from];
    if (edges.size() == edges.capacity() && edges.size() >= 16) {
      merge_parallel(edges);
      edges.reserve(2 * edges.size());
      degrees_[from] = int32_t(edges.size());
    }
    edges.push_back({to, weight});
    ++degrees_[from];
  }
}

void ApproximateCholesky::join(std::vector<Edge>& edges) {
  const size_t count = edges.size();
  if (count < 2) return;
  std::ranges::sort(edges, [](const Edge& a, const Edge& b) {
    return a.weight < b.weight || (a.weight == b.weight && a.node < b.node);
  });
  tails_.assign(count + 1, 0);
  for (size_t i = count; i-- > 0;) tails_[i] = tails_[i + 1] + edges[i].weight;
  for (size_t i = 0; i + 1 < count; ++i) {
    const double share = edges[i].weight / tails_[0];
    if (count == 3) {  // the clique is no larger than the star
      for (size_t j = i + 1; j < count; ++j) {
        add_edge(edges[i].node, edges[j].node, share * edges[j].weight);
      }
      continue;
    }
    const double mark = double(random_.next() >> 11) * 0x1p-53 * tails_[i + 1];
    const auto after = std::partition_point(tails_.begin() + i + 2, tails_.end(),
                                            [&](double tail) { return tail > mark; });
    add_edge(edges[i].node, edges[after - tails_.begin() - 1].node, share * tails_[i + 1]);
  }
}

void ApproximateCholesky::add_eliminated(std::vector<Edge>& edges) {
  merge_parallel(edges);
  join(edges);
}

void ApproximateCholesky::factor() {
  using Entry = std::pair<int32_t, int32_t>;  // a node's degree when it was queued, and the node
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (int32_t node = 0; node < int32_t(edges_.size()); ++node) {
    merge_parallel(edges_[node]);
    queue.emplace(degrees_[node] = int32_t(edges_[node].size()), node);
  }
  std::vector<int32_t> queued = degrees_;
  while (!queue.empty()) {
    const auto [degree, node] = queue.top();
    queue.pop();
    if (is_eliminated_[node] || degree != queued[node]) continue;
    if (degrees_[node] > degree) {
      queue.emplace(queued[node] = degrees_[node], node);
      continue;
    }
    if (pivots_.size() % 256 == 0) check_interrupt();
    std::vector<Edge> edges = std::move(edges_[node]);
    is_eliminated_[node] = true;
    merge_parallel(edges);
    double total = 0;
    for (const Edge& edge : edges) total += edge.weight;
    for (const Edge& edge : edges) shares_.push_back({edge.node, edge.weight / total});
    pivots_.push_back({node, total > 0 ? 1 / total : 0, shares_.size()});
    join(edges);
    for (const Edge& edge : edges) {
      const int32_t left = --degrees_[edge.node];
      if (left < queued[edge.node]) queue.emplace(queued[edge.node] = left, edge.node);
    }
  }
  edges_ = {};
}

void ApproximateCholesky::solve(Packet* values) const {
  size_t entry = 0;
  for (const Pivot& pivot : pivots_) {
    const Packet value = values[pivot.node];
    for (; entry < pivot.end; ++entry) values[shares_[entry].node] += shares_[entry].weight * value;
    values[pivot.node] = value * pivot.inverse_weight;
  }
  for (size_t k = pivots_.size(); k-- > 0;) {
    Packet value = values[pivots_[k].node];
    for (const size_t start = k ? pivots_[k - 1].end : 0; entry > start; --entry) {
      value += shares_[entry - 1].weight * values[shares_[entry - 1].node];
    }
    values[pivots_[k].node] = value;
  }
}

}  // namespace lineal
