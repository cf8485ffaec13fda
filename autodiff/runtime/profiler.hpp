#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "../tensor/location.hpp"

namespace symgrad {
namespace detail {
class Recorder;
}

/// Where the time went. Times and counts are means over the recorded runs.
struct Profile {
  /// One kernel of a plan, which may stand for several fused nodes.
  struct Op {
    /// Such as "MatMul".
    std::string type;
    /// The name of the user's node that it came from.
    std::string node;
    /// That node's line.
    Location location;
    /// Its place in `phases`, or -1 inside a loop or a branch.
    int phase = -1;
    /// Added up over the threads. A loop or a branch is listed by the ops in it.
    double seconds = 0;
    /// Counted for products, convolutions and attention, as the plain algorithm would do them.
    double flops = 0;
    /// The size of its inputs and outputs.
    double bytes = 0;
  };

  /// How many were recorded.
  std::int64_t runs = 0;
  /// Wall-clock time, without compiling.
  double seconds = 0;
  /// The wall-clock seconds of each phase: the part of a run between two barriers.
  std::vector<double> phases;
  /// The slowest first.
  std::vector<Op> ops;
  /// The most memory that the plans held for values between feeds and results. Variables come on top.
  std::int64_t peak_bytes = 0;

  /// The phases and the `max_ops` slowest ops, as text.
  std::string table(int max_ops = 30) const;
};

/// Records every run that the constructing thread starts while it lives, with the work of the threads that help.
///
/// Recording adds some 50 ns to each call of a kernel. Other runs pay nothing. Use and destroy it on that one thread;
/// if several live, the newest records.
class Profiler {
 public:
  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// The profile of the runs so far.
  Profile profile() const;
  /// The plans that ran, after all compiler passes: their phases, tiles and fused regions, with the user's lines.
  std::string plan() const;
  /// A file for chrome://tracing or Perfetto, with the first 262,144 kernel calls of each thread.
  void write_chrome_trace(const std::filesystem::path& path) const;

 private:
  std::unique_ptr<detail::Recorder> recorder_;
  Profiler* older_;
  Profiler* newer_ = nullptr;
};

}  // namespace symgrad
