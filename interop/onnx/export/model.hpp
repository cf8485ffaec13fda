#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "../../../autodiff/graph/body.hpp"
#include "request.hpp"

namespace symgrad::detail::onnx_export {

/// A lowered graph, and all else that its file holds.
struct Model {
  /// An input, a weight, or an input with a default.
  struct Source {
    Value value;
    std::string name;
    bool is_input = false;
    std::optional<Tensor> tensor = {};
    bool is_kept = false;       // It is written even if nothing reads it.
    bool keeps_layout = false;  // Gradients and other files count on its shape.
    std::vector<std::string> extent_names = {};
  };

  Body body;
  std::vector<Source> sources;
  std::vector<std::string> output_names;
  /// The user's names for the other values. If a value has several, the first is used.
  std::vector<std::pair<Value, std::string>> names;
};

Model lower_model(const Graph& graph, const Request& request);

}  // namespace symgrad::detail::onnx_export
