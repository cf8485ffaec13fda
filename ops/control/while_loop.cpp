#include "while_loop.hpp"

#include <limits>

#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "hoisting_guard.hpp"
#include "loop_kernel.hpp"
#include "scan_builder.hpp"

namespace symgrad {
namespace detail {
namespace {

// As for a Scan, building the loop again puts its body through the passes.
std::optional<Outputs> simplify_while(const SimplifyContext& c) {
  std::vector<bool> wanted = c.used;
  wanted.front() = wanted.back() = true;
  if (c.node.attr<bool>("is_simplified") && std::ranges::all_of(wanted, std::identity())) return {};
  ScanBuilder builder(c.node.inputs()[0], false);
  const Outputs arguments = builder.copy_step(c.node, c.node.inputs(), wanted).first;
  Outputs outputs(wanted.size());
  outputs.back() = builder.finish_while({{"is_simplified", true}});
  for (std::size_t i = 0; i + 1 < outputs.size(); ++i)
    outputs[i] = builder.last(arguments[ScanLayout::first_carry + i]);
  return outputs;
}

/// A loop's condition is tested before the first step and after each, but the user's function builds it only once.
class LoopCondition {
 public:
  LoopCondition(const std::function<Output(const Outputs&)>& condition, const Outputs& initial) {
    const Location location = current_location();
    BodyBuilder builder(initial[0].graph());
    Outputs arguments = {builder.add_loop_index()};
    for (const Output& value : initial)
      arguments.push_back(builder.add_argument({value.dtype(), type_of(value).shape}));
    const Output holds = condition({arguments.begin() + 1, arguments.end()});
    set_current_location(location);
    if (holds.dtype() != DType::boolean || holds.shape().rank() != 0) {
      fail("the condition of while_loop must be a bool scalar, not {}", to_string(holds));
    }
    closure_ = builder.finish(arguments, {holds});
  }

  /// `index` is -1 before the first step.
  Output after(const Output& index, const Outputs& carries) const {
    Outputs arguments = {index};
    arguments.insert(arguments.end(), carries.begin(), carries.end());
    arguments.insert(arguments.end(), closure_.captures.begin(), closure_.captures.end());
    return InlinedBody(index.graph(), *closure_.body, arguments).results()[0];
  }

 private:
  Closure closure_;
};

void require_same_carries(const Outputs& before, const Outputs& after) {
  if (after.size() != before.size())
    fail("while_loop has {} carries, but its body returns {}", before.size(), after.size());
  for (std::size_t i = 0; i < before.size(); ++i) {
    require_in_graph(after[i], Handles::graph(before[i]));
    if (before[i].dtype() == after[i].dtype() && may_be_equal(before[i].shape(), after[i].shape())) continue;
    fail("carry {} of while_loop must keep its dtype and shape, but changes from {} to {}", i,
         describe(before[i].dtype(), before[i].shape()), describe(after[i].dtype(), after[i].shape()));
  }
}

}  // namespace

const OpDef& while_op() {
  static const OpDef op = {
      .name = "While",
      .signature = "max_iterations: int64, inputs: list(Tin) -> outputs: list(Tout), steps: int64",
      .attrs = {required_attr<BodyPointer>("body"),
                required_attr<std::vector<DType>>("Tout"),
                required_attr<std::int64_t>("carries"),
                {"slices", std::int64_t{0}},
                {"is_simplified", false},
                // For the expansion of a Scan: how many of the last carries are its stacks, and its direction.
                {"stacks", std::int64_t{0}},
                {"reverse", false}},
      .infer = [](InferContext& c) { infer_step(c); },
      .prepare = prepare_loop,
      .simplify = simplify_while,
      .engine = Engine{.lower = lower_loop}};
  return op;
}

void add_while_ops(OpTable& ops) { ops.add(while_op()); }

}  // namespace detail

Outputs while_loop(const std::function<Output(const Outputs&)>& condition,
                   const std::function<Outputs(const Outputs&)>& body, const Inputs& initial,
                   const WhileOptions& options) {
  const Graph graph = initial.graph();
  const Outputs first = detail::loop_inputs(initial);
  const Location location = detail::current_location();
  const std::int64_t bound = options.max_iterations.value_or(std::numeric_limits<std::int64_t>::max());
  if (bound < 0) detail::fail("while_loop: max_iterations must not be negative, but is {}", bound);
  const detail::LoopCondition holds(condition, first);
  const Output starts = holds.after(Input(-1).output_in(graph, DType::int64), first);
  const auto first_node = static_cast<int>(detail::Handles::graph(graph).nodes.size());
  detail::ScanBuilder builder(Input(bound).output_in(graph, DType::int64), false);
  const Output goes_on = builder.add_carry(starts);
  Outputs carries;
  for (const Output& value : first) carries.push_back(builder.add_carry(value));
  const Outputs next = body(carries);
  detail::set_current_location(location);
  detail::require_same_carries(carries, next);
  builder.set_next(goes_on, holds.after(builder.index(), next));
  for (std::size_t i = 0; i < carries.size(); ++i) builder.set_next(carries[i], next[i]);
  const Node loop = builder.finish_while().node();
  for (Output& carry : carries) carry = builder.last(carry);
  return detail::guard_hoisted_work({loop, first_node, starts, first, carries});
}

}  // namespace symgrad
