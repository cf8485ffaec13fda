#include "watch.hpp"

#include <re2/re2.h>

#include <array>

#include "../io/context.hpp"
#include "watcher.hpp"

namespace symgrad::debug {
namespace {

/// Patterns for a node's name, its op and the dtype of an output.
class TensorFilter {
 public:
  TensorFilter(const std::array<std::string, 3>& patterns, bool is_whitelist) : is_whitelist_(is_whitelist) {
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (patterns[i].empty()) continue;
      patterns_[i] = std::make_unique<RE2>(patterns[i], RE2::Quiet);
      if (patterns_[i]->ok()) continue;
      detail::fail("the pattern {} is not valid for RE2: {}", detail::quote(patterns[i]), patterns_[i]->error());
    }
  }

  bool passes(const detail::NodeData& node, int slot) const {
    const bool is_reference = node.variable >= 0 || slot < node.written_variables();
    const std::string dtype = std::string(to_string(node.outputs[slot].dtype)) + (is_reference ? "_ref" : "");
    const std::array<const std::string*, 3> texts = {&node.name, &node.op->name, &dtype};
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (patterns_[i] == nullptr) continue;
      const bool matches = patterns_[i]->Match(*texts[i], 0, texts[i]->size(), RE2::ANCHOR_START, nullptr, 0);
      if (matches != is_whitelist_) return false;
    }
    return true;
  }

 private:
  std::array<std::unique_ptr<RE2>, 3> patterns_;
  bool is_whitelist_;
};

template <class Options>
void watch_passing(RunOptions& run_options, const Graph& graph, const TensorFilter& filter, const Options& options) {
  TensorWatchOptions watch = {0,
                              options.debug_ops,
                              options.debug_urls,
                              options.tolerate_debug_op_creation_failures,
                              options.global_step,
                              options.callback};
  // The watches share one copy of the callback, since a stateful one must see all the tensors.
  if (options.callback) {
    watch.callback = [shared = std::make_shared<WatchCallback>(options.callback)](const WatchedTensor& seen) {
      (*shared)(seen);
    };
  }
  for (const detail::NodeData& node : detail::Handles::graph(graph).nodes) {
    for (watch.output_slot = 0; watch.output_slot < node.output_count(); ++watch.output_slot) {
      if (filter.passes(node, watch.output_slot)) add_debug_tensor_watch(run_options, node.name, watch);
    }
  }
  run_options.debug_options.reset_disk_byte_usage = options.reset_disk_byte_usage;
}

}  // namespace

void add_debug_tensor_watch(RunOptions& run_options, std::string_view node_name, const TensorWatchOptions& options) {
  DebugOptions& all = run_options.debug_options;
  all.debug_tensor_watch_opts.push_back({std::string(node_name), options.output_slot, options.debug_ops,
                                         options.debug_urls, options.tolerate_debug_op_creation_failures,
                                         options.callback});
  all.global_step = options.global_step;
  all.make_observer = detail::make_watcher;
}

void watch_graph(RunOptions& run_options, const Graph& graph, const WhitelistOptions& options, Location location) {
  detail::set_current_location(location);
  const TensorFilter filter(
      {options.node_name_regex_whitelist, options.op_type_regex_whitelist, options.tensor_dtype_regex_whitelist}, true);
  watch_passing(run_options, graph, filter, options);
}

void watch_graph_with_blacklists(RunOptions& run_options, const Graph& graph, const BlacklistOptions& options,
                                 Location location) {
  detail::set_current_location(location);
  const TensorFilter filter(
      {options.node_name_regex_blacklist, options.op_type_regex_blacklist, options.tensor_dtype_regex_blacklist},
      false);
  watch_passing(run_options, graph, filter, options);
}

}  // namespace symgrad::debug
