#include <fstream>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("values of rank 8 are differentiated twice, and no op makes one of rank 9") {
  Graph graph;
  const Output x = graph.variable<double>("x", {2, 2, 2, 2, 2, 2, 2, 2}, init::constant(1));
  const Output tiled = tile(x, {2, 2, 2, 2, 2, 2, 2, 2});
  const Output slope = gradients(square(tiled), {x})[0];
  Session session(graph);
  session.initialize_variables();
  CHECK(doubles(session.run({}, {gradients(slope, {x})[0]})[0]) == Doubles(256, 2 * 256));

  CHECK_ERROR(expand_dims(x, 0), ResourceExhausted, "limits_test.cpp:", "limit is 8");
  CHECK_ERROR(stack({x, x}), ResourceExhausted, "limit is 8");
  CHECK_ERROR(slice(x, {new_axis}), ResourceExhausted, "limit is 8");
  CHECK_ERROR(jacobian(x, x), ResourceExhausted, "8");
}

TEST_CASE("a size that only the run can tell is refused if it overflows, and the next run works") {
  Graph graph;
  const Output n = graph.placeholder<std::int64_t>("n", {});
  const Output ones = fill({n, n}, graph.constant(1.0));
  Session session(graph);
  CHECK_ERROR(session.run({{n, std::int64_t{1} << 40}}, {ones}), ResourceExhausted, "limits_test.cpp:", "overflows");
  CHECK(doubles(session.run({{n, 2}}, {ones})[0]) == Doubles(4, 1));
}

TEST_CASE("threads and the parts of a split have limits") {
  Graph graph;
  CHECK_ERROR(Session(graph, {.threads = 1025}), InvalidArgument, "1024");
  CHECK_ERROR(split(graph.placeholder<float>("x", {any}), (1 << 20) + 1, 0), InvalidArgument, "1048576");
  const Output vector = graph.placeholder<double>("vector", {(1 << 20) + 1});
  CHECK_ERROR(unstack(vector), InvalidArgument, "1048576");
  CHECK_ERROR(to_reals(vector), InvalidArgument, "1048576");
}

// Adds the gradient to each slot, and subtracts all slots from the variable.
class ManySlots : public Optimizer {
 public:
  explicit ManySlots(int count) : Optimizer("ManySlots"), count_(count) {}

 protected:
  Operation update(const Variable& variable, const Gradient& gradient) override {
    std::vector<Variable> all;
    all.reserve(count_);
    for (int i = 0; i < count_; ++i) all.push_back(slot(variable, fmt::format("sum_{}", i)));
    return apply(variable, all, gradient, /*lazy=*/false, [](Output& x, Outputs& slots, const Output& g) {
      for (Output& sum : slots) {
        sum = sum + g;
        x = x - sum;
      }
    });
  }

 private:
  int count_;
};

TEST_CASE("an optimizer's formula may have 7 slots, but not 8") {
  Graph graph;
  const Variable w = graph.variable<double>("w", {2}, init::zeros());
  const Operation step = ManySlots(7).minimize(reduce_sum(w));
  Session session(graph);
  session.initialize_variables();
  session.run({}, {}, {step});
  CHECK(doubles(session.read(w)) == Doubles{-7, -7});
  CHECK_ERROR(ManySlots(8).minimize(reduce_sum(w)), InvalidArgument, "at most 7 slots");
}

// Function n calls function n - 1 twice, so the file asks for 2^depth nodes.
Graph import_doubling_calls(int depth) {
  const auto call = [](const char* name, const char* input, int callee) {
    return fmt::format(R"(name: "{}" op: "PartitionedCall" input: "{}"
        attr {{ key: "f" value {{ func {{ name: "f{}" }} }} }})",
                       name, input, callee);
  };
  const TemporaryFolder folder;
  std::ofstream file(folder / "calls.pbtxt");
  file << R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
                    attr { key: "shape" value { shape {} } } })";
  file << "node {" << call("y", "x", depth) << "} library {";
  for (int n = 0; n <= depth; ++n) {
    file << R"(function { signature { name: "f)" << n
         << R"(" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT } })";
    if (n == 0) {
      file << R"(node_def { name: "q" op: "Neg" input: "a" attr { key: "T" value { type: DT_FLOAT } } })"
           << R"(ret { key: "r" value: "q:y:0" } })";
    } else {
      file << "node_def {" << call("p", "a", n - 1) << "} node_def {" << call("q", "p:output:0", n - 1)
           << R"(} ret { key: "r" value: "q:output:0" } })";
    }
  }
  file << "}" << std::flush;
  return import_graph_def(read_graph_def(folder / "calls.pbtxt"));
}

TEST_CASE("a small file cannot ask for endless nodes through its functions") {
  const Graph graph = import_doubling_calls(4);
  CHECK(doubles(Session(graph).run({{graph.output("x"), 3}}, {graph.output("y")})[0]) == Doubles{3});
  CHECK_ERROR(import_doubling_calls(40), ResourceExhausted, "calls.pbtxt", "nodes");
}

TEST_CASE("a safetensors header past the format's limit is refused as such") {
  const TemporaryFolder folder;
  const std::int64_t length = 100'000'001;
  std::ofstream(folder / "long", std::ios::binary).write(reinterpret_cast<const char*>(&length), sizeof(length)) << '{';
  std::filesystem::resize_file(folder / "long", sizeof(length) + length);
  CHECK_ERROR(read_safetensors(folder / "long"), DataLoss, "long: ", "limit is 100000000");
}

TEST_CASE("an index of shards and an ONNX model are refused by their size") {
  const TemporaryFolder folder;
  const std::filesystem::path index = folder.write("index.json", R"({"weight_map": {}})");
  std::filesystem::resize_file(index, 100'000'001);
  CHECK_ERROR(read_safetensors(index), ResourceExhausted, "index.json: ", "limit is 100000000");
  const std::filesystem::path model = folder.write("model.onnx", "\x08\x08");
  std::filesystem::resize_file(model, std::uintmax_t{1} << 31);
  CHECK_ERROR(import_onnx(model), ResourceExhausted, "model.onnx: ", "limit is 2147483647");
}

}  // namespace
}  // namespace symgrad::test
