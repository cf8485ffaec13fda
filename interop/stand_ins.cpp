#include "stand_ins.hpp"

#include "../autodiff/graph/add_node.hpp"
#include "../autodiff/graph/core_ops.hpp"

namespace symgrad::detail {

NodeData& copy_on_stand_ins(GraphData& scratch, const NodeData& node) {
  scratch.origin = node.origin;
  std::vector<Value> stand_ins;
  for (const Value input : node.inputs) {
    const Tensor* constant = constant_of(input);
    stand_ins.push_back(constant != nullptr ? add_constant(scratch, *constant) : add_argument(scratch, input.type()));
  }
  return create_node(scratch, {node.op, stand_ins, node.attrs});
}

}  // namespace symgrad::detail
