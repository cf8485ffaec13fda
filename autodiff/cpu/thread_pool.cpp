#include "thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "float_mode.hpp"
#include "isa.hpp"
#include "spin.hpp"

namespace symgrad::detail {
namespace {

using namespace std::chrono_literals;

constexpr int spins_before_yielding = 256;

// An idle worker spins for 1 / `busy_time_per_spin` of the time that it has been busy. So one short run wastes little
// CPU time, while a loop of runs never has to wake it. A pause longer than `longest_spin` resets the busy time.
constexpr int busy_time_per_spin = 8;
constexpr auto longest_spin = 2ms;

int forks_so_far() {
  static std::atomic<int> forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

// The owner takes from the front and thieves from the back, so they contend only for the last. Returns -1 if none is
// left.
std::int64_t claim(std::atomic<std::uint64_t>& range, bool is_owner) {
  std::uint64_t seen = range.load(std::memory_order_relaxed);
  while (true) {
    const std::uint64_t first = seen & 0xFFFFFFFF;
    const std::uint64_t end = seen >> 32;
    if (first == end) return -1;
    const std::uint64_t rest = is_owner ? seen + 1 : seen - (std::uint64_t{1} << 32);
    if (range.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
      return static_cast<std::int64_t>(is_owner ? first : end - 1);
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads)
    : shares_(threads),
      cores_(std::min(threads, assumed_cores > 0 ? assumed_cores.load() : available_cores())),
      forks_(forks_so_far()) {}

ThreadPool::~ThreadPool() {
  forget_workers_of_parent();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++round_;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

// A fork copies the handles of the workers, and their state in the mutex and the condition variable, but not the
// workers. Destroying any of these would wait for ever, so new ones take their places.
void ThreadPool::forget_workers_of_parent() {
  if (std::exchange(forks_, forks_so_far()) == forks_so_far()) return;
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  std::construct_at(&mutex_);
  std::construct_at(&wake_);
  sleepers_ = 0;
}

void ThreadPool::start_workers() {
  try {
    for (int thread = static_cast<int>(workers_.size()) + 1; thread < size(); ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::exception&) {
    // The threads that exist take over the shares of those that could not start, and the results are the same.
    return;
  }
}

void ThreadPool::run(std::int64_t tasks, Function function, const void* context) {
  if (is_busy_.test_and_set(std::memory_order_acquire)) {
    for (std::int64_t task = 0; task < tasks; ++task) function(context, task, 0);
    return;
  }
  const std::exception_ptr error = run_round(tasks, function, context);
  is_busy_.clear(std::memory_order_release);
  if (error) std::rethrow_exception(error);
}

std::exception_ptr ThreadPool::run_round(std::int64_t tasks, Function function, const void* context) {
  forget_workers_of_parent();
  if (workers_.empty()) start_workers();
  function_ = function;
  context_ = context;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = 0; thread < size(); ++thread) {
    const std::uint64_t first = (tasks * thread + size() - 1) / size();
    const std::uint64_t end = (tasks * (thread + 1) + size() - 1) / size();
    shares_[thread].range.store(end << 32 | first, std::memory_order_release);
  }
  ++round_;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  work_on_round(0);
  for (int spins = 0; unfinished_.load(std::memory_order_acquire) > 0; spins += spins < spins_before_yielding) {
    spins < spins_before_yielding ? spin_once() : std::this_thread::yield();
  }
  return std::exchange(error_, nullptr);
}

void ThreadPool::serve(int thread) {
  const FloatMode mode;
  Clock::time_point busy_since = Clock::now();
  while (true) {
    const std::uint64_t seen = round_;
    if (stopping_) return;
    work_on_round(thread);
    wait_for_round(seen, busy_since);
  }
}

void ThreadPool::wait_for_round(std::uint64_t seen, Clock::time_point& busy_since) {
  const auto has_come = [&] { return round_ != seen; };
  for (int spins = 0; spins < spins_before_yielding; ++spins) {
    if (has_come()) return;
    spin_once();
  }
  const Clock::time_point idle_since = Clock::now();
  const auto patience = std::min<Clock::duration>((idle_since - busy_since) / busy_time_per_spin, longest_spin);
  for (; Clock::now() - idle_since < patience; std::this_thread::yield()) {
    if (has_come()) return;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, has_come);
  --sleepers_;
  if (Clock::now() - idle_since > longest_spin) busy_since = Clock::now();
}

void ThreadPool::work_on_round(int thread) {
  // A round cannot end while a claimed task is unreported, so all of these claims belong to one round.
  std::int64_t finished = 0;
  for (int offset = 0; offset < size(); ++offset) {
    auto& range = shares_[(thread + offset) % size()].range;
    for (std::int64_t task = claim(range, offset == 0); task >= 0; task = claim(range, offset == 0)) {
      run_task(task, thread);
      ++finished;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::run_task(std::int64_t task, int thread) {
  try {
    function_(context_, task, thread);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (error_ && failed_task_ < task) return;
    error_ = std::current_exception();
    failed_task_ = task;
  }
}

}  // namespace symgrad::detail
