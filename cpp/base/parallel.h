// Threads and interruption. Threads start and join inside one call, so a fork is always safe.
// How work is cut and merged never depends on the thread count, so neither does any result.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "base/types.h"

namespace lineal {

struct Interrupted {};

// Sets the thread count and the interrupt test for all core work on this thread while it lives.
class Job {
 public:
  // Zero threads means the default. `is_interrupted` is called on this thread only.
  Job(int num_threads, bool (*is_interrupted)());
  ~Job();
  Job(const Job&) = delete;

 private:
  friend void check_interrupt();
  friend void parallel_for(Index, double, const std::function<void(Index)>&);

  Job* outer_;
  int num_threads_;
  bool (*is_interrupted_)();
  std::chrono::steady_clock::time_point next_poll_{};
  std::atomic<bool> stopped_{false};
};

// LINEAL_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that this process may use, by its
// affinity and its quota.
int default_num_threads();

// Throws Interrupted once the job should stop. Cheap enough to call every few microseconds.
void check_interrupt();

// Runs task(0) ... task(num_tasks - 1). `cycles` is a rough cost of all of them: small jobs, and
// loops inside another parallel loop, stay on the calling thread. No task outlives the call, so
// tasks may refer to locals. The first exception is rethrown here.
void parallel_for(Index num_tasks, double cycles, const std::function<void(Index)>& task);

// The same for work(first, end) on consecutive ranges of `size` that cover 0 ... count - 1.
template <class Work>
void parallel_ranges(Index count, Index size, double cycles, Work work) {
  parallel_for(ceil_div(count, size), cycles,
               [&](Index task) { work(task * size, std::min(count, (task + 1) * size)); });
}

// Combines map(0) ... map(num_tasks - 1) by merge(left, right) in a fixed binary tree, so that
// rounding error grows with the logarithm of the count. Merge leaves its result in `left`.
template <class Map, class Merge>
auto parallel_reduce(Index num_tasks, double cycles, Map map, Merge merge) {
  using Value = decltype(map(0));
  if (num_tasks <= 1) return map(0);
  std::map<std::pair<Index, Index>, Value> waiting;  // by (width of the tree level, node)
  std::mutex mutex;
  std::optional<Value> root;
  parallel_for(num_tasks, cycles, [&](Index node) {
    Value value = map(node);
    for (Index width = num_tasks; width > 1; width = (width + 1) / 2, node /= 2) {
      if ((node ^ 1) >= width) continue;
      std::unique_lock lock(mutex);
      auto sibling = waiting.extract({width, node ^ 1});
      if (!sibling) {
        waiting.emplace(std::pair{width, node}, std::move(value));
        return;
      }
      lock.unlock();
      if (node & 1) std::swap(value, sibling.mapped());
      merge(value, sibling.mapped());
    }
    root = std::move(value);
  });
  return std::move(*root);
}

}  // namespace lineal
