#include "base/parallel.h"

#include <condition_variable>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "base/cpu_quota.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace lineal {
namespace {

// Starting and joining a thread costs about a third of this.
constexpr double kCyclesPerThread = 3e5;
constexpr auto kPollInterval = std::chrono::milliseconds(50);

// A loop this short would wait longer for a busy core than the help is worth.
constexpr double kShortLoopCycles = 3e7;

// The threads that are in some loop. It steers only how many are started, never any result.
std::atomic<Index> num_busy{0};

struct Busy {
  explicit Busy(Index count) : count(count) { num_busy += count; }
  ~Busy() { num_busy -= count; }
  const Index count;
};

thread_local Job* current_job = nullptr;
thread_local bool is_helper_thread = false;
thread_local bool in_parallel_loop = false;

}  // namespace

Job::Job(int num_threads, bool (*is_interrupted)())
    : outer_(current_job), num_threads_(num_threads), is_interrupted_(is_interrupted) {
  current_job = this;
}

Job::~Job() { current_job = outer_; }

int default_num_threads() {
  for (const char* name : {"LINEAL_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(name);
    if (text && std::atoi(text) > 0) return std::atoi(text);
  }
#ifdef __linux__
  static const std::optional<int> quota = cpu_quota();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return std::min(CPU_COUNT(&allowed), quota.value_or(CPU_SETSIZE));
  }
#endif
  return std::max(1, int(std::thread::hardware_concurrency()));
}

void check_interrupt() {
  Job* job = current_job;
  if (!job) return;
  if (job->stopped_.load(std::memory_order_relaxed)) throw Interrupted{};
  if (is_helper_thread || !job->is_interrupted_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < job->next_poll_) return;
  const bool is_first_call = job->next_poll_ == decltype(now){};
  job->next_poll_ = now + kPollInterval;
  if (!is_first_call && job->is_interrupted_()) {
    job->stopped_ = true;
    throw Interrupted{};
  }
}

void parallel_for(Index num_tasks, double cycles, const std::function<void(Index)>& task) {
  Job* job = current_job;
  Index num_threads = Index(std::min(double(num_tasks), cycles / kCyclesPerThread));
  if (num_threads > 1 && !in_parallel_loop) {
    const int allowed = job && job->num_threads_ > 0 ? job->num_threads_ : default_num_threads();
    num_threads = std::min<Index>(num_threads, allowed);
    if (const Index others = num_busy; others > 0 && cycles < kShortLoopCycles) {
      num_threads = std::min(num_threads, std::max(allowed, default_num_threads()) - others);
    }
  }
  std::optional<Busy> busy;
  if (!in_parallel_loop && cycles > kCyclesPerThread) busy.emplace(std::max<Index>(num_threads, 1));
  if (num_threads <= 1 || in_parallel_loop) {
    for (Index i = 0; i < num_tasks; ++i) {
      if (i > 0) check_interrupt();
      task(i);
    }
    return;
  }

  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::mutex mutex;
  const auto note_failure = [&] {
    next = num_tasks;
    const std::lock_guard lock(mutex);
    if (!failure) failure = std::current_exception();
  };
  const auto work = [&] {
    in_parallel_loop = true;
    try {
      for (Index i = next++; i < num_tasks; i = next++) {
        check_interrupt();
        task(i);
      }
    } catch (...) {
      note_failure();
    }
    in_parallel_loop = false;
  };
  size_t num_finished = 0;
  std::condition_variable one_has_finished;
  std::vector<std::thread> helpers;
  helpers.reserve(num_threads - 1);
  try {
    while (Index(helpers.size()) + 1 < num_threads) {
      helpers.emplace_back([&] {
        current_job = job;
        is_helper_thread = true;
        work();
        const std::lock_guard lock(mutex);
        ++num_finished;
        one_has_finished.notify_one();
      });
    }
  } catch (const std::system_error&) {
    // The system has no more threads to give. Those that started do the same work.
  }
  work();
  const auto helpers_finish_soon = [&] {
    std::unique_lock lock(mutex);
    const auto have_finished = [&] { return num_finished == helpers.size(); };
    return one_has_finished.wait_for(lock, kPollInterval, have_finished);
  };
  try {
    // Only this thread can notice an interrupt, and a helper's last task may be long.
    while (cycles > kShortLoopCycles && !helpers_finish_soon()) check_interrupt();
  } catch (...) {
    note_failure();
  }
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lineal
