#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>

#include "../../autodiff/io/file.hpp"
#include "../../autodiff/tensor/error.hpp"
#include "draw.hpp"

namespace symgrad {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using NamelessFile = std::unique_ptr<std::FILE, CloseFile>;

std::string all_of_file(const NamelessFile& file, const std::filesystem::path& path) {
  std::string bytes(lseek(fileno(file.get()), 0, SEEK_END), '\0');
  if (pread(fileno(file.get()), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    detail::throw_file_error(path, "read what Graphviz wrote", errno);
  }
  return bytes;
}

// A program that ignores SIGCHLD, or that reaps all its children, never lets us see an exit status. So a shell waits
// for dot, and writes the status to the last of `files`. It gets no text of the user's.
void run_dot(const std::string& format, const std::array<std::FILE*, 3>& files, const std::filesystem::path& path) {
  std::array<std::string, 3> words = {
      "sh", "-c",
      fmt::format("if command -v dot >/dev/null; then dot -T{}; echo $? >&3; else echo none >&3; fi", format)};
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  constexpr std::array<int, 3> numbers = {STDIN_FILENO, STDOUT_FILENO, 3};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (std::size_t i = 0; i < files.size(); ++i)
    posix_spawn_file_actions_adddup2(&actions, fileno(files[i]), numbers[i]);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawn(&child, "/bin/sh", &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) detail::throw_file_error(path, "start /bin/sh for Graphviz's dot", error);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

// Graphviz reads and writes unnamed temporary files.
std::string run_graphviz(const std::string& dot, const std::string& format, const std::filesystem::path& path) {
  const NamelessFile in(std::tmpfile());
  const NamelessFile out(std::tmpfile());
  const NamelessFile report(std::tmpfile());
  if (!in || !out || !report || std::fwrite(dot.data(), 1, dot.size(), in.get()) != dot.size() ||
      std::fseek(in.get(), 0, SEEK_SET) != 0) {
    detail::throw_file_error(path, "write a temporary file for Graphviz", errno);
  }
  run_dot(format, {in.get(), out.get(), report.get()}, path);
  const std::string status = all_of_file(report, path);
  if (status == "none\n") {
    detail::throw_file_error(path, "start Graphviz's dot (install graphviz, or write a .dot file)", ENOENT);
  }
  std::string picture = all_of_file(out, path);
  if (status != "0\n" || picture.empty()) {
    throw FailedPrecondition(path.string() + ": Graphviz could not lay the graph out; try with fewer scopes open");
  }
  return picture;
}

void write_picture(const std::string& dot, const std::filesystem::path& path) {
  const std::string extension = detail::lowercase_extension(path);
  if (extension == ".dot" || extension == ".gv") return detail::write_file(path, dot);
  if (extension != ".svg" && extension != ".png" && extension != ".pdf") {
    throw InvalidArgument(path.string() + ": the name of a picture must end in .svg, .png, .pdf, .dot or .gv");
  }
  detail::write_file(path, run_graphviz(dot, extension.substr(1), path));
}

}  // namespace

void draw(const Graph& graph, const std::filesystem::path& path, const DrawOptions& options) {
  write_picture(to_dot(graph, options), path);
}

void draw(const GraphDef& graph, const std::filesystem::path& path, const DrawOptions& options) {
  write_picture(to_dot(graph, options), path);
}

}  // namespace symgrad
