// Watches, dumps, and the search for a NaN.
#include "check.hpp"

namespace program {
namespace {

using namespace symgrad::debug;

void use_dump() {
  const DebugDumpDir dump("dump");
  expect(dump.dumped_tensor_data().size() == 2 && contains(dump.core_metadata().at(0), "\"global_step\""));
  expect(std::get<sg::Tensor>(dump.get_tensors("y")[0]), {0, -infinity});
  expect(std::get<sg::Tensor>(dump.get_tensors("y", 0, "DebugNanCount")[0]), {0});
  expect(dump.find(has_inf_or_nan).size() == 1);

  const DebugTensorDatum datum =
      dump.find([](const DebugTensorDatum& d, const DumpedTensor&) { return d.debug_op == "DebugIdentity"; }, 1).at(0);
  const auto& [node_name, output_slot, debug_op, timestamp, file_path] = datum;
  expect(node_name == "y" && output_slot == 0 && debug_op == "DebugIdentity" && timestamp > 0);
  expect(datum.node_name == "y" && datum.output_slot == 0 && datum.timestamp == timestamp);
  expect(datum.tensor_name() == "y:0" && datum.watch_key() == "y:0:DebugIdentity");
  for (const DumpedTensor& tensor : {datum.get_tensor(), load_tensor_from_event_file(datum.file_path),
                                     load_tensor_from_event(Event::read(file_path)),
                                     load_tensor_from_event(Event::parse(contents_of(file_path), "bytes"))}) {
    expect(std::get<sg::Tensor>(tensor), {0, -infinity});
  }
  expect_error<sg::DataLoss>([] { load_tensor_from_event(Event()); });
  expect(reconstruct_non_debug_graph_def(dump.partition_graph().value()).nodes().size() == 2);

  const InconvertibleTensorProto text = {.initialized = true, .description = "DT_STRING[2]"};
  const auto& [initialized, description] = text;
  expect(initialized && to_string(text) == description);
  expect(!has_inf_or_nan(datum, InconvertibleTensorProto{false, "DT_FLOAT[2]"}));
  static_assert(std::is_same_v<DumpedTensor, std::variant<sg::Tensor, InconvertibleTensorProto>>);
}

}  // namespace

void use_debugger() {
  sg::Graph graph;
  const sg::Output x = graph.placeholder<float>("x", {2});
  const sg::Output y = sg::log(x).named("y");
  sg::Session session(graph);
  const std::vector<sg::Feed> feeds = {{x, {1, 0}}};

  Strings seen;
  const WatchCallback note = [&](const WatchedTensor& watched) {
    const auto& [node_name, output_slot, debug_op, tensor] = watched;
    expect(watched.output_slot == 0 && watched.debug_op == debug_op && watched.tensor.size() == tensor.size());
    seen.push_back(watched.node_name + ":" + debug_op);
  };
  sg::RunOptions options;
  const auto expect_seen = [&](const Strings& expected, sg::Location where = sg::Location::here()) {
    session.run(feeds, {y}, {}, options);
    expect(seen == expected, where);
    seen.clear();
    options = {.debug_options = {.debug_tensor_watch_opts = {}, .global_step = 0, .reset_disk_byte_usage = false}};
  };

  add_debug_tensor_watch(options, "y",
                         {.output_slot = 0,
                          .debug_ops = {"DebugIdentity", "DebugNanCount"},
                          .debug_urls = {"file://dump"},
                          .tolerate_debug_op_creation_failures = false,
                          .global_step = 4,
                          .callback = note});
  const DebugOptions& watches = options.debug_options;
  const DebugTensorWatch& watch = watches.debug_tensor_watch_opts.at(0);
  expect(watches.global_step == 4 && watch.node_name == "y" && watch.output_slot == 0 && watch.debug_ops.size() == 2);
  expect(watch.debug_urls.size() == 1 && !watch.tolerate_debug_op_creation_failures && watch.callback != nullptr);
  expect_seen({"y:DebugIdentity", "y:DebugNanCount"});
  use_dump();

  add_debug_tensor_watch(options, "x", TensorWatchOptions{0, {"DebugNumericSummary"}, {}, false, -1, note});
  expect_seen({"x:DebugNumericSummary"});
  watch_graph(options, graph,
              {.debug_ops = {"DebugIdentity"},
               .debug_urls = {},
               .node_name_regex_whitelist = "x|y",
               .op_type_regex_whitelist = "Log",
               .tensor_dtype_regex_whitelist = "float",
               .tolerate_debug_op_creation_failures = true,
               .global_step = 1,
               .reset_disk_byte_usage = true,
               .callback = note});
  expect_seen({"y:DebugIdentity"});
  watch_graph(options, graph, WhitelistOptions{{"DebugNanCount"}, {}, "x", "Place", "float32", false, -1, false, note});
  expect_seen({"x:DebugNanCount"});
  watch_graph_with_blacklists(options, graph,
                              {.debug_ops = {"DebugIdentity"},
                               .debug_urls = {},
                               .node_name_regex_blacklist = "x",
                               .op_type_regex_blacklist = "Exp",
                               .tensor_dtype_regex_blacklist = "int",
                               .tolerate_debug_op_creation_failures = true,
                               .global_step = 1,
                               .reset_disk_byte_usage = true,
                               .callback = note});
  expect_seen({"y:DebugIdentity"});
  watch_graph_with_blacklists(options, graph,
                              BlacklistOptions{{"DebugNanCount"}, {}, "z", "Log", "bool", false, -1, false, note});
  expect_seen({"x:DebugNanCount"});

  const NonFiniteReport report = first_non_finite(session, feeds, {y}, {}).value();
  const auto& [output, inputs, message] = report;
  expect(output.name() == "y:0" && report.output.name() == "y:0" && contains(message, "Log") &&
         report.message == message);
  expect(report.inputs.at(0), {1, 0});
  expect(!first_non_finite(session, {{x, {1, 2}}}, {y}));
}

}  // namespace program
