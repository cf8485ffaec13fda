#pragma once

#include <list>
#include <memory>

#include "../executor/executable.hpp"
#include "variant.hpp"

namespace symgrad::detail {

/// The plans of one request, and their working memory.
///
/// The first few patterns of feeds each get a plan of their own. All others share one, which assumes only the
/// equalities that all feeds have had so far. Once a feed breaks those, it assumes nothing.
class VariantCache {
 public:
  static constexpr int most_exact_patterns = 8;

  struct Entry {
    std::shared_ptr<const Variant> variant;
    std::unique_ptr<Executable> executable = nullptr;  // Null until it runs, and when its memory was released.
    std::int64_t working_bytes = 0;
    bool has_checked_shapes = false;  // The shapes that the executable was given last have passed `ShapeChecks`.
  };

  VariantCache() = default;
  /// Shares the plans, but no memory.
  VariantCache(const VariantCache& other);

  /// Compiles a plan for feeds of this exact pattern, unless there is one.
  Entry& find(SessionState& session, const Request& request, const FeedPattern& pattern);

  std::int64_t plan_bytes() const;
  std::int64_t working_bytes() const;
  void release_memory();

 private:
  FeedPattern pattern_to_compile(const FeedPattern& exact) const;

  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace symgrad::detail
