#include "batcher.hpp"

#include <algorithm>

#include "../../autodiff/graph/data_extents.hpp"
#include "../../autodiff/graph/origin_scope.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/pad.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/state/state.hpp"
#include "batch_step.hpp"
#include "rules/rules.hpp"

namespace symgrad::detail {
namespace {

bool has_bit(std::uint64_t mask, int input) { return input < 64 && (mask >> input & 1) != 0; }

bool reads_elements(Value output, int input) { return !has_bit(output.node->op->shape_only_inputs, input); }

bool has_shapes_from_rows(const NodeData& node, const RowList& inputs) {
  const std::uint64_t mask = node.dependence.through_ints | node.dependence.through_data;
  for (int i = 0; i < node.input_count(); ++i) {
    if (inputs[i].is_batched && (i < 64 ? has_bit(mask, i) : node.dependence.is_dynamic)) return true;
  }
  return false;
}

std::vector<bool> uneven_results(const Body& body) {
  std::vector<ValueType> types;
  for (const Value argument : body.arguments) types.push_back(argument.type());
  const ScratchList<ValueType> first = infer_body(body, types);
  const ScratchList<ValueType> second = infer_body(body, types);
  std::vector<bool> is_uneven;
  for (std::size_t i = 0; i < body.results.size(); ++i) is_uneven.push_back(!(first[i].shape == second[i].shape));
  return is_uneven;
}

// For each node of several outputs, which of them are read.
std::unordered_map<int, std::vector<bool>> used_outputs(const Body& body, const NeededNodes& needed) {
  std::unordered_map<int, std::vector<bool>> used;
  const auto use = [&](Value value) {
    if (value.node->output_count() > 1)
      used.try_emplace(value.node->id, value.node->output_count()).first->second[value.slot] = true;
  };
  std::ranges::for_each(body.results, use);
  for (const NodeData& node : body.graph->nodes) {
    if (needed.contains(node)) std::ranges::for_each(node.inputs, use);
  }
  return used;
}

void check_result(const BatchStep& step, int slot) {
  const Rows& result = step.results[slot];
  if (Handles::is_empty(result.value))
    throw_for_node(step.node, fmt::format("its batching rule does not set output {}", slot));
  const ValueType& given = type_of(result.value);
  Extents wanted = step.node.outputs[slot].shape;
  if (result.is_batched) wanted.insert(0, type_of(step.batcher.count()).values.at(0));
  const auto may_agree = [](Extent a, Extent b) { return !known_less(a, b) && !known_less(b, a); };
  if (given.dtype == step.node.outputs[slot].dtype && std::ranges::equal(given.shape, wanted, may_agree)) return;
  throw_for_node(step.node,
                 fmt::format("its batching rule gives {} for output {}, which must be {}", to_string(result.value),
                             slot, describe(step.node.outputs[slot].dtype, to_shape(wanted))));
}

ValueType row_type(const Output& stack) {
  rely_in_body(Handles::graph(stack), Handles::value(stack));
  const Extents& shape = type_of(stack).shape;
  return {stack.dtype(), Extents(shape.begin() + 1, shape.end())};
}

}  // namespace

RowList rows_of_inputs(const Inputs& xs, std::string_view transform) {
  if (xs.size() == 0) fail("{} needs at least one value, whose first extent is the number of rows", transform);
  Outputs values = loop_inputs(xs);
  for (const Output& x : values) {
    if (x.shape().rank() == 0) fail("{} cannot run over the scalar {}", transform, to_string(x));
  }
  const auto with_rows_of = [&](const Output& x, const Output& other) {
    if (type_of(x).shape[0] == type_of(other).shape[0]) return x;
    if (x.shape()[0] != any && other.shape()[0] != any) {
      fail("{} needs the same number of rows in each value, but {} has {} and {} has {}", transform, to_string(x),
           x.shape()[0], to_string(other), other.shape()[0]);
    }
    std::vector<Input> extents = dims_of(x);
    extents[0] = dim(other, 0);
    return with_checked_shape(x, extents, fmt::format("the numbers of rows that {} gets", transform));
  };
  // Through the first, each depends on the checks of all.
  for (const Output& other : values) values[0] = with_rows_of(values[0], other);
  RowList rows;
  for (const Output& x : values) rows.push_back({with_rows_of(x, values[0]), true});
  return rows;
}

Reach reach_of_rows() { return Reach(reads_elements); }

Reach::Flags batched_flags(const RowList& list) {
  Reach::Flags flags;
  for (const Rows& rows : list) flags.push_back(rows.is_batched);
  return flags;
}

Batcher::Batcher(Output count, const BatchingRegistry* registry)
    : count_(std::move(count)), registry_(batching_or_standard(registry)), reach_(reach_of_rows()) {}

std::vector<Input> Batcher::with_count(std::vector<Input> extents) const {
  const Extent count = type_of(count_).values.at(0);
  extents.insert(extents.begin(), count.is_known() ? Input(count.value()) : Input(count_));
  return extents;
}

Output Batcher::batched(const Rows& rows) const {
  return rows.is_batched ? rows.value : broadcast_to(rows.value, with_count(dims_of(rows.value)));
}

// A loop over the rows stacks even what they share. There may be no rows, so one more is added.
Output Batcher::as_foretold(const Rows& rows, bool is_batched) const {
  if (is_batched || !rows.is_batched) return is_batched ? batched(rows) : rows.value;
  std::vector<std::array<std::int64_t, 2>> paddings(rows.value.shape().rank());
  paddings[0][1] = 1;
  return pad(rows.value, paddings)[0];
}

RowList Batcher::run(const Body& body, const RowList& arguments) {
  if (std::optional<RowList> results = run_by_rules(body, arguments)) return std::move(*results);
  const Location location = current_location();
  const auto inlined = [&](const Outputs& row) { return InlinedBody(count_.graph(), body, row).results(); };
  const std::vector<bool> is_uneven = uneven_results(body);
  if (std::ranges::none_of(is_uneven, std::identity())) return run_in_loop(inlined, arguments);
  // The first row tells the shape that all must have.
  Outputs first;
  for (const Rows& rows : arguments) first.push_back(rows.is_batched ? gather(rows.value, 0) : rows.value);
  first = inlined(first);
  const auto checked = [&](const Outputs& row) {
    Outputs results = inlined(row);
    set_current_location(location);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!is_uneven[i]) continue;
      const std::string what = fmt::format(
          "vmap cannot stack rows of unequal length, but the shapes of result {} in "
          "the first row and in a later one",
          i);
      results[i] = with_checked_shape(results[i], shape_of(first[i]), what);
    }
    return results;
  };
  return run_in_loop(checked, arguments);
}

RowList Batcher::run(const OfOneRow& function, const RowList& arguments) {
  RowList given;
  const Closure closure = [&] {
    BodyBuilder builder(count_.graph());
    Outputs row;
    Outputs parameters;
    for (const Rows& rows : arguments) {
      row.push_back(rows.is_batched ? parameters.emplace_back(builder.add_argument(row_type(rows.value))) : rows.value);
      if (rows.is_batched) given.push_back(rows);
    }
    return builder.finish(parameters, function(row));
  }();
  for (const Output& capture : closure.captures) given.push_back({capture});
  return run(*closure.body, given);
}

std::optional<RowList> Batcher::run_by_rules(const Body& body, const RowList& arguments) {
  std::vector<RowList> values(body.graph->nodes.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) values[body.arguments[i].node->id] = {arguments[i]};
  const auto find = [&](std::span<const Value> inner) {
    RowList list;
    list.reserve(inner.size());
    for (const Value value : inner) list.push_back(values[value.node->id][value.slot]);
    return list;
  };
  const NeededNodes needed = needed_nodes(body);
  std::unordered_map<int, std::vector<bool>> used = used_outputs(body, needed);
  for (NodeData& node : body.graph->nodes) {
    if (!values[node.id].empty() || !needed.contains(node)) continue;
    RowList inputs = find(node.inputs);
    if (has_shapes_from_rows(node, inputs) && has_extents_from_data(node)) return {};
    std::optional<RowList> outputs =
        run_node(node, std::move(inputs), node.output_count() > 1 ? used[node.id] : std::vector{true});
    if (!outputs) return {};
    values[node.id] = std::move(*outputs);
  }
  return find(body.results);
}

RowList Batcher::run_in_loop(const OfOneRow& function, const RowList& arguments) {
  ScanBuilder loop(count_, false);
  Outputs row;
  for (const Rows& rows : arguments) row.push_back(rows.is_batched ? loop.add_slice(rows.value) : rows.value);
  RowList results;
  std::vector<int> stacks;
  for (const Output& result : function(row)) {
    results.push_back({result, loop.body().is_inside(result)});
    stacks.push_back(results.back().is_batched ? loop.add_stack(result) : -1);
  }
  loop.finish(true);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_batched) results[i].value = loop.stacked(stacks[i]);
  }
  return results;
}

std::optional<RowList> Batcher::run_node(NodeData& node, RowList inputs, std::vector<bool> used) {
  const OriginScope scope(Handles::graph(count_), node);
  BatchStep step = {*this, node, std::move(inputs), std::move(used), RowList(node.outputs.size())};
  for (int i = 0; i < node.input_count(); ++i) {
    if (step.is_batched(i) && !reads_elements({&node}, i)) step.inputs[i] = {step.blank_row(i)};
  }
  if (std::ranges::none_of(step.inputs, &Rows::is_batched)) {
    step.apply(step.all_as_given(), false);
    return std::move(step.results);
  }
  BatchContext context(step);
  if (const BatchFunction* rule = registry_.find(node.op->name)) {
    (*rule)(context);
  } else if (node.op->batch) {
    node.op->batch(context);
  } else if (node.op->engine->map || node.dependence.broadcasts) {
    batch_map(step);
  }
  if (std::ranges::all_of(step.results, Handles::is_empty, &Rows::value)) {
    if (has_extents_from_data(node)) return {};
    return run_in_loop([&](const Outputs& row) { return step.clone(row); }, step.inputs);
  }
  for (int slot = 0; slot < node.output_count(); ++slot) {
    if (step.used[slot]) check_result(step, slot);
  }
  return std::move(step.results);
}

RowFunction::RowFunction(const OfOneRow& function, const RowList& rows, bool draws_per_row) {
  const Location location = current_location();
  BodyBuilder builder(rows[0].value.graph());
  Outputs arguments = {draws_per_row ? builder.add_loop_index() : builder.add_argument({DType::int64})};
  for (const Rows& each : rows) arguments.push_back(builder.add_argument(row_type(each.value)));
  const Outputs results = function({arguments.begin() + 1, arguments.end()});
  set_current_location(location);
  closure_ = builder.finish(arguments, results);
}

RowList RowFunction::arguments(const RowList& rows, const Output& numbers) const {
  RowList all = {{numbers, true}};
  all.insert(all.end(), rows.begin(), rows.end());
  for (const Output& capture : closure_.captures) all.push_back({capture});
  return all;
}

Outputs RowFunction::on_rows(const RowList& rows, const Output& numbers, const BatchingRegistry* registry) const {
  const Location location = current_location();
  const Graph::NameScope scope = numbers.graph().scope("vmap");
  Batcher batcher(dim(rows[0].value, 0), registry);
  std::vector<Operation> effects;
  for (NodeData* control : closure_.controls) effects.push_back(Handles::wrap(Handles::graph(numbers), *control));
  const RowList results = batcher.run(body(), arguments(rows, numbers));
  set_current_location(location);
  Outputs stacks;
  for (const Rows& result : results) {
    stacks.push_back(effects.empty() ? batcher.batched(result) : with_effects(batcher.batched(result), effects));
  }
  return stacks;
}

}  // namespace symgrad::detail
