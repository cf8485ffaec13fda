#include "state_names.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace symgrad::detail {
namespace {

// Up to and including the last slash. For a slot, that is the name of its variable.
std::string scope_of_name(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

// True if more than the scope differs, so that the caller has chosen this very tensor.
bool is_renamed(const VariableData& variable, const std::string& wanted) {
  const std::string& name = variable.node->name;
  return !wanted.ends_with(name.substr(scope_of_name(name).size()));
}

/// The state of one owner, slot and scope: more than one only if several owners have one name.
struct SameRole {
  std::vector<std::size_t> variables;
  std::vector<std::string> stored;
};

}  // namespace

std::vector<std::optional<std::string>> find_stored_names(const std::vector<VariableData>& variables,
                                                          const std::vector<std::string>& wanted,
                                                          const std::map<std::string, StateRole>& stored) {
  // An owner whose slots the caller takes from another's gets the rest of that one's state too.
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

  std::map<std::tuple<std::string, std::string, std::string>, SameRole> roles;
  for (const auto& [name, role] : stored) {
    if (!role.owner.empty()) roles[{role.owner, role.slot, scope_of_name(name)}].stored.push_back(name);
  }
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (goes_by_role(i)) roles[{owner_of(i), variables[i].role.slot, scope_of_name(wanted[i])}].variables.push_back(i);
  }
  std::vector<std::optional<std::string>> found(variables.size());
  std::set<std::string> taken;
  for (auto& [role, same] : roles) {
    if (same.variables.size() != same.stored.size()) continue;
    std::ranges::stable_sort(same.stored, {}, &std::string::size);  // By suffix, which is the order of their making.
    for (std::size_t k = 0; k < same.stored.size(); ++k) found[same.variables[k]] = same.stored[k];
    taken.insert(same.stored.begin(), same.stored.end());
  }

  for (std::size_t i = 0; i < variables.size(); ++i) {
    const auto entry = stored.find(wanted[i]);
    if (found[i] || wanted[i].empty() || entry == stored.end()) continue;
    // A slot has its owner in its name, but state that serves all variables need not.
    const StateRole& role = entry->second;
    const bool is_anothers =
        taken.contains(wanted[i]) || (role.of.empty() && !role.owner.empty() && role.owner != owner_of(i));
    if (!goes_by_role(i) || !is_anothers) found[i] = wanted[i];
  }
  return found;
}

}  // namespace symgrad::detail
