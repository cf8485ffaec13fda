#include <atomic>
#include <thread>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct SavingJob {
  std::filesystem::path save(const CheckpointFolder& checkpoints, int step) {
    session.write(steps, step);
    return checkpoints.save(session, step);
  }
  static std::vector<std::int64_t> steps_in(const CheckpointFolder& checkpoints) {
    std::vector<std::int64_t> found;
    for (const Checkpoint& checkpoint : checkpoints.list()) found.push_back(checkpoint.step);
    return found;
  }

  Graph graph;
  Variable steps = graph.variable("steps", Tensor::scalar(0));
  Session session{graph, {.threads = 1}};
  TemporaryFolder folder;
};

TEST_CASE_METHOD(SavingJob, "a reader beside a writer that keeps one file always gets a whole one") {
  const CheckpointFolder checkpoints(folder.path(), {.keep = 1});
  save(checkpoints, 0);
  std::atomic<bool> is_saving = true;
  const std::jthread writer([&] {
    for (int step = 1; step <= 300; ++step) save(checkpoints, step);
    is_saving = false;
  });
  Session reader(graph, {.threads = 1});
  for (std::int64_t last = 0; is_saving;) {
    const std::int64_t step = checkpoints.restore_newest(reader).value().step;
    REQUIRE(step >= last);
    REQUIRE(reader.read(steps).item<int>() == step);
    last = step;
  }
}

TEST_CASE_METHOD(SavingJob, "names that lead to no file are passed over, and do not count as kept") {
  const CheckpointFolder checkpoints(folder.path(), {.keep = 2});
  std::filesystem::create_symlink("gone", folder / "checkpoint-200.safetensors");
  CHECK_ERROR(checkpoints.restore_newest(session), DataLoss, "no checkpoint here is whole", "checkpoint-200");
  std::filesystem::create_symlink("checkpoint-300.safetensors", folder / "checkpoint-300.safetensors");
  std::filesystem::create_directory(folder / "checkpoint-400.safetensors");
  const std::filesystem::path whole = save(checkpoints, 100);
  CHECK(checkpoints.restore_newest(session)->path == whole);
  save(checkpoints, 500);
  CHECK(std::filesystem::exists(whole));
}

TEST_CASE_METHOD(SavingJob, "a damaged checkpoint does not push out a whole one") {
  const CheckpointFolder checkpoints(folder.path(), {.keep = 2});
  save(checkpoints, 50);
  save(checkpoints, 100);
  const std::filesystem::path damaged = folder / "checkpoint-200.safetensors";
  save_checkpoint(session, damaged);
  std::string bytes = contents_of(damaged);
  if (GENERATE(false, true)) {
    bytes.pop_back();
  } else {
    bytes.back() ^= 1;
  }
  folder.write(damaged.filename().string(), bytes);
  save(checkpoints, 250);
  CHECK(steps_in(checkpoints) == std::vector<std::int64_t>{100, 200, 250});
  save(checkpoints, 300);
  CHECK(steps_in(checkpoints) == std::vector<std::int64_t>{250, 300});
}

TEST_CASE_METHOD(SavingJob, "a checkpoint that is damaged after it was verified no longer counts") {
  const CheckpointFolder checkpoints(folder.path(), {.keep = 3});
  for (const int step : {1, 2, 3}) save(checkpoints, step);
  std::this_thread::sleep_for(std::chrono::milliseconds(3100));  // A newer file's check would not be cached.
  save(checkpoints, 4);
  std::string bytes = contents_of(folder / "checkpoint-3.safetensors");
  bytes.back() ^= 1;
  folder.write("checkpoint-3.safetensors", bytes);
  save(checkpoints, 5);
  CHECK(steps_in(checkpoints) == std::vector<std::int64_t>{2, 3, 4, 5});
}

TEST_CASE_METHOD(SavingJob, "a tensor past the limit on rank matters only if a variable takes it") {
  const auto file_with = [&](const std::string& name) {
    const std::string header =
        fmt::format(R"({{"{}":{{"dtype":"I32","shape":[1,1,1,1,1,1,1,1,1,1,1,1,1,1],"data_offsets":[0,4]}}}})", name);
    const std::uint64_t length = header.size();
    return folder.write("deep", std::string(reinterpret_cast<const char*>(&length), 8) + header + "four");
  };
  CHECK_NOTHROW(restore_checkpoint(session, file_with("other"), {.allow_missing = true, .allow_unused = true}));
  CHECK_ERROR(restore_checkpoint(session, file_with("steps")), InvalidArgument, "int32[1, 1, 1, 1, 1, 1, 1, 1, 1, 1,");
  CHECK_ERROR(read_safetensors(file_with("other")), ResourceExhausted, "tensor \"other\"", "rank 14");
}

TEST_CASE_METHOD(SavingJob, "a checkpoint's records must be one JSON object and nothing else") {
  const std::filesystem::path path = save(CheckpointFolder(folder.path()), 1);
  Safetensors contents = read_safetensors(path);
  const std::string records = contents.metadata.at("symgrad.variables");
  for (const std::string& text : {records + '\0' + "junk", records + '\0', records + "{}", "\xEF\xBB\xBF" + records}) {
    contents.metadata["symgrad.variables"] = text;
    write_safetensors(path, contents);
    CHECK_ERROR(restore_checkpoint(session, path), DataLoss, "metadata are damaged");
  }
}

}  // namespace
}  // namespace symgrad::test
