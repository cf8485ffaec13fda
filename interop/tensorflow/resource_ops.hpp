#pragma once

#include <array>
#include <string_view>

namespace symgrad::detail {

/// TensorFlow has two kinds of variable, each with its own ops. symgrad's ops bear the names of the older kind.
struct ResourceOp {
  std::string_view resource;
  std::string_view plain;
};

inline constexpr std::array<ResourceOp, 7> resource_ops = {{{"ReadVariableOp", "Identity"},
                                                            {"AssignVariableOp", "Assign"},
                                                            {"AssignAddVariableOp", "AssignAdd"},
                                                            {"AssignSubVariableOp", "AssignSub"},
                                                            {"ResourceScatterUpdate", "ScatterUpdate"},
                                                            {"ResourceScatterAdd", "ScatterAdd"},
                                                            {"ResourceScatterSub", "ScatterSub"}}};

}  // namespace symgrad::detail
