#include <google/protobuf/util/message_differencer.h>
#include <symgrad/event.pb.h>

#include <symgrad/autodiff/io/messages/binary_proto.hpp>
#include <symgrad/autodiff/io/messages/graph_proto.hpp>
#include <symgrad/autodiff/io/messages/tensor_proto.hpp>
#include <symgrad/autodiff/io/messages/text_proto.hpp>

#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::detail;
using namespace symgrad::test;
using google::protobuf::util::MessageDifferencer;

namespace {

GraphDef read_bytes(const std::string& bytes) { return read_graph_def(TemporaryFolder().write("made.pb", bytes)); }

const proto::NodeDef& node_named(const GraphDef& graph, const std::string& name) {
  const auto& nodes = proto_of(graph).node();
  const auto found = std::find_if(nodes.begin(), nodes.end(), [&](const auto& node) { return node.name() == name; });
  REQUIRE(found != nodes.end());
  return *found;
}

Tensor decode(const proto::TensorProto& tensor) {
  ConstantBudget budget;
  return tensor_from_proto(tensor, budget);
}

proto::TensorProto tensor_proto(const std::string& type, const std::string& extent, const std::string& data = "") {
  proto::TensorProto tensor;
  parse_text_proto(fmt::format("dtype: {} tensor_shape {{ dim {{ size: {} }} }} {}", type, extent, data), "", tensor);
  return tensor;
}

}  // namespace

TEST_CASE("TensorFlow's graphs are read in both forms") {
  const GraphDef graph = read_graph_def(sample(GENERATE("graph.pb", "graph.pbtxt")));
  const std::vector<GraphDef::NodeDef> nodes = graph.nodes();
  const auto product = std::ranges::find(nodes, "y", &GraphDef::NodeDef::name);
  REQUIRE(product != nodes.end());
  CHECK(product->op == "MatMul");
  CHECK(product->input == std::vector<std::string>{"x", "y/ReadVariableOp"});
  CHECK(node_named(graph, "y").attr().at("transpose_b").b());
  CHECK(shape_from_proto(node_named(graph, "x").attr().at("shape").shape()) == Shape{any, 3});
  CHECK(proto_of(graph).library().function_size() == 2);
  CHECK_THAT(std::string(source_of(graph)), ContainsSubstring("graph.pb"));

  const auto constant = [&](const std::string& name) {
    return decode(node_named(graph, name).attr().at("value").tensor());
  };
  CHECK(shown(constant("w/Initializer/initial_value")) == plain_samples.at("float32"));
  CHECK(shown(constant("filled")) == "int64[2, 2] [[7, 7], [7, 7]]");
  CHECK(shown(constant("flags")) == "bool[2] [true, false]");
  CHECK_ERROR(constant("text"), InvalidArgument, "DT_STRING");
}

TEST_CASE("a graph survives being written") {
  const TemporaryFolder folder;
  const GraphDef binary = read_graph_def(sample("graph.pb"));
  write_graph_def(folder / "out.pb", binary);
  CHECK(MessageDifferencer::Equals(proto_of(read_graph_def(folder / "out.pb")), proto_of(binary)));
  write_graph_def(folder / "again.pb", read_graph_def(sample("graph.pb")));
  CHECK(contents_of(folder / "out.pb") == contents_of(folder / "again.pb"));

  write_graph_def(folder / "out.PBTXT", binary);
  CHECK(contents_of(folder / "out.PBTXT").starts_with("node {\n"));
  const GraphDef text = read_graph_def(sample("graph.pbtxt"));
  CHECK(MessageDifferencer::Equals(proto_of(read_graph_def(folder / "out.PBTXT")), proto_of(text)));

  write_graph_def(folder / "empty.pb", GraphDef());
  CHECK(read_graph_def(folder / "empty.pb").nodes().empty());
}

TEST_CASE("text graphs are read as people save them") {
  const GraphDef graph = read_bytes("\xEF\xBB\xBF# é\r\n\r\nnode {\r\n\tname: 'a'\r\n\top: \"Unheard\"\r\n}");
  REQUIRE(graph.nodes().size() == 1);
  CHECK(graph.nodes()[0].op == "Unheard");
}

TEST_CASE("damaged graphs are refused") {
  CHECK_ERROR(read_bytes(""), DataLoss, "made.pb: ", "empty");
  CHECK_ERROR(read_bytes(contents_of(sample("graph.pb")).substr(0, 30)), DataLoss, "made.pb: ", "truncated");
  CHECK_ERROR(read_bytes("node {\n name: 'a'"), DataLoss, "made.pb:2:");
  CHECK_ERROR(read_bytes("node {\n name: 'a' op: 'Neg'\n inptu: 'b' }"), DataLoss, "made.pb:3:", "inptu");
  CHECK_ERROR(read_bytes("node {\n name: “a” }"), DataLoss, "made.pb:2:", "curly quote");
  CHECK_ERROR(read_bytes("node { name: 'a' }"), DataLoss, "made.pb: ", "\"a\" has no op");
  CHECK_ERROR(read_bytes("\x08\x01"), DataLoss, "not a GraphDef");
  CHECK_ERROR(read_graph_def(sample("int32.npy")), DataLoss, "int32.npy: ", "not a GraphDef");

  const std::string level = GENERATE("attr { key: 'a' value { func { ", "experimental_type { ");
  std::string deep = "node { ";
  for (int i = 0; i < 100'000; ++i) deep += level;
  CHECK_ERROR(read_bytes(deep), DataLoss, "made.pb:1:", "too deep");
}

TEST_CASE("a graph file of 2 GiB is refused unread") {
  const TemporaryFolder folder;
  std::filesystem::resize_file(folder.write("huge.pb", ""), std::uintmax_t{2} << 30);
  CHECK_ERROR(read_graph_def(folder / "huge.pb"), ResourceExhausted, "huge.pb: ", "limit");
}

TEST_CASE("tensors survive their protos") {
  for (const auto& [name, tensor] : read_safetensors(sample("plain.safetensors")).tensors) {
    CHECK(shown(decode(to_proto(tensor))) == plain_samples.at(name));
  }
  CHECK(same_bits(decode(to_proto(Tensor())), Tensor()));
  CHECK(dtype_from_proto(proto::DT_DOUBLE_REF) == DType::float64);
  CHECK(dtype_from_proto(proto::DT_HALF) == DType::float16);
  CHECK_FALSE(dtype_from_proto(proto::DT_INT8));
  proto::TensorShapeProto unknown;
  unknown.set_unknown_rank(true);
  CHECK_FALSE(shape_from_proto(unknown));
}

TEST_CASE("listed values are decoded as TensorFlow decodes them") {
  CHECK(shown(decode(tensor_proto("DT_FLOAT", "4", "float_val: [1, 2]"))) == "float32[4] [1, 2, 2, 2]");
  CHECK(shown(decode(tensor_proto("DT_DOUBLE", "1", "double_val: [1, 2]"))) == "float64[1] [1]");
  CHECK(shown(decode(tensor_proto("DT_INT32", "2"))) == "int32[2] [0, 0]");
  CHECK(shown(decode(tensor_proto("DT_UINT8", "1", "int_val: 200"))) == "uint8[1] [200]");
  CHECK(shown(decode(tensor_proto("DT_UINT8", "1", "int_val: 1 tensor_content: 'A'"))) == "uint8[1] [65]");
  CHECK_ERROR(decode(tensor_proto("DT_FLOAT", "2", "tensor_content: 'abcd'")), DataLoss, "8 bytes", "4 are stored");
  CHECK_ERROR(decode(tensor_proto("DT_FLOAT", "-1")), DataLoss, "not fully known");
}

TEST_CASE("the constants of a file share one limit") {
  CHECK_ERROR(decode(tensor_proto("DT_FLOAT", "1073741825", "float_val: 1")), ResourceExhausted, "limit is 4294967296");
  ConstantBudget budget(8);
  const proto::TensorProto one = tensor_proto("DT_FLOAT", "1");
  tensor_from_proto(one, budget);
  tensor_from_proto(one, budget);
  CHECK_ERROR(tensor_from_proto(one, budget), ResourceExhausted, "12 bytes");
}

TEST_CASE("TensorFlow's events are read, and written again byte for byte") {
  const std::string bytes = contents_of(sample("event.pb"));
  proto::Event event;
  REQUIRE(parse_binary_proto(bytes, event));
  CHECK(event.wall_time() == 1.5);
  CHECK(event.step() == 3);
  REQUIRE(event.summary().value_size() == 2);
  CHECK(event.summary().value(0).has_simple_value());
  CHECK(event.summary().value(1).metadata().plugin_data().plugin_name() == "debugger");
  CHECK(shown(decode(event.summary().value(1).tensor())) == plain_samples.at("int32"));
  event.DiscardUnknownFields();
  CHECK(to_binary_proto(event) == bytes);
}
