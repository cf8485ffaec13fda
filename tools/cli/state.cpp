#include <memory>
#include <symgrad/optimizers/report/state_report.hpp>

#include "command.hpp"

namespace symgrad::cli {
namespace {

struct StateArguments {
  std::string checkpoint, other;
  bool json = false;
};

void print_state(const StateArguments& arguments) {
  StateReportOptions options;
  if (!arguments.other.empty()) options.diff = arguments.other;
  const StateReport report = state_report(arguments.checkpoint, options);
  fmt::print("{}\n", arguments.json ? to_json(report) : to_string(report));
}

}  // namespace

Command state_command() {
  const auto arguments = std::make_shared<StateArguments>();
  return {"state",
          "Show statistics of a checkpoint's variables and optimizer slots",
          {{"CHECKPOINT", "A checkpoint, or any other .safetensors or .npz file", &arguments->checkpoint, true},
           {"--diff", "Also show how each value differs from this other checkpoint", &arguments->other},
           {"--json", "As JSON", &arguments->json}},
          [arguments] { print_state(*arguments); }};
}

}  // namespace symgrad::cli
