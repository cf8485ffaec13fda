// The edges between the nodes of a file, checked and as numbers.
#pragma once

#include <fmt/format.h>
#include <symgrad/graph.pb.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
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

class NodeIndex {
 public:
  using Nodes = google::protobuf::RepeatedPtrField<proto::NodeDef>;

  /// Throws DataLoss for a name that is used twice, a dangling input or a cycle. Messages begin with `location`.
  NodeIndex(const Nodes& nodes, Location location);

  int size() const { return nodes_.size(); }
  const proto::NodeDef& operator[](int node) const { return nodes_[node]; }
  /// Without those that an Assert only prints.
  const std::vector<Edge>& inputs(int node) const { return inputs_[node]; }
  /// The string constants among those.
  const std::vector<int>& texts(int node) const { return texts_[node]; }
  Location location() const { return location_; }
  /// For "node", "node:slot" or "^node". None if there is no such node.
  std::optional<Edge> find(std::string_view reference) const;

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
  const Nodes& nodes_;
  Location location_;
  std::unordered_map<std::string_view, int> by_name_;
  std::vector<std::vector<Edge>> inputs_;
  std::vector<std::vector<int>> texts_;
  std::vector<int> order_;
};

}  // namespace symgrad::detail
