#pragma once

#include <symgrad/autodiff/cpu/thread_pool.hpp>

namespace symgrad::test {

/// While it lives, new Sessions cut their work as on a machine with this many cores.
struct AssumedCores {
  explicit AssumedCores(int cores) { detail::ThreadPool::assumed_cores = cores; }
  ~AssumedCores() { detail::ThreadPool::assumed_cores = 0; }
  AssumedCores(const AssumedCores&) = delete;
  AssumedCores& operator=(const AssumedCores&) = delete;
};

}  // namespace symgrad::test
