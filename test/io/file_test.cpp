#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <symgrad/autodiff/io/file.hpp>

#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::detail;
using namespace symgrad::test;
namespace fs = std::filesystem;

namespace {

/// While it lives, writes past `bytes` fail as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit = {bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  rlimit old_ = {};
  void (*old_handler_)(int);
};

}  // namespace

TEST_CASE("a file changes only at the commit") {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  {
    AtomicFile abandoned(path);
    abandoned.append("lost");
  }
  CHECK(folder.entries() == 1);

  AtomicFile file(path);
  file.append("new ");
  file.append("text");
  file.overwrite(0, "N");
  CHECK(contents_of(path) == "old");
  file.commit();
  CHECK(read_file(path) == "New text");
  CHECK(folder.entries() == 1);
}

TEST_CASE("running out of space leaves the old file") {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  const auto write_too_much = [&] {
    const FileSizeLimit limit(1000);
    write_file(path, std::string(5000, 'x'));
  };
  CHECK_ERROR(write_too_much(), ResourceExhausted, path.string());
  CHECK(contents_of(path) == "old");
  CHECK(folder.entries() == 1);
  CHECK_ERROR(throw_file_error(path, "write", ENOSPC), ResourceExhausted, "No space");
}

TEST_CASE("a writer that is killed leaves the old file, and no other if the file system allows") {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  const pid_t child = fork();
  if (child == 0) {
    AtomicFile file(path);
    file.append("half");
    std::raise(SIGKILL);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK(contents_of(path) == "old");
  const bool has_nameless_files = Descriptor(open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600)).get() >= 0;
  CHECK(folder.entries() == (has_nameless_files ? 1 : 2));
}

TEST_CASE("replacing a file keeps its permissions and the links to it") {
  const TemporaryFolder folder;
  const fs::path path = folder.write(std::string(255, 'n'), "old");
  const auto mode = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions(path, mode);
  fs::create_symlink(path.filename(), folder / "link");
  write_file(folder / "link", "new");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(contents_of(path) == "new");
  CHECK(fs::status(path).permissions() == mode);
}

TEST_CASE("writing through links whose target is not there yet makes the target") {
  const TemporaryFolder folder;
  fs::create_directories(folder / "disk/deep");
  fs::create_directory_symlink("disk/deep", folder / "shortcut");
  fs::create_symlink("../target", folder / "disk/deep/second");
  fs::create_symlink(folder / "shortcut/second", folder / "first");
  write_file(folder / "first", "new");
  CHECK(contents_of(folder / "disk/target") == "new");
  CHECK(fs::is_symlink(folder / "first"));
  CHECK(fs::is_symlink(folder / "disk/deep/second"));

  fs::create_symlink("missing/file", folder / "astray");
  CHECK_ERROR(write_file(folder / "astray", "x"), NotFound, "/astray: cannot write");
  fs::create_symlink("loop", folder / "loop");
  CHECK_ERROR(write_file(folder / "loop", "x"), InvalidArgument, "/loop: cannot write", "symbolic links");
  CHECK(fs::is_symlink(folder / "loop"));

  fs::create_directory_symlink("disk/runs/", folder / "runs");
  const TensorBoardWriter log(folder / "runs/first");
  CHECK(fs::exists(folder / "disk/runs/first" / log.path().filename()));
}

TEST_CASE("paths that are no regular file are refused") {
  const TemporaryFolder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_ERROR(read_file(folder / "missing"), NotFound, "/missing: cannot read");
  CHECK_ERROR(read_file(folder.path()), InvalidArgument, "a folder");
  CHECK_ERROR(read_file(folder / "pipe"), InvalidArgument, "a pipe");
  CHECK_ERROR(write_file(folder / "missing/file", "x"), NotFound, "/missing/file: cannot write");
  CHECK_ERROR(write_file(folder.path(), "x"), InvalidArgument, "a folder");
  CHECK_ERROR(write_file(folder / "pipe", "x"), InvalidArgument, "a pipe");
  CHECK(folder.entries() == 1);
}
