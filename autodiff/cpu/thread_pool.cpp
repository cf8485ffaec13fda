#include "thread_pool.hpp"

#include <algorithm>
#include <utility>

#include "float_mode.hpp"
#include "isa.hpp"

namespace symgrad::detail {
namespace {

constexpr int spins_before_yielding = 256;
constexpr int spins_before_sleeping = 4000;

void back_off(int spins) {
  if (spins >= spins_before_yielding) {
    std::this_thread::yield();
    return;
  }
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// An owner takes from the front and the others from the back, so they meet only once. Returns -1 if none is left.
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
    : shares_(threads), cores_(std::min(threads, assumed_cores > 0 ? assumed_cores.load() : available_cores())) {}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++round_;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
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
    back_off(spins);
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::serve(int thread) {
  const FloatMode mode;
  while (true) {
    const std::uint64_t seen = round_;
    if (stopping_) return;
    work_on_round(thread);
    wait_for_round(seen);
  }
}

void ThreadPool::wait_for_round(std::uint64_t seen) {
  for (int spins = 0; spins < spins_before_sleeping; ++spins) {
    if (round_.load(std::memory_order_acquire) != seen) return;
    back_off(spins);
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, [&] { return round_ != seen; });
  --sleepers_;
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
