// Which tensor of a file each variable is restored from.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../graph/node_data.hpp"

namespace symgrad::detail {

/// For each of `variables`, the name of its tensor among `stored`; none if it has none. `wanted` has the name to look
/// for, or an empty one to leave that variable out.
///
/// Training state is matched by its role, since its name depends on the order of creation: the second Adam of a graph
/// has "beta1_power_1", whatever it is called. Other variables, and files without roles, are matched by name.
///
/// An optimizer's per-variable scalar is restored from a shared one in the file, if the variable's other slots are
/// there. A shared scalar cannot be restored from per-variable ones, which throws InvalidArgument.
std::vector<std::optional<std::string>> find_stored_names(const std::vector<VariableData>& variables,
                                                          const std::vector<std::string>& wanted,
                                                          const std::map<std::string, StateRole>& stored);

}  // namespace symgrad::detail
