#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace symgrad::detail {

/// Runs numbered tasks on the caller and on workers that spin, then yield, then sleep between rounds.
///
/// Each thread starts on its own share of the tasks, which keeps its data in its cache from one round to the next, and
/// then steals from the others' shares. So a round never waits for a worker that has not started. In the child of a
/// fork, the pool starts new workers.
class ThreadPool {
 public:
  /// `threads` counts the caller. Workers start with the first round.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }
  /// How many of the threads can run at once.
  int cores() const { return cores_; }
  /// If it is not 0, new pools act as on a machine with this many cores, so that tests can cover large machines.
  static inline std::atomic<int> assumed_cores = 0;

  /// Calls `work(task, thread)` for each task below `tasks`; the caller is thread 0. If tasks throw, the exception of
  /// the lowest one is thrown after all have ended. A caller that finds the pool busy does all its tasks itself.
  template <class Work>
  void run(std::int64_t tasks, const Work& work) {
    const auto call = [](const void* context, std::int64_t task, int thread) {
      (*static_cast<const Work*>(context))(task, thread);
    };
    run(tasks, call, &work);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Function = void (*)(const void* context, std::int64_t task, int thread);

  /// The unclaimed tasks of one thread: the first in the low half, the end in the high half.
  struct alignas(64) Share {
    std::atomic<std::uint64_t> range = 0;
  };

  void run(std::int64_t tasks, Function function, const void* context);
  std::exception_ptr run_round(std::int64_t tasks, Function function, const void* context);
  void forget_workers_of_parent();
  void start_workers();
  void serve(int thread);
  void wait_for_round(std::uint64_t seen, Clock::time_point& busy_since);
  void work_on_round(int thread);
  void run_task(std::int64_t task, int thread);

  alignas(64) std::atomic<std::uint64_t> round_ = 0;
  Function function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(64) std::vector<Share> shares_;
  int cores_;
  int forks_;  // The number of forks between the first process and the one that owns the workers.
  alignas(64) std::atomic_flag is_busy_;
  std::vector<std::thread> workers_;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr error_;
  std::int64_t failed_task_ = 0;
};

}  // namespace symgrad::detail
