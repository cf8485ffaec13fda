#include "../../autodiff/compiler/fused_op.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "loop_kernel.hpp"

namespace symgrad::detail {
namespace {

using Id = KernelValues::Id;
using Array = KernelValues::Array;

// True if the step is best held in scalars. One of maps alone runs best on vectors, and one with a large value does
// most of its work in memory anyway.
bool works_on_scalars(const Program& step) {
  bool has_more_than_maps = false;
  for (const NodeData& node : step.graph->nodes) {
    if (node.inputs.empty()) continue;
    const auto is_large = [](Value value) {
      return known_less(costs::most_small_elements, product(value.type().shape));
    };
    if (std::ranges::any_of(node.inputs, is_large)) return false;
    const auto is_plain = [](const NodeData& each) {
      return each.inputs.empty() || each.op->engine->map || is_reshape(each);
    };
    const bool is_region = node.op == &fused_op();
    if (is_region ? !std::ranges::all_of(get_attr<BodyPointer>(node, "body")->graph->nodes, is_plain) : !is_plain(node))
      has_more_than_maps = true;
  }
  return has_more_than_maps;
}

class LoopLowerer {
 public:
  explicit LoopLowerer(LowerContext& c)
      : c_(c),
        to_(c.to),
        layout_(c),
        is_while_(c.node_data().op == &while_op()),
        step_(to_.body_of(c.node_data(), 0, [&] { return step_program(c.node_data()); })),
        most_scalars_(works_on_scalars(step_) ? costs::most_small_elements : costs::most_tiny_elements),
        arguments_(c.inputs()),
        memory_(step_.results.size()) {}

  bool run() {
    const Ref steps = is_while_ ? c_.index(0, 0) : to_.number(c_.ints(0)[0].value());
    List<Array> stacks(c_.inputs() + step_.results.size());
    for (int i = layout_.first_slice; i < c_.inputs(); ++i) {
      if (layout_.is_slice(i)) stacks[i] = to_.array(c_.input(i));
      if (!layout_.is_slice(i)) arguments_[i] = to_.capture(c_.input(i));
    }
    for (int i = layout_.carries; i < std::ssize(step_.results); ++i) stacks[c_.inputs() + i] = c_.output_array(i);
    start_carries();
    loops::Builder& code = to_.code;
    const Ref counter = code.begin_loop(steps, carried_);
    if (is_while_) code.leave_unless(code.to_index(carried_[0]));
    const bool reverses = !is_while_ && c_.attr<bool>("reverse");
    const Ref index = reverses ? code.advance(code.advance(steps, -1), counter, -1) : counter;
    arguments_[0] = to_.scalar(DType::int64, code.from_index(index));
    std::ranges::copy(carries(), arguments_.begin() + ScanLayout::first_carry);
    for (int i = layout_.first_slice; i < layout_.first_capture; ++i) {
      arguments_[i] = to_.in_memory(c_.dtype(i), row_of(c_.shape(i)), row_of(stacks[i], c_.dtype(i), index));
    }
    for (int i = layout_.carries; i < std::ssize(step_.results); ++i)
      memory_[i] = row_of(stacks[c_.inputs() + i], c_.output_dtype(i), index);
    if (!lower_step()) return false;
    finish(code.end_loop(carried_), stacks);
    return true;
  }

 private:
  static Shape row_of(const Shape& stack) { return Shape::of(Dims(stack.begin() + 1, stack.end())); }

  Array row_of(const Array& stack, DType dtype, Ref index) {
    const Ref offset = to_.code.multiply(index, to_.number(stack.strides[0] * size_of(dtype)));
    return {to_.code.add(stack.address, offset), Dims(stack.strides.begin() + 1, stack.strides.end())};
  }

  bool is_scalars(int carry) const { return c_.output_shape(carry).elements() <= most_scalars_; }

  // The loop carries the scalars of a small carry, and the addresses of the two buffers of a larger one.
  void start_carries() {
    for (int i = 0; i < layout_.carries; ++i) {
      const Id initial = c_.input(ScanLayout::first_carry + i);
      if (is_scalars(i)) {
        std::ranges::copy(to_.elements(initial), std::back_inserter(carried_));
        continue;
      }
      to_.store(c_.output_array(i), initial);
      if (step_.is_in_place(i)) continue;
      carried_.push_back(c_.output_array(i).address);
      carried_.push_back(to_.new_array(c_.output_dtype(i), c_.output_shape(i)).address);
    }
  }

  // The carries' current values, read from `carried_`. Also sets `memory_` to where their next values go.
  List<Id> carries() {
    List<Id> values;
    const Ref* next = carried_.data();
    for (int i = 0; i < layout_.carries; ++i) {
      const Shape& shape = c_.output_shape(i);
      if (is_scalars(i)) {
        values.push_back(to_.from_scalars(c_.output_dtype(i), shape, {next, next + shape.elements()}));
        next += shape.elements();
        continue;
      }
      const Array current = {step_.is_in_place(i) ? c_.output_array(i).address : *next++, row_major_strides(shape)};
      values.push_back(to_.in_memory(c_.output_dtype(i), shape, current));
      if (!step_.is_in_place(i)) memory_[i] = {*next++, current.strides};
    }
    return values;
  }

  bool lower_step() {
    const ScratchList<ValueType> types(c_.inputs());
    List<Operand> operands;
    for (int i = 0; i < c_.inputs(); ++i) {
      layout_.narrow_to_step(i, types[i] = *c_.types()[i].type);
      operands.push_back({&types[i], nullptr});
    }
    const double before = to_.cost;
    const std::optional<List<Id>> results = to_.lower_body(step_, operands, arguments_, memory_, c_.range);
    if (!results) return false;
    Ref* next = carried_.data();
    for (int i = 0; i < std::ssize(*results); ++i) {
      const Id result = (*results)[i];
      if (to_.shape(result) != (i < layout_.carries ? c_.output_shape(i) : row_of(c_.output_shape(i)))) return false;
      if (memory_[i].address != loops::none) to_.deliver(memory_[i], result);
      if (i >= layout_.carries) continue;
      if (is_scalars(i)) {
        next = std::ranges::copy(to_.elements(result), next).out;
      } else if (!step_.is_in_place(i)) {
        std::swap(next[0], next[1]);
        next += 2;
      }
    }
    // An in-place carry that is small was updated as scalars, so it must be stored back.
    for (int i = 0; i < layout_.carries; ++i) {
      if (step_.is_in_place(i) && !is_scalars(i)) to_.deliver(c_.output_array(i), (*results)[i]);
    }
    to_.loop_cost = to_.cost - before;
    return true;
  }

  void finish(Ref taken, const List<Array>& stacks) {
    loops::Builder& code = to_.code;
    std::ranges::copy(carries(), c_.results.begin());
    for (int i = layout_.carries; i < std::ssize(step_.results); ++i) {
      c_.results[i] = to_.in_memory(c_.output_dtype(i), c_.output_shape(i), stacks[c_.inputs() + i]);
    }
    if (!is_while_) return;
    c_.require(code.multiply(code.to_index(carried_[0]), code.advance(taken, 1)), 1, unbounded_loop_message, {}, -1);
    c_.results.back() = to_.scalar(DType::int64, code.from_index(taken));
  }

  LowerContext& c_;
  Lowering& to_;
  ScanLayout layout_;
  bool is_while_;
  const Program& step_;
  std::int64_t most_scalars_;
  List<Id> arguments_;
  List<Array> memory_;
  List<Ref> carried_;
};

}  // namespace

bool lower_loop(LowerContext& c) {
  const bool has_steps = c.node_data().op == &while_op() || c.ints(0)[0].is_known();
  return has_steps && LoopLowerer(c).run();
}

}  // namespace symgrad::detail
