#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace regions {

/// Threads for the hand-written kernels. They spin between jobs, so a Team should live only while it is timed.
class Team {
 public:
  explicit Team(int size) : size_(size) {
    for (int member = 1; member < size; ++member) {
      workers_.emplace_back([this, member](const std::stop_token& stop) { work(stop, member); });
    }
  }

  /// Calls `job` once with the number of each member. The caller is member 0.
  void run(const std::function<void(int)>& job) {
    job_ = &job;
    finished_ = 1;
    ++started_;
    job(0);
    while (finished_ < size_) std::this_thread::yield();
  }

 private:
  void work(const std::stop_token& stop, int member) {
    for (long done = 0; !stop.stop_requested();) {
      if (started_ == done) {
        std::this_thread::yield();
        continue;
      }
      (*job_)(member);
      ++done;
      ++finished_;
    }
  }

  int size_;
  const std::function<void(int)>* job_ = nullptr;
  std::atomic<long> started_ = 0;
  std::atomic<int> finished_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace regions
