#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

/// A folder with `model.pb`, in which y = sum(log(w * x)), and `x.npy`.
class Shell {
 public:
  struct Result {
    int status;
    std::string out, err;
  };

  Shell() {
    const Output x = graph.placeholder<float>("x", {any});
    reduce_sum(log((w * x).named("product")).named("log")).named("y");
    split(x, 2, 0);
    write_graph_def(folder / "model.pb", to_graph_def(graph));
    write_npy(folder / "x.npy", Tensor::from<float>({0.5, 2}, {2}));
  }

  Result call(const std::string& arguments, const std::string& before = "") const {
    const TemporaryFolder streams;
    const std::string line = fmt::format("cd '{0}' && {1} '{2}' {3} >'{4}/out' 2>'{4}/err'", folder.path().string(),
                                         before, SYMGRAD_COMMAND, arguments, streams.path().string());
    const int status = std::system(line.c_str());
    return {WEXITSTATUS(status), contents_of(streams / "out"), contents_of(streams / "err")};
  }

  std::string succeed(const std::string& arguments) const {
    const Result result = call(arguments);
    INFO(arguments << ": " << result.err);
    REQUIRE(result.status == 0);
    return result.out;
  }

  void refuse(const std::string& arguments, const std::vector<std::string>& parts, int status = 1) const {
    const int files = folder.entries();
    const Result result = call(arguments);
    INFO(arguments);
    CHECK(result.status == status);
    for (const std::string& part : parts) CHECK_THAT(result.err, ContainsSubstring(part));
    CHECK_THAT(result.err, !ContainsSubstring(".cpp"));
    CHECK(folder.entries() == files);
  }

  TemporaryFolder folder;
  Graph graph;
  Variable w = graph.variable("w", Tensor::scalar(2.0F));
};

TEST_CASE_METHOD(Shell, "a mistyped feed or output file gets a message that names the mistake") {
  write_safetensors(folder / "named.safetensors", {{{"x", Tensor::from<float>({0.5, 2})}}});
  refuse("run model.pb --fetch y --feed x=named.safetensors", {"just --feed named.safetensors"}, 2);
  refuse("run model.pb --fetch y --feed lr=1/lost.safetensors", {"lr=1/lost.safetensors", "cannot read"});
  for (const std::string feed : {"x=", "=x.npy", "''"})
    refuse("run model.pb --fetch y --feed " + feed, {"NAME=FILE.npy"}, 2);

  const Result saved = call("run model.pb --fetch y --feed x=x.npy --out y.npy");
  CHECK(saved.status == 0);
  CHECK_THAT(saved.err, ContainsSubstring("y.npy: --out writes safetensors"));
}

TEST_CASE_METHOD(Shell, "16-bit floats feed a placeholder of their dtype or of float32, and are listed as they are") {
  const Tensor half = Tensor::from<float>({0.5, 2}).cast(DType::float16);
  write_safetensors(folder / "half.safetensors", {{{"x", half}}});
  Graph other;
  (-other.placeholder("x", DType::float16, {any})).named("y");
  write_graph_def(folder / "half.pb", to_graph_def(other));
  CHECK(succeed("run half.pb --feed half.safetensors --fetch y") == "y: float16[2]\n[-0.5, -2]\n");
  CHECK(succeed("run model.pb --feed half.safetensors --fetch product") == "product: float32[2]\n[1, 4]\n");
  CHECK_THAT(succeed("state half.safetensors"), ContainsSubstring("float16[2]"));
}

TEST_CASE_METHOD(Shell, "a .npz serves as feeds, as a checkpoint and for a report") {
  Graph other;
  const Output fed = other.placeholder<float>("float32", {2, 3});
  (reduce_sum(fed) * cast<float>(other.variable("scalar", Tensor::scalar(1.0)))).named("y");
  write_graph_def(folder / "other.pb", to_graph_def(other));
  std::filesystem::copy_file(data_path("io/compressed.npz"), folder / "all.npz");
  write_npy(folder / "ones.npy", Tensor::from<float>({1, 1, 1, 1, 1, 1}, {2, 3}));
  CHECK(succeed("run other.pb --feed float32=ones.npy --checkpoint all.npz --fetch y") == "y: float32[]\n15\n");
  CHECK_THAT(succeed("state all.npz"), ContainsSubstring("uint8[2, 3]"));

  Graph doubling;
  (doubling.placeholder<std::int64_t>("a", {2, 3}) * 2).named("y");
  write_graph_def(folder / "doubling.pb", to_graph_def(doubling));
  std::filesystem::copy_file(data_path("io/archive.npz"), folder / "a=1.npz");
  CHECK_THAT(succeed("run doubling.pb --feed a=1.npz --fetch y"), ContainsSubstring("[6, 8, 10]"));
}

TEST_CASE_METHOD(Shell, "grad warns of a custom gradient that the file lacks") {
  const Output x = graph.output("x");
  custom_gradient(square(x), {x}, [](GradientContext& c) { c.set(0, c.grad(0)); }).named("custom");
  write_graph_def(folder / "custom.pb", to_graph_def(graph));
  const Result result = call("grad custom.pb --of custom --wrt x --out out.pb");
  CHECK(result.status == 0);
  CHECK_THAT(result.err, ContainsSubstring("custom gradient of \"custom\""));
  CHECK(call("grad model.pb --of y --wrt x --out out.pb").err.empty());
}

TEST_CASE_METHOD(Shell, "run prints or saves values, and takes feeds of any value and a checkpoint") {
  CHECK(succeed("run model.pb --feed x=x.npy --fetch product --fetch x:0") ==
        "product: float32[2]\n[1, 4]\nx:0: float32[2]\n[0.5, 2]\n");
  write_safetensors(folder / "é feeds.safetensors", {{{"product:0", Tensor::from<float>({1, 1, 1}, {3})}}});
  succeed("run model.pb --feed 'é feeds.safetensors' --fetch y product init --out 'é out.safetensors'");
  const auto saved = read_safetensors(folder / "é out.safetensors").tensors;
  CHECK(saved.size() == 2);
  CHECK(saved.at("y").item<float>() == 0);

  graph.variable("unneeded", Tensor::scalar(1));
  Session session(graph);
  session.initialize_variables();
  session.write(w, 4);
  save_checkpoint(session, folder / "c.safetensors");
  CHECK_THAT(succeed("run model.pb --feed x=x.npy --fetch product --checkpoint c.safetensors"),
             ContainsSubstring("[2, 8]"));
  CHECK_THAT(succeed("run model.pb --feed x=x.npy --fetch y --profile"), ContainsSubstring("phase"));
}

TEST_CASE_METHOD(Shell, "grad names each gradient after its value") {
  succeed("grad model.pb --of y --wrt x w --out grad.pbtxt");
  CHECK(succeed("run grad.pbtxt --feed x=x.npy --fetch gradients/x gradients/w") ==
        "gradients/x: float32[2]\n[2, 0.5]\ngradients/w: float32[]\n1\n");
  refuse("grad grad.pbtxt --of gradients/x --wrt x --out second.pb", {"grad.pbtxt", "gradients/x", "scope"});
  refuse("grad model.pb --of y --wrt x --scope 'a b' --out second.pb", {"\"a b/x\""});
  succeed("grad grad.pbtxt --of gradients/x --seed x --wrt x --scope H --out second.pb");
  CHECK_THAT(succeed("run second.pb --feed x=x.npy --fetch H/x"), ContainsSubstring("[-2, -0.5]"));
  succeed("grad model.pb --of Split:1 --wrt Split:1 --out slot.pb");
  CHECK_THAT(succeed("run slot.pb --feed x=x.npy --fetch gradients/Split:1"), ContainsSubstring("\n[1]"));
}

TEST_CASE_METHOD(Shell, "a placeholder of unknown rank gets it from its feed") {
  folder.write("loose.pbtxt", R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "a" op: "Frob" input: "y" } node { name: "b" op: "Twiddle" input: "a" })");
  CHECK_THAT(succeed("run loose.pbtxt --feed x=x.npy --fetch y"), ContainsSubstring("[0.25, 4]"));
  std::filesystem::copy_file(folder / "x.npy", folder / "é =.data");
  CHECK_THAT(succeed("run loose.pbtxt --feed 'x=é =.data' --fetch y"), ContainsSubstring("[0.25, 4]"));
  refuse("run loose.pbtxt --feed x=model.pb --fetch y", {"symgrad: model.pb: ", ".npy"});
  refuse("run loose.pbtxt --feed x=x.npy --fetch b --out o.safetensors", {"loose.pbtxt", "Frob", "Twiddle"});
  refuse("grad loose.pbtxt --of y --wrt x --out g.pb", {"loose.pbtxt", "\"x\"", "feed"});
  succeed("grad loose.pbtxt --of y --wrt x --feed x=x.npy --out g.pb");
  CHECK_THAT(succeed("run g.pb --feed x=x.npy --fetch gradients/x"), ContainsSubstring("[1, 4]"));
}

TEST_CASE_METHOD(Shell, "bad input gives status 1, names its cause, and leaves no file") {
  const std::string bytes = contents_of(folder / "model.pb");
  folder.write("cut.pb", bytes.substr(0, bytes.size() / 2));
  folder.write("empty.pb", "");
  for (const std::string file : {"cut.pb", "empty.pb", "x.npy", "missing.pb"}) {
    refuse("run " + file + " --fetch y --out o.safetensors", {file});
    refuse("grad " + file + " --of y --wrt x --out o.pb", {file});
    refuse("draw " + file + " --out o.svg", {file});
  }
  write_npy(folder / "wide.npy", Tensor::from<double>({1}, {1}));
  write_npy(folder / "matrix.npy", Tensor::from<float>({1}, {1, 1}));
  refuse("run model.pb --fetch y", {"model.pb", "\"x\"", "feed"});
  refuse("run model.pb --feed x=x.npy --fetch z", {"model.pb", "\"z\""});
  refuse("run model.pb --feed x=x.npy --fetch y:1", {"model.pb", "y:1"});
  refuse("run model.pb --feed z=x.npy --fetch y", {"model.pb", "\"z\""});
  refuse("run model.pb --feed x=x.npy x:0=x.npy --fetch y", {"twice"});
  refuse("run model.pb --feed x=wide.npy --fetch y", {"\"x\"", "float64", "float32"});
  refuse("run model.pb --feed x=matrix.npy --fetch y", {"\"x\"", "[1, 1]"});
  refuse("run model.pb --feed model.pb --fetch y", {"model.pb"});
  refuse("run model.pb --feed x=x.npy --fetch y --out none/o.safetensors", {"none/o.safetensors"});
  refuse("dump .", {"no dump"});

  const int files = folder.entries();
  CHECK(call("grad model.pb --of y --wrt x --out g.pbtxt", "ulimit -f 1 &&").status == 1);
  CHECK(folder.entries() == files);
}

TEST_CASE_METHOD(Shell, "an absurd size that only the run meets names its node") {
  fill({std::int64_t{1} << 46}, graph.output("y")).named("vast");
  exp(graph.output("vast")).named("all");
  write_graph_def(folder / "vast.pb", to_graph_def(graph));
  refuse("run vast.pb --feed x=x.npy --fetch all --out o.safetensors", {"vast.pb", "\"all\""});
}

TEST_CASE_METHOD(Shell, "a wrong call gives status 2, and --help 0") {
  for (const char* arguments : {"", "fly", "run model.pb", "run model.pb --fetch y --fast",
                                "run model.pb --fetch y --feed x.npy", "draw model.pb --depth deep"}) {
    refuse(arguments, {}, 2);
  }
  for (const std::string command : {"run", "grad", "ops", "draw", "state", "dump"}) {
    CHECK_THAT(succeed("--help"), ContainsSubstring(command));
    CHECK_THAT(succeed(command + " --help"), ContainsSubstring("--help"));
  }
}

TEST_CASE_METHOD(Shell, "run dumps and traces, and dump lists what is bad") {
  write_npy(folder / "zero.npy", Tensor::from<float>({0.5, 0}, {2}));
  succeed("run model.pb --feed x=zero.npy --fetch y --watch 'my dump'");
  CHECK_THAT(succeed("dump 'my dump'"), ContainsSubstring("x:0:DebugIdentity  float32[2]\n"));
  const nlohmann::json bad = nlohmann::json::parse(succeed("dump 'my dump' --bad --json"));
  CHECK(bad.size() == 2);
  CHECK(bad.at(0).at("node_name") == "log");
  CHECK_THAT(succeed("dump 'my dump' --show log:0"), ContainsSubstring("[0, -inf]"));
  CHECK_THAT(succeed("dump 'my dump' --show log --json"), ContainsSubstring(R"("values":[0.0,"-inf"])"));
  refuse("dump 'my dump' --show lo", {"\"lo\""});
  refuse("run model.pb --feed x=zero.npy --fetch y --check-numerics", {"Log \"log\"", "-inf"});
}

TEST_CASE_METHOD(Shell, "draw prints DOT or runs Graphviz") {
  CHECK(succeed("draw model.pb --collapse w").starts_with("digraph"));
  succeed("draw model.pb --out model.svg");
  CHECK_THAT(contents_of(folder / "model.svg"), ContainsSubstring(">product</text>"));
  CHECK_THAT(call("draw model.pb --out other.svg", "PATH=/nowhere").err, ContainsSubstring("install graphviz"));
}

TEST_CASE_METHOD(Shell, "the manual's table of ops is the one that the registries give") {
  INFO("replace the table in docs/ops.md by the output of `./run symgrad ops --markdown`");
  CHECK(contents_of(data_path("../../docs/ops.md")).ends_with(succeed("ops --markdown")));
  CHECK_THAT(succeed("ops"), ContainsSubstring("MatMul") && !ContainsSubstring("missing"));
}

TEST_CASE_METHOD(Shell, "convert goes from a GraphDef to ONNX and back") {
  succeed("convert model.pb model.ONNX");
  CHECK(detail::onnx_interface(folder / "model.ONNX").outputs == std::vector<std::string>{"y", "Split", "Split:1"});
  succeed("convert model.ONNX back.pbtxt");
  const std::string expected = succeed("run model.pb --feed x=x.npy --fetch y");
  for (const std::string file : {"model.ONNX", "back.pbtxt"}) {
    CHECK(succeed("run " + file + " --feed x=x.npy --fetch y") == expected);
  }

  Session session(graph);
  session.write(w, 4.0F);
  save_checkpoint(session, folder / "trained.safetensors");
  succeed("convert model.pb trained.onnx --outputs product --checkpoint trained.safetensors --feed x=x.npy --fixed");
  CHECK(succeed("run trained.onnx --feed x=x.npy --fetch product") == "product: float32[2]\n[2, 8]\n");
  CHECK(import_onnx(folder / "trained.onnx").output("x").shape() == Shape{2});

  bessel_i0e(graph.variable<float>("drawn", {}, init::normal(1))).named("special");
  write_graph_def(folder / "more.pb", to_graph_def(graph));
  refuse("convert more.pb more.onnx --outputs special", {"more.pb", "\"drawn\"", "--checkpoint"});
  refuse("convert model.pb other.onnx --outputs absent", {"model.pb", "absent"});
  refuse("convert model.pb other.onnx --fixed", {"--feed"}, 2);
}

TEST_CASE_METHOD(Shell, "run and draw take an ONNX model, and a checkpoint replaces its initializers") {
  succeed("convert model.pb MODEL.ONNX --outputs product");
  CHECK_THAT(succeed("run MODEL.ONNX --feed x=x.npy --fetch product"), ContainsSubstring("[1, 4]"));
  write_safetensors(folder / "tuned.safetensors", {{{"w", Tensor::scalar(10.0F)}}});
  CHECK_THAT(succeed("run MODEL.ONNX --feed x=x.npy --fetch product --checkpoint tuned.safetensors"),
             ContainsSubstring("[5, 20]"));
  succeed("convert MODEL.ONNX tuned.onnx --checkpoint tuned.safetensors");
  CHECK_THAT(succeed("run tuned.onnx --feed x=x.npy --fetch product"), ContainsSubstring("[5, 20]"));
  write_safetensors(folder / "other.safetensors", {{{"v", Tensor::scalar(10.0F)}}});
  refuse("run MODEL.ONNX --feed x=x.npy --fetch product --checkpoint other.safetensors", {"other.safetensors", "none"});
  refuse("run MODEL.ONNX --feed x=x.npy --fetch absent", {"MODEL.ONNX", "absent"});

  const std::string picture = succeed(fmt::format("draw '{}'", data_path("onnx/scripted.torchscript.onnx").string()));
  for (const char* part : {"digraph", "Loop", "Initializer", "->"}) CHECK_THAT(picture, ContainsSubstring(part));
}

TEST_CASE_METHOD(Shell, "grad reads and writes either format, and its ONNX files can be differentiated again") {
  succeed("convert model.pb model.onnx --outputs y product");
  for (const std::string files : {"model.pb --out out.onnx", "model.onnx --out out.pb", "model.onnx --out out.onnx"}) {
    succeed("grad " + files + " --of y --wrt x w");
    const std::string written = files.substr(files.rfind(' '));
    CHECK(succeed("run" + written + " --feed x=x.npy --fetch gradients/x gradients/w") ==
          "gradients/x: float32[2]\n[2, 0.5]\ngradients/w: float32[]\n1\n");
  }
  CHECK(detail::onnx_interface(folder / "out.onnx").outputs ==
        std::vector<std::string>{"y", "product", "gradients/x", "gradients/w"});
  refuse("grad out.onnx --of y --wrt x --out again.onnx", {"out.onnx", "\"gradients/x\"", "another scope"});
  succeed("grad out.onnx --of gradients/w --wrt w --scope second --out again.onnx");
  CHECK(succeed("run again.onnx --feed x=x.npy --fetch second/w") == "second/w: float32[]\n-0.5\n");
}

}  // namespace
}  // namespace symgrad::test
