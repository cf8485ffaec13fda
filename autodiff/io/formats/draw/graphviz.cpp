#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "../../file.hpp"
#include "draw.hpp"

namespace symgrad {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

// No shell is involved, and the graph goes in and out through files without names.
std::string run_graphviz(const std::string& dot, const std::string& format, const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, CloseFile> in(std::tmpfile());
  const std::unique_ptr<std::FILE, CloseFile> out(std::tmpfile());
  if (!in || !out || std::fwrite(dot.data(), 1, dot.size(), in.get()) != dot.size() ||
      std::fseek(in.get(), 0, SEEK_SET) != 0) {
    detail::throw_file_error(path, "write a temporary file for Graphviz", errno);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string option = "-T" + format;
  const std::array<char*, 3> arguments = {program.data(), option.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    detail::throw_file_error(path, "start Graphviz's dot (install graphviz, or write a .dot file)", error);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

  std::string picture(lseek(fileno(out.get()), 0, SEEK_END), '\0');
  if (status != 0 || pread(fileno(out.get()), picture.data(), picture.size(), 0) != std::ssize(picture)) {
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
