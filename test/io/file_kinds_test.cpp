#include "samples.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("every reader says what a file of another kind is, and what to do") {
  using namespace std::string_literals;
  using Path = std::filesystem::path;
  const TemporaryFolder folder;
  const Path pointer = folder.write("pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n");
  const Path old_pickle = folder.write("old", "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.");
  const Path new_pickle = folder.write("new", "\x80\x04\x95\x06\0\0\0\0\0\0\0]\x94K\x01\x61."s);
  const Path keras = folder.write("keras", "\x89HDF\r\n\x1A\n" + std::string(20, '\0'));
  const Graph graph;
  Session session(graph);
  const std::vector<std::function<void(const Path&)>> readers = {
      [](const Path& path) { read_safetensors(path); },
      [](const Path& path) { read_npy(path); },
      [](const Path& path) { read_idx(path); },
      [](const Path& path) { read_graph_def(path); },
      [](const Path& path) { state_report(path); },
      [](const Path& path) { debug::load_tensor_from_event_file(path); },
      [&](const Path& path) { restore_checkpoint(session, path); }};
  for (const auto& read : readers) {
    CHECK_ERROR(read(pointer), DataLoss, "/pointer: ", "Git LFS pointer", "git lfs pull");
    CHECK_ERROR(read(old_pickle), DataLoss, "/old: ", "pickle", "torch.load");
    CHECK_ERROR(read(new_pickle), DataLoss, "/new: ", "pickle", "numpy.savez");
    CHECK_ERROR(read(sample("like_pytorch.pt")), DataLoss, ".pt: ", "a PyTorch file", "safetensors.torch.save_file");
    CHECK_ERROR(read(keras), DataLoss, "/keras: ", "HDF5");
  }
  CHECK_ERROR(read_graph_def(sample("plain.safetensors")), DataLoss, "not a GraphDef, but a safetensors file");
  CHECK_ERROR(read_idx(sample("plain.npz")), DataLoss, "not an IDX file, but a .npz archive");
}

}  // namespace
}  // namespace symgrad::test
