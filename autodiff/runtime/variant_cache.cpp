#include "variant_cache.hpp"

#include <algorithm>

#include "idle_budget.hpp"

namespace symgrad::detail {
namespace {

bool is_loose(const VariantCache::Entry& entry) { return !entry.variant->pattern.is_exact(); }

}  // namespace

VariantCache::VariantCache(const VariantCache& other) {
  for (const Entry& entry : other.entries_) entries_.push_back({entry.variant});
}

FeedPattern VariantCache::pattern_to_compile(const FeedPattern& exact) const {
  if (entries_.size() < most_exact_patterns) return exact;
  if (std::ranges::any_of(entries_, is_loose)) return {};
  FeedPattern shared = exact;
  for (const Entry& entry : entries_) shared = shared.shared_with(entry.variant->pattern);
  return shared;
}

VariantCache::Entry& VariantCache::find(SessionState& session, const Request& request, const FeedPattern& pattern) {
  const auto covers = [&](const Entry& entry) { return entry.variant->pattern.covers(pattern); };
  auto found = std::ranges::find_if(entries_, [&](const Entry& entry) { return !is_loose(entry) && covers(entry); });
  if (found == entries_.end()) found = std::ranges::find_if(entries_, covers);
  if (found == entries_.end()) {
    const FeedPattern wanted = session.options.optimize ? pattern_to_compile(pattern) : FeedPattern();
    std::list<Entry> compiled;
    compiled.push_back({std::make_shared<const Variant>(compile_variant(session, request, wanted))});
    entries_.remove_if(is_loose);
    entries_.splice(entries_.begin(), compiled);
  } else if (found == entries_.begin()) {
    return *found;
  } else {
    entries_.splice(entries_.begin(), entries_, found);
  }
  IdleBudget budget;
  for (Entry& entry : entries_) {
    budget.keeps_plans(0);
    if (!budget.keeps_memory(entry.working_bytes)) entry = {entry.variant};
  }
  return entries_.front();
}

std::int64_t VariantCache::plan_bytes() const {
  std::int64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.variant->bytes;
  return bytes;
}

std::int64_t VariantCache::working_bytes() const {
  std::int64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.working_bytes;
  return bytes;
}

void VariantCache::release_memory() {
  for (Entry& entry : entries_) entry = {entry.variant};
}

}  // namespace symgrad::detail
