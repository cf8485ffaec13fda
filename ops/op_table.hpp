#pragma once

#include <map>
#include <string_view>

#include "../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// Ops by name, for the importer, the tests and the docs. The engine never looks here: nodes point at their OpDef.
class OpTable {
 public:
  void add(const OpDef& op) { ops_.emplace(op.name, &op); }
  /// Null if there is none.
  const OpDef* find(std::string_view name) const {
    const auto found = ops_.find(name);
    return found == ops_.end() ? nullptr : found->second;
  }
  const std::map<std::string_view, const OpDef*>& all() const { return ops_; }

 private:
  std::map<std::string_view, const OpDef*> ops_;
};

/// Every op that a user's graph can hold.
const OpTable& standard_ops();

}  // namespace symgrad::detail
