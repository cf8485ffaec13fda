#include "parts.hpp"

#include "../autodiff/graph/core_ops.hpp"
#include "../autodiff/graph/reliance.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/linalg/matmul.hpp"

namespace symgrad::detail {

Output project(const Output& x, const Output& weight) {
  const NodeData* source = Handles::value(weight).node;
  if (source->op == &cast_op()) source = source->inputs[0].node;
  if (source->variable >= 0) Handles::graph(weight).variables[source->variable].has_inputs_first = true;
  const int rank = x.shape().rank();
  if (rank == 2) return matmul(x, weight);
  std::vector<Input> extents = dims_of(x, 0, rank - 1);
  const Output product = matmul(reshape(x, {product_of(extents), x.shape()[-1]}), weight);
  extents.emplace_back(weight.shape()[1]);
  return reshape(product, extents);
}

TrainingFlag::TrainingFlag(const Input& training, const Graph& graph) : flag_(training.output_in(graph)) {
  if (flag_.dtype() != DType::boolean || flag_.shape().rank() != 0)
    fail("`training` must be true, false or a bool scalar, not {}", to_string(flag_));
  if (const Tensor* constant = constant_of(flag_)) {
    rely_on_elements(Handles::value(flag_));
    known_ = constant->item<bool>();
  }
}

Output TrainingFlag::choose(const Output& in_training, const Output& in_inference) const {
  if (known_) return *known_ ? in_training : in_inference;
  return where(flag_, in_training, in_inference);
}

}  // namespace symgrad::detail
