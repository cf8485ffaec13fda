// What ONNX's backend tests leave out of the ops for images.
#include "model_text.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(ModelFiles, "an instance norm of groups, as PyTorch writes a group norm, needs no channels first") {
  const std::string text = R"(g (float[N, 6, H, 2] x) => (float[N, 2, R] y) <
      int64[3] shape = {0, 2, -1}, float[2] gain = {2.0, -1.0}, float[2] bias = {0.5, 1.0}> {
    grouped = Reshape(x, shape)
    y = InstanceNormalization(grouped, gain, bias)
  })";
  std::mt19937 random(1);
  const std::map<std::string, Tensor> inputs = {{"x", random_tensor(random, DType::float32, {2, 6, 3, 2})}};
  const Graph merged = imported(text);
  const Graph written = imported(text, {.outputs = {"y", "grouped"}});
  const auto has_images_last = [](const Node& node) {
    return node.op_type() == "Transpose" && node.outputs()[0].shape() == Shape{any, any, 2, 6};
  };
  CHECK(std::ranges::any_of(merged.nodes(), has_images_last));
  CHECK(std::ranges::none_of(written.nodes(), has_images_last));
  check_close(run(merged.output("y"), inputs), doubles(run(written.output("y"), inputs)), 1e-5, 1e-5);
}

TEST_CASE_METHOD(ModelFiles, "GroupNormalization has a gain for each group in opset 18, and for each channel in 21") {
  const auto normalized = [&](const std::string& gain, int opset) {
    const std::string text = "g (float[1, 4, 1] x) => (float[1, 4, 1] y) <" + gain + R"(> {
      y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, gain, gain)
    })";
    return run(imported(text, {}, opset).output("y"), {{"x", floats({1, 3, 9, 5}, {1, 4, 1})}});
  };
  check_close(normalized("float[2] gain = {1.0, 2.0}", 18), {0, 2, 4, 0}, 1e-6, 1e-6);
  check_close(normalized("float[4] gain = {1.0, 2.0, 3.0, 4.0}", 21), {0, 4, 6, 0}, 1e-6, 1e-6);
  CHECK_ERROR(normalized("float[2] gain = {1.0, 2.0}", 21), InvalidArgument, "gain", "each channel");
}

TEST_CASE_METHOD(ModelFiles, "negative pads crop, whether they are stored or fed") {
  const auto padded = [&](const std::string& mode, bool is_fed) {
    const std::string text =
        fmt::format("g (float[N] x{}) => (float[M] y) {} {{ y = Pad<mode = \"{}\">(x, pads) }}",
                    is_fed ? ", int64[2] pads" : "", is_fed ? "" : "<int64[2] pads = {-1, 2}>", mode);
    std::map<std::string, Tensor> inputs = {{"x", floats({1, 2, 3, 4})}};
    if (is_fed) inputs["pads"] = tensor_of(DType::int64, {-1, 2}, {2});
    return run(imported(text, {}, 19).output("y"), inputs);
  };
  for (const bool is_fed : {false, true}) {
    check_close(padded("constant", is_fed), {2, 3, 4, 0, 0});
    check_close(padded("reflect", is_fed), {2, 3, 4, 3, 2});
    check_close(padded("wrap", is_fed), {2, 3, 4, 2, 3});
  }
  CHECK_ERROR(padded("mirror", false), InvalidArgument, "mode must be one of", "\"mirror\"");
}

TEST_CASE_METHOD(ModelFiles, "Resize leaves the other axes alone, and is exact where a position is on an element") {
  const Graph graph = imported(R"(g (float[N, 1, W] x) => (float[N, 1, V] y) <
      float[6] roi = {0.0, 0.0, -0.25, 1.0, 1.0, 1.125}, float[3] scales = {1.0, 1.0, 2.0}> {
    y = Resize<coordinate_transformation_mode = "tf_crop_and_resize", nearest_mode = "ceil">(x, roi, scales)
  })");
  CHECK(count_of(graph, "Resample") == 1);
  check_close(run(graph.output("y"), {{"x", floats({1, 2, 3, 4, 5, 6}, {1, 1, 6})}}),
              {0, 0, 1, 2, 3, 3, 4, 5, 5, 6, 6, 0});
}

TEST_CASE_METHOD(ModelFiles, "the indices of GatherElements and ScatterElements cover the start of the other axes") {
  const Graph graph = imported(R"(g (float[N, 3] x) => (float[1, 2] picked, float[N, 3] y) <
      int64[1, 2] places = {-1, 0}> {
    picked = GatherElements(x, places)
    y = ScatterElements<axis = 1, reduction = "add">(x, places, picked)
  })");
  const std::map<std::string, Tensor> inputs = {{"x", floats({1, 2, 3, 4, 5, 6}, {2, 3})}};
  check_close(run(graph.output("picked"), inputs), {4, 2});
  check_close(run(graph.output("y"), inputs), {3, 2, 7, 4, 5, 6});
}

}  // namespace
}  // namespace symgrad::test
