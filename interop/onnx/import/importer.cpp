#include "importer.hpp"

#include <algorithm>
#include <ranges>

#include "../../../autodiff/graph/add_node.hpp"
#include "../../../autodiff/graph/body.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/elementwise/short_floats.hpp"
#include "formulas/formulas.hpp"
#include "model_file.hpp"
#include "support.hpp"

namespace symgrad::detail::onnx_import {
namespace {

std::int64_t count_nodes(const OnnxNodes& nodes) {
  std::int64_t count = nodes.size();
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) count += count_nodes(attribute.g().node());
  }
  return count;
}

// Replaces the graph's record of imports by a copy, so that a failed import can put the original back.
ImportedModels& copy_import_record(GraphData& graph) {
  graph.imported = std::make_shared<ImportedModels>(graph.imported ? *graph.imported : ImportedModels());
  return *graph.imported;
}

void require_type(const Output& value, const onnx::TypeProto::Tensor& type) {
  if (dtype_from_onnx(type.elem_type()) != value.dtype())
    fail("it is {}, but it is given {}", onnx_type_name(type.elem_type()), to_string(value.dtype()));
  placeholder_shape(stated_shape(type), value.shape());
}

OnnxValues with_short_floats_widened(OnnxValues values) {
  for (OnnxValue& value : values) {
    if (!Handles::is_empty(value.tensor)) value.tensor = widened(value.tensor);
  }
  return values;
}

// Gives the float outputs of an op that was computed in float32 the dtypes that ONNX specifies.
void restore_dtypes(const Adapter& adapter, const OnnxValues& inputs, OnnxValues& outputs) {
  const auto is_floats = [](const Output& x) { return !Handles::is_empty(x) && is_float(x.dtype()); };
  for (std::size_t i = 0; i < std::min(outputs.size(), adapter.dtype_sources.size()); ++i) {
    const int source = adapter.dtype_sources[i];
    if (source < 0 || !is_floats(outputs[i].tensor) || !is_floats(inputs.at(source).tensor)) continue;
    outputs[i].tensor = cast(outputs[i].tensor, inputs[source].tensor.dtype());
  }
}

}  // namespace

const OnnxValue& NameScope::operator[](std::string_view name) const {
  for (const NameScope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
  }
  throw DataLoss(fmt::format("nothing makes the value {}", quote(name)));
}

const onnx::AttributeProto* NameScope::resolve(const onnx::AttributeProto& attribute) const {
  if (attribute.ref_attr_name().empty()) return &attribute;
  const auto found = call.attributes.find(attribute.ref_attr_name());
  return found == call.attributes.end() ? nullptr : found->second;
}

ModelImporter::ModelImporter(const onnx::ModelProto& model, std::filesystem::path path, const ImportOptions& options,
                             Graph graph)
    : model_(model),
      path_(std::move(path)),
      options_(options),
      graph_(std::move(graph)),
      data_(Handles::graph(graph_)),
      location_(location_of_file(path_.string())),
      functions_(model),
      known_(data_, copy_import_record(data_)),
      constants_(options.max_constant_bytes),
      kept_names_(options.outputs.begin(), options.outputs.end()) {
  inner_nodes_.allow_for(count_nodes(model.graph().node()));
  for (const onnx::FunctionProto& function : model.functions()) inner_nodes_.allow_for(count_nodes(function.node()));
}

void ModelImporter::at(const std::string& what, const std::function<void()>& action) const {
  set_current_location(location_);
  try {
    action();
  } catch (const Error&) {
    rethrow_with_context(what, located(location_, ""));
  }
}

Tensor ModelImporter::read(const onnx::TensorProto& tensor) { return read_tensor(tensor, path_, constants_); }

std::vector<std::string_view> ModelImporter::wanted_names() const {
  const NameSet all = names_defined_in(model_.graph());
  const auto require = [&](const std::string& name) {
    if (name.empty() || !all.contains(name)) throw NotFound(fmt::format("the model has no value {}", quote(name)));
  };
  std::ranges::for_each(options_.outputs, require);
  std::ranges::for_each(options_.inputs | std::views::keys, require);
  std::ranges::for_each(options_.shapes | std::views::keys, require);
  if (!options_.outputs.empty()) return {options_.outputs.begin(), options_.outputs.end()};
  std::vector<std::string_view> names(all.begin(), all.end());
  for (const onnx::ValueInfoProto& output : model_.graph().output()) names.emplace_back(output.name());
  return names;
}

void ModelImporter::run() {
  const auto first_node = static_cast<int>(data_.nodes.size());
  const onnx::GraphProto& graph = model_.graph();
  const Call call = {functions_.model_opset()};
  NameScope scope = {call};
  const NeededPart part =
      find_needed(graph.node(), wanted_names(), [&](auto name) { return options_.inputs.contains(std::string(name)); });
  find_unsupported(graph, part, functions_, options_).refuse("ops or types", options_, location_);
  for (const auto& [name, value] : options_.inputs) {
    require_in_graph(value, data_);
    scope.values[name] = {value};
  }
  add_inputs(part.names, scope);
  add_initializers(part.names, scope);
  for (const onnx::NodeProto* node : part.nodes) build_node(*node, scope);
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (!part.names.contains(output.name())) continue;
    const OnnxValue& value = scope[output.name()];
    if (value.sequence) throw NotFound(fmt::format("the output {} is not a tensor", quote(output.name())));
    data_.imported->outputs.push_back(Handles::value(value.tensor));
  }
  data_.imported->node_ranges.emplace_back(first_node, data_.nodes.size());
}

void ModelImporter::add_inputs(const NameSet& needed, NameScope& scope) {
  const NameSet stored = initializer_names(model_.graph());
  for (const onnx::ValueInfoProto& input : model_.graph().input()) {
    const std::string& name = input.name();
    if (!needed.contains(name) || stored.contains(name)) continue;
    at("input " + quote(name), [&] {
      const onnx::TypeProto::Tensor& type = input.type().tensor_type();
      if (const auto given = options_.inputs.find(name); given != options_.inputs.end())
        return require_type(given->second, type);
      const auto given = options_.shapes.find(name);
      const Shape shape = placeholder_shape(
          stated_shape(type), given == options_.shapes.end() ? std::nullopt : std::optional(given->second));
      claim(name);
      const Output value = graph_.placeholder(name, dtype_from_onnx(type.elem_type()).value(), shape);
      std::vector<std::string>& extent_names = data_.imported->extent_names[Handles::value(value).node];
      for (const auto& extent : type.shape().dim()) extent_names.push_back(extent.dim_param());
      extent_names.resize(shape.rank());
      scope.values[name] = {value};
    });
  }
}

void ModelImporter::add_initializers(const NameSet& needed, NameScope& scope) {
  for (const onnx::TensorProto& initializer : model_.graph().initializer()) {
    const std::string& name = initializer.name();
    if (!needed.contains(name) || options_.inputs.contains(name)) continue;
    at("initializer " + quote(name), [&] {
      const Tensor tensor = read(initializer);
      claim(name);
      const bool is_thawed = is_float(tensor.dtype()) && options_.thaw && options_.thaw(name);
      set_current_location(location_);
      const Output value =
          is_thawed ? graph_.variable(name, tensor) : known_.folded(graph_.constant(tensor).named(name));
      if (kept_names_.contains(name)) known_.keep(value);
      data_.imported->initializers.insert(Handles::value(value).node);
      scope.values[name] = {value};
    });
  }
}

OnnxValues ModelImporter::build_body(const OnnxNodes& nodes, const std::vector<std::string_view>& results,
                                     NameScope& scope) {
  if (depth_ == BodyBuilder::most_nested) {
    throw ResourceExhausted(
        fmt::format("graphs and calls of functions may be nested {} deep, and no function may call "
                    "itself",
                    BodyBuilder::most_nested));
  }
  inner_nodes_.spend(nodes.size() + std::ssize(results) + 1);
  const struct Level {
    int& depth;
    ~Level() { --depth; }
  } level = {++depth_};
  for (const onnx::NodeProto* node : find_needed(nodes, results, [](std::string_view) { return false; }).nodes) {
    build_node(*node, scope);
  }
  OnnxValues values;
  for (const std::string_view name : results) values.push_back(scope[name]);
  return values;
}

OnnxValues ModelImporter::build_graph(const onnx::GraphProto& graph, const NameScope& outer,
                                      const OnnxValues& arguments) {
  NameScope scope = {outer.call, &outer};
  for (const onnx::TensorProto& initializer : graph.initializer()) {
    at("initializer " + quote(initializer.name()),
       [&] { scope.values[initializer.name()] = {graph_.constant(read(initializer))}; });
  }
  // Up to IR version 3, a graph also lists its initializers as inputs, after the real ones.
  int input_count = graph.input_size();
  while (input_count > std::ssize(arguments) && scope.values.contains(graph.input(input_count - 1).name()))
    --input_count;
  if (input_count != std::ssize(arguments))
    throw DataLoss(fmt::format("its graph takes {} values, but gets {}", input_count, arguments.size()));
  for (int i = 0; i < input_count; ++i) scope.values[graph.input(i).name()] = arguments[i];
  std::vector<std::string_view> results;
  for (const onnx::ValueInfoProto& output : graph.output()) results.emplace_back(output.name());
  OnnxValues values;
  known_.with_temporary_notes([&] { values = build_body(graph.node(), results, scope); });
  if (std::ranges::any_of(values, &OnnxValue::is_missing))
    throw DataLoss("its graph returns an input that is left out");
  return values;
}

OnnxValues ModelImporter::call(const LocalFunction& function, const onnx::NodeProto& node, const NameScope& caller,
                               const OnnxValues& arguments) {
  const onnx::FunctionProto& proto = *function.proto;
  if (std::ssize(arguments) > proto.input_size())
    throw DataLoss(fmt::format("the function takes {} values, but gets {}", proto.input_size(), arguments.size()));
  Call call = {function.opset};
  for (const onnx::AttributeProto& fallback : function.default_attributes) call.attributes[fallback.name()] = &fallback;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (const onnx::AttributeProto* given = caller.resolve(attribute)) call.attributes[attribute.name()] = given;
  }
  const auto is_graph = [](const auto& entry) { return entry.second->has_g(); };
  if (std::ranges::any_of(call.attributes, is_graph)) throw NotFound("symgrad cannot pass a graph to a function");
  NameScope scope = {call};
  for (int i = 0; i < proto.input_size(); ++i) {
    scope.values[proto.input(i)] = i < std::ssize(arguments) ? arguments[i] : OnnxValue();
  }
  return build_body(proto.node(), {proto.output().begin(), proto.output().end()}, scope);
}

OnnxValues ModelImporter::outputs_of(const onnx::NodeProto& node, const NameScope& scope) {
  OnnxValues inputs;
  for (const std::string& name : node.input()) inputs.push_back(name.empty() ? OnnxValue() : scope[name]);
  // Helper nodes are named after the ONNX node that they implement.
  const Graph::NameScope helpers = Handles::absolute_scope(graph_, data_.prefix + name_of(node).substr(0, 200) + '/');
  if (const LocalFunction* function = functions_.find(node)) return call(*function, node, scope, inputs);
  const Adapter& adapter = *find_adapter(node.op_type());
  const bool widens = computes_in_float32(adapter);
  OnnxNode adapted(*this, node, scope, widens ? with_short_floats_widened(inputs) : inputs);
  const Output first = adapter.build(adapted);
  if (!Handles::is_empty(first)) adapted.set(0, as_one_op(first, known_));
  if (widens) restore_dtypes(adapter, inputs, adapted.outputs());
  for (OnnxValue& output : adapted.outputs()) {
    if (!Handles::is_empty(output.tensor)) output.tensor = known_.folded(output.tensor);
  }
  return std::move(adapted.outputs());
}

void ModelImporter::build_node(const onnx::NodeProto& node, NameScope& scope) {
  at(describe_node(node), [&] {
    const auto first_own_node = static_cast<int>(data_.nodes.size());
    OnnxValues outputs = outputs_of(node, scope);
    outputs.resize(node.output_size());
    for (int i = 0; i < node.output_size(); ++i) {
      const std::string& name = node.output(i);
      if (name.empty() || (depth_ == 0 && options_.inputs.contains(name))) continue;
      if (outputs[i].is_missing()) throw InvalidArgument(fmt::format("the op has no output {}", i));
      if (!outputs[i].sequence) require_sane_size(outputs[i].tensor);
      if (!outputs[i].sequence && depth_ == 0) outputs[i].tensor = named(outputs[i].tensor, name, first_own_node);
      if (!scope.values.emplace(name, outputs[i]).second)
        throw DataLoss(fmt::format("the value {} is made twice", quote(name)));
    }
  });
}

// A few bytes of a file can describe a value that no run could hold.
void ModelImporter::require_sane_size(const Output& value) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 40;
  const Shape shape = value.shape();
  const bool is_from_constants = known_.is_from_constants(value);
  const std::int64_t limit = is_from_constants ? options_.max_constant_bytes : most_bytes;
  if (!shape.is_known() || byte_size(value.dtype(), shape) <= limit) return;
  throw ResourceExhausted(fmt::format("its result is {}, but the limit for a {} is {} bytes",
                                      describe(value.dtype(), shape), is_from_constants ? "constant" : "value", limit));
}

void ModelImporter::claim(const std::string& name) {
  if (name.empty()) throw DataLoss("it has no name");
  NodeData* holder = data_.names.find(data_.prefix + name);
  if (holder == nullptr) return;
  if (!known_.is_imported(*holder))
    fail("the graph already has a node called {}; import within a Graph::scope", quote(name));
  if (!holder->has_automatic_name) throw DataLoss(fmt::format("the value {} is made twice", quote(name)));
  give_name(data_, *holder, name + "_");
}

Output ModelImporter::named(const Output& value, const std::string& name, int first_own_node) {
  claim(name);
  const bool is_own = Handles::value(value).node->id >= first_own_node;
  const Output result = (is_own ? value : identity(value)).named(name);
  if (kept_names_.contains(name)) known_.keep(result);
  return result;
}

}  // namespace symgrad::detail::onnx_import
