#include <csignal>
#include <cstdlib>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

Graph drawn_model() {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 3});
  const Output y = tanh(exp(x).named("net/inner/first")).named("net/second");
  gradients(y, {x});
  return graph;
}

// The line of the figure whose label starts so.
std::string figure_line(const std::string& dot, const std::string& label) {
  const std::size_t start = dot.find("[label=\"" + label + "\\n");
  return start == std::string::npos ? "" : dot.substr(start, dot.find('\n', start) - start);
}

TEST_CASE("scopes are boxes that collapse, and gradient nodes have their own colour") {
  const Graph graph = drawn_model();
  const std::string open = to_dot(graph);
  CHECK_THAT(open, ContainsSubstring("label=\"net\";\nsubgraph") && ContainsSubstring("n0 -> n1;"));
  CHECK_THAT(figure_line(open, "first"), ContainsSubstring("Exp [?, 3]") && ContainsSubstring("#dbe9f6"));
  CHECK_THAT(figure_line(open, "TanhGrad"), ContainsSubstring("#fdd9b5"));

  const std::string collapsed = to_dot(graph, {.collapse = {"net/"}});
  CHECK(figure_line(collapsed, "first").empty());
  CHECK_THAT(figure_line(collapsed, "net"), ContainsSubstring("2 nodes"));
  CHECK_FALSE(figure_line(to_dot(graph, {.depth = 1}), "second").empty());
  CHECK_THAT(figure_line(to_dot(graph, {.depth = 1}), "inner"), ContainsSubstring("1 node"));
  CHECK_THAT(figure_line(to_dot(to_graph_def(graph), {.depth = 0}), "gradients"), ContainsSubstring("#fdd9b5"));
  CHECK_ERROR(to_dot(graph, {.collapse = {"ne"}}), NotFound, "\"ne\"");
}

TEST_CASE("names stay text in a picture") {
  Graph graph;
  for (const std::string& name : {std::string(R"(a" ]; n0 -> evil [label="\N)"), std::string("<script>&lt;/b\\"),
                                  std::string("é\n\xff"), std::string(30'000, 'x')}) {
    graph.placeholder<float>(name, {});
  }
  const TemporaryFolder folder;
  draw(graph, folder / "it's a $(picture).SVG");
  const std::string svg = contents_of(folder / "it's a $(picture).SVG");
  CHECK_THAT(svg, ContainsSubstring("&lt;script&gt;&amp;lt;") && ContainsSubstring("\\N") && ContainsSubstring("é"));
  CHECK_THAT(svg, !ContainsSubstring("<script>") && !ContainsSubstring("class=\"edge\""));
  CHECK_ERROR(draw(graph, folder / "picture.doc"), InvalidArgument, "picture.doc", ".svg");
  CHECK(folder.entries() == 1);
}

/// Sets the handler of SIGCHLD. The destructor restores it, and PATH.
class Surroundings {
 public:
  explicit Surroundings(void (*handler)(int)) : old_handler_(std::signal(SIGCHLD, handler)) {}
  ~Surroundings() {
    std::signal(SIGCHLD, old_handler_);
    setenv("PATH", old_path_.c_str(), 1);
  }

 private:
  void (*old_handler_)(int);
  std::string old_path_ = std::getenv("PATH");
};

TEST_CASE("a failure of dot is an error, also in a program that ignores SIGCHLD") {
  const Surroundings surroundings(GENERATE(false, true) ? SIG_IGN : SIG_DFL);
  const Graph graph = drawn_model();
  const TemporaryFolder folder;
  draw(graph, folder / "picture.svg");
  const std::string picture = contents_of(folder / "picture.svg");
  CHECK_THAT(picture, ContainsSubstring("</svg>"));

  setenv("PATH", folder.path().c_str(), 1);
  CHECK_ERROR(draw(graph, folder / "picture.svg"), NotFound, "install graphviz");
  for (const std::string script : {"exit 1", "echo '<svg></svg>'; exit 1", "echo '<svg>'; kill -9 $$", "exit 0"}) {
    std::filesystem::permissions(folder.write("dot", "#!/bin/sh\n" + script), std::filesystem::perms::owner_all);
    CHECK_ERROR(draw(graph, folder / "picture.svg"), FailedPrecondition, "picture.svg: Graphviz could not");
  }
  CHECK(contents_of(folder / "picture.svg") == picture);
}

}  // namespace
}  // namespace symgrad::test
