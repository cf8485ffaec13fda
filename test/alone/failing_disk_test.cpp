// This program replaces the system calls of a save, to fail each in turn or to die in it.
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <symgrad/autodiff/io/file.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace {

constexpr int killed = 77;

int calls_before_failure = -1;
bool dies = false;
bool hides_nameless_files = false;

bool must_fail() {
  if (calls_before_failure < 0 || calls_before_failure-- > 0) return false;
  if (dies) _exit(killed);
  errno = ENOSPC;
  return true;
}

}  // namespace

// A disk that fills up takes a part of a write first.
extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return must_fail() ? -1
                     : syscall(SYS_pwrite64, file, data, calls_before_failure == 0 ? (bytes + 1) / 2 : bytes, offset);
}
extern "C" int fsync(int file) { return must_fail() ? -1 : static_cast<int>(syscall(SYS_fsync, file)); }
extern "C" int access(const char* path, int mode) noexcept {
  return hides_nameless_files ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}
extern "C" int rename(const char* from, const char* to) noexcept {
  return must_fail() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

namespace symgrad::test {
namespace {

struct Disk {
  Disk() {
    session.initialize_variables();
    save_checkpoint(session, folder / "old");
    session.write(table, std::vector<float>(150'000, 2));
    save_checkpoint(session, folder / "new");
  }

  Graph graph;
  Variable table = graph.variable<float>("table", {150'000}, init::constant(1));
  Session session{graph, {.threads = 1}};
  TemporaryFolder folder;
};

TEST_CASE_METHOD(Disk, "each write of a save may fail or be the last, and the old or the new file is whole") {
  const bool is_killed = GENERATE(false, true);
  hides_nameless_files = GENERATE(false, true);
  const std::string old_bytes = contents_of(folder / "old");
  const std::string new_bytes = contents_of(folder / "new");
  std::string outcomes;
  for (bool has_failed = true; has_failed;) {
    const TemporaryFolder target;
    const std::filesystem::path path = target.write("saved", old_bytes);
    const pid_t child = is_killed ? fork() : 0;
    int status = 0;
    if (child == 0) {
      dies = is_killed;
      calls_before_failure = static_cast<int>(outcomes.size());
      try {
        save_checkpoint(session, path);
      } catch (const ResourceExhausted& error) {
        CHECK_THAT(error.what(), ContainsSubstring(path.string()));
        status = 1;
      }
      calls_before_failure = -1;
      if (is_killed) _exit(0);
      CHECK(target.entries() == 1);
    } else {
      REQUIRE(waitpid(child, &status, 0) == child);
    }
    has_failed = status != 0;
    const std::string left = contents_of(path);
    outcomes += left == old_bytes ? 'o' : left == new_bytes ? 'n' : '?';
    save_checkpoint(session, path);
    REQUIRE((contents_of(path) == new_bytes));
    CHECK(target.entries() == 1);
  }
  // After the rename, only the flush of the folder is left to fail.
  REQUIRE(outcomes.size() > 8);
  CHECK(outcomes == std::string(outcomes.size() - 2, 'o') + "nn");
}

TEST_CASE_METHOD(Disk, "each write of a sharded save may fail or be the last, and the index lists one whole set") {
  const Variable other = graph.variable<float>("other", {4}, init::constant(1));
  Session old(graph, {.threads = 1});
  old.initialize_variables();
  session.write(other, std::vector<float>(4, 2));
  dies = GENERATE(false, true);
  std::string outcomes;
  for (bool has_failed = true; has_failed;) {
    const TemporaryFolder target;
    const std::filesystem::path index = target / "model.safetensors.index.json";
    save_checkpoint(old, index, {.max_shard_bytes = 16});
    const pid_t child = fork();
    if (child == 0) {
      calls_before_failure = static_cast<int>(outcomes.size());
      try {
        save_checkpoint(session, index, {.max_shard_bytes = 16});
      } catch (const ResourceExhausted&) {
        _exit(1);
      }
      _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    has_failed = status != 0;
    const auto tensors = read_safetensors(index).tensors;
    const float value = tensors.at("table").values<float>()[0];
    CHECK(tensors.at("other").values<float>()[0] == value);
    outcomes += value == 1 ? 'o' : 'n';
    if (!dies) CHECK(target.entries() == 3);
  }
  REQUIRE(outcomes.size() > 16);
  CHECK(outcomes == std::string(outcomes.size() - 2, 'o') + "nn");
}

TEST_CASE("a write removes what killed writers left in its folder, but not the file of one that is at work") {
  hides_nameless_files = true;
  const TemporaryFolder folder;
  detail::AtomicFile at_work(folder / "slow");
  at_work.append("bytes");
  folder.write(".symgrad-1-0.tmp", "left");
  folder.write(".symgrad-notes.tmp", "the user's");
  write_npy(folder / "other.npy", Tensor::scalar(1));
  CHECK(!std::filesystem::exists(folder / ".symgrad-1-0.tmp"));
  at_work.commit();
  CHECK(contents_of(folder / "slow") == "bytes");
  CHECK(folder.entries() == 3);
}

TEST_CASE("an entry that does not fit on the disk leaves a TensorBoard log as it was") {
  const TemporaryFolder folder;
  const TensorBoardWriter log(folder.path());
  const std::string before = contents_of(log.path());
  dies = false;
  calls_before_failure = 1;
  CHECK_ERROR(log.scalar("loss", 1, 1), ResourceExhausted, "tfevents");
  CHECK(contents_of(log.path()) == before);
  log.scalar("loss", 1, 1);
  CHECK(contents_of(log.path()).size() > before.size());
}

}  // namespace
}  // namespace symgrad::test
