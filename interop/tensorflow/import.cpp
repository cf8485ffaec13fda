#include <algorithm>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../autodiff/io/messages/graph_proto.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "../../ops/op_table.hpp"
#include "../../ops/state/last_write.hpp"
#include "composed/tensor_lists.hpp"
#include "dataflow/restructure.hpp"
#include "dataflow/roles.hpp"
#include "functions.hpp"
#include "importer.hpp"
#include "lenient_ops.hpp"

namespace symgrad {
namespace detail {
namespace {

std::string unused_scope(const proto::GraphDef& file) {
  std::string scope = "import";
  const auto is_inside = [&](const proto::NodeDef& node) { return node.name().starts_with(scope + '/'); };
  while (std::ranges::any_of(file.node(), is_inside)) scope += '_';
  return scope;
}

void import_nodes(const proto::GraphDef& file, const ImportOptions& options, const Graph& graph, Location origin,
                  HiddenDefaults hidden) {
  build_or_roll_back(graph, [&] { Importer(file, options, graph, origin, hidden).run(); });
}

// Tries to import with the defaults opaque to shape inference. A default that decides an axis or a rank must be known
// to build the graph at all, so later attempts make the integer defaults, and then all, ordinary values.
void import_hiding_defaults(const proto::GraphDef& file, const ImportOptions& options, const Graph& graph,
                            Location origin) {
  if (std::ranges::count(file.node(), "PlaceholderWithDefault", &proto::NodeDef::op) > 0) {
    for (const HiddenDefaults hidden : {HiddenDefaults::all, HiddenDefaults::all_but_integers}) {
      try {
        return import_nodes(file, options, graph, origin, hidden);
      } catch (const InvalidArgument&) {
        continue;  // If no default is the cause, the last attempt fails too.
      }
    }
  }
  import_nodes(file, options, graph, origin, HiddenDefaults::none);
}

}  // namespace

bool is_supported(std::string_view op) { return find_adapter(op) != nullptr || standard_ops().find(op) != nullptr; }

Importer::Importer(const proto::GraphDef& file, const ImportOptions& options, Graph graph, Location location,
                   HiddenDefaults hidden)
    : file_(file),
      options_(options),
      graph_(std::move(graph)),
      data_(Handles::graph(graph_)),
      index_(file.node(), location),
      budget_(options.max_constant_bytes),
      hidden_(hidden),
      helper_scope_(unused_scope(file)),
      initial_values_(find_initial_values(index_)),
      built_(index_.size()) {
  for (const auto& [name, value] : options.inputs) {
    require_in_graph(value, data_);
    replaced_[index_.resolve(name)] = Handles::value(value);
  }
  for (const auto& entry : options.shapes) index_.resolve(entry.first);
  for (const proto::FunctionDef& function : file.library().function()) {
    functions_.emplace(function.signature().name(), &function);
    function_nodes_.allow_for(function.node_def_size() + function.signature().input_arg_size());
  }
}

Importer::Importer(const proto::GraphDef& function, const ImportOptions& options, Importer& outer)
    : Importer(function, options, outer.graph_, outer.index_.location(), HiddenDefaults::none) {
  root_ = outer.root_;
  outer_ = &outer;
}

bool Importer::hides_default(DType dtype) const {
  return hidden_ == HiddenDefaults::all || (hidden_ == HiddenDefaults::all_but_integers && !is_index(dtype));
}

void Importer::require_free_name(int node) const {
  if (unused_name(data_, index_[node].name()) == data_.prefix + index_[node].name()) return;
  index_.fail<InvalidArgument>(node, "the graph already has a node of this name; import within a Graph::scope");
}

void Importer::require_inputs(const PendingNode& node, std::size_t count) const {
  if (node.inputs.size() != count) index_.fail(node.index, "the op cannot take {} inputs", node.inputs.size());
}

Value Importer::value_named(const std::string& name) const {
  const Edge edge = index_.resolve(name);
  if (edge.slot == Edge::control) index_.fail(edge.node, "{} is no value", quote(name));
  return value_of(edge.node, edge);
}

void Importer::run() {
  const std::vector<bool> needed = find_needed();
  refuse_unsupported(needed);
  std::vector<int> first_values;
  for (const std::optional<Edge>& edge : initial_values_) first_values.push_back(edge ? edge->node : -1);
  for (const int node : index_.order_with(first_values)) {
    if (needed[node]) build(node);
  }
}

const proto::FunctionDef* Importer::find_function(std::string_view name) const {
  for (const Importer* each = this; each != nullptr; each = each->outer_) {
    if (const auto found = each->functions_.find(name); found != each->functions_.end()) return found->second;
  }
  return nullptr;
}

bool Importer::is_replaced(Edge edge) const { return replaced_.contains({edge.node, std::max(edge.slot, 0)}); }

std::vector<bool> Importer::find_needed() const {
  std::vector<bool> needed(index_.size());
  std::vector<int> pending;
  const auto need = [&](Edge edge) {
    if (needed[edge.node] || is_replaced(edge)) return;
    needed[edge.node] = true;
    pending.push_back(edge.node);
  };
  for (const std::string& name : options_.outputs) need(index_.resolve(name));
  for (int node = 0; options_.outputs.empty() && node < index_.size(); ++node) {
    // Assertions bring string constants, some of which nothing reads. One counts only if another op needs it.
    if (!is_string_constant(index_[node])) need({node, 0});
  }
  for (int node = 0; node < index_.size(); ++node) {
    for (const int alias : index_.aliases(node)) needed[alias] = false;  // It is built with its variable.
  }
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    std::ranges::for_each(index_.inputs(node), need);
    if (const std::optional<Edge>& initial = initial_values_[node]) need(*initial);
  }
  return needed;
}

void Importer::refuse_unsupported(const std::vector<bool>& needed) const {
  std::vector<const proto::NodeDef*> all;
  for (int node = 0; node < index_.size(); ++node) {
    if (needed[node]) all.push_back(&index_[node]);
  }
  std::ranges::copy(nodes_called_by(*this, all), std::back_inserter(all));
  Unsupported unsupported;
  for (const proto::NodeDef* node : all) {
    // The control flow in a function is restructured when that is called.
    if (dataflow::role_of(*node) != dataflow::Role::other) continue;
    if (!is_supported(node->op())) unsupported.add(printable(node->op()), "node " + quote(node->name()));
  }
  unsupported.refuse("ops", options_, index_.location());
}

Value Importer::value_of(int reader, Edge edge) const {
  if (const auto found = replaced_.find(edge); found != replaced_.end()) return found->second;
  NodeData* producer = built_[edge.node];
  if (edge.slot >= producer->output_count()) {
    index_.fail(reader, "it reads output {} of {}, which has {}", edge.slot, quote(index_[edge.node].name()),
                producer->output_count());
  }
  return {producer, edge.slot};
}

std::optional<Output> Importer::initial_value(const PendingNode& variable) const {
  const std::optional<Edge>& edge = initial_values_[variable.index];
  return edge ? std::optional(Handles::wrap(data_, value_of(variable.index, *edge))) : std::nullopt;
}

void Importer::build(int index) {
  set_current_location(index_.location());
  PendingNode node = {index, index_[index], {}, {}};
  require_free_name(index);
  for (const Edge edge : index_.inputs(index)) {
    if (edge.slot != Edge::control) {
      node.inputs.push_back(value_of(index, edge));
    } else if (root_ == this && !is_replaced(edge)) {  // A function writes nothing, so its order does not matter.
      node.controls.push_back(built_[edge.node]);
    }
  }
  const std::string& op = node.def.op();
  const Adapter adapter = find_adapter(op) != nullptr ? find_adapter(op) : find_lenient_adapter(op);
  built_[index] = adapter != nullptr ? &adapter(*this, node) : &add(node, *standard_ops().find(op));
}

NodeData& Importer::add(PendingNode& node, const OpDef& op) {
  Attrs attrs = at(node, [&] { return read_attrs(node.def, op, budget()); });
  if (std::ranges::any_of(op.signature.inputs(), is_random_key)) add_random_key(node, attrs);
  const auto count = static_cast<int>(node.inputs.size());
  if (!op.signature.repeats(count)) index_.fail(node.index, "the op cannot take {} inputs", count);
  if (!uses_lists(node.def)) at(node, [&] { check_input_attrs(node.def, op, node.inputs); });
  return add(node, op, std::move(attrs));
}

NodeData& Importer::add(PendingNode& node, const OpDef& op, Attrs attrs) {
  order_after_writes(node, op);
  NodeData& added = create_node(data_, {&op, node.inputs, std::move(attrs), node.controls, node.def.name()});
  follows_write_.resize(data_.nodes.size());
  const auto follows = [&](const NodeData* earlier) { return follows_write_[earlier->id]; };
  follows_write_[added.id] = op.engine->writes.variables || std::ranges::any_of(added.controls, follows) ||
                             std::ranges::any_of(added.inputs, follows, &Value::node);
  return added;
}

NodeData& Importer::add_as(PendingNode& node, const std::function<Output(const Outputs&)>& build) {
  return add_as_outputs(node, [&](const Outputs& inputs) { return Outputs{build(inputs)}; });
}

NodeData& Importer::add_as_outputs(PendingNode& node, const std::function<Outputs(const Outputs&)>& build) {
  order_after_writes(node, identity_op());
  const Outputs results = at(node, [&] {
    const Graph::NameScope scope = helper_scope();
    return build(Handles::wrap(data_, node.inputs));
  });
  // Its readers come after the writes that its inputs come after.
  follows_write_.resize(data_.nodes.size());
  for (const Value input : node.inputs) {
    if (follows_write_[input.node->id]) node.controls.push_back(input.node);
  }
  node.inputs.clear();
  for (const Output& result : results) node.inputs.push_back(Handles::value(result));
  if (results.empty()) return add(node, *standard_ops().find("NoOp"), {});
  return add(node, results.size() == 1 ? identity_op() : identity_n_op(), {});
}

// In TensorFlow a read sees the writes that edges put before it; here it would see the value from before the run.
void Importer::order_after_writes(PendingNode& node, const OpDef& op) {
  const bool writes = op.engine->writes.variables && !node.inputs.empty();
  if (writes) {
    Value& target = node.inputs[0];
    for (; target.slot < target.node->written_variables(); target = target.node->inputs[target.slot]) {
      node.controls.push_back(target.node);
    }
    if (target.node->variable < 0) index_.fail<InvalidArgument>(node.index, "its first input is not a variable");
  }
  follows_write_.resize(data_.nodes.size());
  std::vector<NodeData*> earlier = node.controls;
  for (const Value input : node.inputs) earlier.push_back(input.node);
  std::erase_if(earlier, [&](const NodeData* other) { return !follows_write_[other->id]; });
  for (std::size_t i = writes ? 1 : 0; !earlier.empty() && i < node.inputs.size(); ++i) {
    if (node.inputs[i].node->variable < 0) continue;
    const Value write = last_write(earlier, *node.inputs[i].node);
    if (write.node != nullptr) node.inputs[i] = write;
  }
}

// Nodes without seeds each get a stream of their own, as in TensorFlow.
void Importer::add_random_key(PendingNode& node, Attrs& attrs) {
  const auto take = [&](const char* name) {
    const auto found = std::ranges::find(attrs, name, &Attr::name);
    const std::int64_t value = found == attrs.end() ? 0 : std::get<std::int64_t>(found->value);
    if (found != attrs.end()) attrs.erase(found);
    return value;
  };
  std::int64_t seed = take("seed");
  std::int64_t stream = take("seed2");
  if (seed == 0 && stream == 0) {
    seed = static_cast<std::int64_t>(data_.seed);
    stream = ++data_.random_streams;
  } else if (seed == static_cast<std::int64_t>(data_.seed) && stream <= INT32_MAX) {
    data_.random_streams = std::max(data_.random_streams, stream);  // Later nodes must not repeat this stream.
  }
  attrs.push_back({"seed", seed});
  attrs.push_back({"seed2", stream});
  for (const Output& part : random_key(graph_)) node.inputs.push_back(Handles::value(part));
}

void Importer::rethrow_at(const PendingNode& node) const { rethrow_within(index_.describe(node.index)); }

void Importer::rethrow_within(std::string_view context) const {
  rethrow_with_context(context, located(index_.location(), ""));
}

}  // namespace detail

Graph import_graph_def(const GraphDef& graph_def, const ImportOptions& options, Location location) {
  detail::set_current_location(location);
  Graph graph = detail::graph_for(options);
  const std::string_view source = detail::source_of(graph_def);
  const Location origin = source.empty() ? location : detail::location_of_file(source);
  const proto::GraphDef& file = detail::proto_of(graph_def);
  const std::optional<proto::GraphDef> structured = detail::restructured(file, options, origin);
  detail::import_hiding_defaults(structured ? *structured : file, options, graph, origin);
  detail::set_current_location(location);
  return graph;
}

}  // namespace symgrad
