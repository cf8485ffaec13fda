#include <fmt/ranges.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <set>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using Names = std::set<std::string>;
constexpr double inf = std::numeric_limits<double>::infinity();

std::string url_of(const TemporaryFolder& folder) { return "file://" + (folder / "dump").string(); }

/// Records the values that its callback receives, by node.
struct Seen {
  std::map<std::string, std::vector<Tensor>> tensors;

  debug::WatchCallback callback() {
    return [this](const debug::WatchedTensor& seen) { tensors[seen.node_name].push_back(seen.tensor); };
  }
  Doubles all(const std::string& name) const {
    Doubles values;
    for (const Tensor& tensor : tensors.at(name)) std::ranges::copy(doubles(tensor), std::back_inserter(values));
    return values;
  }
};

struct WatchedModel {
  Graph graph;
  Output x = graph.placeholder<float>("x", {any});
  Variable w = graph.variable("net/w", Tensor::scalar(2.0F));
  Output folded = (graph.constant(Tensor::scalar(1.0F)) + 2).named("folded");
  Output product = (x * w).named("net/product");
  Output shifted = (product + folded).named("net/shifted");
  Output is_large = (shifted > 5).named("is_large");
  Output loss = reduce_sum(where(is_large, square(shifted), 0)).named("loss");
  Output unused = exp(x).named("unused");
  Operation train = GradientDescent({.learning_rate = 0.5}).minimize(loss);
  Session session{graph};

  WatchedModel() { session.initialize_variables(); }
  float step(const RunOptions& options) {
    return session.run({{x, {1.0F, 2.0F}}}, {loss}, {train}, options)[0].item<float>();
  }
  float weight() const { return session.read(w).item<float>(); }
};

Names watched_names(const RunOptions& options) {
  Names names;
  for (const debug::DebugTensorWatch& watch : options.debug_options.debug_tensor_watch_opts)
    names.insert(watch.node_name);
  return names;
}

// Empty if the op is muted.
Doubles apply_debug_op(const std::string& op, const Tensor& value) {
  Graph graph;
  const Output x = graph.placeholder("x", value.dtype(), value.shape());
  Seen seen;
  RunOptions options;
  debug::add_debug_tensor_watch(options, "x", {.debug_ops = {op}, .callback = seen.callback()});
  Session(graph).run({{x, value}}, {x}, {}, options);
  return seen.tensors.empty() ? Doubles() : seen.all("x");
}

TEST_CASE("watches see the values that the compiler would fuse or fold, and change no result") {
  WatchedModel model;
  Seen seen;
  RunOptions options;
  debug::watch_graph(options, model.graph, {.callback = seen.callback()});
  CHECK(model.step(options) == 49);
  CHECK(model.weight() == -12);
  CHECK(seen.all("x") == Doubles{1, 2});
  CHECK(seen.all("net/w") == Doubles{2});
  CHECK(seen.all("folded") == Doubles{3});
  CHECK(seen.all("net/product") == Doubles{2, 4});
  CHECK(seen.all("is_large") == Doubles{0, 1});
  CHECK_FALSE(seen.tensors.contains("unused"));
  CHECK(std::ranges::any_of(seen.tensors, [&](const auto& entry) {
    return entry.first.starts_with("gradients/") && seen.all(entry.first) == Doubles{0, 14};
  }));

  seen.tensors.clear();
  model.step({});
  CHECK(seen.tensors.empty());
}

TEST_CASE("a watch in a loop sees each step once, although the gradient computes it again") {
  Graph graph;
  const Output xs = graph.placeholder<double>("xs", {any});
  const Output w = graph.placeholder<double>("w", {});
  const auto step = [&](const Outputs& carry, const Outputs& x) {
    return ScanResult{{(square((carry[0] * w).named("scaled")) + x[0]).named("next")}, {}};
  };
  const Output last = scan(step, {w}, {xs}).carry[0];
  const Outputs fetches = {last, gradients(last, {w})[0]};
  const std::vector<Feed> feeds = {{xs, Doubles{1, 2, 3}}, {w, 1}};
  Seen seen;
  RunOptions options;
  debug::watch_graph(options, graph, {.callback = seen.callback()});
  Session session(graph);
  const std::vector<Tensor> watched = session.run(feeds, fetches, {}, options);
  CHECK(seen.all("scaled") == Doubles{1, 2, 6});
  CHECK(seen.all("next") == Doubles{2, 6, 39});
  CHECK(watched[1].item<double>() == session.run(feeds, fetches)[1].item<double>());
}

TEST_CASE("watches see each test and step of a while loop, and only the branch that is taken") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const auto step = [](const Outputs& v) {
    return cond(
        v[0] < 2, [&] { return Outputs{(v[0] * 2).named("doubled")}; },
        [&] { return Outputs{(v[0] * 3).named("tripled")}; });
  };
  const Output y = while_loop([](const Outputs& v) { return (v[0] < 10).named("goes_on"); }, step, {x})[0];
  const Output slope = gradients(y, {x})[0];
  Seen seen;
  RunOptions options;
  debug::watch_graph(options, graph, {.callback = seen.callback()});
  CHECK(Session(graph).run({{x, 1}}, {y, slope}, {}, options)[1].item<double>() == 18);
  CHECK(seen.all("goes_on") == Doubles{1, 1, 1, 0});
  CHECK(seen.all("doubled") == Doubles{2});
  CHECK(seen.all("tripled") == Doubles{6, 18});
}

TEST_CASE("patterns match at the start; all of a whitelist must, and none of a blacklist") {
  WatchedModel model;
  const auto white = [&](const debug::WhitelistOptions& lists) {
    RunOptions options;
    debug::watch_graph(options, model.graph, lists);
    return watched_names(options);
  };
  CHECK(white({.node_name_regex_whitelist = "net/[ps]"}) == Names{"net/product", "net/shifted"});
  CHECK(white({.node_name_regex_whitelist = "product"}).empty());
  CHECK(white({.node_name_regex_whitelist = "net/", .op_type_regex_whitelist = "Add"}) == Names{"net/shifted"});
  CHECK(white({.tensor_dtype_regex_whitelist = "bool"}) == Names{"is_large"});
  CHECK(white({.node_name_regex_whitelist = "net", .tensor_dtype_regex_whitelist = "float32_ref"}).contains("net/w"));
  RunOptions options;
  debug::watch_graph_with_blacklists(options, model.graph,
                                     {.node_name_regex_blacklist = "gradients|Gradient|net/w",
                                      .op_type_regex_blacklist = "Const|S|Add|.*Update",
                                      .tensor_dtype_regex_blacklist = "bool"});
  CHECK(watched_names(options) == Names{"x", "net/product", "unused"});
  CHECK_ERROR(white({.op_type_regex_whitelist = "(?!Add)"}), InvalidArgument, "(?!Add)", "watch_test.cpp");
}

TEST_CASE("the debug ops give TensorFlow's vectors") {
  const double nan = std::nan("");
  const Tensor mixed = Tensor::from<double>({nan, -inf, -3, -0.0, 0, 2, 5, inf}, {2, 4});
  const Tensor plain = Tensor::from<double>({-3, -1, 0, 2, 5}, {5});
  CHECK(apply_debug_op("DebugNanCount", mixed) == Doubles{1});
  check_close(apply_debug_op("DebugNumericSummary()", mixed), {1, 8, 1, 1, 1, 2, 2, 1, -3, 5, 0.8, 6.96, 2, 2, 2, 4},
              1e-12);
  check_close(apply_debug_op("DebugNumericSummary( lower_bound=-1 ;;upper_bound=5;gated_grpc=F)", plain),
              {1, 5, 0, 2, 0, 1, 1, 1, -3, 5, 0.6, 7.44, 2, 1, 5}, 1e-12);
  CHECK(apply_debug_op("DebugNumericSummary", Tensor::scalar(true)) ==
        Doubles{1, 1, 0, 0, 0, 0, 1, 0, 1, 1, 1, 0, 10, 0});
  CHECK(fmt::format("{}", fmt::join(apply_debug_op("DebugNumericSummary", Tensor::from<double>({}, {0, 3})), " ")) ==
        "1 0 0 0 0 0 0 0 inf -inf nan nan 2 2 0 3");
  CHECK(apply_debug_op("DebugNumericSummary(mute_if_healthy=True)", plain).empty());
  CHECK_FALSE(apply_debug_op("DebugNumericSummary(mute_if_healthy=1;upper_bound=4)", plain).empty());
}

TEST_CASE("a bad debug op, URL or slot is refused by name, and changes no variable") {
  WatchedModel model;
  Seen seen;
  const auto run = [&](const char* node, debug::TensorWatchOptions watch) {
    RunOptions options;
    watch.callback = seen.callback();
    debug::add_debug_tensor_watch(options, node, watch);
    model.step(options);
  };
  const auto run_op = [&](const char* op) { run("loss", {.debug_ops = {op}}); };
  CHECK_ERROR(run_op("Nope"), FailedPrecondition, "Nope", "loss:0");
  CHECK_ERROR(run_op("DebugIdentity(upper_bound=1)"), FailedPrecondition, "upper_bound", "not valid");
  CHECK_ERROR(run_op("DebugNumericSummary(upper_bound=1,lower_bound=0)"), FailedPrecondition, "float-type");
  CHECK_ERROR(run_op("DebugNumericSummary(mute_if_healthy=yes)"), FailedPrecondition, "bool-type");
  CHECK_ERROR(run_op("DebugNumericSummary(upper_bound=1"), FailedPrecondition, "Malformed debug op name");
  CHECK_ERROR(run_op("DebugNumericSummary(upper_bound=)"), FailedPrecondition, "Malformed attributes");
  CHECK_ERROR(run_op("DebugNumericSummary(upper_bound=1;upper_bound=2)"), FailedPrecondition, "Duplicate");
  CHECK_ERROR(run("is_large", {.debug_ops = {"DebugNanCount"}}), FailedPrecondition, "DebugNanCount", "is_large:0");
  CHECK_ERROR(run("loss", {.debug_urls = {"dump"}}), InvalidArgument, "Invalid debug target URL: dump");
  CHECK_ERROR(run("loss", {.output_slot = -1}), FailedPrecondition, "loss", "-1");
  CHECK(model.weight() == 2);

  run("no such node", {});
  run("loss", {.output_slot = 3});
  CHECK(seen.tensors.empty());
  run("is_large",
      {.debug_ops = {"Nope", "DebugNanCount", "DebugIdentity(x=1)"}, .tolerate_debug_op_creation_failures = true});
  CHECK(seen.tensors.at("is_large").size() == 1);
}

TEST_CASE("the later of two watches on a tensor replaces the earlier, and the wildcard takes the rest") {
  WatchedModel model;
  Seen rest;
  Seen first;
  Seen second;
  RunOptions options;
  debug::add_debug_tensor_watch(options, "*", {.output_slot = -1, .callback = rest.callback()});
  debug::add_debug_tensor_watch(options, "loss", {.callback = first.callback()});
  debug::add_debug_tensor_watch(options, "loss", {.callback = second.callback()});
  model.step(options);
  CHECK(first.tensors.empty());
  CHECK(second.all("loss") == Doubles{49});
  CHECK((rest.tensors.contains("folded") && !rest.tensors.contains("loss")));
}

TEST_CASE("a dump has each tensor before its readers, the graph and the metadata") {
  WatchedModel model;
  const TemporaryFolder folder;
  RunOptions options;
  debug::watch_graph(options, model.graph, {.debug_urls = {url_of(folder)}, .global_step = 7});
  model.step(options);
  const debug::DebugDumpDir dump(folder / "dump");
  CHECK(doubles(std::get<Tensor>(dump.get_tensors("net/shifted").at(0))) == Doubles{5, 7});
  CHECK_THAT(dump.core_metadata().at(0), ContainsSubstring(R"("global_step":7)") && ContainsSubstring(R"(["loss:0"])"));
  std::map<std::string, std::int64_t> times;
  for (const debug::DebugTensorDatum& datum : dump.dumped_tensor_data()) times[datum.node_name] = datum.timestamp;
  for (const GraphDef::NodeDef& node : debug::reconstruct_non_debug_graph_def(dump.partition_graph().value()).nodes()) {
    const Outputs inputs = model.graph.node(node.name).inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      CHECK(node.input.at(i) == inputs[i].node().name());
      CHECK(times.at(node.input[i]) < times.at(node.name));
    }
  }
}

TEST_CASE("a variable without a value is dumped as uninitialized") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {2}, init::zeros());
  const Output write = assign(v, {3, 4}).named("write");
  const TemporaryFolder folder;
  RunOptions options;
  debug::watch_graph(options, graph, {.debug_urls = {url_of(folder)}});
  Session session(graph);
  session.run({}, {}, {write}, options);
  const debug::DebugDumpDir dump(folder / "dump");
  CHECK(to_string(std::get<debug::InconvertibleTensorProto>(dump.get_tensors("v")[0])) == "uninitialized DT_FLOAT[2]");
  CHECK(doubles(std::get<Tensor>(dump.get_tensors("write")[0])) == Doubles{3, 4});
  CHECK(doubles(session.read(v)) == Doubles{3, 4});
}

TEST_CASE("no node name makes a dump write outside its folder, and each comes back as it was") {
  const TemporaryFolder folder;
  const Names names = {"../../../up",
                       (folder / "absolute").string(),
                       "a//b",
                       "a/./b",
                       "..",
                       "a/",
                       "%2F",
                       "%/",
                       "é \n",
                       std::string("nul\0l", 5),
                       std::string(700, 'x'),
                       "_tfdbg_graph_1",
                       "__copy_x_0",
                       "._a"};
  Graph graph;
  Output value = graph.constant(Tensor::scalar(1)).named("start");
  for (const std::string& name : names) value = identity(value).named(name);
  RunOptions options;
  debug::watch_graph(options, graph, {.debug_urls = {url_of(folder)}, .op_type_regex_whitelist = "Identity"});
  Session(graph).run({}, {value}, {}, options);
  CHECK(folder.entries() == 1);
  const debug::DebugDumpDir dump(folder / "dump");
  Names found;
  for (const debug::DebugTensorDatum& datum : dump.dumped_tensor_data()) found.insert(datum.node_name);
  CHECK(found == names);
}

TEST_CASE("the limit on dumped bytes is strict, and counts from the last reset") {
  WatchedModel model;
  const TemporaryFolder folder;
  const auto step = [&](const char* limit, bool reset) {
    setenv("TFDBG_DISK_BYTES_LIMIT", limit, 1);
    RunOptions options;
    debug::watch_graph(
        options, model.graph,
        {.debug_urls = {url_of(folder)}, .node_name_regex_whitelist = "loss$", .reset_disk_byte_usage = reset});
    model.step(options);
  };
  CHECK_ERROR(step("4", true), ResourceExhausted, "(4)", "loss:0", "TFDBG_DISK_BYTES_LIMIT");
  CHECK_ERROR(step("1GB", true), InvalidArgument, "TFDBG_DISK_BYTES_LIMIT", "1GB");
  CHECK(model.weight() == 2);
  step("8", true);
  CHECK_ERROR(step("8", false), ResourceExhausted, "(8)");
  step("8", true);
  unsetenv("TFDBG_DISK_BYTES_LIMIT");
}

TEST_CASE("a full disk fails the run, changes no variable and leaves no cut file") {
  Graph graph;
  const Variable small = graph.variable("small", Tensor::scalar(1.0F));
  const Variable large = graph.variable<float>("large", {10'000}, init::zeros());
  const std::vector<Operation> writes = {assign_add(small, 1), assign_add(large, 1).named("last")};
  Session session(graph);
  session.initialize_variables();
  const TemporaryFolder folder;
  RunOptions options;
  debug::watch_graph(options, graph, {.debug_urls = {url_of(folder)}, .op_type_regex_whitelist = "AssignAdd"});
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight = {10'000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = message_of<ResourceExhausted>([&] { session.run({}, {}, writes, options); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(message, ContainsSubstring("last_0_DebugIdentity"));
  CHECK(session.read(small).item<float>() == 1);
  CHECK(debug::DebugDumpDir(folder / "dump").dumped_tensor_data().size() == 1);
}

}  // namespace
}  // namespace symgrad::test
