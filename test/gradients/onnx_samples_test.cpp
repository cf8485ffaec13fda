#include <fmt/ranges.h>

#include <set>
#include <symgrad/autodiff/graph/node_data.hpp>

#include "samples.hpp"
#include "support/onnx_round_trip.hpp"

namespace symgrad::test {
namespace {

OnnxCase onnx_case_for(const GradientSample& sample, bool has_free_extents) {
  Graph graph;
  OnnxCase made = {Session(graph, {.threads = 1, .optimize = false}), {}, {}};
  Outputs xs;
  for (const Tensor& value : point_for(sample)) {
    const Shape shape = has_free_extents ? Shape(std::vector(value.shape().rank(), any)) : value.shape();
    xs.push_back(graph.placeholder<double>(fmt::format("x{}", xs.size()), shape));
    made.inputs[xs.back().node().name()] = value;
  }
  made.outputs = with_derivatives(sample.function(xs), xs, 2);
  made.session.initialize_variables();
  return made;
}

TEST_CASE("each sample and its two derivatives keep their values through ONNX, or are refused", "[onnx]") {
  std::set<std::string> refused;
  for (const GradientSample& sample : gradient_samples()) {
    for (const bool has_free_extents : {false, true}) {
      if (has_free_extents && !sample.takes_unknown_extents) continue;
      INFO(sample.op << ", free extents " << has_free_extents);
      const OnnxCase made = onnx_case_for(sample, has_free_extents);
      if (sample.op.starts_with("Random") || detail::Handles::graph(made.session.graph()).run_counter != nullptr) {
        made.keep(sample.op);  // A file has random values of its own.
        continue;
      }
      try {
        check_round_trip(sample.op, made);
      } catch (const Error& error) {
        CHECK_THAT(error.what(), ContainsSubstring("ONNX cannot express these ops"));
        refused.insert(sample.op);
      }
    }
  }
  CHECK(fmt::format("{}", fmt::join(refused, " ")) ==
        "BesselI0e BesselI0eSlope BesselI1e BesselI1eSlope Betainc BroadcastMatrixSolveLs Erfinv Igamma IgammaGradA "
        "Igammac MatrixSolveLs Ndtri NdtriSlope PseudoInverseProduct Qr SelfAdjointEigV2 "
        "SpectralGrad Svd");
}

TEST_CASE("each sample on float16 can be exported with its gradient, unless one of its ops is refused", "[onnx]") {
  const TemporaryFolder folder;
  std::size_t exported = 0;
  for (const GradientSample& sample : gradient_samples()) {
    INFO(sample.op);
    Graph graph;
    Outputs xs;
    for (const Shape& shape : sample.shapes) {
      xs.push_back(graph.placeholder(fmt::format("x{}", xs.size()), DType::float16, shape));
    }
    try {
      const Outputs outputs = with_derivatives(sample.function(xs), xs, 1);
      export_onnx(folder / "model.onnx", graph, {.outputs = {outputs.begin(), outputs.end()}});
      ++exported;
    } catch (const InvalidArgument& error) {
      CHECK_THAT(error.what(), ContainsSubstring("ONNX cannot express these ops") || ContainsSubstring("float16"));
    }
  }
  CHECK(exported > gradient_samples().size() * 3 / 4);
}

}  // namespace
}  // namespace symgrad::test
