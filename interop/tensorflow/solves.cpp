#include "solves.hpp"

#include "../../ops/array/dims.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/linalg/diagonal.hpp"
#include "../../ops/linalg/matrix_ops.hpp"
#include "../../ops/linalg/solve.hpp"
#include "../../ops/op_table.hpp"

namespace symgrad::detail {
namespace {

// Broadcasts both operands to one batch shape. A copy of the OpDef keeps the exporter from lowering the solve again.
Outputs solve_with_equal_batches(const Node& node) {
  static const OpDef plain_solve = [] {
    OpDef op = *standard_ops().find("MatrixSolve");
    op.expand = nullptr;
    return op;
  }();
  Outputs operands = node.inputs();
  const Output a = operands[0];
  const Output b = operands[1];
  std::vector<Input> batch;
  for (int axis = -std::max(a.shape().rank(), b.shape().rank()); axis < -2; ++axis) {
    if (-axis > a.shape().rank() || -axis > b.shape().rank()) {
      batch.emplace_back(dim(-axis > a.shape().rank() ? b : a, axis));
    } else {
      batch.emplace_back(where(equal(dim(a, axis), 1), dim(b, axis), dim(a, axis)));
    }
  }
  for (Output& operand : operands) {
    std::vector<Input> extents = batch;
    std::ranges::copy(dims_of(operand, operand.shape().rank() - 2), std::back_inserter(extents));
    operand = broadcast_to(operand, extents);
  }
  return apply_op(plain_solve, operands, Handles::node(node).attrs);
}

Outputs solve_without_singular_matrices(const Node& node) {
  const Output a = node.inputs()[0];
  const Output is_singular = as_1_by_1(equal(log_determinant(a).sign, 0));
  const Output regular = where(is_singular, eye(a.graph(), dim(a, -1), a.dtype()), a);
  return {solve(regular, node.inputs()[1], {.adjoint = node.attr<bool>("adjoint")})};
}

}  // namespace

void lower_solve(Exporter& exporter, NodeData& node) {
  const Extents& a = node.inputs[0].type().shape;
  const Extents& b = node.inputs[1].type().shape;
  if (std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2)) {
    exporter.write_as_it_is(node);
  } else {
    exporter.write_as(node, exporter.inputs_of(node), solve_with_equal_batches);
  }
}

void lower_unchecked_solve(Exporter& exporter, NodeData& node) {
  exporter.write_as(node, exporter.inputs_of(node), solve_without_singular_matrices);
}

void lower_cholesky_backward(Exporter& exporter, NodeData& node) {
  exporter.write_as(node, exporter.inputs_of(node), node.op->expand);
}

}  // namespace symgrad::detail
