#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../autodiff/graph/graph.hpp"
#include "../autodiff/graph/input.hpp"

namespace symgrad::layers {

/// A layer's activation function, such as `relu`. An empty one leaves the values as they are.
using Activation = std::function<Output(Input)>;

/// How a layer keeps its variables. The options of each layer end with these fields.
struct WeightOptions {
  /// False leaves the variables out of `Graph::trainable_variables`. Gradients still pass through the layer.
  bool trainable = true;
  /// The float dtype of the variables; by default, the input's. The layer casts them to the input's dtype, so bfloat16
  /// weights can serve float32 inputs.
  std::optional<DType> variable_dtype = {};
};

/// The base of the layers, and of a user's own. A layer is a function with variables.
///
/// Its first call makes them, as "<scope>/<name>/weight" and so on, in the graph and dtype of the input and to fit its
/// last extent. Later calls share them, and so do copies of the layer.
class Layer {
 public:
  /// Returns the layer's name, without the scope.
  const std::string& name() const { return name_; }
  /// Returns the layer's variables, in the order of creation. There are none before the first call.
  std::vector<Variable> variables() const;
  /// Returns a variable by its name within the layer, such as "bias". Throws NotFound.
  Variable variable(std::string_view name, Location = Location::here()) const;

 protected:
  /// Makes a layer. `name` is the scope of its variables and nodes.
  explicit Layer(std::string name, Location = Location::here());
  /// Makes a layer whose variables have options. It is a template so that `{}` still means a Location.
  template <int = 0>
  Layer(std::string name, const WeightOptions& options, Location location = Location::here())
      : Layer(std::move(name), location) {
    set_weight_options(options);
  }

  /// Starts a call on `x`, which must have from `least_rank` to `most_rank` axes. Keep the scope until it ends.
  [[nodiscard]] Graph::NameScope enter(const Input& x, int least_rank = 0, int most_rank = max_rank) const;
  /// Returns the last extent of `x`, which must be a float and have that extent known.
  std::int64_t width_of(const Output& x) const;
  /// Returns the variable of that name, which is made on first use. Later uses must ask for the same graph, dtype and
  /// shape.
  Variable weight(Graph graph, const std::string& name, DType dtype, const Shape& shape, const Initializer& initializer,
                  VariableOptions options = {}) const;
  /// Returns the variable of that name, cast to the dtype of `x`. It is stored in `variable_dtype` if that is set.
  Output weight_for(const Output& x, const std::string& name, const Shape& shape, const Initializer& initializer) const;
  /// Throws InvalidArgument unless the option `field` is above 0.
  void require_positive(const char* field, std::int64_t value) const;

 private:
  void set_weight_options(const WeightOptions& options);

  std::string name_;
  WeightOptions weight_options_;
  detail::SharedState<std::vector<std::pair<std::string, Variable>>> variables_;
};

}  // namespace symgrad::layers
