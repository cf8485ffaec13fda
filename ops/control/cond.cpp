#include "cond.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "../op_table.hpp"
#include "if_builder.hpp"

namespace symgrad {
namespace detail {
namespace {

// Extents that are not open (see if_builder.hpp) are the same in both branches, so either branch can give them.
ScratchList<ValueType> types_of_either_branch(const InferContext& c) {
  ScratchList<ValueType> types(c.outputs());
  std::ranges::transform(branch_of(c, true).results, types.begin(), &Value::type);
  if (std::ranges::all_of(types, [](const ValueType& type) { return to_shape(type.shape).is_known(); })) return types;
  const ScratchList<ValueType> arguments(c.inputs() - first_if_capture);
  for (int i = first_if_capture; i < c.inputs(); ++i) arguments[i - first_if_capture] = c.type(i);
  try {
    return infer_body(branch_of(c, true), arguments);
  } catch (const InvalidArgument&) {
    return infer_body(branch_of(c, false), arguments);
  }
}

void infer_if(InferContext& c) {
  const ScratchList<ValueType> types = types_of_either_branch(c);
  const auto& open = c.attr<std::vector<std::int64_t>>("open");
  const Ints extents = c.ints(1);
  for (int i = 0; i < extents.size(); ++i) {
    const auto place = open.begin() + 2 * std::ptrdiff_t{i};
    if (place[0] >= 0) types[place[0]].shape[static_cast<int>(place[1])] = extents[i];
  }
  for (int i = 0; i < c.outputs(); ++i) c.set(i, types[i].shape);
}

// Drops the outputs that nothing reads, and the captures that only those need. Unlike a loop's step, the branches are
// not rebuilt in the outer graph, since their nodes would merge with outer ones and run whichever branch is taken.
std::optional<Outputs> without_unused(const SimplifyContext& c) {
  const NodeContext node(Handles::node(c.node));
  Body bodies[] = {branch_of(node, false), branch_of(node, true)};
  std::vector<bool> is_read(bodies[0].arguments.size());
  for (Body& body : bodies) {
    const std::vector<Value> results = std::exchange(body.results, {});
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (c.used[i]) body.results.push_back(results[i]);
    }
    const NeededNodes needed = needed_nodes(body);
    for (std::size_t i = 0; i < is_read.size(); ++i)
      is_read[i] = is_read[i] || needed.contains(*body.arguments[i].node);
  }
  if (std::ranges::all_of(c.used, std::identity()) && std::ranges::all_of(is_read, std::identity())) return {};
  Outputs inputs = c.node.inputs();
  for (auto i = std::ssize(is_read) - 1; i >= 0; --i) {
    if (is_read[i]) continue;
    inputs.erase(inputs.begin() + first_if_capture + i);
    for (Body& body : bodies) body.arguments.erase(body.arguments.begin() + i);
  }
  std::vector<DType> dtypes;
  for (const Value result : bodies[0].results) dtypes.push_back(result.type().dtype);
  std::vector<std::int64_t> open = node.attr<std::vector<std::int64_t>>("open");
  for (std::size_t i = 0; i < open.size(); i += 2) {
    open[i] = open[i] >= 0 && c.used[open[i]] ? std::count(c.used.begin(), c.used.begin() + open[i], true) : -1;
  }
  const Outputs kept = apply_op(if_op(), inputs,
                                {{"then_branch", std::make_shared<const Body>(bodies[1])},
                                 {"else_branch", std::make_shared<const Body>(bodies[0])},
                                 {"Tout", dtypes},
                                 {"open", open}});
  Outputs outputs(c.used.size());
  auto next = kept.begin();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (c.used[i]) outputs[i] = *next++;
  }
  return outputs;
}

// Rebuilds the branch to take arguments with the dtypes of `captures`, and to cast them inside to its former dtypes.
BodyPointer with_casts_inside(const Body& branch, std::span<const Output> captures) {
  Body body = {make_unnamed_graph(), {}, {}};
  std::vector<Value> wide;
  for (std::size_t i = 0; i < captures.size(); ++i) {
    ValueType type = branch.arguments[i].type();
    const DType dtype = std::exchange(type.dtype, captures[i].dtype());
    wide.push_back(add_cast(*body.graph, body.arguments.emplace_back(add_argument(*body.graph, type)), dtype));
  }
  const InlinedBody inlined(Handles::wrap(*body.graph), branch, Handles::wrap(*body.graph, wide));
  for (const Output& result : inlined.results()) body.results.push_back(Handles::value(result));
  return std::make_shared<const Body>(std::move(body));
}

// Moves the casts of large 16-bit captures into the branches, where their readers can absorb them.
std::optional<Outputs> with_narrow_captures(const Node& node) {
  Outputs inputs = node.inputs();
  const auto is_widened = [](const Output& input) { return before_large_widening(input).dtype() != input.dtype(); };
  if (std::ranges::none_of(inputs, is_widened)) return {};
  std::ranges::transform(inputs, inputs.begin(), before_large_widening);
  Attrs attrs = Handles::node(node).attrs;
  for (Attr& attr : attrs) {
    auto* branch = std::get_if<BodyPointer>(&attr.value);
    if (branch != nullptr) *branch = with_casts_inside(**branch, std::span(inputs).subspan(first_if_capture));
  }
  return apply_op(if_op(), inputs, attrs);
}

std::optional<Outputs> simplify_if(const SimplifyContext& c) {
  const Outputs inputs = c.node.inputs();
  if (constant_of(inputs[0]) == nullptr) {
    const std::optional<Outputs> fewer = without_unused(c);
    return fewer ? fewer : with_narrow_captures(c.node);
  }
  const Body& taken = branch_of(NodeContext(Handles::node(c.node)), is_uniformly(inputs[0], 1));
  return InlinedBody(c.node.graph(), taken, {inputs.begin() + first_if_capture, inputs.end()}).results();
}

}  // namespace

const OpDef& if_op() {
  static const OpDef op = {
      .name = "If",
      .signature = "cond: bool, extents: int64, input: list(Tin) -> output: list(Tout)",
      .attrs = {required_attr<BodyPointer>("then_branch"), required_attr<BodyPointer>("else_branch"),
                required_attr<std::vector<DType>>("Tout"),
                // An output, or -1 for one that was dropped, and an axis for each open extent.
                required_attr<std::vector<std::int64_t>>("open")},
      .infer = infer_if,
      .prepare = prepare_if,
      .simplify = simplify_if,
      .engine = Engine{.lower = lower_if}};
  return op;
}

void add_cond_ops(OpTable& ops) { ops.add(if_op()); }

}  // namespace detail

Outputs cond(Input predicate, const std::function<Outputs()>& then, const std::function<Outputs()>& otherwise) {
  detail::IfBuilder builder(predicate.output());
  const Outputs a = builder.build(true, then);
  const Outputs b = builder.build(false, otherwise);
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (detail::may_be_equal(a[i].shape(), b[i].shape())) continue;
    detail::fail("the branches disagree on the shape of value {}: it is {} and {}", i, to_string(a[i].shape()),
                 to_string(b[i].shape()));
  }
  return builder.finish(a, b);
}

}  // namespace symgrad
