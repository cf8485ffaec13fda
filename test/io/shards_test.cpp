#include "samples.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct TwoShards {
  TwoShards() {
    std::filesystem::create_directory(folder / "parts");
    write_safetensors(folder / "one",
                      {{{"a", Tensor::scalar(1.F)}, {"b", Tensor::scalar(2.F)}}, {{"n", "1"}, {"x", "y"}}});
    write_safetensors(folder / "parts/two", {{{"c", Tensor::scalar(3.F)}}, {{"n", "2"}, {"x", "y"}}});
    for (const char* name : {"a", "b", "c"}) graph.variable<float>(name, {}, init::zeros());
  }
  RestoreReport restore(const std::string& weight_map) {
    return restore_checkpoint(session, folder.write("index.json", "{\"weight_map\": {" + weight_map + "}}"));
  }
  TemporaryFolder folder;
  Graph graph;
  Session session{graph};
};

TEST_CASE_METHOD(TwoShards, "an index is read however it was saved") {
  const std::string body = R"("weight_map": {"a": "one", "b": "./one", "c": "parts/two"})";
  const auto path = GENERATE(true, false) ? folder.write("index", "{" + body + "}")
                                          : folder.write("INDEX.JSON", "\xEF\xBB\xBF\r\n{\r\n\t" + body + "\r\n}\r\n");
  CHECK(restore_checkpoint(session, path).restored.size() == 3);
  CHECK(session.read(graph.variable("c")).item<float>() == 3);
  const Safetensors contents = read_safetensors(path);
  CHECK(contents.tensors.at("b").item<float>() == 2);
  CHECK(contents.metadata.empty());
  CHECK(state_report(path).entries.size() == 3);
}

TEST_CASE_METHOD(TwoShards, "an index that does not describe its shards is refused") {
  const std::string first = R"("a": "one", "b": "one", "c": )";
  CHECK_ERROR(restore(first + R"("three")"), NotFound, "index.json: shard 2 of 2", "/three: ");
  CHECK_ERROR(restore(first + R"("one")"), DataLoss, "index.json: ", R"(tensor "c" in "one", which lacks it)");
  CHECK_ERROR(restore(R"("a": "one", "c": "parts/two")"), DataLoss, R"("one" holds tensor "b", but the index)");
  for (const std::string& outside :
       {std::string("../two"), std::string("parts/../../two"), (folder / "one").string()}) {
    CHECK_ERROR(restore(first + '"' + outside + '"'), DataLoss, "outside its folder");
  }
  for (const char* no_name : {"3", "null", R"("")", R"("parts/two\u0000")"}) {
    CHECK_ERROR(restore(first + no_name), DataLoss, "no file name for tensor \"c\"");
  }
  CHECK_ERROR(restore(first + R"("index.json")"), DataLoss, "not a safetensors file");
  CHECK_ERROR(restore(first), DataLoss, "not valid JSON", "line 1");
  CHECK_ERROR(restore(first + R"("one", "c": "parts/two")"), DataLoss, "index.json: ", R"(the key "c" twice)");
  CHECK_ERROR(restore(first + std::string(1000, '[')), DataLoss, "index.json: ", "more than 128 deep");
  CHECK_ERROR(restore_checkpoint(session, folder.write("config.json", "{\"size\": 1}")), DataLoss, "\"weight_map\"");
  std::filesystem::resize_file(folder / "parts/two", 20);
  CHECK_ERROR(restore(first + R"("parts/two")"), DataLoss, "/two: ", "truncated");
  CHECK(!session.is_initialized(graph.variable("a")));
}

TEST_CASE("shards are written as Transformers names them, and replace the set before") {
  Graph graph;
  const Variable large = graph.variable<float>("large", {100}, init::constant(1));
  for (const char* name : {"a", "b", "c"}) graph.variable<float>(name, {5}, init::constant(2));
  Session session(graph);
  session.initialize_variables();
  const TemporaryFolder folder;
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  save_checkpoint(session, index, {.max_shard_bytes = 40});
  CHECK_THAT(contents_of(index), ContainsSubstring("\"total_size\": 460"));
  CHECK_THAT(contents_of(index), ContainsSubstring("\"c\": \"model-00003-of-00003.safetensors\""));
  const Safetensors second = read_safetensors(folder / "model-00002-of-00003.safetensors");
  CHECK(second.tensors.size() == 2);
  CHECK(second.metadata.at("format") == "pt");

  for (const auto& [bytes, files] : {std::pair(40, 4), std::pair(40, 4), std::pair(1000, 2), std::pair(1, 5)}) {
    session.run({}, {assign_add(large, 1)});
    save_checkpoint(session, index, {.max_shard_bytes = bytes});
    CHECK(folder.entries() == files);
    Session restored(graph);
    restore_checkpoint(restored, index);
    CHECK(detail::same_bits(restored.read(large), session.read(large)));
  }
  write_safetensors(folder / "merged", read_safetensors(index));
  CHECK(restore_checkpoint(session, folder / "merged").restored.size() == 4);
  save_checkpoint(session, folder / "single.safetensors.index.json");
  CHECK(read_safetensors(folder / "single-00001-of-00001.safetensors").tensors.size() == 4);

  const TemporaryFolder links;
  create_symlink(index, links / "model.safetensors.index.json");
  CHECK_ERROR(save_checkpoint(session, links / "model.safetensors.index.json"), InvalidArgument, "is a link");
  CHECK(links.entries() == 1);

  std::string damaged = contents_of(folder / "model-00004-of-00004.safetensors");
  damaged.back() ^= 1;
  folder.write("model-00004-of-00004.safetensors", damaged);
  CHECK_ERROR(restore_checkpoint(session, index), DataLoss, "model-00004-of-00004.safetensors: ", "checksum");
  CHECK_ERROR(save_checkpoint(session, folder / "model", {.max_shard_bytes = 1}), InvalidArgument, ".index.json");
  CHECK_ERROR(save_checkpoint(session, index, {.max_shard_bytes = 0}), InvalidArgument, "at least 1");
}

}  // namespace
}  // namespace symgrad::test
