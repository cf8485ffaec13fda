#include "checkpoint.hpp"

#include <algorithm>
#include <set>

#include "../../graph/core_ops.hpp"
#include "../../runtime/session_state.hpp"
#include "../context.hpp"
#include "../load_state.hpp"
#include "../state_names.hpp"
#include "checkpoint_file.hpp"
#include "restore.hpp"

namespace symgrad {
namespace detail {
namespace {

struct Match {
  const VariableData* variable;
  const StoredTensor* entry;
};

bool fits(const StoredTensor& entry, const ValueType& type) {
  const std::optional<Encoding>& encoding = entry.encoding;
  if (!encoding || !std::ranges::equal(entry.extents, to_shape(type.shape))) return false;
  const std::optional<DType> dtype = holding_dtype(*encoding);
  const bool is_half = dtype == DType::float32 && encoding->size == 2;
  return is_half ? is_float(type.dtype) : dtype == type.dtype;
}

// The run counter is no part of a model, so weights from elsewhere lack it, and a graph without random ops has none.
std::vector<Match> match_names(const GraphData& graph, const CheckpointFile& file, const RestoreOptions& options) {
  std::map<std::string, const StoredTensor*> entries;
  std::map<std::string, StateRole> roles;
  for (const StoredTensor& entry : file.entries()) {
    entries[entry.name] = &entry;
    roles[entry.name] = file.role(entry);
  }
  std::vector<std::string> wanted_names;
  for (const VariableData& variable : graph.variables) {
    const bool is_mapped = options.name_in_file && variable.node != graph.run_counter;
    wanted_names.push_back(is_mapped ? options.name_in_file(variable.node->name) : variable.node->name);
  }
  const std::vector<std::optional<std::string>> stored_names = find_stored_names(graph.variables, wanted_names, roles);
  std::set<std::string> used = {std::string(run_counter_name)};
  std::vector<Match> matches;
  std::string missing;
  std::string unused;
  std::string mismatched;
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    const VariableData& variable = graph.variables[i];
    const NodeData& node = *variable.node;
    const bool is_counter = &node == graph.run_counter;
    const std::string name = stored_names[i].value_or(wanted_names[i]);
    if (name.empty()) continue;
    if (stored_names[i]) used.insert(name);
    const auto found = stored_names[i] ? entries.find(name) : entries.end();
    if (found == entries.end()) {
      if (!options.allow_missing && !is_counter) missing += "\n    " + quote(name);
      if (!options.allow_missing && entries.contains(name)) missing += " of " + quote(variable.role.owner);
    } else if (fits(*found->second, node.outputs[0])) {
      matches.push_back({&variable, found->second});
    } else {
      const std::string wanted = describe(node.outputs[0].dtype, to_shape(node.outputs[0].shape));
      mismatched += fmt::format("\n    {} is {} in the file, but {} in the graph", quote(name),
                                describe_stored(*found->second), wanted);
    }
  }
  for (const auto& [name, entry] : entries) {
    if (!options.allow_unused && !used.contains(name)) unused += "\n    " + quote(name);
  }
  if (missing.empty() && unused.empty() && mismatched.empty()) return matches;
  const auto section = [](const char* heading, const std::string& list) {
    return list.empty() ? list : heading + list;
  };
  throw InvalidArgument(
      "the file does not fit the graph" + section("\n  missing from the file (allow_missing accepts that):", missing) +
      section("\n  unused by the graph (allow_unused accepts that):", unused) + section("\n  mismatched:", mismatched));
}

StateValue as_float64(StateValue value) {
  value.dtype = DType::float64;
  value.read = [read = std::move(value.read)](std::int64_t first, std::int64_t count, std::byte* to) {
    std::vector<float> narrow(count);
    read(first, count, reinterpret_cast<std::byte*>(narrow.data()));
    std::ranges::copy(narrow, reinterpret_cast<double*>(to));
  };
  return value;
}

}  // namespace

void restore_verified(Session& session, const CheckpointFile& file, const RestoreOptions& options, Location location) {
  SessionState& state = SessionAccess::state(session);
  const std::vector<Match> matches =
      with_context(located(location, file.path().string()), [&] { return match_names(state.graph, file, options); });
  StagedValues staged;
  for (const auto& [variable, entry] : matches) {
    VariableStorage& storage = state.storage_of(*variable->node);
    StateValue value = file.value(*entry);
    if (value.dtype != storage.dtype()) value = as_float64(std::move(value));
    staged.emplace_back(&storage, load(value, *variable));
  }
  commit(state, staged);
}

}  // namespace detail

void save_checkpoint(const Session& session, const std::filesystem::path& path, Location location) {
  detail::set_current_location(location);
  detail::write_checkpoint(path, detail::Snapshot(session).values());
}

void restore_checkpoint(Session& session, const std::filesystem::path& path, const RestoreOptions& options,
                        Location location) {
  const detail::CheckpointFile file(path);
  file.verify();  // First, since damage can look like a mismatch.
  detail::restore_verified(session, file, options, location);
}

}  // namespace symgrad
