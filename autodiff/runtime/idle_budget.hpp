#pragma once

#include <cstdint>

namespace symgrad::detail {

/// Decides what a cache keeps. Ask about each entry, the most recently used first.
///
/// The first two always stay whole, so that a loop which alternates between two large runs never compiles again.
class IdleBudget {
 public:
  /// False for the first entry that has to go; those after it go too.
  bool keeps_plans(std::int64_t bytes) {
    if (entries_++ < always_kept) return true;
    plan_bytes_ += bytes;
    return entries_ <= most_entries && plan_bytes_ <= most_plan_bytes;
  }
  /// Whether the same entry keeps its working memory.
  bool keeps_memory(std::int64_t bytes) {
    if (entries_ <= always_kept) return true;
    if (working_bytes_ + bytes > most_working_bytes) return false;
    working_bytes_ += bytes;
    return true;
  }

 private:
  static constexpr int always_kept = 2;
  static constexpr int most_entries = 256;
  static constexpr std::int64_t most_plan_bytes = 128 << 20;
  static constexpr std::int64_t most_working_bytes = 128 << 20;

  int entries_ = 0;
  std::int64_t plan_bytes_ = 0;
  std::int64_t working_bytes_ = 0;
};

}  // namespace symgrad::detail
