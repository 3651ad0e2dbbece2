#include "base/parallel.h"

#include <thread>

#include "tests/harness.h"

namespace lineal::tests {

TEST(a_caller_that_has_no_tasks_left_still_stops_its_helpers) {
  const Job job(2, [] { return true; });
  const std::thread::id caller = std::this_thread::get_id();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  std::atomic<int> num_started{0};
  bool was_interrupted = false;
  try {
    parallel_for(2, 1e9, [&](Index) {
      ++num_started;
      while (num_started < 2) std::this_thread::yield();  // so that each thread has one task
      if (std::this_thread::get_id() == caller) return;
      while (std::chrono::steady_clock::now() < deadline) check_interrupt();
    });
  } catch (const Interrupted&) {
    was_interrupted = true;
  }
  CHECK(was_interrupted);
}

}  // namespace lineal::tests
