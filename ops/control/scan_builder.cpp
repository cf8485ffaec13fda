#include "scan_builder.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "../../autodiff/graph/add_node.hpp"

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

}  // namespace

ScanBuilder::ScanBuilder(const Output& steps, bool reverse)
    : steps_(steps), reverse_(reverse), body_(std::in_place, steps.graph()), index_(body_->add_loop_index()) {}

Output ScanBuilder::add_carry(const Output& initial) {
  return carries_.emplace_back(Part{initial, body_->add_argument({initial.dtype(), type_of(initial).shape})}).inner;
}

Output ScanBuilder::add_slice(const Output& stack) {
  Extents shape = type_of(stack).shape;
  if (shape.empty()) fail("scan cannot run over the scalar {}", to_string(stack));
  shape.erase(0);
  return slices_.emplace_back(Part{stack, body_->add_argument({stack.dtype(), shape})}).inner;
}

void ScanBuilder::set_next(const Output& carry, const Output& next, bool wanted) {
  Part& part = *std::ranges::find_if(carries_, [&](const Part& each) { return is_same(each.inner, carry); });
  part.next = next;
  part.is_kept = wanted;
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

// Views cost nothing to compute again. Inner loops are computed again too, so that stacks are never ragged.
void ScanBuilder::add_residuals(Body& body, int carries) const {
  std::unordered_set<Value, ValueHash> stacked(body.results.begin() + carries, body.results.end());
  const auto add = [&](Value value) {
    if (stacked.insert(value).second) body.results.push_back(value);
  };
  std::for_each_n(body.arguments.begin() + ScanLayout::first_carry, carries, add);
  const auto holds_body = [](const Attr& attr) { return std::holds_alternative<BodyPointer>(attr.value); };
  for (NodeData& node : body.graph->nodes) {
    if (node.inputs.empty() || node.op->view || std::ranges::any_of(node.attrs, holds_body)) continue;
    if (!node.op->prepare && !node.op->map) continue;
    for (const Value value : values_of(node)) {
      if (value.type().values.empty() && has_only_extents_of(value.type().shape, body.arguments)) add(value);
    }
  }
}

void ScanBuilder::finish(bool for_gradient) {
  const Outputs results = keep_needed();
  Outputs arguments = {index_};
  NodeSpec spec = {&scan_op(), {Handles::value(steps_)}};
  for (const auto* parts : {&carries_, &slices_}) {
    for (const Part& part : *parts) {
      if (!part.is_kept) continue;
      arguments.push_back(part.inner);
      spec.inputs.push_back(Handles::value(part.outer));
    }
  }
  const Closure closure = body_->finish(arguments, results);
  body_.reset();
  if (results.empty()) return;
  const std::int64_t carries = std::ranges::count_if(carries_, &Part::is_kept);
  if (for_gradient) add_residuals(*closure.body, static_cast<int>(carries));
  for (const Output& capture : closure.captures) spec.inputs.push_back(Handles::value(capture));
  std::vector<DType> dtypes;
  for (const Value result : closure.body->results) dtypes.push_back(result.type().dtype);
  spec.attrs = {{"body", BodyPointer(closure.body)},
                {"Tout", dtypes},
                {"carries", carries},
                {"slices", std::int64_t{std::ranges::count_if(slices_, &Part::is_kept)}},
                {"reverse", reverse_},
                {"is_simplified", !for_gradient}};
  spec.controls = closure.controls;
  GraphData& graph = Handles::graph(steps_);
  const std::vector<Value> outputs = add_node(graph, std::move(spec));
  auto output = outputs.begin();
  for (auto* parts : {&carries_, &stacks_}) {
    for (Part& part : *parts) {
      if (part.is_kept) part.result = Handles::wrap(graph, *output++);
    }
  }
}

}  // namespace symgrad::detail
