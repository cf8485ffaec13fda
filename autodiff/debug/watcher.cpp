#include "watcher.hpp"

#include <map>
#include <unordered_set>

#include "../graph/body.hpp"
#include "../io/context.hpp"
#include "debug_op.hpp"
#include "dump_names.hpp"
#include "dump_writer.hpp"

namespace symgrad::detail {
namespace {

using NodeSet = std::map<int, const NodeData*>;  // By id.

void add_body_nodes(const NodeData& node, NodeSet& nodes) {
  for (const Body* body : running_bodies(node)) {
    for (const NodeData& inner : body->graph->nodes) {
      if (inner.inputs.empty()) continue;
      nodes.emplace(inner.origin->id, inner.origin);
      add_body_nodes(inner, nodes);
    }
  }
}

// The user's nodes that the run feeds or computes.
NodeSet nodes_of_run(const Request& request) {
  const std::unordered_set<Value, ValueHash> fed(request.feeds.begin(), request.feeds.end());
  std::vector<const NodeData*> pending(request.targets.begin(), request.targets.end());
  const auto need = [&](Value value) {
    if (!fed.contains(value)) pending.push_back(value.node);
  };
  std::ranges::for_each(request.fetches, need);
  NodeSet nodes;
  std::unordered_set<const NodeData*> seen;
  while (!pending.empty()) {
    const NodeData& node = *pending.back();
    pending.pop_back();
    if (!seen.insert(&node).second) continue;
    nodes.emplace(node.origin->id, node.origin);
    add_body_nodes(node, nodes);
    std::ranges::for_each(node.inputs, need);
    pending.insert(pending.end(), node.controls.begin(), node.controls.end());
  }
  for (const Value feed : request.feeds) nodes.emplace(feed.node->id, feed.node);
  return nodes;
}

std::string input_name(Value value) {
  const std::string name = to_dump_name(value.node->name);
  return value.slot == 0 ? name : fmt::format("{}:{}", name, value.slot);
}

std::string copy_name(Value value) {
  return fmt::format("{}{}_{}", copy_node_prefix, to_dump_name(value.node->name), value.slot);
}

std::string debug_node_name(Value value, std::size_t place, const DebugOp& op) {
  return fmt::format("{}{}:{}_{}_{}", debug_node_prefix, to_dump_name(value.node->name), value.slot, place, op.name());
}

class Watcher final : public Observer {
 public:
  Watcher(const debug::DebugOptions& options, Request& request) : options_(options), nodes_(nodes_of_run(request)) {
    std::map<std::pair<std::string_view, int>, const debug::DebugTensorWatch*> by_name;
    const debug::DebugTensorWatch* wildcard = nullptr;
    for (const debug::DebugTensorWatch& watch : options.debug_tensor_watch_opts) {
      if (watch.debug_urls.empty() && !watch.callback) continue;
      for (const std::string& url : watch.debug_urls) writers_.try_emplace(url, url);
      if (watch.node_name == "*") {
        wildcard = &watch;
      } else if (watch.output_slot < 0) {
        fail<FailedPrecondition>("the watch on {} has the negative slot {}", quote(watch.node_name), watch.output_slot);
      }
      by_name[{watch.node_name, watch.output_slot}] = &watch;
    }
    for (const auto& [id, node] : nodes_) {
      for (const Value value : values_of(const_cast<NodeData&>(*node))) {
        const auto own = by_name.find({node->name, value.slot});
        const debug::DebugTensorWatch* watch = own != by_name.end() ? own->second : wildcard;
        if (watch == nullptr) continue;
        add_watch(value, *watch);
        request.watched.push_back(value);
      }
    }
    request_ = request;
  }

  void begin() override {
    if (options_.reset_disk_byte_usage) reset_dumped_bytes();
    if (writers_.empty()) return;
    const proto::GraphDef graph = graph_with_debug_nodes();
    for (const auto& [url, writer] : writers_) writer.begin(graph, request_, options_.global_step);
  }

  std::optional<Tensor> see_argument(Value value, const Tensor* tensor) override {
    if (tensor != nullptr) show(value, {tensor->dtype(), tensor->shape(), *tensor});
    if (tensor == nullptr) show(value, {value.type().dtype, to_shape(value.type().shape), {}});
    return {};
  }

  void see(const Observation& observation) override {
    for (std::size_t i = 0; i < observation.values.size(); ++i) {
      see_argument({const_cast<NodeData*>(&observation.node), static_cast<int>(observation.slots[i])},
                   &observation.values[i]);
    }
  }

 private:
  struct Watch {
    const debug::DebugTensorWatch* given;
    std::vector<DebugOp> ops;
  };

  void add_watch(Value value, const debug::DebugTensorWatch& given) {
    Watch& watch = watches_[value] = {&given, {}};
    const std::string name = fmt::format("{}:{}", value.node->name, value.slot);
    for (const std::string& text : given.debug_ops) {
      const auto op = DebugOp::parse(text, name, value.type().dtype, given.tolerate_debug_op_creation_failures);
      if (op) watch.ops.push_back(*op);
    }
  }

  void show(Value value, const MaybeTensor& tensor) const {
    const Watch& watch = watches_.at(value);
    for (const DebugOp& op : watch.ops) {
      const std::optional<MaybeTensor> result = op.apply(tensor);
      if (!result) continue;
      for (const std::string& url : watch.given->debug_urls) writers_.at(url).write(value, op.name(), *result);
      if (!watch.given->callback || !result->value) continue;
      watch.given->callback({value.node->name, value.slot, op.name(), deep_copy(*result->value)});
    }
  }

  // As in TensorFlow, the readers of a watched tensor go through a copy node and wait for its debug nodes.
  void add_inputs(const NodeData& node, proto::NodeDef& def) const {
    std::vector<std::string> controls;
    for (const NodeData* control : node.controls) controls.push_back(to_dump_name(control->name));
    for (const Value input : node.inputs) {
      const auto watch = watches_.find(input);
      def.add_input(watch == watches_.end() ? input_name(input) : copy_name(input));
      for (std::size_t i = 0; watch != watches_.end() && i < watch->second.ops.size(); ++i) {
        controls.push_back(debug_node_name(input, i, watch->second.ops[i]));
      }
    }
    for (const std::string& control : controls) def.add_input('^' + control);
  }

  proto::GraphDef graph_with_debug_nodes() const {
    proto::GraphDef graph;
    const auto add = [&](const std::string& name, const std::string& op) {
      proto::NodeDef* def = graph.add_node();
      def->set_name(name);
      def->set_op(op);
      return def;
    };
    for (const auto& [id, node] : nodes_) {
      proto::NodeDef* def = add(to_dump_name(node->name), node->op->name);
      if (std::ranges::count(request_.feeds, node, &Value::node) == 0) add_inputs(*node, *def);
    }
    for (const Value value : request_.watched) {
      add(copy_name(value), "Copy")->add_input(input_name(value));
      const std::vector<DebugOp>& ops = watches_.at(value).ops;
      for (std::size_t i = 0; i < ops.size(); ++i) {
        add(debug_node_name(value, i, ops[i]), ops[i].name())->add_input(copy_name(value));
      }
    }
    return graph;
  }

  const debug::DebugOptions& options_;
  NodeSet nodes_;
  Request request_;
  std::map<std::string, DumpWriter> writers_;
  std::unordered_map<Value, Watch, ValueHash> watches_;
};

}  // namespace

std::unique_ptr<Observer> make_watcher(const debug::DebugOptions& options, Request& request) {
  return std::make_unique<Watcher>(options, request);
}

}  // namespace symgrad::detail
