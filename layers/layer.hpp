#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "../autodiff/graph/graph.hpp"
#include "../autodiff/graph/input.hpp"

namespace symgrad::layers {

/// Such as `relu`. An empty one leaves the values as they are.
using Activation = std::function<Output(Input)>;

/// The base of the layers, and of a user's own. A layer is a function with variables.
///
/// Its first call makes them, as "<scope>/<name>/weight" and so on, in the graph and dtype of the input and to fit its
/// last extent. Later calls share them, and so do copies of the layer.
class Layer {
 public:
  /// Without the scope.
  const std::string& name() const { return name_; }
  /// In the order of creation; none before the first call.
  std::vector<Variable> variables() const;
  /// By the name within the layer, such as "bias". Throws NotFound.
  Variable variable(std::string_view name, Location = Location::here()) const;

 protected:
  /// `name` is the scope of its variables and nodes.
  explicit Layer(std::string name, Location = Location::here());

  /// Starts a call on `x`, which must have from `least_rank` to `most_rank` axes. Keep the scope until it ends.
  [[nodiscard]] Graph::NameScope enter(const Input& x, int least_rank = 0, int most_rank = max_rank) const;
  /// The last extent of `x`, which must be a float and have that extent known.
  std::int64_t width_of(const Output& x) const;
  /// The variable of that name, which is made on first use. Later uses must ask for the same graph, dtype and shape.
  Variable weight(Graph graph, const std::string& name, DType dtype, const Shape& shape, const Initializer& initializer,
                  VariableOptions options = {}) const;
  /// Throws InvalidArgument unless the option `field` is above 0.
  void require_positive(const char* field, std::int64_t value) const;

 private:
  std::string name_;
  detail::SharedState<std::vector<std::pair<std::string, Variable>>> variables_;
};

}  // namespace symgrad::layers
