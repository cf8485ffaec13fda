#include "scan_builder.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/data_extents.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "carry_updates.hpp"

namespace symgrad::detail {
namespace {

bool is_same(const Output& a, const Output& b) { return Handles::value(a) == Handles::value(b); }

// True if each extent is known, or is one that these values have.
template <class Values>
bool has_only_extents_of(const Extents& shape, const Values& values) {
  return shape.size() < max_internal_rank - 1 &&
         std::ranges::all_of(
             shape,
             [&](Extent extent) {
               return extent.is_known() || std::ranges::any_of(values, [&](Value value) {
                        return std::ranges::find(value.type().shape, extent) != value.type().shape.end();
                      });
             });
}

// For each node, whether its shapes may depend on the data of a step.
std::vector<bool> find_varying_shapes(const Body& body) {
  std::vector<bool> varies;
  for (const NodeData& node : body.graph->nodes) {
    const auto passes_on = [&](Value input) {
      return varies[input.node->id] &&
             !(has_only_extents_of(input.type().shape, body.arguments) && input.type().values.empty());
    };
    varies.push_back(node.dependence.is_dynamic || node.has_body() || std::ranges::any_of(node.inputs, passes_on) ||
                     has_extents_from_data(node));
  }
  return varies;
}

// True if all values are small, or have short independent rows. Recomputing a cheap op then costs less than stacking
// it.
bool has_short_rows(const Body& body) {
  const auto is_small = [](const ValueType& type) { return has_at_most(type, costs::most_small_elements); };
  const auto is_short = [](const ValueType& type) {
    return !type.shape.empty() && known_less(product(type.shape, 1), costs::most_recomputed_row + 1);
  };
  return std::ranges::all_of(body.graph->nodes, [&](const NodeData& node) {
    return node.inputs.empty() || std::ranges::all_of(node.outputs, is_small) ||
           (std::ranges::all_of(node.outputs, is_short) && (!node.op->engine->pieces || row_rule_of(node)));
  });
}

bool is_cheap(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  return engine.pieces || (is_map(node) && engine.map(NodeContext(node)).cost <= costs::most_recomputed_cost);
}

}  // namespace

Outputs loop_inputs(const Inputs& inputs) {
  const Graph graph = inputs.graph();
  const auto model =
      std::ranges::find_if(inputs, [](const Input& each) { return each.has_dtype() && is_float(each.dtype()); });
  Outputs values;
  for (const Input& input : inputs) {
    const bool follows = model != inputs.end() && is_float(input.dtype());
    values.push_back(input.output_in(graph, follows ? model->dtype() : input.dtype()));
  }
  return values;
}

ScanBuilder::ScanBuilder(const Output& steps, bool reverse)
    : steps_(steps), reverse_(reverse), body_(std::in_place, steps.graph()), index_(body_->add_loop_index()) {}

Output ScanBuilder::add_carry(const Output& initial) {
  rely_in_body(Handles::graph(initial), Handles::value(initial));
  const Output carry = body_->add_argument({initial.dtype(), type_of(initial).shape});
  Handles::value(carry).node->same_shape = Handles::value(initial);
  return carries_.emplace_back(Part{initial, carry}).inner;
}

Output ScanBuilder::add_slice(const Output& stack) {
  rely_in_body(Handles::graph(stack), Handles::value(stack));
  Extents shape = type_of(stack).shape;
  if (shape.empty()) fail("scan cannot run over the scalar {}", to_string(stack));
  shape.erase(0);
  return slices_.emplace_back(Part{stack, body_->add_argument({stack.dtype(), shape})}).inner;
}

void ScanBuilder::set_next(const Output& carry, const Output& next, bool wanted) {
  Part& part = *std::ranges::find_if(carries_, [&](const Part& each) { return is_same(each.inner, carry); });
  part.next = next;
  part.is_kept = wanted;
  Value source = Handles::value(next);
  while (source.node->op == &identity_op() && source.node->controls.empty()) source = source.node->inputs[0];
  const bool may_be_condition =
      &part == carries_.data() && carry.dtype() == DType::boolean && carry.shape().rank() == 0;
  if (source != Handles::value(carry) || may_be_condition) return;
  // A carry that never changes becomes a capture, unless it may be the condition of a While.
  body_->substitute(carry, part.outer);
  part.result = part.outer;
  part.is_kept = false;
}

std::pair<Outputs, Outputs> ScanBuilder::copy_step(const Node& loop, const Outputs& inputs,
                                                   const std::vector<bool>& wanted) {
  const ScanLayout layout{NodeContext(Handles::node(loop))};
  Outputs arguments = inputs;
  arguments[0] = index_;
  for (int i = ScanLayout::first_carry; i < layout.first_slice; ++i) arguments[i] = add_carry(inputs[i]);
  for (int i = layout.first_slice; i < layout.first_capture; ++i) {
    const Value slice = Handles::value(add_slice(before_large_widening(inputs[i])));
    arguments[i] = Handles::wrap(Handles::graph(loop), add_cast(Handles::graph(loop), slice, inputs[i].dtype()));
  }
  const Outputs results = InlinedBody(loop.graph(), *loop.attr<BodyPointer>("body"), arguments).results();
  for (int i = 0; i < layout.carries; ++i) set_next(arguments[ScanLayout::first_carry + i], results[i], wanted[i]);
  return {arguments, results};
}

Output ScanBuilder::last(const Output& carry) const {
  return std::ranges::find_if(carries_, [&](const Part& each) { return is_same(each.inner, carry); })->result;
}

int ScanBuilder::add_stack(const Output& value) {
  const auto is_value = [&](const Part& part) { return is_same(part.inner, value); };
  if (const auto known = std::ranges::find_if(stacks_, is_value); known != stacks_.end()) {
    return static_cast<int>(known - stacks_.begin());
  }
  const auto slice = std::ranges::find_if(slices_, is_value);
  const bool is_new = slice == slices_.end();
  stacks_.push_back({.outer = {}, .inner = value, .result = is_new ? Output() : slice->outer, .is_kept = is_new});
  return static_cast<int>(stacks_.size()) - 1;
}

Outputs ScanBuilder::carries() const {
  Outputs values;
  for (const Part& carry : carries_) values.push_back(carry.inner);
  return values;
}

bool ScanBuilder::is_slice(const Output& value) const {
  return std::ranges::any_of(slices_, [&](const Part& slice) { return is_same(slice.inner, value); });
}

bool ScanBuilder::can_stack(const Output& value) {
  std::vector<Value> arguments;
  for (const auto* parts : {&carries_, &slices_}) {
    for (const Part& part : *parts) arguments.push_back(Handles::value(part.inner));
  }
  return has_only_extents_of(type_of(value).shape, arguments);
}

Outputs ScanBuilder::keep_needed() {
  while (true) {
    Outputs results;
    for (const Part& carry : carries_) {
      if (carry.is_kept) results.push_back(carry.next);
    }
    for (const Part& stack : stacks_) {
      if (stack.is_kept) results.push_back(stack.inner);
    }
    bool is_settled = true;
    for (auto* parts : {&carries_, &slices_}) {
      Outputs arguments;
      for (const Part& part : *parts) arguments.push_back(part.inner);
      const std::vector<bool> used = body_->are_used(arguments, results);
      for (std::size_t i = 0; i < used.size(); ++i) {
        if (used[i] && !std::exchange((*parts)[i].is_kept, true) && parts == &carries_) is_settled = false;
      }
    }
    if (is_settled) return results;
  }
}

// A gradient often uses only the shape of a slice of a carry's stack. A carry of that shape serves as well, and needs
// no stack.
void ScanBuilder::replace_shape_only_slices(const Outputs& results) {
  Outputs arguments;
  for (const Part& slice : slices_) arguments.push_back(slice.inner);
  const std::vector<bool> is_read = body_->are_read(arguments, results);
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    const Output& inner = slices_[i].inner;
    const auto alike = std::ranges::find_if(carries_, [&](const Part& carry) {
      return carry.inner.dtype() == inner.dtype() && type_of(carry.inner).shape == type_of(inner).shape;
    });
    if (is_read[i] || alike == carries_.end()) continue;
    body_->substitute(inner, alike->outer);
    slices_[i].is_kept = false;
  }
}

// Stacks the values that the gradient may read. Views, expansions and widening casts are recomputed instead, except for
// a small part of a large value, which is far cheaper to stack than the whole. Inner scans are recomputed too, so that
// their stacks are not stacked.
void ScanBuilder::add_residuals(Body& body, int carries) const {
  std::unordered_set<Value, ValueHash> stacked(body.results.begin() + carries, body.results.end());
  const auto add = [&](Value value) {
    if (stacked.insert(value).second) body.results.push_back(value);
  };
  std::for_each_n(body.arguments.begin() + ScanLayout::first_carry, carries, add);
  // Slices and captures are available in the backward loop anyway.
  const std::unordered_set<Value, ValueHash> available(body.arguments.begin() + ScanLayout::first_carry + carries,
                                                       body.arguments.end());
  const auto changes = [&](Value value) {
    while (value.node->op->engine->view) value = value.node->inputs[0];
    return !available.contains(value);
  };
  const bool recomputes = has_short_rows(body);
  const std::vector<bool> may_vary = find_varying_shapes(body);
  const auto is_stackable = [&](Value value) {
    const Extents& shape = value.type().shape;
    const bool has_fixed_shape = value.node->id < std::ssize(may_vary) && !may_vary[value.node->id];
    return (has_fixed_shape && shape.size() < max_internal_rank - 1) || has_only_extents_of(shape, body.arguments);
  };
  for (NodeData& node : body.graph->nodes) {
    if (node.inputs.empty() || node.op == &scan_op() || is_widening(node) || (recomputes && is_cheap(node))) continue;
    const bool is_computed = (node.op->prepare || node.op->engine->map) && !node.op->engine->is_part;
    for (const Value value : values_of(node)) {
      if (!is_computed && !(is_much_smaller(value.type(), node.inputs[0].type()) && changes(node.inputs[0]))) continue;
      if (value.type().values.empty() && is_stackable(value)) add(value);
    }
  }
  for (int carry = 0; carry < carries; ++carry) {
    for (const NodeData* update : updates_of_carry(body, carry)) {
      if (!is_stackable(update->inputs[1])) break;
      add(update->inputs[1]);
      if (const Value old = add_overwritten(body, *update); is_stackable(old)) add(old);
    }
  }
}

void ScanBuilder::finish(bool for_gradient) {
  add_loop(scan_op(), for_gradient, {{"reverse", reverse_}, {"is_simplified", !for_gradient}});
}

Output ScanBuilder::finish_while(Attrs attrs) { return add_loop(while_op(), false, std::move(attrs)); }

// Returns the node's last output, if there is a node.
Output ScanBuilder::add_loop(const OpDef& op, bool stacks_residuals, Attrs attrs) {
  const Outputs results = keep_needed();
  if (!stacks_residuals) replace_shape_only_slices(results);
  Outputs arguments = {index_};
  NodeSpec spec = {&op, {Handles::value(steps_)}, std::move(attrs)};
  for (const auto* parts : {&carries_, &slices_}) {
    for (const Part& part : *parts) {
      if (!part.is_kept) continue;
      arguments.push_back(part.inner);
      spec.inputs.push_back(Handles::value(part.outer));
    }
  }
  const Closure closure = body_->finish(arguments, results);
  body_.reset();
  if (results.empty()) return {};
  const std::int64_t carries = std::ranges::count_if(carries_, &Part::is_kept);
  if (stacks_residuals) add_residuals(*closure.body, static_cast<int>(carries));
  for (const Output& capture : closure.captures) spec.inputs.push_back(Handles::value(capture));
  std::vector<DType> dtypes;
  for (const Value result : closure.body->results) dtypes.push_back(result.type().dtype);
  spec.attrs.push_back({"body", BodyPointer(closure.body)});
  spec.attrs.push_back({"Tout", dtypes});
  spec.attrs.push_back({"carries", carries});
  spec.attrs.push_back({"slices", std::int64_t{std::ranges::count_if(slices_, &Part::is_kept)}});
  if (stacks_residuals) spec.attrs.push_back({"residuals", std::int64_t{std::ssize(dtypes) - std::ssize(results)}});
  spec.controls = closure.controls;
  GraphData& graph = Handles::graph(steps_);
  const std::vector<Value> outputs = add_node(graph, std::move(spec));
  auto output = outputs.begin();
  for (auto* parts : {&carries_, &stacks_}) {
    for (Part& part : *parts) {
      if (part.is_kept) part.result = Handles::wrap(graph, *output++);
    }
  }
  return Handles::wrap(graph, outputs.back());
}

}  // namespace symgrad::detail
