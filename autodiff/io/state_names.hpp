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
/// Training state is found by its role, since its name tells only in which order it was made: the second Adam of a
/// graph has "beta1_power_1", whatever it is called. All else, and all in a file without roles, is found by name.
///
/// A variable's own scalar, which the file has once for all variables, comes from that if its other slots are there.
/// The reverse cannot be restored, and throws InvalidArgument.
std::vector<std::optional<std::string>> find_stored_names(const std::vector<VariableData>& variables,
                                                          const std::vector<std::string>& wanted,
                                                          const std::map<std::string, StateRole>& stored);

}  // namespace symgrad::detail
