// Standard error and the environment belong to the whole process.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <regex>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

/// While it lives, SYMGRAD_PRINT_AFTER is set, and standard error goes to a file.
class PrintAfter {
 public:
  explicit PrintAfter(const char* setting) {
    setenv("SYMGRAD_PRINT_AFTER", setting, 1);
    const int file = open(path_.c_str(), O_WRONLY);
    dup2(file, STDERR_FILENO);
    close(file);
  }
  ~PrintAfter() {
    unsetenv("SYMGRAD_PRINT_AFTER");
    dup2(standard_error_, STDERR_FILENO);
    close(standard_error_);
  }

  std::string text() const { return contents_of(path_); }
  /// The text without the comments, which hold the lines of this file.
  std::string nodes() const { return std::regex_replace(text(), std::regex("  // .*"), ""); }

 private:
  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.write("printed", "");
  int standard_error_ = dup(STDERR_FILENO);
};

void run_small_model() {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any});
  const Output y = exp(x) * (graph.constant(Tensor::scalar(1.0)) + 2);
  check_close(Session(graph).run({{x, std::vector<double>{0, 0}}}, {y})[0], {3, 3});
}

TEST_CASE("the graph is printed after the pass that is named, with its bodies and the user's lines") {
  const PrintAfter printed("fuse");
  run_small_model();
  CHECK(printed.nodes() == R"(after fuse:
  arguments %0
  %0 = Placeholder() -> float64[?]
  %2 = Fused(%0) {body: below, Tout: [float64], shape_inputs: 0} -> float64[?]
    body:
      arguments %0
      %0 = Placeholder() -> float64[?]
      %1 = Exp(%0) -> float64[?]
      %2 = Const() {value: [3], dtype: float64} -> float64[]
      %3 = Mul(%1, %2) -> float64[?]
      results %3
  results %2
)");
  CHECK_THAT(printed.text(), ContainsSubstring("print_after_test.cpp:"));
}

TEST_CASE("`all` prints each pass once, and nothing for the programs that fold constants") {
  const PrintAfter printed("all");
  run_small_model();
  CHECK(std::regex_replace(printed.text(), std::regex(" {2}.*\n"), "") ==
        "after prune:\nafter chain_writes:\nafter input:\nafter simplify:\nafter simplify_again:\nafter "
        "narrow_writes:\nafter absorb:\n"
        "after into_lanes:\nafter straighten:\nafter absorb_casts:\nafter fuse:\nafter stage_writes:\nafter "
        "overwrite:\n");
}

TEST_CASE("writes are printed with their commits") {
  Graph graph;
  const Variable v = graph.variable<double>("v", {}, init::zeros());
  Session session(graph);
  session.initialize_variables();
  const PrintAfter printed("chain_writes");
  check_close(session.run({}, {assign_add(v, 1)})[0], {1});
  CHECK_THAT(printed.nodes(), ContainsSubstring("%2 = AssignAdd(%0, %1) -> float64[]\n"));
  CHECK_THAT(printed.nodes(), ContainsSubstring("commit %2 to %0\n"));
}

TEST_CASE("an empty setting prints nothing, and an unknown one is refused with the choices") {
  {
    const PrintAfter printed("");
    run_small_model();
    CHECK(printed.text().empty());
  }
  const PrintAfter printed("fusion");
  CHECK_ERROR(run_small_model(), InvalidArgument, "SYMGRAD_PRINT_AFTER", "fusion", "all, prune", "stage_writes");
}

}  // namespace
}  // namespace symgrad::test
