#include "model_text.hpp"

namespace symgrad::test {
namespace {

constexpr const char* with_weight = "g (float[2] x) => (float[2] y) <float[2] w = {1.0, 2.0}> { y = Mul(x, w) }";

TEST_CASE_METHOD(ModelFiles, "one message lists all unsupported ops and types") {
  const std::string text = R"(g (float[2] x, int8[2] h, bool c) => (float[2] y) {
      a = Sparkle(x)
      b = Sparkle(a)
      narrow = Cast<to = 5>(x)
      other = com.example.Relu(x)
      called = local.Outer(x)
      branch = If(c) <then_branch = t () => (float[2] r) { r = Twinkle(x) },
                      else_branch = e () => (float[2] r) { r = Neg(x) }>
      y = Relu(x)
    }
    <domain: "local", opset_import: ["" : 17]>
    Outer (a) => (b) { b = Glitter(a) })";
  CHECK_ERROR(imported(text), NotFound, "model.onnx", "Sparkle, in node \"a\" and 1 more", "int8, in input \"h\"",
              "int16, in node \"narrow\"", "Relu of the domain com.example", "Twinkle", "Glitter");
  CHECK(imported(text, {.outputs = {"y"}}).nodes().size() == 2);
}

TEST_CASE_METHOD(ModelFiles, "a file that is cut anywhere, or is of another kind, is refused") {
  const std::string bytes = parsed(with_weight).SerializeAsString();
  const std::size_t first_opset_end = bytes.find("local") - 4;
  for (std::size_t size = 0; size < first_opset_end; ++size) {
    CHECK_ERROR(import_onnx(folder.write("cut.onnx", bytes.substr(0, size))), DataLoss, "cut.onnx", "truncated");
  }
  CHECK_ERROR(import_onnx(folder / "absent.onnx"), NotFound, "absent.onnx");
  CHECK_ERROR(import_onnx(folder.write("a.onnx", "version https://git-lfs.github.com/spec/v1\n")), DataLoss, "LFS");
  CHECK_ERROR(import_onnx(data_path("frozen/residual.pb")), DataLoss, "not an ONNX model");
}

TEST_CASE_METHOD(ModelFiles, "a broken graph is refused with the file and the node") {
  const auto with = [&](const std::string& nodes) {
    return imported("g (float[2] x) => (float[2] y) {" + nodes + "}");
  };
  CHECK_ERROR(with("a = Add(x, y) \n y = Neg(a)"), DataLoss, "model.onnx: node \"a\" (Add)", "cycle");
  CHECK_ERROR(with("y = Add(x, z)"), DataLoss, "model.onnx: node \"y\" (Add)", "\"z\"");
  CHECK_ERROR(with("y = Neg(x) \n y = Abs(x)"), DataLoss, "(Abs)", "made twice");
  CHECK_ERROR(with("x = Constant<value_float = 1.0>() \n y = Abs(x)"), DataLoss, "\"x\"", "made twice");
  CHECK_ERROR(with("z = Neg(x)"), DataLoss, "model.onnx", "\"y\"");
  CHECK_ERROR(with("y = Add(x)"), DataLoss, "(Add)", "input 1 is missing");
  CHECK_ERROR(with("y, z = Neg(x)"), InvalidArgument, "(Neg)", "no output 1");
  CHECK_ERROR(with("y = Concat(x, x)"), DataLoss, "(Concat)", "\"axis\" is missing");
  CHECK_ERROR(with("y = Softmax<axis = 1.0>(x)"), DataLoss, "(Softmax)", "must be INT");
  CHECK_ERROR(with("y = Softmax<axis = 4294967296>(x)"), InvalidArgument, "(Softmax)", "out of range");
  CHECK_ERROR(with("s = Shape(x) \n y = Add(x, s)"), InvalidArgument, "model.onnx: node \"y\" (Add)", "dtypes differ");
}

TEST_CASE_METHOD(ModelFiles, "absurd sizes are refused before memory is taken") {
  onnx::ModelProto model = parsed(with_weight);
  onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.set_dims(0, std::int64_t{1} << 40);
  CHECK_ERROR(import_onnx(saved(model)), ResourceExhausted, "model.onnx: initializer \"w\"", "limit");
  weight.add_dims(std::int64_t{1} << 40);
  CHECK_ERROR(import_onnx(saved(model)), ResourceExhausted, "model.onnx: initializer \"w\"");
  weight.set_dims(0, 1000);
  weight.set_dims(1, 1000);
  CHECK_ERROR(import_onnx(saved(model)), DataLoss, "initializer \"w\"", "needs 1000000 elements, but has 2");
  weight.set_dims(1, -1);
  CHECK_ERROR(import_onnx(saved(model)), DataLoss, "initializer \"w\"", "negative");
  CHECK_ERROR(imported(with_weight, {.max_constant_bytes = 7}), ResourceExhausted, "limit is 7");

  const std::string start = "g (float[1] x) => (float y) <int64[2] s = {1000000, 1000000}> {";
  CHECK_ERROR(imported(start + "z = ConstantOfShape(s) \n y = ReduceSum(z) }"), ResourceExhausted, "node \"z\"");
  CHECK_ERROR(imported(start + "z = Expand(x, s) \n y = ReduceSum(z) }"), ResourceExhausted, "node \"z\"");
}

TEST_CASE_METHOD(ModelFiles, "a sequence may get 1,024 elements one by one, and no more") {
  const auto appending = [](int length) {
    std::string text = "g (float[1] x) => (float[N] y) { s1 = SequenceConstruct(x) \n";
    for (int i = 1; i < length; ++i) text += fmt::format("s{} = SequenceInsert(s{}, x) \n", i + 1, i);
    return text + fmt::format("y = ConcatFromSequence<axis = 0>(s{}) }}", length);
  };
  CHECK(imported(appending(1024)).output("y").shape() == Shape{1024});
  CHECK_ERROR(imported(appending(1025)), InvalidArgument, "node \"s1025\"", "at most 1024");
}

onnx::ModelProto nested_branches(int depth) {
  onnx::ModelProto model = ModelFiles::parsed(R"(g (float[1] x, bool c) => (float[1] y) {
    y = If(c) <then_branch = t () => (float[1] y) { y = Neg(x) }, else_branch = e () => (float[1] y) { y = Abs(x) }>
  })");
  const onnx::NodeProto branch = model.graph().node(0);
  onnx::NodeProto* inner = model.mutable_graph()->mutable_node(0);
  for (int level = 1; level < depth; ++level)
    *(inner = inner->mutable_attribute(0)->mutable_g()->mutable_node(0)) = branch;
  return model;
}

TEST_CASE_METHOD(ModelFiles, "nesting has a limit, and so have functions that call each other") {
  const Graph deepest = import_onnx(saved(nested_branches(64)));
  check_close(run(deepest.output("y"), {{"x", floats({2})}, {"c", Tensor::scalar(true)}}), {-2});
  CHECK_ERROR(import_onnx(saved(nested_branches(65))), ResourceExhausted, "model.onnx: node \"y\" (If)", "64 nested");
  CHECK_ERROR(import_onnx(saved(nested_branches(1000))), DataLoss, "model.onnx", "nested too deeply");

  const std::string call = "g (float[1] x) => (float[1] y) { y = local.F0(x) }";
  const std::string header = R"( <domain: "local", opset_import: ["" : 17, "local" : 1]> )";
  CHECK_ERROR(imported(call + header + "F0 (a) => (b) { b = local.F0(a) }"), ResourceExhausted, "call itself");
  std::string doubling = call;
  for (int i = 0; i < 40; ++i)
    doubling += header + fmt::format("F{0} (a) => (c) {{ b = local.F{1}(a) \n c = local.F{1}(b) }}", i, i + 1);
  CHECK_ERROR(imported(doubling + header + "F40 (a) => (b) { b = Neg(a) }"), ResourceExhausted, "may build");
}

struct ExternalWeight : ModelFiles {
  ExternalWeight() {
    const float values[] = {0, 5, 7};
    std::filesystem::create_directories(folder / "model/data");
    for (const char* name : {"model/data/w.bin", "outside.bin"})
      folder.write(name, {reinterpret_cast<const char*>(values), sizeof values});
  }

  std::filesystem::path with(const std::map<std::string, std::string>& entries) const {
    onnx::ModelProto model = parsed(with_weight);
    onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
    weight.clear_float_data();
    weight.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      onnx::StringStringEntryProto& entry = *weight.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return folder.write("model/model.onnx", model.SerializeAsString());
  }
};

TEST_CASE_METHOD(ExternalWeight, "external data is read from the model's folder") {
  const auto path = with({{"location", "./data/w.bin"}, {"offset", "4"}, {"length", "8"}});
  check_close(run(import_onnx(path).output("w"), {}), {5, 7});

  // As in a cache of downloads, both files are links into one other folder.
  std::filesystem::create_directory(folder / "links");
  std::filesystem::rename(with({{"location", "weights"}}), folder / "model/data/stored");
  std::filesystem::create_symlink("../model/data/stored", folder / "links/model.onnx");
  std::filesystem::create_symlink("../model/data/w.bin", folder / "links/weights");
  check_close(run(import_onnx(folder / "links/model.onnx").output("w"), {}), {0, 5});
}

TEST_CASE_METHOD(ExternalWeight, "external data that is missing, short or outside the model's folder is refused") {
  const std::string where = "model.onnx: initializer \"w\"";
  CHECK_ERROR(import_onnx(with({{"location", "absent.bin"}})), NotFound, where, "absent.bin");
  CHECK_ERROR(import_onnx(with({})), DataLoss, where, "no location");
  CHECK_ERROR(import_onnx(with({{"location", "data/w.bin"}, {"offset", "5"}})), DataLoss, where, "the file has 12");
  CHECK_ERROR(import_onnx(with({{"location", "data/w.bin"}, {"length", "4"}})), DataLoss, where, "needs 8 bytes");
  for (const char* offset : {"-4", "4x", "", "99999999999999999999"})
    CHECK_ERROR(import_onnx(with({{"location", "data/w.bin"}, {"offset", offset}})), DataLoss, where, "offset");
  std::filesystem::create_symlink("../outside.bin", folder / "model/link.bin");
  std::filesystem::create_directory_symlink("..", folder / "model/up");
  for (const std::string& location : std::vector<std::string>{"../outside.bin", "data/../../outside.bin", "link.bin",
                                                              "up/outside.bin", (folder / "outside.bin").string()}) {
    CHECK_ERROR(import_onnx(with({{"location", location}})), DataLoss, where, "outside the model's folder");
  }
}

}  // namespace
}  // namespace symgrad::test
