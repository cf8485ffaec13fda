// 16-bit floats in TensorFlow's graphs and in dumps.
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct ShortFloatFiles {
  DType dtype = GENERATE(DType::float16, DType::bfloat16);
  TemporaryFolder folder;
};

TEST_CASE_METHOD(ShortFloatFiles, "a GraphDef may list the bits of a 16-bit constant") {
  const bool is_half = dtype == DType::float16;
  const std::string text = fmt::format(R"(
      node {{ name: "w" op: "Const" attr {{ key: "dtype" value {{ type: {0} }} }} attr {{ key: "value" value {{
        tensor {{ dtype: {0} tensor_shape {{ dim {{ size: 3 }} }} half_val: [{1}, {2}] }} }} }} }}
      node {{ name: "y" op: "Square" input: "w" attr {{ key: "T" value {{ type: {0} }} }} }})",
                                       is_half ? "DT_HALF" : "DT_BFLOAT16", is_half ? 0x3E00 : 0x3FC0, 0xC000);
  const Graph graph = import_graph_def(read_graph_def(folder.write("graph.pbtxt", text)));
  const Tensor y = Session(graph).run({}, {graph.output("y")})[0];
  CHECK(y.dtype() == dtype);
  CHECK(doubles(y) == Doubles{2.25, 4, 4});
}

TEST_CASE_METHOD(ShortFloatFiles, "a dump holds 16-bit values as they are, and finds their NaNs") {
  Graph graph;
  const Output x = graph.placeholder("x", dtype, {2});
  const Output root = sqrt(x).named("root");
  RunOptions options;
  debug::watch_graph(options, graph,
                     {.debug_ops = {"DebugIdentity", "DebugNanCount"},
                      .debug_urls = {"file://" + (folder / "dump").string()},
                      .node_name_regex_whitelist = "root"});
  Session(graph).run({{x, tensor_of(dtype, {2.25, -1}, {2})}}, {root}, {}, options);

  const debug::DebugDumpDir dump(folder / "dump");
  const std::vector<debug::DebugTensorDatum> bad = dump.find(debug::has_inf_or_nan);
  REQUIRE(bad.size() == 1);
  const Tensor dumped = std::get<Tensor>(bad[0].get_tensor());
  CHECK(dumped.dtype() == dtype);
  CHECK(doubles(dumped)[0] == 1.5);
  CHECK(doubles(std::get<Tensor>(dump.get_tensors("root", 0, "DebugNanCount").at(0))) == Doubles{1});
}

}  // namespace
}  // namespace symgrad::test
