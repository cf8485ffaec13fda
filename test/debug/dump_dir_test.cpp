#include <cstdlib>
#include <fstream>
#include <symgrad/autodiff/io/messages/graph_proto.hpp>

#include "support/files.hpp"
#include "support/json_tensors.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

std::filesystem::path unpack(const std::string& archive, const TemporaryFolder& folder) {
  const std::string command =
      fmt::format("tar -xzf '{}' -C '{}'", data_path("tfdbg/" + archive).string(), folder.path().string());
  REQUIRE(std::system(command.c_str()) == 0);
  return folder / "dump";
}

void check_datum(const debug::DebugTensorDatum& datum, const nlohmann::json& expected) {
  CHECK(datum.node_name == expected.at("node_name").get<std::string>());
  CHECK(datum.output_slot == expected.at("output_slot").get<std::int64_t>());
  CHECK(datum.debug_op == expected.at("debug_op").get<std::string>());
  CHECK(datum.timestamp == expected.at("timestamp").get<std::int64_t>());
  const debug::DumpedTensor dumped = datum.get_tensor();
  CHECK(debug::has_inf_or_nan(datum, dumped) == expected.at("has_inf_or_nan").get<bool>());
  if (expected.at("kind") != "array" || expected.at("dtype") == "string") {
    CHECK(std::get<debug::InconvertibleTensorProto>(dumped).initialized == (expected.at("kind") != "uninitialized"));
    return;
  }
  const Tensor wanted = tensor_from(expected);
  const auto& tensor = std::get<Tensor>(dumped);
  REQUIRE(fmt::format("{}{}", tensor.dtype(), tensor.shape()) == fmt::format("{}{}", wanted.dtype(), wanted.shape()));
  CHECK(std::ranges::equal(doubles(tensor), doubles(wanted),
                           [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
}

TEST_CASE("TensorFlow's dumps read as they do in TensorFlow") {
  const nlohmann::json dumps = nlohmann::json::parse(gunzipped(data_path("tfdbg/expected.json.gz"))).at("dumps");
  REQUIRE(dumps.size() == 12);
  for (const auto& entry : dumps.items()) {
    INFO(entry.key());
    const nlohmann::json& expected = entry.value();
    const TemporaryFolder folder;
    const debug::DebugDumpDir dump(unpack(entry.key(), folder));
    REQUIRE(dump.dumped_tensor_data().size() == expected.at("size").get<std::size_t>());
    for (std::size_t i = 0; i < expected.at("size").get<std::size_t>(); ++i)
      check_datum(dump.dumped_tensor_data()[i], expected.at("data")[i]);

    const std::vector<debug::DebugTensorDatum> bad = dump.find(debug::has_inf_or_nan);
    CHECK(bad.size() == expected.at("bad_count").get<std::size_t>());
    if (!bad.empty())
      CHECK(dump.find(debug::has_inf_or_nan, 1).back().watch_key() ==
            expected.at("first_bad").at("watch_key").get<std::string>());
    CHECK(nlohmann::json::parse(dump.core_metadata().at(0)) == expected.at("core_metadata"));

    const GraphDef graph = dump.partition_graph().value();
    CHECK(graph.nodes().size() == expected.at("partition_graph_node_count").get<std::size_t>());
    auto nodes = nlohmann::json::array();
    for (const GraphDef::NodeDef& node : debug::reconstruct_non_debug_graph_def(graph).nodes()) {
      nodes.push_back(nlohmann::json::array({node.name, node.op, node.input}));
    }
    CHECK(nodes == expected.at("reconstructed"));
  }
}

TEST_CASE("a dump of the first release still opens") {
  const TemporaryFolder folder;
  const debug::DebugDumpDir dump(unpack("symgrad_v1.tar.gz", folder));
  CHECK(doubles(std::get<Tensor>(dump.get_tensors("x")[0])) == Doubles{1, 0});
  CHECK(dump.find(debug::has_inf_or_nan).at(0).node_name == "../é log");
  CHECK(debug::reconstruct_non_debug_graph_def(dump.partition_graph().value()).nodes().size() == 2);
}

TEST_CASE("stray files in a dump are ignored, and a damaged one is named") {
  const TemporaryFolder folder;
  const std::filesystem::path root = unpack("tf2.19_healthy.tar.gz", folder);
  const std::vector<debug::DebugTensorDatum> data = debug::DebugDumpDir(root).dumped_tensor_data();
  const std::filesystem::path file = data[0].file_path;
  for (const std::string& name : {std::string("notes.txt"), std::string("a_b_c_d"), "._" + file.filename().string(),
                                  file.filename().string() + "~", std::string("x_99999999999_DebugIdentity_1"),
                                  std::string("_tfdbg_graph_notes.txt")}) {
    std::ofstream(file.parent_path() / name) << "stray";
    std::ofstream(root / name) << "stray";
  }
  std::filesystem::create_symlink("nowhere", file.parent_path() / "y_0_DebugIdentity_5");
  CHECK(debug::DebugDumpDir(root).dumped_tensor_data().size() == data.size());
  CHECK(debug::DebugDumpDir(root).partition_graph().has_value());

  const std::string bytes = contents_of(file);
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    std::ofstream(file) << bytes.substr(0, length);
    CHECK_ERROR(debug::load_tensor_from_event_file(file), DataLoss, file.string());
  }
  CHECK_ERROR(debug::DebugDumpDir(root).find(debug::has_inf_or_nan), DataLoss, file.string());
  CHECK_ERROR(debug::load_tensor_from_event(debug::Event()), DataLoss, "no tensor");
  CHECK_ERROR(debug::load_tensor_from_event_file(root / "none"), NotFound, "none");
  CHECK_ERROR(debug::DebugDumpDir(root / "none"), NotFound, "none");
  CHECK_ERROR(debug::DebugDumpDir(root).get_tensors("nothing"), NotFound, "nothing:0:DebugIdentity");
}

TEST_CASE("reconstructing a graph refuses repeated names and missing copy nodes") {
  const auto reconstruct = [](const char* text) {
    debug::reconstruct_non_debug_graph_def(detail::parse_graph_def(text, "g"));
  };
  CHECK_ERROR(reconstruct("node {name: 'a' op: 'A'} node {name: 'a' op: 'B'}"), InvalidArgument, "Duplicate", "\"a\"");
  CHECK_ERROR(reconstruct("node {name: 'a' op: 'A' input: '__copy_b_0'}"), InvalidArgument, "__copy_b_0");
}

}  // namespace
}  // namespace symgrad::test
