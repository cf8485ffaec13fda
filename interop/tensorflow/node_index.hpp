// The edges between the nodes of a file, checked and as numbers.
#pragma once

#include <fmt/format.h>
#include <symgrad/graph.pb.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "../../autodiff/tensor/error.hpp"

namespace symgrad::detail {

/// Where an input comes from.
struct Edge {
  static constexpr int control = -1;

  int node = 0;
  int slot = 0;

  auto operator<=>(const Edge&) const = default;
};

bool is_string_constant(const proto::NodeDef& node);
bool is_variable(const proto::NodeDef& node);

/// Nodes that share a variable are one node here: the names of the later ones find the first.
class NodeIndex {
 public:
  using Nodes = google::protobuf::RepeatedPtrField<proto::NodeDef>;

  /// Throws DataLoss for a name that is used twice, a dangling input or a cycle. Messages begin with `location`.
  NodeIndex(const Nodes& nodes, Location location);

  int size() const { return nodes_.size(); }
  const proto::NodeDef& operator[](int node) const { return nodes_[node]; }
  /// A node's inputs, without the values that an Assert or a Print only prints.
  const std::vector<Edge>& inputs(int node) const { return inputs_[node]; }
  /// The string constants that an Assert or a Print prints.
  const std::vector<int>& texts(int node) const { return texts_[node]; }
  /// The later nodes that stand for the same variable.
  const std::vector<int>& aliases(int node) const { return aliases_[node]; }
  /// True if `node`, which may be from elsewhere, stands for one of the variables here.
  bool has_variable_of(const proto::NodeDef& node) const;
  Location location() const { return location_; }
  /// For "node", "node:slot" or "^node". None if there is no such node.
  std::optional<Edge> find(std::string_view reference) const;
  /// The same, but it throws NotFound.
  Edge resolve(const std::string& reference) const;

  /// All nodes, each after its inputs, and otherwise in the order of the file.
  const std::vector<int>& order() const { return order_; }
  /// The same, with each node also after `extra[node]`, unless that is negative.
  std::vector<int> order_with(const std::vector<int>& extra) const;

  /// `file: MatMul "logits"`.
  std::string describe(int node) const;
  template <class Exception = DataLoss, class... Arguments>
  [[noreturn]] void fail(int node, fmt::format_string<Arguments...> cause, Arguments&&... arguments) const {
    throw Exception(describe(node) + ": " + fmt::format(cause, std::forward<Arguments>(arguments)...));
  }

 private:
  /// Whether it is a resource, its container and its name there.
  using VariableKey = std::tuple<bool, std::string_view, std::string_view>;
  static std::optional<VariableKey> variable_key(const proto::NodeDef& node);

  const Nodes& nodes_;
  Location location_;
  std::unordered_map<std::string_view, int> by_name_;
  std::vector<std::vector<Edge>> inputs_;
  std::vector<std::vector<int>> texts_;
  std::vector<std::vector<int>> aliases_;
  std::map<VariableKey, int> variables_;
  std::vector<int> order_;
};

}  // namespace symgrad::detail
