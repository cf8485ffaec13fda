// Batching rules of ops that have a batch axis of their own. The rows are merged into that axis.
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/nn/attention/inputs.hpp"
#include "rules.hpp"

namespace symgrad::detail {
namespace {

// `roles` has a letter for each input: b for one with the batch on axis 0, s for the shape of the result, and w for
// weights. With weights for each row, nothing is to be gained over a loop.
void batch_into_first_axis(BatchStep& s, std::string_view roles) {
  for (int i = 0; i < s.node.input_count(); ++i) {
    if (roles[i] != 'b' && s.is_batched(i)) return;
  }
  Outputs operands = s.all_as_given();
  for (int i = 0; i < s.node.input_count(); ++i) {
    if (roles[i] == 'b') operands[i] = with_axes_joined(s.batched(i), 0);
    if (roles[i] != 's') continue;
    std::vector<Input> extents = s.output_extents();
    extents[0] = product_of(s.batcher.with_count({extents[0]}));
    operands[i] = cast(ShapeInput(extents).output_in(operands[i].graph()), operands[i].dtype());
  }
  const Outputs joined = s.clone(operands);
  for (int i = 0; i < std::ssize(joined); ++i) s.set(i, reshape(joined[i], s.batcher.with_count(s.output_extents(i))));
}

Outputs attention_operands(const BatchStep& s) {
  Outputs operands;
  for (int i = 0; i < s.node.input_count(); ++i) {
    operands.push_back(broadcasts_to_scores(i) ? s.aligned(i, s.rank(query_input)) : s.batched(i));
  }
  return operands;
}

// Each row has its own gradient, even of a bias that all share.
void batch_attention_bias_grad(BatchStep& s) {
  Outputs operands = attention_operands(s);
  operands[bias_input] = with_row_rank(s.batched(bias_input), s.rank(query_input));
  s.set(0, reshape(s.clone(operands)[0], s.batcher.with_count(s.output_extents())));
}

}  // namespace

void add_network_batching(BatchingRegistry& registry) {
  const auto add = [&](std::initializer_list<std::string_view> ops, std::string_view roles) {
    add_rule(registry, ops, [roles](BatchStep& s) { batch_into_first_axis(s, roles); });
  };
  add({"Conv2D", "DepthwiseConv2dNative"}, "bw");
  add({"Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"}, "swb");
  add({"Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropFilter"}, "www");
  add({"AvgPoolGrad"}, "sb");
  add({"AvgPool", "MaxPool", "MaxPoolGrad", "MaxPoolGradGrad", "SparseSoftmaxCrossEntropyWithLogits"}, "bbb");
  add({"LowerBound", "UpperBound"}, "bb");
  add_rule(registry, {"Attention", "AttentionGrad"}, [](BatchStep& s) { s.apply(attention_operands(s)); });
  add_rule(registry, {"AttentionBiasGrad"}, batch_attention_bias_grad);
  add_rule(registry, {"BiasAdd", "BiasAddGrad", "L2Loss", "SoftmaxCrossEntropyWithLogits"}, batch_expansion);
  for (const char* op : {"Softmax", "LogSoftmax", "Standardize", "StandardizeGrad"})
    registry.add(op, batch_leading_axes);
}

}  // namespace symgrad::detail
