#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "output.hpp"

namespace symgrad {

/// Builds the first value of a variable, with that shape and dtype.
using Initializer = std::function<Output(Graph&, const Shape&, DType)>;

/// The settings of a Graph.
struct GraphOptions {
  /// Random ops and initializers give the same values for the same seed.
  std::uint64_t seed = 0;
};

/// The settings of `Graph::variable`.
struct VariableOptions {
  /// Whether optimizers update it by default. Only floats are ever trainable.
  bool trainable = true;
};

/// A handle to a graph of ops, which only grows. One thread at a time may build it.
///
/// A second variable or placeholder of one name is an error; other nodes get a suffix.
class Graph {
 public:
  /// A new graph without nodes.
  explicit Graph(GraphOptions options = {});

  /// A value that each run must feed. Extents may be `any`.
  template <Element T>
  Output placeholder(std::string_view name, const Shape& shape, Location location = Location::here()) {
    return placeholder(name, dtype_of<T>, shape, location);
  }
  /// The same, for a dtype that is not known when the program is compiled.
  Output placeholder(std::string_view name, DType dtype, const Shape& shape, Location = Location::here());

  /// A value that a Session keeps between runs. Its extents must be known.
  template <Element T>
  Variable variable(std::string_view name, const Shape& shape, const Initializer& initializer,
                    VariableOptions options = {}, Location location = Location::here()) {
    return variable(name, dtype_of<T>, shape, initializer, options, location);
  }
  /// The same, for a dtype that is not known when the program is compiled.
  Variable variable(std::string_view name, DType dtype, const Shape& shape, const Initializer& initializer,
                    VariableOptions options = {}, Location = Location::here());
  /// A variable with the dtype, the shape and the first value of `initial`.
  Variable variable(std::string_view name, const Tensor& initial, VariableOptions options = {},
                    Location = Location::here());

  /// A value that never changes. Borrowed elements are copied.
  Output constant(const Tensor& value, Location = Location::here());
  /// A scalar with the dtype of `T`.
  template <Element T>
  Output constant(T value, Location location = Location::here()) {
    return constant(Tensor::scalar(value), location);
  }
  /// A vector with the dtype of `T`.
  template <Element T>
  Output constant(const std::vector<T>& values, Location location = Location::here()) {
    return constant(Tensor::from(values), location);
  }
  /// A vector from a list, such as `{1.0, 2.0}`. `T` is always deduced here, since `constant<float>({1})` is a scalar.
  template <int&... Never, Element T>
  Output constant(std::initializer_list<T> values, Location location = Location::here()) {
    return constant(std::vector<T>(values), location);
  }
  /// A matrix from a list of rows, such as `{{1.0, 2.0}, {3.0, 4.0}}`.
  template <Element T, std::size_t Rows>
  Output constant(const std::initializer_list<T> (&rows)[Rows], Location location = Location::here()) {
    std::vector<T> values;
    for (const std::initializer_list<T>& row : rows) {
      require_equal_rows(rows[0].size(), row.size(), location);
      values.insert(values.end(), row);
    }
    return constant(Tensor::from(values, {Rows, rows[0].size()}), location);
  }

  /// The value named "node:slot", or "node" for slot 0. Throws NotFound.
  Output output(std::string_view name, Location = Location::here()) const;
  /// The variable of that full name, such as "hidden/bias" or "w/Adam". Throws NotFound.
  Variable variable(std::string_view name, Location = Location::here()) const;
  /// The node of that name. Throws NotFound.
  Node node(std::string_view name, Location = Location::here()) const;

  /// All nodes in the order of creation, so a node comes after its inputs.
  std::vector<Node> nodes() const;
  /// All variables in the order of creation, with the state of optimizers.
  std::vector<Variable> variables() const;
  /// The variables that optimizers update by default.
  std::vector<Variable> trainable_variables() const;

  /// While it lives, the names of new nodes start with its prefix.
  class NameScope {
   public:
    /// The prefix then lasts as long as the new object.
    NameScope(NameScope&&) = default;
    ~NameScope();

   private:
    friend class Graph;
    friend struct detail::Handles;
    NameScope(std::shared_ptr<detail::GraphData> graph, std::string prefix);
    std::shared_ptr<detail::GraphData> graph_;
    std::string outer_prefix_;
  };

  /// Adds "name/" to the prefix. Entering a scope again gives the same prefix.
  [[nodiscard]] NameScope scope(std::string_view name);

  /// True for two handles to one graph.
  bool operator==(const Graph& other) const { return data_ == other.data_; }

 private:
  friend struct detail::Handles;
  explicit Graph(std::shared_ptr<detail::GraphData> data, std::nullptr_t) : data_(std::move(data)) {}
  static void require_equal_rows(std::size_t first_length, std::size_t length, Location location);
  detail::SharedState<detail::GraphData> data_;
};

/// One line for each node.
std::string to_string(const Graph& graph);

}  // namespace symgrad
