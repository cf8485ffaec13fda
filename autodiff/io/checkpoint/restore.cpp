#include "restore.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdio>

#include "../../runtime/session_state.hpp"
#include "../context.hpp"
#include "../load_state.hpp"
#include "grown_table.hpp"
#include "matching.hpp"

namespace symgrad {
namespace detail {
namespace {

// Returns freed memory to the system. A transform's temporaries fragment the heap, and glibc keeps the holes resident.
class HeapTrimmer {
 public:
  void count_freed(std::int64_t bytes) {
    freed_ += bytes;
    if (freed_ < bytes_per_trim) return;
    freed_ = 0;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }

 private:
  static constexpr std::int64_t bytes_per_trim = 4 << 20;
  std::int64_t freed_ = 0;
};

Tensor transformed(const StateValue& value, const Match& match, const RestoreOptions& options,
                   const std::string& context) {
  const Tensor stored = to_tensor(value);
  const std::string& name = match.variable.node->name;
  return with_context(fmt::format("{}: the transform of {}", context, quote(name)), [&] {
    Tensor result = options.transform(name, stored).owned();
    require_fitting(match, result, options);
    return result;
  });
}

}  // namespace

RestoreReport restore_verified(Session& session, const CheckpointFile& file, const RestoreOptions& options,
                               Location location) {
  set_current_location(location);
  SessionState& state = SessionAccess::state(session);
  const std::string context = located(location, file.path().string());
  Matching matching = with_context(context, [&] { return match_names(state.graph, file, options); });
  if (matching.warning) std::fputs(fmt::format("symgrad: {}: {}\n", context, *matching.warning).c_str(), stderr);
  if (matching.warning && matching.report.restored.empty()) return std::move(matching.report);
  // Largest first, to lower peak memory: a transform's largest temporaries are freed before the rest is loaded.
  const auto bytes = [](const Match& match) { return match.entry->end - match.entry->begin; };
  std::ranges::stable_sort(matching.matches, std::greater(), bytes);
  StagedValues staged;
  HeapTrimmer heap;
  // Grown variables are loaded last, in the graph's order, since an initializer may read earlier variables.
  std::map<int, StateValue> grown;
  for (const Match& match : matching.matches) {
    VariableStorage& storage = state.storage_of(*match.variable.node);
    StateValue value = file.value(*match.entry);
    if (match.is_transformed) {
      const Tensor result = transformed(value, match, options, context);
      heap.count_freed(bytes(match));
      const bool may_be_packed = value.background || initial_element(match.variable);
      if (!may_be_packed && result.shape() == storage.shape()) {
        staged.emplace_back(&storage, VariableStorage(storage.dtype(), storage.shape()));
        staged.back().second.adopt(result.cast(storage.dtype()));
        continue;
      }
      const auto background = result.dtype() == value.dtype ? value.background : std::nullopt;
      value = value_of(value.name, result);
      value.background = background;
    }
    value = converted(std::move(value), storage.dtype());
    if (value.shape == storage.shape()) {
      staged.emplace_back(&storage, load(value, match.variable));
    } else {
      grown.emplace(match.variable.node->variable, std::move(value));
    }
  }
  for (const auto& [index, value] : grown) {
    const VariableData& variable = state.graph.variables[index];
    staged.emplace_back(&state.storage_of(*variable.node), load_grown(value, variable, session, staged));
  }
  commit(state, staged);
  return std::move(matching.report);
}

}  // namespace detail

RestoreReport restore_checkpoint(Session& session, const std::filesystem::path& path, const RestoreOptions& options,
                                 Location location) {
  const detail::CheckpointFile file(path);
  file.verify();  // First, since damage can look like a mismatch.
  return detail::restore_verified(session, file, options, location);
}

}  // namespace symgrad
