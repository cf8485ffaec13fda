#pragma once

#include <vector>

#include "kernel.hpp"

namespace symgrad::detail::loops {

/// Runs a kernel on any processor: scalars instruction by instruction, and `lanes` tile by tile, with each op's
/// precompiled loop. The kernel must outlive it.
class Interpreter {
 public:
  explicit Interpreter(const Kernel& kernel);

  std::int64_t frame_bytes() const;
  void run(const Word* arguments, std::byte* frame, Host* host) const;

 private:
  struct Frame;

  void give_tiles(Ref lanes);
  void run_lanes(Ref lanes, const Frame& frame) const;
  void run_tile(Ref lanes, const Frame& frame, std::int64_t first, std::int64_t count) const;

  Kernel kernel_;
  std::vector<int> tile_of_;  // For each vector and each fold, the tile of the frame that can hold it.
  /// For each load, whether a store comes before its last use, so that it must be copied.
  std::vector<bool> is_clobbered_;
  int tiles_ = 0;
};

}  // namespace symgrad::detail::loops
