#include "state_names.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "context.hpp"

namespace symgrad::detail {
namespace {

// The name up to and including its last slash. A slot's scope is the name of its variable.
std::string scope_of_name(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

// True if `name_in_file` changed more than the scope. Such a variable is matched by name, not by role.
bool is_renamed(const VariableData& variable, const std::string& wanted) {
  const std::string& name = variable.node->name;
  return !wanted.ends_with(name.substr(scope_of_name(name).size()));
}

/// The variables and tensors of one owner, slot and scope. There are several of each only if owners share a name.
struct SameRole {
  std::vector<std::size_t> variables;
  std::vector<std::string> stored;
};

using Roles = std::map<std::tuple<std::string, std::string, std::string>, SameRole>;  // By owner, slot and scope.
using StoredNames = std::vector<std::optional<std::string>>;

// Matches an optimizer's scalars, such as Adam's powers of beta, that are per variable in the graph but shared in the
// file, and refuses the reverse. Slots that were restored without them would give steps of the wrong size.
void match_shared_state(const std::vector<VariableData>& variables, const std::map<std::string, StateRole>& stored,
                        const Roles& roles, StoredNames& found) {
  std::set<std::pair<std::string, std::string>> resumed;  // Owners and variables, as the file calls them.
  for (const std::optional<std::string>& name : found) {
    if (name && !stored.at(*name).of.empty()) resumed.emplace(stored.at(*name).owner, scope_of_name(*name));
  }
  std::multimap<std::pair<std::string, std::string>, std::string> shared;  // Keyed by owner and slot.
  std::set<std::pair<std::string, std::string>> unmatched_in_file;
  for (const auto& [role, same] : roles) {
    const auto& [owner, slot, scope] = role;
    for (const std::string& name : same.stored) {
      if (stored.at(name).of.empty()) shared.emplace(std::pair(owner, slot), name);
      if (same.variables.empty() && resumed.contains({owner, scope})) unmatched_in_file.emplace(owner, slot);
    }
  }
  for (const auto& [role, same] : roles) {
    const auto& [owner, slot, scope] = role;
    for (const std::size_t i : same.variables) {
      const bool is_shared = variables[i].role.of.empty();
      if (!found[i] && is_shared && unmatched_in_file.contains({owner, slot})) {
        throw InvalidArgument(
            fmt::format("the file has a {} of {} for each variable, but the graph has one for all; "
                        "make that optimizer with steps_per_variable",
                        quote(slot), quote(owner)));
      }
      if (found[i] || is_shared || !resumed.contains({owner, scope})) continue;
      if (shared.count({owner, slot}) > 1) {
        throw InvalidArgument(
            fmt::format("the file has the {} of several optimizers called {}; let name_in_file say "
                        "which of them {} takes",
                        quote(slot), quote(owner), quote(variables[i].node->name)));
      }
      if (const auto one = shared.find({owner, slot}); one != shared.end()) found[i] = one->second;
    }
  }
}

}  // namespace

std::vector<std::optional<std::string>> find_stored_names(const std::vector<VariableData>& variables,
                                                          const std::vector<std::string>& wanted,
                                                          const std::map<std::string, StateRole>& stored) {
  // If `name_in_file` maps an optimizer's slots to another optimizer's, the rest of its state follows them.
  std::map<std::string, std::string> stored_owners;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (is_renamed(variables[i], wanted[i]) && stored.contains(wanted[i]))
      stored_owners.emplace(variables[i].role.owner, stored.at(wanted[i]).owner);
  }
  const auto owner_of = [&](std::size_t i) -> const std::string& {
    return stored_owners.try_emplace(variables[i].role.owner, variables[i].role.owner).first->second;
  };
  const auto goes_by_role = [&](std::size_t i) {
    return !variables[i].role.owner.empty() && !is_renamed(variables[i], wanted[i]);
  };

  Roles roles;
  for (const auto& [name, role] : stored) {
    if (!role.owner.empty()) roles[{role.owner, role.slot, scope_of_name(name)}].stored.push_back(name);
  }
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (goes_by_role(i)) roles[{owner_of(i), variables[i].role.slot, scope_of_name(wanted[i])}].variables.push_back(i);
  }
  StoredNames found(variables.size());
  std::set<std::string> taken;
  for (auto& [role, same] : roles) {
    if (same.variables.size() != same.stored.size()) continue;
    std::ranges::stable_sort(same.stored, {}, &std::string::size);  // By numeric suffix: in creation order.
    for (std::size_t k = 0; k < same.stored.size(); ++k) found[same.variables[k]] = same.stored[k];
    taken.insert(same.stored.begin(), same.stored.end());
  }

  for (std::size_t i = 0; i < variables.size(); ++i) {
    const auto entry = stored.find(wanted[i]);
    if (found[i] || wanted[i].empty() || entry == stored.end()) continue;
    // A slot has its owner in its name, but state that serves all variables need not.
    const StateRole& role = entry->second;
    const bool has_other_owner =
        taken.contains(wanted[i]) || (role.of.empty() && !role.owner.empty() && role.owner != owner_of(i));
    if (!goes_by_role(i) || !has_other_owner) found[i] = wanted[i];
  }
  match_shared_state(variables, stored, roles, found);
  return found;
}

}  // namespace symgrad::detail
