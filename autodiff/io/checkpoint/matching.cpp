#include "matching.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "../../graph/core_ops.hpp"
#include "../context.hpp"
#include "../state_names.hpp"

namespace symgrad::detail {
namespace {

constexpr std::size_t most_shown_names = 4;

// Returns none if a value of that type fits the variable, and otherwise a hint for the error, which may be empty.
std::optional<std::string> find_mismatch(std::optional<DType> dtype, const std::vector<std::int64_t>& extents,
                                         const VariableData& variable, const RestoreOptions& options) {
  if (!dtype) return "";
  const DType wanted = variable.node->outputs[0].dtype;
  const Shape shape = to_shape(variable.node->outputs[0].shape);
  const bool has_grown = std::ssize(extents) == shape.rank() && shape.rank() > 0 && extents[0] < shape[0] &&
                         std::equal(extents.begin() + 1, extents.end(), shape.begin() + 1);
  if (!std::ranges::equal(extents, shape) && !(has_grown && options.allow_grown)) {
    if (has_grown) return " (allow_grown accepts that)";
    const bool is_transposed = std::equal(extents.rbegin(), extents.rend(), shape.begin(), shape.end());
    return is_transposed ? " (a transform can transpose it)" : "";
  }
  if (dtype == wanted) return {};
  if (!is_float(*dtype) || !is_float(wanted)) return "";
  if (is_short_float(*dtype) && !is_short_float(wanted)) return {};
  return " (a transform can cast it)";
}

// With a transform, any readable type passes here; `require_fitting` checks its result.
std::optional<std::string> find_mismatch(const Match& match, const RestoreOptions& options) {
  const std::optional<Encoding>& encoding = match.entry->encoding;
  if (!encoding) return "";
  const std::optional<DType> dtype = short_float_of(*encoding) ? short_float_of(*encoding) : holding_dtype(*encoding);
  if (dtype && match.is_transformed) return {};
  return find_mismatch(dtype, match.entry->extents, match.variable, options);
}

std::string describe_variable(const VariableData& variable) {
  const ValueType& type = variable.node->outputs[0];
  return describe(type.dtype, to_shape(type.shape));
}

std::string section(std::string_view heading, const std::vector<std::string>& items) {
  return items.empty() ? "" : fmt::format("\n  {}:\n    {}", heading, fmt::join(items, "\n    "));
}

}  // namespace

// The run counter never counts as missing or unused: other tools' files lack it, as does a graph without random ops.
Matching match_names(const GraphData& graph, const CheckpointFile& file, const RestoreOptions& options) {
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
  Matching result;
  std::vector<std::string> missing;
  std::vector<std::string> mismatched;
  bool matches_the_model = false;  // Shared state, such as the global step, has the same name in any model.
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    const VariableData& variable = graph.variables[i];
    const bool is_counter = variable.node == graph.run_counter;
    const std::string name = stored_names[i].value_or(wanted_names[i]);
    if (name.empty()) continue;
    if (!is_counter) (stored_names[i] ? result.report.restored : result.report.missing).push_back(variable.node->name);
    if (!stored_names[i]) {
      const std::string owner = entries.contains(name) ? " of " + quote(variable.role.owner) : "";
      if (!is_counter) missing.push_back(quote(name) + owner);
      continue;
    }
    used.insert(name);
    matches_the_model |= !is_counter && (variable.role.owner.empty() || !variable.role.of.empty());
    result.matches.push_back({variable, entries.at(name), options.transform && !is_counter});
    if (const std::optional<std::string> remedy = find_mismatch(result.matches.back(), options)) {
      mismatched.push_back(fmt::format("{} is {} in the file, but {} in the graph{}", quote(name),
                                       describe_stored(*entries.at(name)), describe_variable(variable), *remedy));
    }
  }
  std::vector<std::string> unused;
  for (const auto& [name, entry] : entries) {
    if (used.contains(name)) continue;
    result.report.unused.push_back(name);
    unused.push_back(quote(name));
  }
  const std::vector<std::string>& restored = result.report.restored;
  if (!matches_the_model && !missing.empty() && (restored.empty() || !unused.empty())) {
    const std::string exception = restored.empty() ? "" : " but " + first_few(restored, most_shown_names);
    result.warning = fmt::format(
        "no name matches, so no variable is restored{} (name_in_file maps the names)\n"
        "  the graph wants {}\n  the file has {}",
        exception, first_few(missing, most_shown_names), first_few(unused, most_shown_names));
  }
  if (options.allow_missing) missing.clear();
  if (options.allow_unused) unused.clear();
  if (missing.empty() && unused.empty() && mismatched.empty()) return result;
  throw InvalidArgument(result.warning.value_or(
      "the file does not fit the graph" + section("missing from the file (allow_missing accepts that)", missing) +
      section("unused by the graph (allow_unused accepts that)", unused) + section("mismatched", mismatched)));
}

void require_fitting(const Match& match, const Tensor& result, const RestoreOptions& options) {
  const Shape shape = result.shape();
  const auto remedy = find_mismatch(result.dtype(), {shape.begin(), shape.end()}, match.variable, options);
  if (!remedy) return;
  throw InvalidArgument(fmt::format("it makes {} of the file's {}, but the variable is {}{}",
                                    describe(result.dtype(), shape), describe_stored(*match.entry),
                                    describe_variable(match.variable), *remedy));
}

}  // namespace symgrad::detail
