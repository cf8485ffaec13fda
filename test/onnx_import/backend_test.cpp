// ONNX's own test cases, from Debian's libonnx-testdata.
#include <onnx/onnx_pb.h>

#include <regex>
#include <set>
#include <symgrad/autodiff/io/messages/tensor_proto.hpp>
#include <symgrad/interop/onnx/import/model_file.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

namespace fs = std::filesystem;

Tensor stored_tensor(const fs::path& path) {
  onnx::TensorProto tensor;
  REQUIRE(tensor.ParseFromString(contents_of(path)));
  detail::ConstantBudget budget;
  return detail::onnx_import::read_tensor(tensor, path, budget);
}

// Inputs are fed, unless the model cannot be built without knowing its integers.
std::vector<Tensor> results_of(const fs::path& folder, bool pins_integers) {
  const detail::OnnxInterface names = detail::onnx_interface(folder / "model.onnx");
  Graph graph;
  ImportOptions options = {.into = graph};
  std::map<std::string, Tensor> inputs;
  for (std::size_t i = 0; i < names.inputs.size(); ++i) {
    const Tensor value = stored_tensor(folder / fmt::format("test_data_set_0/input_{}.pb", i));
    const bool is_pinned = pins_integers && !is_float(value.dtype());
    if (is_pinned) options.inputs[names.inputs[i]] = graph.constant(value);
    if (!is_pinned) options.shapes[names.inputs[i]] = (inputs[names.inputs[i]] = value).shape();
  }
  import_onnx(folder / "model.onnx", options);
  std::vector<Feed> feeds;
  for (const auto& [name, value] : inputs) feeds.push_back({graph.output(name), value});
  Outputs fetches;
  for (const std::string& name : names.outputs) fetches.push_back(graph.output(name));
  return Session(graph).run(feeds, fetches);
}

bool is_unsupported(const fs::path& folder) {
  try {
    import_onnx(folder / "model.onnx");
  } catch (const NotFound&) {
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
  return false;
}

bool must_be_built_on_constants(const fs::path& folder) {
  try {
    import_onnx(folder / "model.onnx");
    return false;
  } catch (const InvalidArgument&) {
    return true;
  }
}

void check_case(const fs::path& folder) {
  const std::vector<Tensor> results = results_of(folder, must_be_built_on_constants(folder));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor expected = stored_tensor(folder / fmt::format("test_data_set_0/output_{}.pb", i));
    CHECK(results[i].dtype() == expected.dtype());
    REQUIRE(results[i].shape() == expected.shape());
    Doubles got = doubles(results[i]);
    Doubles wanted = doubles(expected);
    for (std::size_t k = 0; k < got.size(); ++k) {
      if (std::isnan(got[k]) && std::isnan(wanted[k])) got[k] = wanted[k] = 0;
    }
    check_close(got, wanted, 1e-3, 1e-6);
  }
}

TEST_CASE("each of ONNX's test cases gives its stored results, or is refused for an op or a type") {
  // The first two store NumPy's random draws. The BFLOAT16 cases store uint16, truncated and not rounded.
  const std::regex is_unusable("training_dropout|bernoulli|BFLOAT16");
  int passed = 0;
  for (const fs::directory_entry& suite : fs::directory_iterator("/usr/share/libonnx-testdata/data")) {
    for (const fs::directory_entry& entry : fs::directory_iterator(suite)) {
      const std::string name = entry.path().filename().string();
      if (!fs::exists(entry.path() / "model.onnx") || std::regex_search(name, is_unusable)) continue;
      if (is_unsupported(entry)) continue;
      INFO(name);
      CHECK_NOTHROW(check_case(entry));
      ++passed;
    }
  }
  CHECK(passed >= 750);
}

}  // namespace
}  // namespace symgrad::test
